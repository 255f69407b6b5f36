//! Files that are read again whenever they change: tokens, certificates, the directory of teams.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;

const CHECK_EVERY: Duration = Duration::from_secs(1);

/// What the files held when they last made sense.
pub type Watched<T> = Arc<RwLock<Arc<T>>>;

type Load = Box<dyn FnMut(&[Vec<u8>]) -> Result<(), String> + Send>;

struct Files {
    flag: &'static str,
    paths: Vec<PathBuf>,
    load: Load,
    /// A digest of what was last read, or why it could not be.
    last: Result<u64, String>,
}

impl Files {
    /// `None` if nothing has changed.
    fn reload(&mut self) -> Option<Result<(), String>> {
        let contents: Result<Vec<_>, _> =
            self.paths.iter().map(|path| std::fs::read(path).map_err(|error| error.to_string())).collect();
        let digest = contents.as_ref().map(|files| xxhash_rust::xxh3::xxh3_64(&files.concat())).map_err(Clone::clone);
        if std::mem::replace(&mut self.last, digest) == self.last {
            return None;
        }
        let paths: Vec<_> = self.paths.iter().map(|path| path.display().to_string()).collect();
        Some(
            contents
                .and_then(|files| (self.load)(&files))
                .map_err(|cause| format!("{} {}: {cause}", self.flag, paths.join(", "))),
        )
    }
}

#[derive(Default)]
pub struct Watcher(Vec<Files>);

impl Watcher {
    /// Calls `load` with the files' contents now, and again after each change.
    pub fn on_change(
        &mut self,
        flag: &'static str,
        paths: &[&Path],
        load: impl FnMut(&[Vec<u8>]) -> Result<(), String> + Send + 'static,
    ) -> Result<(), String> {
        let mut files = Files {
            flag,
            paths: paths.iter().map(PathBuf::from).collect(),
            load: Box::new(load),
            last: Err(String::new()),
        };
        files.reload().unwrap_or(Ok(()))?;
        self.0.push(files);
        Ok(())
    }

    pub fn watch<T: Send + Sync + 'static>(
        &mut self,
        flag: &'static str,
        paths: &[&Path],
        parse: impl Fn(&[Vec<u8>]) -> Result<T, String> + Send + 'static,
    ) -> Result<Watched<T>, String> {
        let cell = Arc::new(std::sync::OnceLock::<Watched<T>>::new());
        let filled = cell.clone();
        self.on_change(flag, paths, move |files| {
            let value = Arc::new(parse(files)?);
            *filled.get_or_init(|| Arc::new(RwLock::new(value.clone()))).write() = value.clone();
            Ok(())
        })?;
        cell.get().cloned().ok_or_else(|| format!("{flag} was not read"))
    }

    /// Contents are compared, not times: Kubernetes swaps a secret by moving a link.
    pub fn start(mut self) {
        if self.0.is_empty() {
            return;
        }
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(CHECK_EVERY);
                for files in &mut self.0 {
                    match files.reload() {
                        Some(Ok(())) => tracing::info!("reloaded {}", files.flag),
                        Some(Err(fault)) => tracing::error!("{fault}; what it held before stays in force"),
                        None => {}
                    }
                }
            }
        });
    }
}
