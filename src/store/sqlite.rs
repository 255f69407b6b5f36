//! SQLite: two files, because a database has one writer and a checkpoint must never hold up an acknowledgement.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags};

use super::sql::{Backend, Connection, Param, Row, Transaction, wrong_type};
use super::{FORMAT, Result, StoreError};

pub const STATE_FILE: &str = "spawnmeter.db";
const JOURNAL_FILE: &str = "journal.db";
const LOCK_FILE: &str = "lock";

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

/// Opens or creates a file that only its user can read.
pub fn private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).truncate(false).write(true).open(path)
}

fn unwritable(folder: &Path, error: io::Error) -> StoreError {
    StoreError::Refused(format!(
        "cannot write to the data folder {}: {error}; choose another with --data-dir",
        folder.display()
    ))
}

fn create_folder(folder: &Path) -> Result {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(|error| unwritable(folder, error))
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

pub struct Sqlite {
    folder: PathBuf,
}

impl Sqlite {
    pub fn open(folder: &Path, create: bool) -> Result<Self> {
        let [state, journal] = [STATE_FILE, JOURNAL_FILE].map(|name| folder.join(name));
        let [state_format, journal_format] = [inspect(&state)?, inspect(&journal)?];
        if state_format == 0 && journal_format != 0 {
            return Err(StoreError::Damaged(format!("{STATE_FILE} is empty or missing, but {JOURNAL_FILE} is not")));
        }
        if state_format == 0 && !create {
            return Err(StoreError::Refused(format!(
                "there is no store in {}; name its folder with --data-dir",
                folder.display()
            )));
        }
        create_folder(folder)?;
        // SQLite gives its other files the mode of these. Closing a file drops the process's locks on it, so one
        // that exists is left alone.
        for path in [state, journal].iter().filter(|path| !path.exists()) {
            private_file(path).map_err(|error| unwritable(folder, error))?;
        }
        Ok(Self { folder: folder.into() })
    }

    fn connect_to(&self, file: &str, settings: &str) -> Result<Box<dyn Connection>> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = rusqlite::Connection::open_with_flags(self.folder.join(file), flags)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        connection.set_prepared_statement_cache_capacity(64);
        // FULL syncs the log at each commit; on macOS only `fullfsync` reaches the disk.
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        connection.execute_batch(settings)?;
        Ok(Box::new(connection))
    }
}

/// A file's format, read without changing it. A file that is shorter than its header says is reported as damaged here.
fn inspect(path: &Path) -> Result<i64> {
    if !path.is_file() {
        return Ok(0);
    }
    let read = || {
        let connection = rusqlite::Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let number = |sql| connection.query_row(sql, [], |row| row.get::<_, i64>(0));
        Ok((number("PRAGMA user_version")?, number("SELECT count(*) FROM sqlite_schema")?))
    };
    match read() {
        Ok((0, 1..)) => Err(StoreError::Refused(format!("{} is not a spawnmeter store", path.display()))),
        Ok((format, _)) if format > FORMAT => Err(StoreError::Newer(format)),
        Ok((format, _)) => Ok(format),
        Err(StoreError::Damaged(cause)) => Err(StoreError::Damaged(format!("{}: {cause}", path.display()))),
        Err(error) => Err(StoreError::Refused(format!("cannot read {}: {error}", path.display()))),
    }
}

