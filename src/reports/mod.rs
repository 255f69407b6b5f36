//! Answers that span sessions: the last stored checkpoint, with what the ledger has seen since laid over it.

mod agents;
mod sessions;
mod spend;

pub use agents::{AgentTypeRow, agent_types};
pub use sessions::{MAX_OFFSET, MAX_PAGE, SessionPage, session, sessions};
pub use spend::{Dimension, SpendQuery, SpendRow, spend};

use std::ops::RangeInclusive;

use crate::facts::Day;
use crate::ledger::Unsaved;
use crate::ledger::totals::{Row, Sums, Table};
use crate::store::{Result, Snapshot};

pub const ALL_TIME: RangeInclusive<Day> = Day(0)..=Day(u16::MAX);
pub const ESTIMATE_NOTE: &str = "Costs are the client's own estimates, not an invoice.";

/// Calls `each` with the period, person, context, cell and sums of a table's totals, stored or not.
/// Without `by_cell`, a stored row comes whole, under an empty cell.
fn scan(
    snapshot: &mut Snapshot,
    unsaved: &Unsaved,
    (table, periods): (Table, &RangeInclusive<Day>),
    by_cell: bool,
    mut each: impl FnMut(Day, u64, &str, &mut dyn Iterator<Item = (&str, &Sums)>),
) -> Result {
    let stored = snapshot.seq()?;
    snapshot.totals(table, periods, |period, person, context, bytes| {
        if by_cell {
            each(period, person, context, &mut Row::decode_cells(bytes)?.iter().map(|(cell, sums)| (*cell, sums)));
        } else {
            each(period, person, context, &mut [("", &Row::decode_total(bytes)?)].into_iter());
        }
        Ok(())
    })?;
    // A checkpoint that was taken after the ledger was read has all its changes, and newer ones.
    let pending =
        unsaved.pending.iter().filter(|checkpoint| checkpoint.seq > stored).map(|checkpoint| &checkpoint.totals);
    for totals in pending.chain((stored <= unsaved.seq).then_some(&unsaved.totals)) {
        for (key, row) in totals.rows().filter(|(key, _)| key.table == table && periods.contains(&key.period)) {
            each(key.period, key.person, &key.context, &mut row.cells());
        }
    }
    Ok(())
}
