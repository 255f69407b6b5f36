//! Reads of the last checkpoint: for the ledger, and for reports.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::checkpoint::{PART_BITS, stored_seq};
use super::sql::{Connection, Param, Transaction};
use super::{Result, Store, StoreError};
use crate::facts::{Commit, Day, Millis};
use crate::ledger::totals::Table;
use crate::ledger::{Archive, ArchiveError, Checkpoint, Ledger, StoredSession};

/// Recovery asks for the active sessions one by one, and they are fetched this many at a time.
const READ_AHEAD: usize = 256;

pub struct Snapshot<'c> {
    pub(super) connection: &'c mut dyn Connection,
    was_read: bool,
    /// The active sessions that have been listed and not yet asked for. Those at the front may have been fetched.
    upcoming: VecDeque<String>,
    fetched: VecDeque<Option<StoredSession>>,
}

impl From<ArchiveError> for StoreError {
    fn from(error: ArchiveError) -> Self {
        error.downcast().map_or_else(|other| Self::Damaged(other.to_string()), |ours| *ours)
    }
}

impl Store {
    /// Reads the store as of one checkpoint.
    pub fn snapshot<T>(&self, read: impl FnOnce(&mut Snapshot) -> Result<T>) -> Result<T> {
        self.transaction(Transaction::Snapshot, |connection| read(&mut Snapshot::on(connection)))
    }

    pub fn recover(&self) -> Result<Ledger> {
        self.snapshot(|snapshot| Ok(Ledger::recover(snapshot)?))
    }

    /// Applies a commit, reading whatever the ledger lacks. After an error the ledger must be recovered anew.
    ///
    /// It needs no transaction: what is not in the ledger's memory is the same in every checkpoint up to the
    /// ledger's own place. Only a later one would mislead it, and that is checked at the end.
    pub fn apply(&self, ledger: &mut Ledger, commit: &Commit) -> Result<Option<std::sync::Arc<Checkpoint>>> {
        self.with_state(|connection| {
            let mut snapshot = Snapshot::on(connection);
            let applied = ledger.apply(commit, &mut snapshot);
            if snapshot.was_read && snapshot.seq()? >= commit.seq {
                return Err(StoreError::Overtaken);
            }
            Ok(applied?)
        })
    }

    /// Idle sessions whose detail nothing has touched since `before`.
    pub fn expired_sessions(&self, before: Millis, most: u64) -> Result<Vec<String>> {
        let sql = "SELECT id FROM sessions WHERE touched IS NOT NULL AND active = 0 AND touched < $1 ORDER BY touched LIMIT $2";
        self.with_state(|connection| connection.rows(sql, &[before.into(), most.into()], |row| Ok(row.text(0)?.into())))
    }
}

impl<'c> Snapshot<'c> {
    fn on(connection: &'c mut dyn Connection) -> Self {
        Self { connection, was_read: false, upcoming: VecDeque::new(), fetched: VecDeque::new() }
    }

    pub fn seq(&mut self) -> Result<u64> {
        stored_seq(self.connection)
    }

    /// Calls `each` with the period, person, context and encoded cells of the stored report totals.
    pub fn totals(
        &mut self,
        table: Table,
        periods: &RangeInclusive<Day>,
        mut each: impl FnMut(Day, u64, &str, &[u8]) -> Result,
    ) -> Result {
        let sql = "SELECT period, person, context, cells FROM totals WHERE kind = $1 AND period >= $2 AND period <= $3";
        let params = [table as i64, periods.start().0.into(), periods.end().0.into()].map(Into::into);
        self.connection.query(sql, &params, &mut |row| {
            each(Day(row.int(0)? as u16), row.number(1)?, row.text(2)?, row.bytes(3)?).map(|()| true)
        })
    }

    fn reading(&mut self) -> &mut dyn Connection {
        self.was_read = true;
        self.connection
    }
}

