//! Moves a session's rises into the fleet's counters, which can never be corrected downwards.
//!
//! Only a rise of the session's total is ever added. It goes to the label sets that are behind their own ledger,
//! those that events back first.

use compact_str::{CompactString, ToCompactString, format_compact};
use serde::{Deserialize, Serialize};

use super::Session;
use super::spend::{Account, DEEPEST, Depth, Spend};
use crate::facts::{Amounts, MINUTE, Measure, Millis, Policy, SECOND, Tag, UNKNOWN};
use crate::ledger::fleet::{Family, Fleet};

/// How long spend of unknown depth waits for the record that explains it.
const WAIT_FOR_DEPTH: Millis = 2 * MINUTE;
/// Spend that arrives within this shares one deadline.
const WAIT_GRAIN: Millis = 5 * SECOND;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Counter {
    Spend,
    Depth(Depth),
}

pub type Postings = Vec<(Tag, Counter, Amounts)>;

/// Adds to `booked` as much of `rise` as brings it up to `target`.
fn catch_up(booked: &mut Amounts, target: Amounts, rise: &mut Amounts, what: (Tag, Counter), postings: &mut Postings) {
    let added = rise.take(target - *booked);
    if !added.is_zero() {
        *booked += added;
        postings.push((what.0, what.1, added));
    }
}

impl Spend {
    pub(super) fn booked(&self) -> Amounts {
        self.accounts.iter().map(|account| account.booked).sum()
    }

    pub(super) fn booked_by_depth(&self) -> Amounts {
        self.accounts.iter().flat_map(|account| &account.depths).map(|row| row.booked).sum()
    }

    fn book_spend(&mut self, total: Amounts, postings: &mut Postings) {
        let (mut rise, in_bucket) = (self.pay_owed(true, total, postings), self.is_bucket);
        // A label that the other ledger once mislabelled stays behind for good, and must not take what is plainly another's.
        let targets: [fn(&Account, Amounts) -> Amounts; 4] = [
            |account, mut metrics| metrics.take(account.events),
            |account, _| if account.is_fresh { account.events } else { Amounts::ZERO },
            |account, _| account.events,
            |_, metrics| metrics,
        ];
        for target in targets {
            if rise.is_zero() {
                break;
            }
            for account in &mut self.accounts {
                let target = target(account, account.metrics(in_bucket));
                catch_up(&mut account.booked, target, &mut rise, (account.tag, Counter::Spend), postings);
            }
        }
        self.forget_freshness();
    }

    pub(super) fn forget_freshness(&mut self) {
        self.has_moved = false;
        self.accounts.iter_mut().for_each(|account| account.is_fresh = false);
    }

    /// Books `rise` to the known depths, or to the unknown one.
    fn book_depths(&mut self, known: bool, rise: &mut Amounts, postings: &mut Postings) {
        for account in &mut self.accounts {
            for row in account.depths.iter_mut().filter(|row| row.depth.is_some() == known) {
                catch_up(&mut row.booked, row.events, rise, (account.tag, Counter::Depth(row.depth)), postings);
            }
        }
        if rise.is_zero() {
            return;
        }
        let (mut excess, in_bucket) = (self.excess(), self.is_bucket);
        for account in &mut self.accounts {
            let (tag, depth) = (account.tag, account.metered_depth());
            let share = excess.take(account.metrics(in_bucket) - account.events);
            if depth.is_some() == known && !share.is_zero() {
                let row = account.depth_row(depth);
                catch_up(&mut row.booked, row.events + share, rise, (tag, Counter::Depth(depth)), postings);
            }
        }
    }

    /// Books what is due. With no `patience`, nothing waits.
    fn book(&mut self, now: Millis, patience: bool) -> Postings {
        let (total, mut postings) = (self.total(), Postings::new());
        self.book_spend(total, &mut postings);

        let mut unexplained = self.pay_owed(false, total, &mut postings);
        if !unexplained.is_zero() {
            self.book_depths(true, &mut unexplained, &mut postings);
        }
        // An explanation is taken to be for the oldest waiting spend, so that a steady flow of spend that is
        // explained a moment later never looks overdue.
        for (_, waiting) in self.waiting.iter_mut().rev() {
            *waiting = unexplained.take(*waiting);
        }
        if !unexplained.is_zero() {
            match self.waiting.last_mut().filter(|(due, _)| *due >= now + WAIT_FOR_DEPTH) {
                Some((_, waiting)) => *waiting += unexplained,
                None => {
                    self.waiting.push(((now + WAIT_FOR_DEPTH + WAIT_GRAIN - 1) / WAIT_GRAIN * WAIT_GRAIN, unexplained))
                }
            }
        }
        let over = |(due, waiting): &mut (Millis, Amounts)| *due <= now || !patience || waiting.is_zero();
        let mut overdue: Amounts = self.waiting.extract_if(.., over).map(|(_, waiting)| waiting).sum();
        if !overdue.is_zero() {
            self.book_depths(false, &mut overdue, &mut postings);
        }
        postings
    }
}

