//! The tables, and the settings that are fixed when a store is created. `docs/store-format.md` describes both.

use aws_lc_rs::rand::{SecureRandom, SystemRandom};

use super::sql::{Connection, Transaction, within};
use super::{Result, Store, StoreError};
use crate::facts::Calendar;

pub const FORMAT: i64 = 1;

const STATE: &str = "
CREATE TABLE settings (id BIGINT NOT NULL, secret {BYTES} NOT NULL, time_zone TEXT NOT NULL, pseudonyms BIGINT NOT NULL);
CREATE TABLE checkpoint (seq BIGINT NOT NULL, state {BYTES} NOT NULL);
CREATE TABLE people (number {KEY}, name {NAME} NOT NULL UNIQUE);
CREATE TABLE sessions (
    number {KEY}, id {NAME} NOT NULL UNIQUE,
    last_seen BIGINT NOT NULL, touched BIGINT, active BIGINT NOT NULL, cost BIGINT NOT NULL, requests BIGINT NOT NULL,
    spawned BIGINT NOT NULL, max_depth BIGINT NOT NULL,
    listed BIGINT NOT NULL, first_seen BIGINT NOT NULL, installation BIGINT NOT NULL, person BIGINT NOT NULL,
    host TEXT NOT NULL, version TEXT NOT NULL, repository TEXT NOT NULL, labels TEXT NOT NULL
);
CREATE INDEX sessions_by_last_seen ON sessions (last_seen, number);
CREATE INDEX sessions_by_first_seen ON sessions (first_seen, number);
CREATE INDEX sessions_by_cost ON sessions (cost, number);
CREATE INDEX sessions_by_spawned ON sessions (spawned, number);
CREATE INDEX sessions_by_max_depth ON sessions (max_depth, number);
CREATE INDEX sessions_by_person ON sessions (person);
CREATE INDEX sessions_by_installation ON sessions (installation, number);
CREATE INDEX sessions_with_detail ON sessions (touched) WHERE touched IS NOT NULL AND active = 0;
CREATE INDEX sessions_active ON sessions (number) WHERE active = 1;
CREATE TABLE parts (place {KEY}, bytes {BYTES} NOT NULL);
CREATE TABLE agents (agent BIGINT NOT NULL, session {NAME} NOT NULL, PRIMARY KEY (agent, session)) {CLUSTERED};
CREATE TABLE totals (
    kind BIGINT NOT NULL, period BIGINT NOT NULL, person BIGINT NOT NULL, context_hash BIGINT NOT NULL,
    context TEXT NOT NULL, cells {BYTES} NOT NULL, PRIMARY KEY (kind, period, person, context_hash)
);";

/// Those that a checkpoint writes.
pub(super) const STATE_TABLES: [&str; 6] = ["checkpoint", "people", "sessions", "parts", "agents", "totals"];

const JOURNAL: &str = "
CREATE TABLE IF NOT EXISTS journal (seq {KEY}, time BIGINT NOT NULL, entries {BYTES} NOT NULL);
CREATE TABLE IF NOT EXISTS journal_head (store BIGINT NOT NULL, seq BIGINT NOT NULL);";

/// What the operator asked for. A store that exists must agree with whatever is given.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub time_zone: Option<String>,
    pub pseudonyms: Option<bool>,
}

#[derive(Clone, Default)]
pub struct Settings {
    /// Ties a journal to its state.
    pub(super) id: i64,
    /// Keys the hashes that stand for people and installations.
    pub secret: Vec<u8>,
    pub time_zone: String,
    pub pseudonyms: bool,
}

impl Settings {
    pub fn calendar(&self) -> Result<Calendar> {
        if self.time_zone == "UTC" {
            return Ok(Calendar::UTC);
        }
        Calendar::in_zone(&self.time_zone)
            .map_err(|error| StoreError::Refused(format!("time zone {}: {error}", self.time_zone)))
    }

    fn new(wishes: &Wishes) -> Result<Self> {
        let mut random = [0; 40];
        SystemRandom::new().fill(&mut random).map_err(|_| StoreError::Unavailable("no source of randomness".into()))?;
        let settings = Self {
            id: random.first_chunk().map_or(0, |bytes| i64::from_le_bytes(*bytes)),
            secret: random[8..].into(),
            time_zone: wishes.time_zone.clone().unwrap_or_else(|| "UTC".into()),
            pseudonyms: wishes.pseudonyms.unwrap_or(false),
        };
        settings.calendar().map(|_| settings)
    }

