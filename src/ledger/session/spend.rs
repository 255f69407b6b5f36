//! Two ledgers, one total. Metrics and events report the same money, and either can go missing, so for each
//! measure a session's total is the larger of the two.

use std::ops::{AddAssign, SubAssign};

use serde::{Deserialize, Serialize};

use super::booking::Postings;
use super::push_frugally;
use crate::facts::{Amounts, Day, MAIN, Measure, Millis, Names, OVERFLOW, Tag, labels};

/// `None` is unknown.
pub type Depth = Option<u8>;
/// In counters and reports, this depth stands for itself and all below it.
pub const DEEPEST: u8 = 32;
/// In one session; the rest shares an overflow label.
pub const MAX_LABEL_SETS: usize = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub amounts: Amounts,
    pub requests: u32,
    /// Requests whose cost is unknown.
    pub unpriced: u32,
    /// Requests whose output is unknown.
    pub blind: u32,
    /// The part of the cost that is an estimate.
    pub estimated: u64,
}

impl Spent {
    /// Unknown, rather than zero, if nothing in it has a price.
    pub fn cost(&self) -> Option<u64> {
        let only_token_metrics = self.requests == 0 && !self.amounts.is_zero();
        Some(self.amounts.cost()).filter(|&cost| cost > 0 || (self.unpriced == 0 && !only_token_metrics))
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.amounts += other.amounts;
        self.requests += other.requests;
        self.unpriced += other.unpriced;
        self.blind += other.blind;
        self.estimated = self.estimated.saturating_add(other.estimated);
    }
}

impl SubAssign for Spent {
    fn sub_assign(&mut self, other: Self) {
        self.amounts -= other.amounts;
        self.requests -= other.requests;
        self.unpriced -= other.unpriced;
        self.blind -= other.blind;
        self.estimated = self.estimated.saturating_sub(other.estimated);
    }
}

/// The spend under one set of labels. What is skipped here is rebuilt from the facts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Account {
    pub tag: Tag,
    pub is_main: bool,
    /// What it has added to the fleet's spend counters.
    pub booked: Amounts,
    /// Event spend that no metrics match: what a session has told its installation's bucket, or what a bucket was told.
    pub unmatched: Amounts,
    pub depths: Vec<DepthRow>,
    #[serde(skip)]
    pub events: Amounts,
    /// Its events have risen since the session last booked.
    #[serde(skip)]
    pub is_fresh: bool,
    #[serde(skip)]
    metrics: Amounts,
    #[serde(skip)]
    pub cells: Vec<(Day, Depth, Spent)>,
    #[serde(skip)]
    pub metered: Vec<(Day, Amounts)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DepthRow {
    pub depth: Depth,
    /// What it has added to the fleet's depth counters.
    pub booked: Amounts,
    #[serde(skip)]
    pub events: Amounts,
}

impl Account {
    /// In a bucket, metrics count only above what sessions have reported as events.
    pub fn metrics(&self, in_bucket: bool) -> Amounts {
        if in_bucket { self.metrics - self.unmatched } else { self.metrics }
    }

    /// Metrics cannot give a depth, except that the main thread's is 0.
    pub fn metered_depth(&self) -> Depth {
        self.is_main.then_some(0)
    }

    pub fn depth_row(&mut self, depth: Depth) -> &mut DepthRow {
        find_or_push(&mut self.depths, |row| row.depth == depth, || DepthRow { depth, ..DepthRow::default() })
    }

