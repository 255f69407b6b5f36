//! Sums over a session's detail, which rollups and reports share.

use std::borrow::Cow;

use super::{Agent, Runs, Session, Spent, Turn};
use crate::claude_code::vocabulary::CUSTOM_AGENT;
use crate::facts::{Measure, Millis};

/// An agent's own requests, summed.
pub struct Work<'s> {
    pub name: &'s str,
    pub model: &'s str,
    pub spent: Spent,
    pub turns: u32,
    pub first_turn: Option<&'s Turn>,
    /// The growth of the prompt from turn to turn. A compaction shrinks it, which takes nothing back.
    pub consumed: u64,
    pub returned: Option<u64>,
}

/// The counts of current and expired detail together.
pub struct Counts {
    pub spawned: u32,
    pub refused: u32,
    pub peak: u32,
    pub searches: u32,
    pub max_depth: Option<u32>,
}

impl Session {
    pub(in crate::ledger) fn work_of(&self, agent: &Agent) -> Work<'_> {
        let (mut spent, mut turns, mut consumed) = (Spent::default(), 0, 0_u64);
        let (mut first_turn, mut last_turn): (Option<&Turn>, Option<&Turn>) = (None, None);
        for turn in agent.requests.iter().map(|&request| &self.requests[request]) {
            spent += turn.spent();
            if turn.role.is_turn() {
                turns += 1;
                consumed += last_turn.map_or(0, |last| turn.amounts().prompt().saturating_sub(last.amounts().prompt()));
                (first_turn, last_turn) = (first_turn.or(Some(turn)), Some(turn));
            }
        }
        let first_ending = agent.endings.iter().map(|&ending| &self.endings[ending as usize]).min_by_key(|end| end.at);
        let tags = [first_turn.map(|turn| self.tag(turn)), first_ending.map(|end| end.fact.tag)];
        // Older clients name a user's agent only on its completion, and without tool details only a transcript does.
        let names = [tags[0].map(|tag| tag.agent_name), Some(agent.imported_name), tags[1].map(|tag| tag.agent_name)];
        let names = names.into_iter().flatten().map(|name| self.names.get(name)).filter(|name| !name.is_empty());
        Work {
            name: names.min_by_key(|&name| name == CUSTOM_AGENT).unwrap_or_default(),
            model: tags.iter().flatten().next().map_or("", |tag| self.names.get(tag.model)),
            spent,
            turns,
            first_turn,
            consumed,
            returned: last_turn
                .filter(|turn| turn.output_known && turn.amounts().tokens() > 0)
                .map(|turn| turn.amounts()[Measure::Output]),
        }
    }

    /// Its runs as of journal time `now`, whether or not it has been settled since.
    pub(in crate::ledger) fn runs_at(&self, now: Millis) -> Cow<'_, Runs> {
        let now = self.client_time(now);
        if self.stale || !self.runs.holds_at(now) {
            Cow::Owned(Runs::derive(self, now))
        } else {
            Cow::Borrowed(&self.runs)
        }
    }

    pub(in crate::ledger) fn counts(&self, runs: &Runs) -> Counts {
        let expired = self.head.remains.as_deref();
        let all_unplaced = runs.max_depth == 0 && (!self.tree.is_empty() || self.calls.has_nameless_activity());
        Counts {
            spawned: runs.spawned() + expired.map_or(0, |remains| remains.spawned),
            refused: runs.refused + expired.map_or(0, |remains| remains.refused),
            peak: runs.peak.max(expired.map_or(0, |remains| remains.peak)),
            searches: self.searches.len() as u32 + expired.map_or(0, |remains| remains.searches),
            max_depth: (self.has_tree() && !all_unplaced)
                .then_some(runs.max_depth)
                .max(expired.and_then(|remains| remains.max_depth)),
        }
    }

    /// Spans say nothing of spend.
    pub(in crate::ledger) fn has_spend(&self) -> bool {
        self.has_requests() || self.has_metrics()
    }
}
