//! The data folder: private files, its lock, and a look at each database before anything is written to it.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;

use rusqlite::OpenFlags;

use crate::store::{FORMAT, Result, StoreError};

const LOCK_FILE: &str = "lock";

/// Opens or creates a file that only its user can read.
pub fn private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).truncate(false).write(true).open(path)
}

pub fn unwritable(folder: &Path, error: io::Error) -> StoreError {
    StoreError::Refused(format!(
        "cannot write to the data folder {}: {error}; choose another with --data-dir",
        folder.display()
    ))
}

pub fn create_folder(folder: &Path) -> Result {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let is_new = !folder.exists();
    let created =
        builder.recursive(true).create(folder).and_then(|()| if is_new { sync_parent(folder) } else { Ok(()) });
    created.map_err(|error| unwritable(folder, error))
}

/// Makes a new name outlast a power cut. Windows cannot open a folder, and needs no such step.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(parent(path))?.sync_all() } else { Ok(()) }
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Keeps a second collector out of a data folder, until it is dropped or the process ends.
pub struct FolderLock(#[expect(dead_code, reason = "held for its lock")] File);

impl FolderLock {
    pub fn take(folder: &Path) -> Result<Self> {
        create_folder(folder)?;
        let file = private_file(&folder.join(LOCK_FILE)).map_err(|error| unwritable(folder, error))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(error)) => Err(unwritable(folder, error)),
            Err(TryLockError::WouldBlock) => Err(StoreError::Refused(format!(
                "the data folder {} is in use by another spawnmeter",
                folder.display()
            ))),
        }
    }
}

/// A file's format, read without changing it; 0 if there is nothing in it yet.
pub fn inspect(path: &Path) -> Result<i64> {
    /// Every page size is a multiple of this.
    const SMALLEST_PAGE: u64 = 512;
    let has_log = path.with_extension("db-wal").metadata().is_ok_and(|log| log.len() > 0);
    let length = match path.metadata() {
        Ok(file) => file.len(),
        Err(_) if has_log => {
            return Err(StoreError::Damaged(format!("{} is missing, but its log is not", path.display())));
        }
        Err(_) => return Ok(0),
    };
    // SQLite notices a missing page by itself. But it deletes the log of an empty file, and reads zeros for the rest
    // of a part of a page, which is sound only if the log holds that page.
    let is_cut = if has_log { length == 0 } else { !length.is_multiple_of(SMALLEST_PAGE) };
    if is_cut {
        return Err(StoreError::Damaged(format!("{} is cut short, or is no database", path.display())));
    }
    match (peek(path, "PRAGMA user_version")?, peek(path, "SELECT count(*) FROM sqlite_schema")?) {
        (0, 1..) => Err(StoreError::Refused(format!("{} is not a spawnmeter store", path.display()))),
        (format, _) if format > FORMAT => Err(StoreError::Newer(format)),
        (format, _) => Ok(format),
    }
}

/// One number from a file, through a connection that cannot change it.
pub fn peek(path: &Path, sql: &str) -> Result<i64> {
    let connection = rusqlite::Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    let number = connection.and_then(|connection| connection.query_row(sql, [], |row| row.get(0)));
    number.map_err(|error| match error.into() {
        StoreError::Damaged(cause) => StoreError::Damaged(format!("{}: {cause}", path.display())),
        // Even a reader has to create the log's index.
        error => {
            StoreError::Refused(format!("cannot read {}: {error}; is its disk full, or read-only?", path.display()))
        }
    })
}
