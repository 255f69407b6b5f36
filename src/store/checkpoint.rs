//! Writes a checkpoint, whole or not at all.

use super::sql::{Connection, Param, Transaction};
use super::{Result, Store, StoreError};
use crate::facts::Id;
use crate::ledger::totals::{Row, RowKey};
use crate::ledger::view::Summary;
use crate::ledger::{Checkpoint, SavedSession};

/// A part's place is its session's number, then this many bits for its own: 0 is the head, and chunks follow.
pub(super) const PART_BITS: u32 = 24;
/// Rows of totals are read in groups, since a round trip for each would take longer than all the writing.
const TOTALS_AT_ONCE: usize = 1024;

fn parts_of(session: u64) -> (u64, u64) {
    (session << PART_BITS, ((session + 1) << PART_BITS) - 1)
}

/// Unknown is stored as -1, which sorts below every count in both databases.
pub(super) fn sortable(count: Option<impl Into<u64>>) -> i64 {
    count.map_or(-1, |count| count.into().try_into().unwrap_or(i64::MAX))
}

impl Store {
    pub fn stored_seq(&self) -> Result<u64> {
        self.with_state(stored_seq)
    }

    /// Does nothing if another process has written it already.
    pub fn write_checkpoint(&self, checkpoint: &Checkpoint) -> Result {
        self.write_checkpoint_of(self.era(), checkpoint)
    }

    /// Fails with [`StoreError::Overtaken`] if the ledger that took it no longer goes on from what is stored.
    pub fn write_checkpoint_of(&self, era: u64, checkpoint: &Checkpoint) -> Result {
        self.transaction(Transaction::Exclusive, |connection| match stored_seq(connection)? {
            _ if era != self.era() => Err(StoreError::Overtaken),
            stored if stored >= checkpoint.seq => Ok(()),
            stored if stored == checkpoint.previous => write(connection, checkpoint),
            // Another version of the collector takes its checkpoints at other places.
            _ => {
                self.end_era();
                Err(StoreError::Overtaken)
            }
        })
    }
}

pub(super) fn stored_seq(connection: &mut dyn Connection) -> Result<u64> {
    connection.number("SELECT seq FROM checkpoint", &[])
}

fn write(connection: &mut dyn Connection, checkpoint: &Checkpoint) -> Result {
    for session in &checkpoint.sessions {
        write_summary(connection, &session.summary)?;
        write_parts(connection, checkpoint, session)?;
    }
    // Before new people, because someone who is forgotten can come back under a new number.
    for &person in &checkpoint.forgotten {
        connection.execute("DELETE FROM people WHERE number = $1", &[person.into()])?;
        connection.execute("UPDATE sessions SET host = '' WHERE person = $1", &[person.into()])?;
    }
    for (person, name) in &checkpoint.people {
        connection.execute("INSERT INTO people VALUES ($1, $2)", &[(*person).into(), name.as_str().into()])?;
    }
    for meeting in &checkpoint.meetings {
        let sql = match meeting.ended {
            true => "DELETE FROM agents WHERE agent = $1 AND session = $2",
            false => "INSERT INTO agents VALUES ($1, $2) ON CONFLICT DO NOTHING",
        };
        connection.execute(sql, &[meeting.agent.into(), (&*meeting.session).into()])?;
    }
    let mut rows: Vec<_> = checkpoint.totals.rows().collect();
    rows.sort_unstable_by_key(|(key, _)| *key);
    rows.chunks(TOTALS_AT_ONCE).try_for_each(|rows| add_to_totals(connection, rows))?;
    connection.execute(
        "UPDATE checkpoint SET seq = $1, state = $2",
        &[checkpoint.seq.into(), checkpoint.state.as_slice().into()],
    )
}

fn write_summary(connection: &mut dyn Connection, summary: &Summary) -> Result {
    let values: [Param; 17] = [
        summary.number.into(),
        (&*summary.id).into(),
        summary.last_seen.into(),
        Param::Int(summary.touched),
        summary.active.into(),
        sortable(summary.cost).into(),
        sortable(summary.requests).into(),
        sortable(summary.spawned).into(),
        sortable(summary.max_depth).into(),
        summary.listed.into(),
        summary.first_seen.into(),
        summary.installation.into(),
        summary.person.into(),
        summary.host.as_str().into(),
        summary.version.as_str().into(),
        summary.repository.as_str().into(),
        summary.labels.as_str().into(),
    ];
    // Setting a column rewrites its index even if the value is the same, so the steadier ones are set only on a change.
    let upsert = "INSERT INTO sessions VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17) \
                  ON CONFLICT (number) DO UPDATE SET last_seen = $3, touched = $4, active = $5, cost = $6, requests = $7, \
                  spawned = $8, max_depth = $9";
    connection.execute(upsert, &values)?;
    let steady = "UPDATE sessions SET (listed, first_seen, installation, person, host, version, repository, labels) = \
                  ($1, $2, $3, $4, $5, $6, $7, $8) WHERE number = $9 AND \
                  (listed, first_seen, installation, person, host, version, repository, labels) <> ($1, $2, $3, $4, $5, $6, $7, $8)";
    connection.execute(steady, &[&values[9..], &values[..1]].concat())
}

fn write_parts(connection: &mut dyn Connection, checkpoint: &Checkpoint, session: &SavedSession) -> Result {
    let (head, last) = parts_of(session.summary.number);
    if session.condensed {
        connection.execute("DELETE FROM parts WHERE place > $1 AND place <= $2", &[head.into(), last.into()])?;
    }
    for part in checkpoint.parts(session) {
        let (place, bytes) = part?;
        let sql = "INSERT INTO parts VALUES ($1, $2) ON CONFLICT (place) DO UPDATE SET bytes = $2";
        connection.execute(sql, &[(head + u64::from(place)).into(), bytes.as_slice().into()])?;
    }
    Ok(())
}

fn add_to_totals(connection: &mut dyn Connection, changes: &[(&RowKey, &Row)]) -> Result {
    let place = |key: &RowKey| -> [Param<'static>; 4] {
        // Hashed, because a context can be longer than PostgreSQL lets an index entry be.
        let hash = Id::seeded(0, key.context.as_bytes()).bits() as i64;
        [(key.table as i64).into(), i64::from(key.period.0).into(), key.person.into(), hash.into()]
    };
    let places: Vec<_> = changes.iter().map(|(key, _)| place(key)).collect();
    let mut rows: Vec<Row> = changes.iter().map(|&(_, change)| change.clone()).collect();
    let sql = "SELECT cells FROM totals WHERE kind = $1 AND period = $2 AND person = $3 AND context_hash = $4";
    connection.query_for_each(sql, &Vec::from_iter(places.iter().map(|place| &place[..])), &mut |index, stored| {
        Row::decode_cells(stored.bytes(0)?)?.iter().for_each(|(cell, sums)| rows[index].add(cell, sums));
        Ok(())
    })?;
    for (((key, _), place), row) in changes.iter().zip(&places).zip(&rows) {
        if row.cells().next().is_none() {
            let sql = "DELETE FROM totals WHERE kind = $1 AND period = $2 AND person = $3 AND context_hash = $4";
            connection.execute(sql, place)?;
        } else {
            let sql = "INSERT INTO totals VALUES ($1, $2, $3, $4, $5, $6) \
                       ON CONFLICT (kind, period, person, context_hash) DO UPDATE SET cells = $6";
            connection
                .execute(sql, &[&place[..], &[key.context.as_str().into(), row.encode().as_slice().into()]].concat())?;
        }
    }
    Ok(())
}
