//! The part of a session that is over, summed, so that one more record costs a long session no more than a short one.
//!
//! It ends at a moment when nothing was running and nothing could still be matched with a later record. A late record
//! that reaches back into it voids it, and all is derived again.

use super::Runs;
use super::matching::ROUNDING;
use crate::facts::{Millis, SECOND};
use crate::ledger::session::Session;

/// With fewer agents, calls and endings than this, deriving them all again is cheaper than keeping their sums.
const WORTH_SUMMING: usize = 48;
/// Records of one moment can come in different exports.
const LATE: Millis = 15 * SECOND;

/// The first and last time that something touches.
pub type Span = (Millis, Millis);

/// What a change is to: one of a session's agents, endings or calls by its place, or a moment in it.
#[derive(Clone, Copy)]
pub enum Part {
    Agent(u32),
    Ending(u32),
    Call(u32),
    Moment(Millis),
}

/// The places of what is not in the past, in order.
#[derive(Clone, Default)]
pub struct Present {
    pub agents: Vec<u32>,
    pub endings: Vec<u32>,
    pub calls: Vec<u32>,
    /// How many of each the session had. Any more are new.
    known: [u32; 3],
}

impl Present {
    pub fn catch_up(&mut self, session: &Session) {
        let counts = [session.tree.len(), session.endings.len(), session.calls.len()].map(|count| count as u32);
        let known = std::mem::replace(&mut self.known, counts);
        for (kind, places) in self.lists().into_iter().enumerate() {
            places.extend(known[kind]..counts[kind]);
        }
    }

    /// Keeps those that start after `time`. `spans` has each list's, one list after another.
    pub fn keep_after(&mut self, time: Millis, spans: &[Span]) {
        let mut spans = spans.iter();
        for places in self.lists() {
            places.retain(|_| spans.next().is_some_and(|(from, _)| *from > time));
        }
    }

    fn lists(&mut self) -> [&mut Vec<u32>; 3] {
        [&mut self.agents, &mut self.endings, &mut self.calls]
    }
}

#[derive(Clone)]
pub struct Past {
    pub until: Millis,
    pub sums: Runs,
    pub present: Present,
}

impl Default for Past {
    fn default() -> Self {
        Self { until: Millis::MIN, sums: Runs::default(), present: Present::default() }
    }
}

impl Past {
    pub fn holds(&self, part: Part) -> bool {
        let Present { agents, endings, calls, known } = &self.present;
        let (place, present, known) = match part {
            Part::Moment(at) => return at <= self.until,
            Part::Agent(agent) => (agent, agents, known[0]),
            Part::Ending(ending) => (ending, endings, known[1]),
            Part::Call(call) => (call, calls, known[2]),
        };
        place < known && present.binary_search(&place).is_err()
    }

    /// Whether it is apart from all that has these spans.
    pub fn precedes(&self, spans: &[Span], now: Millis) -> bool {
        self.until <= now && spans.iter().all(|(from, _)| *from > self.until + ROUNDING)
    }
}

/// The last moment that none of the present's records and runs goes across, if summing up to it is worth while.
pub fn last_lull(records: &[Span], runs: impl Iterator<Item = Span>, now: Millis) -> Option<Millis> {
    if records.len() < WORTH_SUMMING {
        return None;
    }
    let mut spans: Vec<_> = records.iter().copied().chain(runs).chain([(Millis::MAX, Millis::MAX)]).collect();
    spans.sort_unstable();
    let (mut busy_until, mut lull) = (None, None);
    for (from, to) in spans {
        lull = busy_until.filter(|&until: &Millis| until <= now - LATE && until + ROUNDING < from).or(lull);
        busy_until = busy_until.max(Some(to));
    }
    lull
}
