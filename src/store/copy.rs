//! Copies one store into another, of either kind: the ground of backups, restores and moves to PostgreSQL.

use super::checkpoint::stored_seq;
use super::schema::STATE_TABLES;
use super::sql::{Connection, Transaction, within};
use super::{Result, Settings, Store, StoreError};

impl Store {
    /// Fills an unused store with this one's last checkpoint and the journal that follows it. This one may be in use.
    pub fn copy_into(&self, target: &mut Store) -> Result {
        if target.stored_seq()? > 0 || !target.commits_after(0)?.is_empty() {
            return Err(StoreError::Refused(format!("{} already holds a store", target.describe())));
        }
        let settings = Settings { id: target.settings.id, ..self.settings.clone() };
        // The journal's snapshot comes first: it is trimmed only after a checkpoint, so it reaches back far enough.
        self.with_journal(|journal| {
            within(journal, Transaction::Snapshot, |journal| {
                journal.number("SELECT count(*) FROM journal_head", &[])?;
                self.transaction(Transaction::Snapshot, |state| {
                    target.transaction(Transaction::Exclusive, |into| {
                        settings.write(into)?;
                        into.batch("DELETE FROM checkpoint")?;
                        STATE_TABLES.iter().try_for_each(|table| copy_rows(state, into, table, ""))?;
                        let seq = stored_seq(state)?;
                        if target.is_shared() {
                            return copy_journal(journal, into, seq);
                        }
                        target.with_journal(|into| {
                            within(into, Transaction::Exclusive, |into| copy_journal(journal, into, seq))
                        })
                    })
                })
            })
        })?;
        target.settings = settings;
        Ok(())
    }
}

fn copy_journal(from: &mut dyn Connection, into: &mut dyn Connection, checkpoint: u64) -> Result {
    copy_rows(from, into, "journal", &format!("WHERE seq > {checkpoint}"))?;
    into.execute("UPDATE journal_head SET seq = coalesce((SELECT max(seq) FROM journal), $1)", &[checkpoint.into()])
}

fn copy_rows(from: &mut dyn Connection, into: &mut dyn Connection, table: &str, condition: &str) -> Result {
    let mut insert = String::new();
    from.query(&format!("SELECT * FROM {table} {condition}"), &[], &mut |row| {
        if insert.is_empty() {
            let places: Vec<_> = (1..=row.columns()).map(|place| format!("${place}")).collect();
            insert = format!("INSERT INTO {table} VALUES ({})", places.join(", "));
        }
        let values = (0..row.columns()).map(|column| row.get(column)).collect::<Result<Vec<_>>>()?;
        into.execute(&insert, &values).map(|()| true)
    })
}