    fn cell(&mut self, day: Day, depth: Depth) -> &mut Spent {
        &mut find_or_push(&mut self.cells, |cell| (cell.0, cell.1) == (day, depth), || (day, depth, Spent::default())).2
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Spend {
    pub is_bucket: bool,
    pub accounts: Vec<Account>,
    /// Spend of unknown depth, oldest first, each with the time at which it stops waiting for an explanation.
    pub waiting: Vec<(Millis, Amounts)>,
    /// In a bucket: sessions' postings that its own surplus has put off.
    pub owed: Postings,
    /// Something was posted or metered since it last booked.
    #[serde(skip)]
    pub has_moved: bool,
    /// Each was rounded to whole nano-dollars.
    #[serde(skip)]
    records: u64,
}

impl Spend {
    pub fn new(is_bucket: bool) -> Self {
        Self { is_bucket, accounts: Vec::new(), waiting: Vec::new(), owed: Vec::new(), has_moved: false, records: 0 }
    }

    pub fn account(&mut self, mut tag: Tag, names: &mut Names) -> u16 {
        let find = |tag| self.accounts.iter().position(|account| account.tag == tag);
        let mut found = find(tag);
        if found.is_none() && self.accounts.len() >= MAX_LABEL_SETS {
            let other = names.intern(OVERFLOW);
            tag = Tag { agent_name: other, model: other, ..tag };
            if find(tag).is_none() && self.accounts.len() >= 2 * MAX_LABEL_SETS {
                let labels = labels::filled(names.get(tag.labels), OVERFLOW);
                tag = Tag { labels: names.intern(&labels), source: other, ..tag };
            }
            found = find(tag);
        }
        let new = || Account { tag, is_main: names.get(tag.source) == MAIN, ..Account::default() };
        found.unwrap_or_else(|| push_frugally(&mut self.accounts, new())) as u16
    }

    pub fn tag(&self, account: u16) -> Tag {
        self.accounts[usize::from(account)].tag
    }

    pub fn meter(&mut self, account: u16, day: Day, amounts: Amounts) {
        let account = &mut self.accounts[usize::from(account)];
        account.metrics += amounts;
        find_or_push(&mut account.metered, |(found, _)| *found == day, || (day, Amounts::ZERO)).1 += amounts;
        self.has_moved = true;
        self.records += u64::from(amounts.cost() > 0);
    }

    pub fn post(&mut self, account: u16, day: Day, depth: Depth, spent: Spent) {
        let account = &mut self.accounts[usize::from(account)];
        account.events += spent.amounts;
        account.is_fresh = true;
        account.depth_row(depth).events += spent.amounts;
        *account.cell(day, depth) += spent;
        self.has_moved = true;
        self.records += 1;
    }

    pub fn unpost(&mut self, account: u16, day: Day, depth: Depth, spent: Spent) {
        let account = &mut self.accounts[usize::from(account)];
        account.events -= spent.amounts;
        account.depth_row(depth).events -= spent.amounts;
        *account.cell(day, depth) -= spent;
        self.records -= 1;
    }

    pub fn events(&self) -> Amounts {
        self.accounts.iter().map(|account| account.events).sum()
    }

    pub fn metrics(&self) -> Amounts {
        self.accounts.iter().map(|account| account.metrics).sum()
    }

    fn countable_metrics(&self) -> Amounts {
        let told = self.accounts.iter().filter(|_| self.is_bucket).map(|account| account.unmatched);
        self.metrics() - told.sum()
    }

    /// How far the metrics are ahead of the events.
    pub fn excess(&self) -> Amounts {
        self.beyond_rounding(self.countable_metrics() - self.events())
    }

    /// How far the events are ahead of the metrics.
    pub fn shortfall(&self) -> Amounts {
        self.beyond_rounding(self.events() - self.countable_metrics())
    }

    fn beyond_rounding(&self, mut gap: Amounts) -> Amounts {
        if gap.cost() < self.records {
            gap[Measure::Cost] = 0;
        }
        gap
    }

    pub fn total(&self) -> Amounts {
        self.events() + self.excess()
    }

    pub fn next_due(&self) -> Millis {
        self.waiting.first().map_or(Millis::MAX, |(due, _)| *due)
    }
}

/// Searches from the end, where today's entries are.
fn find_or_push<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    let index = items.iter().rposition(is_it).unwrap_or_else(|| push_frugally(items, new()));
    &mut items[index]
}