impl Backend for Sqlite {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        self.connect_to(STATE_FILE, "PRAGMA journal_size_limit = 16777216")
    }

    fn connect_journal(&self) -> Result<Box<dyn Connection>> {
        self.connect_to(JOURNAL_FILE, "PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -512")
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn describe(&self) -> String {
        self.folder.display().to_string()
    }

    fn dialect(&self, schema: &str) -> String {
        let words = [
            ("{KEY}", "INTEGER PRIMARY KEY"),
            ("{NAME}", "TEXT"),
            ("{BYTES}", "BLOB"),
            ("{CLUSTERED}", "WITHOUT ROWID"),
        ];
        words.iter().fold(schema.into(), |schema: String, (word, ours)| schema.replace(word, ours))
    }

    fn format(&self, connection: &mut dyn Connection) -> Result<i64> {
        Ok(connection.number("PRAGMA user_version", &[])? as i64)
    }

    fn set_format(&self, connection: &mut dyn Connection, format: i64) -> Result {
        connection.batch(&format!("PRAGMA user_version = {format}"))
    }

    fn append(&self, journal: &mut dyn Connection, time: i64, entries: &[u8]) -> Result<(u64, i64)> {
        // One statement is one transaction. `journal_head` is moved only by trimming, which saves a page each time.
        let sql = "INSERT INTO journal (seq, time, entries) \
                   VALUES (coalesce((SELECT max(seq) FROM journal), (SELECT seq FROM journal_head)) + 1, $1, $2)";
        journal.execute(sql, &[time.into(), entries.into()])?;
        Ok((journal.number("SELECT last_insert_rowid()", &[])?, time))
    }

    fn size(&self, _: &mut dyn Connection) -> Result<u64> {
        let files = [STATE_FILE, JOURNAL_FILE].into_iter().flat_map(|name| [name.to_owned(), format!("{name}-wal")]);
        Ok(files.filter_map(|name| self.folder.join(name).metadata().ok()).map(|file| file.len()).sum())
    }

    fn scrub(&self, state: &mut dyn Connection, journal: &mut dyn Connection) -> Result {
        let scrub = |connection: &mut dyn Connection| {
            connection.batch("VACUUM")?;
            // This answers "busy" at once, without waiting, while another process checkpoints.
            let mut tries = 0..100;
            while connection.number("PRAGMA wal_checkpoint(TRUNCATE)", &[])? != 0 {
                tries.next().ok_or(StoreError::Unavailable("a reader keeps the write-ahead log in use".into()))?;
                std::thread::sleep(Duration::from_millis(100));
            }
            Ok(())
        };
        scrub(journal).and_then(|()| scrub(state))
    }
}

impl Row for rusqlite::Row<'_> {
    fn columns(&self) -> usize {
        self.as_ref().column_count()
    }

    fn get(&self, column: usize) -> Result<Param<'_>> {
        match self.get_ref(column)? {
            ValueRef::Null => Ok(Param::Int(None)),
            ValueRef::Integer(number) => Ok(number.into()),
            ValueRef::Text(text) => str::from_utf8(text).map(Param::Text).map_err(|_| wrong_type(column)),
            ValueRef::Blob(bytes) => Ok(bytes.into()),
            ValueRef::Real(_) => Err(wrong_type(column)),
        }
    }
}

impl Connection for rusqlite::Connection {
    fn batch(&mut self, sql: &str) -> Result {
        Ok(self.execute_batch(sql)?)
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result {
        self.query(sql, params, &mut |_| Ok(true))
    }

    fn query(&mut self, sql: &str, params: &[Param], each: &mut dyn FnMut(&dyn Row) -> Result<bool>) -> Result {
        // SQLite numbers `$1`, `$2`… in the order in which each first appears, so statements keep to that order.
        let mut statement = self.prepare_cached(sql)?;
        debug_assert!(
            (1..=params.len()).all(|place| statement.parameter_name(place) == Some(&format!("${place}"))),
            "{sql}"
        );
        for (place, param) in (1_usize..).zip(params) {
            match *param {
                Param::Int(number) => statement.raw_bind_parameter(place, number),
                Param::Text(text) => statement.raw_bind_parameter(place, text),
                Param::Bytes(bytes) => statement.raw_bind_parameter(place, bytes),
            }?;
        }
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()?
            && each(row)?
        {}
        Ok(())
    }

    fn begin(&mut self, kind: Transaction) -> Result {
        self.batch(match kind {
            Transaction::Snapshot => "BEGIN",
            Transaction::Exclusive => "BEGIN IMMEDIATE",
        })
    }

    fn reset(&mut self) -> bool {
        self.is_autocommit() || self.batch("ROLLBACK").is_ok()
    }
}
