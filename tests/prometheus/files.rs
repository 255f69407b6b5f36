//! The repository's own files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn read(relative: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path("").join(relative)).unwrap().replace("\r\n", "\n")
}

pub fn list(folder: &str) -> Vec<PathBuf> {
    let paths: Vec<_> = path(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{folder} is empty");
    paths
}

pub fn read_all(folder: &str) -> String {
    list(folder).into_iter().map(read).collect()
}

/// The collector's metrics that a rule file or a dashboard names.
pub fn metrics_named(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !(letter.is_ascii_alphanumeric() || "_:.".contains(letter)));
    words.filter(|word| word.starts_with("spawnmeter_") || word.starts_with("claude_code_")).collect()
}
