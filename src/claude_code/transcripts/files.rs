//! Finds the files to read, and splits them into lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::facts::Millis;

const STANDARD_INPUT: &str = "-";

/// A file, or standard input.
pub struct Source {
    pub path: PathBuf,
    pub bytes: u64,
    pub(super) created: Option<SystemTime>,
    /// Dates the lines of a stream that has no times.
    pub(super) modified: Millis,
}

/// Something that could not be read. It never quotes the file.
#[derive(Debug)]
pub struct Fault {
    pub path: PathBuf,
    /// `None` for the whole file.
    pub line: Option<u64>,
    pub cause: String,
}

impl Fault {
    pub(super) fn of_file(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.into(), line: None, cause: cause.to_string() }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(formatter, "{}{line}: {}", self.path.display(), self.cause)
    }
}

/// A folder stands for every `.jsonl` file below it, and `SESSION.jsonl` brings the subagents in `SESSION/`.
pub fn find(paths: &[PathBuf]) -> (Vec<Source>, Vec<Fault>) {
    let (mut files, mut faults) = (Vec::new(), Vec::new());
    for path in paths {
        let folder = if path.is_dir() {
            path.clone()
        } else {
            files.push(path.clone());
            path.with_extension("").join("subagents")
        };
        for entry in folder.is_dir().then(|| WalkDir::new(&folder).follow_links(true)).into_iter().flatten() {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_json_lines(entry.path()) => {
                    files.push(entry.into_path())
                }
                Ok(_) => {}
                Err(error) => faults.push(Fault::of_file(&folder, error)),
            }
        }
    }
    files.sort_unstable();
    files.dedup();
    let source = |path: PathBuf| Source::at(&path).map_err(|error| faults.push(Fault::of_file(&path, error))).ok();
    (files.into_iter().filter_map(source).collect(), faults)
}

fn is_json_lines(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
}

impl Source {
    fn at(path: &Path) -> io::Result<Self> {
        let metadata = (path != STANDARD_INPUT).then(|| path.metadata()).transpose()?;
        let modified = metadata.as_ref().and_then(|file| jiff::Timestamp::try_from(file.modified().ok()?).ok());
        Ok(Self {
            path: path.into(),
            bytes: metadata.as_ref().map_or(0, |file| file.len()),
            created: metadata.and_then(|file| file.created().ok()),
            modified: modified.map_or_else(crate::facts::now, |time| time.as_millisecond()),
        })
    }

    /// The run that `…/workflows/RUN/agent-ID.jsonl` belongs to.
    pub(super) fn workflow(&self) -> Option<&str> {
        let run = self.path.parent()?;
        run.parent()?.ends_with("subagents/workflows").then(|| run.file_name()?.to_str())?
    }

    /// Calls `each` with every line, and whether a line break ends it.
    pub(super) fn lines(&self, progress: &dyn Fn(u64), mut each: impl FnMut(&[u8], bool)) -> io::Result<()> {
        let input: Box<dyn Read> = if self.path == Path::new(STANDARD_INPUT) {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.path)?)
        };
        let (mut reader, mut begun) = (BufReader::with_capacity(128 << 10, input), Vec::new());
        // Windows PowerShell's `>` writes this.
        if matches!(reader.fill_buf()?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(io::Error::other("it is UTF-16; save it as UTF-8"));
        }
        loop {
            let (block, mut start) = (reader.fill_buf()?, 0);
            if block.is_empty() {
                each(&begun, false);
                return Ok(());
            }
            // Only a line that crosses two blocks is copied.
            for end in memchr::memchr_iter(b'\n', block) {
                if begun.is_empty() {
                    each(&block[start..end], true);
                } else {
                    begun.extend_from_slice(&block[..end]);
                    each(&begun, true);
                    begun.clear();
                }
                start = end + 1;
            }
            begun.extend_from_slice(&block[start..]);
            let length = block.len();
            reader.consume(length);
            progress(length as u64);
        }
    }
}
