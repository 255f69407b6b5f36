//! A session's Agent calls, and when subagents that no record names were at work.

use super::SILENCE;
use crate::facts::{self, CallStep, Id, Millis, Name};
use crate::ledger::session::OrderedMap;

#[derive(Clone, Copy, Default)]
struct Steps {
    accepted: Option<Millis>,
    /// Its time, kind, duration and caller.
    result: Option<(Millis, CallStep, u32, Name)>,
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
    /// Returns the call's place, unless the record is of no use.
    pub fn add(&mut self, at: Millis, call: &facts::Call) -> Option<u32> {
        // With no id, a decision cannot be told from its result's; the result alone has all that a call needs.
        let id = match call.id {
            None if call.step == CallStep::Accepted => return None,
            id => id.unwrap_or_else(|| Id::of_parts([self.by_id.len() as u64])),
        };
        let entry = self.by_id.entry(id);
        let (place, steps) = (entry.index(), entry.or_default());
        if call.step == CallStep::Accepted {
            steps.accepted = Some(steps.accepted.map_or(at, |earlier| earlier.min(at)));
        } else {
            // A step that says no agent started outranks any other.
            let results = steps.result.into_iter().chain([(at, call.step, call.duration, call.actor.agent)]);
            steps.result = results.max_by_key(|&result| (result.1 >= CallStep::Refused, result));
        }
        Some(place as u32)
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    /// From its first record to its last, or from its start if that is earlier.
    pub fn span(&self, call: u32) -> (Millis, Millis) {
        let Steps { accepted, result } = self.by_id[call as usize];
        let times =
            result.into_iter().flat_map(|(at, _, duration, _)| [at - Millis::from(duration), at]).chain(accepted);
        times.fold((Millis::MAX, Millis::MIN), |(from, to), at| (from.min(at), to.max(at)))
    }

    pub fn spawn(&self, call: u32) -> Option<Spawn> {
        let Steps { accepted, result } = self.by_id[call as usize];
        match result {
            Some((_, CallStep::Refused | CallStep::Invalid, ..)) => None,
            Some((at, step, duration, _)) => Some(Spawn {
                start: accepted.unwrap_or(at - Millis::from(duration)),
                result: Some((at, step == CallStep::Failed)),
            }),
            None => accepted.map(|start| Spawn { start, result: None }),
        }
    }

    /// The time and the caller of a call that a cap stopped.
    pub fn refusal(&self, call: u32) -> Option<(Millis, Name)> {
        let Steps { accepted, result } = self.by_id[call as usize];
        result.filter(|result| result.1 == CallStep::Refused).map(|(at, .., caller)| (accepted.unwrap_or(at), caller))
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

    /// When a nameless run that started at `start` falls silent, given every sign of life that could be its own.
    pub fn silent_at(&self, start: Millis) -> Millis {
        let next = self.spells.get(self.spells.partition_point(|(_, to)| *to < start));
        next.filter(|(from, _)| *from < start + SILENCE).map_or(start, |(_, to)| *to) + SILENCE
    }
}
