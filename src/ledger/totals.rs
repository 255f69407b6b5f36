//! The sums that reports are made from. Unlike counters they can be corrected, so they are signed.

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::facts::{Day, codec};

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Table {
    /// Spend by day, without the user. Context: labels, repository, provider. Cell: source, agent name, model, depth.
    Daily = 0,
    /// The same by month, with the user.
    Monthly = 1,
    /// Agents by the day that they started. Context: agent name, model. Cell: the number of turns.
    Agents = 2,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowKey {
    pub table: Table,
    pub period: Day,
    pub person: u64,
    pub context: String,
}

pub enum SpendColumn {
    Cost,
    Input,
    Output,
    CacheRead,
    CacheCreation,
    /// The cost on which the two ledgers disagree.
    Disputed,
    Estimated,
    /// Requests whose cost is unknown.
    Unpriced,
    /// Requests whose output is unknown.
    Blind,
}

pub enum AgentColumn {
    Agents,
    Failed,
    Silent,
    Cost,
    StartupCost,
    Consumed,
    Returned,
    /// Agents whose cost is unknown.
    Unpriced,
}

/// By [`SpendColumn`] or [`AgentColumn`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sums(pub [i128; 9]);

impl Sums {
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum += more);
    }

    pub fn signed(values: &[u64], sign: i8) -> Self {
        Self(std::array::from_fn(|column| values.get(column).map_or(0, |&value| i128::from(value) * i128::from(sign))))
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Row(HashMap<CompactString, Sums>);

impl Row {
    pub fn add(&mut self, cell: &str, sums: &Sums) {
        match self.0.get_mut(cell) {
            Some(sum) => sum.add(sums),
            None => drop(self.0.insert(cell.into(), *sums)),
        }
    }

    /// Those that are not zero.
    pub fn cells(&self) -> impl Iterator<Item = (&str, &Sums)> {
        self.0.iter().filter(|(_, sums)| !sums.is_zero()).map(|(cell, sums)| (cell.as_str(), sums))
    }

    /// The row's total comes first, so that a report which needs no cell decodes none.
    pub fn encode(&self) -> Vec<u8> {
        let mut total = Sums::default();
        let cells: Vec<_> = self.cells().inspect(|(_, sums)| total.add(sums)).collect();
        codec::encode(&(total, cells))
    }

    pub fn decode_total(bytes: &[u8]) -> postcard::Result<Sums> {
        postcard::from_bytes(bytes)
    }

    pub fn decode_cells(bytes: &[u8]) -> postcard::Result<Vec<(&str, Sums)>> {
        postcard::from_bytes(bytes).map(|(_, cells): (Sums, _)| cells)
    }
}

#[derive(Debug, Default)]
pub struct Totals(HashMap<RowKey, Row>);

impl Totals {
    pub fn add(&mut self, key: &RowKey, cell: &str, sums: &Sums) {
        match self.0.get_mut(key) {
            Some(row) => row.add(cell, sums),
            None => self.0.entry(key.clone()).or_default().add(cell, sums),
        }
    }

    /// Those that hold a change.
    pub fn rows(&self) -> impl Iterator<Item = (&RowKey, &Row)> {
        self.0.iter().filter(|(_, row)| row.cells().next().is_some())
    }
}
