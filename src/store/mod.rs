//! The journal, the checkpoints and the queries over them, on SQLite or PostgreSQL. It knows no counting rule.

mod archive;
mod checkpoint;
mod copy;
mod journal;
mod postgres;
mod schema;
mod sessions;
mod sql;
mod sqlite;

pub use archive::Snapshot;
pub use schema::{FORMAT, Settings, Wishes};
pub use sessions::{SessionQuery, Sort};
pub use sqlite::{FolderLock, STATE_FILE, private_file};

use std::path::PathBuf;

use parking_lot::Mutex;

use sql::{Backend, Connection, Transaction};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// May pass by itself: a full disk, a lost connection.
    #[error("{0}")]
    Unavailable(String),
    #[error("the store is damaged ({0}); it was left untouched. Restore a backup, or move it aside to start afresh")]
    Damaged(String),
    #[error("the store has format {0}, from a newer spawnmeter (this one reads up to {FORMAT}); it was left untouched")]
    Newer(i64),
    /// The operator has something to change.
    #[error("{0}")]
    Refused(String),
    #[error("another process has checkpointed past this one")]
    Overtaken,
}

impl From<postcard::Error> for StoreError {
    fn from(error: postcard::Error) -> Self {
        Self::Damaged(format!("stored bytes do not decode: {error}"))
    }
}

pub type Result<T = ()> = std::result::Result<T, StoreError>;

#[derive(Clone)]
pub enum Location {
    Folder(PathBuf),
    /// A PostgreSQL URL. It may hold a password, so it is never shown.
    Database(String),
}

/// Methods block, and with PostgreSQL so does dropping it: keep both off the async threads.
pub struct Store {
    backend: Box<dyn Backend>,
    idle: Mutex<Vec<Box<dyn Connection>>>,
    idle_journal: Mutex<Vec<Box<dyn Connection>>>,
    /// Writers of this process queue here, rather than sleep in SQLite's busy handler.
    journal_writer: Mutex<()>,
    settings: Settings,
}

impl Store {
    /// Opens the store, and creates it if `wishes` are given and there is none.
    pub fn open(location: &Location, wishes: Option<&Wishes>) -> Result<Self> {
        let backend: Box<dyn Backend> = match location {
            Location::Folder(folder) => Box::new(sqlite::Sqlite::open(folder, wishes.is_some())?),
            Location::Database(url) => Box::new(postgres::Postgres::new(url)?),
        };
        let (idle, idle_journal, journal_writer) = Default::default();
        let mut store = Self { backend, idle, idle_journal, journal_writer, settings: Settings::default() };
        store.settings = store.prepare(wishes)?;
        Ok(store)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Whether other collectors use it too.
    pub fn is_shared(&self) -> bool {
        self.backend.is_shared()
    }

    /// Where it is, with no secret.
    pub fn describe(&self) -> String {
        self.backend.describe()
    }

    pub fn size(&self) -> Result<u64> {
        self.with_state(|connection| self.backend.size(connection))
    }

    /// Rewrites the files so that no deleted byte is left in them.
    pub fn scrub(&self) -> Result {
        self.with_journal(|journal| self.with_state(|state| self.backend.scrub(state, journal)))
    }

    fn with_state<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.pooled(&self.idle, || self.backend.connect(), work)
    }

    fn with_journal<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.pooled(&self.idle_journal, || self.backend.connect_journal(), work)
    }

    fn pooled<T>(
        &self,
        idle: &Mutex<Vec<Box<dyn Connection>>>,
        connect: impl FnOnce() -> Result<Box<dyn Connection>>,
        work: impl FnOnce(&mut dyn Connection) -> Result<T>,
    ) -> Result<T> {
        let spare = idle.lock().pop();
        let mut connection = spare.map_or_else(connect, Ok)?;
        let result = work(connection.as_mut());
        if result.is_ok() || connection.reset() {
            idle.lock().push(connection);
        } else {
            // A server that has restarted has dropped the others too.
            let dead = [&self.idle, &self.idle_journal].map(|idle| std::mem::take(&mut *idle.lock()));
            drop(dead);
        }
        result
    }

    fn transaction<T>(&self, kind: Transaction, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.with_state(|connection| sql::within(connection, kind, work))
    }
}

/// Whether a PostgreSQL URL holds a password, which must then stay off the command line.
pub fn url_has_password(url: &str) -> bool {
    postgres::Postgres::has_password(url)
}