    fn agree_with(&self, wishes: &Wishes) -> Result {
        let fixed = |flag: &str, value: &str| {
            Err(StoreError::Refused(format!(
                "this store was created with {flag} {value}, which cannot change; use a new store for another"
            )))
        };
        if wishes.time_zone.as_ref().is_some_and(|zone| !zone.eq_ignore_ascii_case(&self.time_zone)) {
            return fixed("--time-zone", &self.time_zone);
        }
        if wishes.pseudonyms.is_some_and(|pseudonyms| pseudonyms != self.pseudonyms) {
            return fixed("--identity", if self.pseudonyms { "pseudonym" } else { "plain" });
        }
        Ok(())
    }

    pub(super) fn write(&self, connection: &mut dyn Connection) -> Result {
        connection.batch("DELETE FROM settings")?;
        let values =
            [self.id.into(), self.secret.as_slice().into(), self.time_zone.as_str().into(), self.pseudonyms.into()];
        connection.execute("INSERT INTO settings VALUES ($1, $2, $3, $4)", &values)
    }

    fn read(connection: &mut dyn Connection) -> Result<Self> {
        let settings = connection.row("SELECT id, secret, time_zone, pseudonyms FROM settings", &[], |row| {
            Ok(Self {
                id: row.int(0)?,
                secret: row.bytes(1)?.into(),
                time_zone: row.text(2)?.into(),
                pseudonyms: row.int(3)? != 0,
            })
        })?;
        settings.ok_or_else(|| StoreError::Damaged("its settings are missing".into()))
    }
}

impl Store {
    /// Creates whatever is missing, under the lock that lets replicas start together.
    pub(super) fn prepare(&self, wishes: Option<&Wishes>) -> Result<Settings> {
        if self.with_state(|connection| self.backend.format(connection))? == 0 {
            let wishes =
                wishes.ok_or_else(|| StoreError::Refused(format!("there is no store in {}", self.describe())))?;
            self.transaction(Transaction::Exclusive, |connection| self.create(connection, wishes))?;
        }
        let (settings, seq) = self.with_state(|connection| match self.backend.format(connection)? {
            FORMAT => Ok((Settings::read(connection)?, connection.number("SELECT seq FROM checkpoint", &[])?)),
            newer => Err(StoreError::Newer(newer)),
        })?;
        wishes.map_or(Ok(()), |wishes| settings.agree_with(wishes))?;

        let owner = self.with_journal(|journal| {
            if self.backend.format(journal)? == 0 {
                within(journal, Transaction::Exclusive, |journal| self.create_journal(journal, &settings, seq))?;
            }
            journal.row("SELECT store FROM journal_head", &[], |row| row.int(0))
        })?;
        if owner != Some(settings.id) {
            return Err(StoreError::Refused(
                "the journal belongs to another store; restore a backup into an empty folder".into(),
            ));
        }
        Ok(settings)
    }

    fn create(&self, connection: &mut dyn Connection, wishes: &Wishes) -> Result {
        if self.backend.format(connection)? != 0 {
            return Ok(());
        }
        let settings = Settings::new(wishes)?;
        connection.batch(&self.backend.dialect(STATE))?;
        settings.write(connection)?;
        connection.execute("INSERT INTO checkpoint VALUES (0, $1)", &[[].as_slice().into()])?;
        if self.is_shared() {
            self.create_journal(connection, &settings, 0)?;
        }
        self.backend.set_format(connection, FORMAT)
    }

    pub(super) fn create_journal(&self, journal: &mut dyn Connection, settings: &Settings, seq: u64) -> Result {
        journal.batch(&self.backend.dialect(JOURNAL))?;
        let sql = "INSERT INTO journal_head SELECT $1, $2 WHERE NOT EXISTS (SELECT 1 FROM journal_head)";
        journal.execute(sql, &[settings.id.into(), seq.into()])?;
        self.backend.set_format(journal, FORMAT)
    }
}
