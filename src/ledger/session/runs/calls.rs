//! A session's Agent calls, and when subagents that no record names were at work.

use super::SILENCE;
use crate::facts::{self, CallStep, Id, Millis};
use crate::ledger::session::OrderedMap;

#[derive(Clone, Copy, Default)]
struct Steps {
    accepted: Option<Millis>,
    /// Its time, kind and duration.
    result: Option<(Millis, CallStep, u32)>,
}

/// A call that started an agent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spawn {
    pub start: Millis,
    /// Its time, and whether it failed.
    pub result: Option<(Millis, bool)>,
}

#[derive(Clone, Default)]
pub struct Calls {
    by_id: OrderedMap<Id, Steps>,
    /// Spans of time with no gap as long as [`SILENCE`], in order.
    spells: Vec<(Millis, Millis)>,
}

impl Calls {
    pub fn add(&mut self, at: Millis, call: &facts::Call) {
        // With no id, a decision cannot be told from its result's; the result alone has all that a call needs.
        let id = match call.id {
            None if call.step == CallStep::Accepted => return,
            id => id.unwrap_or_else(|| Id::of_parts([self.by_id.len() as u64])),
        };
        let steps = self.by_id.entry(id).or_default();
        if call.step == CallStep::Accepted {
            steps.accepted = Some(steps.accepted.map_or(at, |earlier| earlier.min(at)));
        } else {
            // A step that says no agent started outranks any other.
            let results = steps.result.into_iter().chain([(at, call.step, call.duration)]);
            steps.result = results.max_by_key(|&result| (result.1 >= CallStep::Refused, result));
        }
    }

    /// In order of their start.
    pub fn spawns(&self) -> Vec<Spawn> {
        let spawn = |steps: &Steps| match steps.result {
            Some((_, CallStep::Refused | CallStep::Invalid, _)) => None,
            Some((at, step, duration)) => Some(Spawn {
                start: steps.accepted.unwrap_or(at - Millis::from(duration)),
                result: Some((at, step == CallStep::Failed)),
            }),
            None => steps.accepted.map(|start| Spawn { start, result: None }),
        };
        let mut spawns: Vec<_> = self.by_id.values().filter_map(spawn).collect();
        spawns.sort();
        spawns
    }

    pub fn refusals(&self) -> impl Iterator<Item = Millis> {
        let refusal = |steps: &Steps| {
            steps.result.filter(|(_, step, _)| *step == CallStep::Refused).map(|(at, ..)| steps.accepted.unwrap_or(at))
        };
        self.by_id.values().filter_map(refusal)
    }

    pub fn has_nameless_activity(&self) -> bool {
        !self.spells.is_empty()
    }

    /// Returns whether that can change runs that were derived at `derived_at`, other than by putting off a silence.
    pub fn add_nameless_activity(&mut self, at: Millis, derived_at: Millis) -> bool {
        let is_routine = self.spells.last().is_some_and(|&(from, to)| from <= at && at.max(derived_at) < to + SILENCE);
        let first = self.spells.partition_point(|(_, to)| to + SILENCE <= at);
        let beyond = self.spells.partition_point(|(from, _)| *from < at + SILENCE);
        let joined =
            self.spells[first..beyond].iter().fold((at, at), |all, spell| (all.0.min(spell.0), all.1.max(spell.1)));
        self.spells.splice(first..beyond, [joined]);
        !is_routine
    }

    /// The last sign of life that could be that of a nameless run which started at `start`.
    pub fn quiet_since(&self, start: Millis) -> Millis {
        let next = self.spells.get(self.spells.partition_point(|(_, to)| *to < start));
        next.filter(|(from, _)| *from < start + SILENCE).map_or(start, |(_, to)| *to)
    }
}