/// One statement reads a session and its parts, so that a checkpoint cannot come between them.
fn fetch(connection: &mut dyn Connection, ids: &[&str]) -> Result<VecDeque<Option<StoredSession>>> {
    let sql = format!(
        "SELECT number, host, coalesce((SELECT name FROM people WHERE people.number = person), ''), bytes \
         FROM sessions JOIN parts ON place >= (number << {PART_BITS}) AND place < ((number + 1) << {PART_BITS}) \
         WHERE id = $1 ORDER BY place"
    );
    let params: Vec<Param> = ids.iter().map(|&id| id.into()).collect();
    let mut found: VecDeque<_> = ids.iter().map(|_| None).collect();
    connection.query_for_each(&sql, &Vec::from_iter(params.chunks(1)), &mut |index, row| {
        let (number, host, user) = (row.number(0)?, row.text(1)?, row.text(2)?);
        let first = || StoredSession { number, host: host.into(), user: user.into(), parts: Vec::new() };
        found[index].get_or_insert_with(first).parts.push(row.bytes(3)?.into());
        Ok(())
    })?;
    Ok(found)
}

type Found<T> = std::result::Result<T, ArchiveError>;

impl Archive for Snapshot<'_> {
    fn checkpoint(&mut self) -> Found<Option<(u64, Vec<u8>)>> {
        let sql = "SELECT seq, state FROM checkpoint WHERE seq > 0";
        Ok(self.reading().row(sql, &[], |row| Ok((row.number(0)?, row.bytes(1)?.into())))?)
    }

    fn session(&mut self, id: &str) -> Found<Option<StoredSession>> {
        // No stored id has one, and PostgreSQL refuses it.
        if id.contains('\0') {
            return Ok(None);
        }
        if self.upcoming.front().is_none_or(|next| next != id) {
            return Ok(fetch(self.reading(), &[id])?.pop_front().flatten());
        }
        if self.fetched.is_empty() {
            let ids: Vec<_> = self.upcoming.iter().take(READ_AHEAD).map(String::as_str).collect();
            self.fetched = fetch(self.connection, &ids)?;
        }
        self.upcoming.pop_front();
        Ok(self.fetched.pop_front().flatten())
    }

    fn active_sessions(&mut self) -> Found<Vec<String>> {
        let sql = "SELECT id FROM sessions WHERE active = 1 ORDER BY number";
        let ids: Vec<String> = self.reading().rows(sql, &[], |row| Ok(row.text(0)?.into()))?;
        (self.upcoming, self.fetched) = (ids.clone().into(), VecDeque::new());
        Ok(ids)
    }

    fn sessions_of_agent(&mut self, agent: i64) -> Found<Vec<String>> {
        Ok(self
            .reading()
            .rows("SELECT session FROM agents WHERE agent = $1", &[agent.into()], |row| Ok(row.text(0)?.into()))?)
    }

    fn sessions_of_installation(&mut self, installation: i64, most: usize) -> Found<Vec<(u64, String)>> {
        let sql = "SELECT number, id FROM sessions WHERE installation = $1 ORDER BY number DESC LIMIT $2";
        Ok(self
            .reading()
            .rows(sql, &[installation.into(), (most as u64).into()], |row| Ok((row.number(0)?, row.text(1)?.into())))?)
    }

    fn person(&mut self, name: &str) -> Found<Option<u64>> {
        Ok(self.reading().row("SELECT number FROM people WHERE name = $1", &[name.into()], |row| row.number(0))?)
    }

    fn names(&mut self, people: &[u64]) -> Found<Vec<(u64, String)>> {
        // One shape of statement for any count: a short last group is filled up with nobody.
        const GROUP: usize = 200;
        let places: Vec<_> = (1..=GROUP).map(|place| format!("${place}")).collect();
        let sql = format!("SELECT number, name FROM people WHERE number IN ({})", places.join(", "));
        let mut names = Vec::with_capacity(people.len());
        for group in people.chunks(GROUP) {
            let params: Vec<_> =
                group.iter().chain(std::iter::repeat(&0)).take(GROUP).map(|&person| person.into()).collect();
            names.extend(self.reading().rows(&sql, &params, |row| Ok((row.number(0)?, row.text(1)?.to_owned())))?);
        }
        Ok(names)
    }
}