/// A depth as a label.
pub fn depth_label(depth: Depth) -> CompactString {
    match depth {
        None => UNKNOWN.into(),
        Some(DEEPEST) => format_compact!("{DEEPEST}+"),
        Some(depth) => depth.to_compact_string(),
    }
}

impl Session {
    /// `bucket` is its installation's, if that has metrics.
    pub(in crate::ledger) fn book(
        &mut self,
        now: Millis,
        mut bucket: Option<&mut Session>,
        fleet: &mut Fleet,
        policy: &Policy,
    ) {
        if let Some(bucket) = &mut bucket {
            self.report_unmatched(bucket);
        }
        let waiting = self.head.spend.waiting.len();
        let postings = self.head.spend.book(now, self.head.active);
        self.changed |= !postings.is_empty() || waiting != self.head.spend.waiting.len();
        for (tag, counter, mut amounts) in postings {
            if let Some(bucket) = &mut bucket {
                let (theirs, before) = (bucket.adopt(tag, self), amounts);
                amounts = bucket.head.spend.absorb(theirs, counter, amounts);
                bucket.changed |= amounts != before;
            }
            let [labels, source, agent_name, model] =
                [tag.labels, tag.source, tag.agent_name, tag.model].map(|name| self.names.get(name));
            match counter {
                _ if amounts.is_zero() => {}
                Counter::Depth(depth) => {
                    fleet.post(Family::Depth, labels, [agent_name, model, &depth_label(depth)], amounts, now, policy);
                }
                Counter::Spend => {
                    fleet.post(Family::Spend, labels, [agent_name, model, source], amounts, now, policy);
                    let (user, cost) = (&self.head.identity.profile.user, Amounts::of(Measure::Cost, amounts.cost()));
                    if !cost.is_zero() {
                        fleet.post_for_user(labels, self.person(), user, source, cost, now, policy);
                    }
                }
            }
        }
    }

    /// Counts the runs that have ended. One whose outcome changes later stays counted as it first ended.
    pub(in crate::ledger) fn book_runs(&mut self, now: Millis, fleet: &mut Fleet, policy: &Policy) {
        let ended = std::mem::take(&mut self.runs.ended);
        let mut rise = ended.values().sum::<u32>().saturating_sub(self.head.runs_booked.values().sum());
        for ((agent_name, model, outcome), runs) in ended {
            let added =
                rise.min(runs.saturating_sub(
                    self.head.runs_booked.get(&(agent_name, model, outcome)).map_or(0, |booked| *booked),
                ));
            if added > 0 {
                *self.head.runs_booked.entry((agent_name, model, outcome)).or_default() += added;
                (rise, self.changed) = (rise - added, true);
                let text = |name| Some(self.names.get(name)).filter(|text| !text.is_empty()).unwrap_or(UNKNOWN);
                let (labels, runs) = (&self.head.identity.profile.labels, Amounts::of(Measure::Cost, added.into()));
                fleet.post(Family::Runs, labels, [text(agent_name), text(model), outcome.as_str()], runs, now, policy);
            }
        }
    }

    /// Ends its activity. By now both ledgers have had time to report, so a gap between them is a real one.
    pub(in crate::ledger) fn retire(&mut self, now: Millis, fleet: &mut Fleet, policy: &Policy) {
        (self.head.active, self.changed) = (false, true);
        let (metrics_ahead, events_ahead) = self.gaps();
        let rise = (metrics_ahead + events_ahead).saturating_sub(self.head.disagreement_booked);
        if rise > 0 {
            self.head.disagreement_booked += rise;
            let (labels, ahead) =
                (&self.head.identity.profile.labels, if metrics_ahead > 0 { "metrics" } else { "events" });
            fleet.post(Family::Disagreement, labels, ["", "", ahead], Amounts::of(Measure::Cost, rise), now, policy);
        }
    }

    /// The cost by which the metrics, and the events, are ahead. With only one signal there is no gap.
    pub(in crate::ledger) fn gaps(&self) -> (u64, u64) {
        let both = self.head.signals.metrics && self.head.signals.events;
        if both { (self.head.spend.excess().cost(), self.head.spend.shortfall().cost()) } else { (0, 0) }
    }
}
