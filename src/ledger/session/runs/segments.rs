//! Cuts one agent's life into runs.

use super::SILENCE;
use super::past::Span;
use crate::facts::{Life, Millis, Name, Outcome};
use crate::ledger::session::Session;

#[derive(Clone, Copy, Default)]
pub struct Run {
    pub start: Millis,
    /// `None` until something ends it.
    pub end: Option<(Millis, Outcome)>,
    /// When it falls silent, or fell, if no record ends it. That is looked at last.
    pub silent_at: Option<Millis>,
    pub agent: Option<u32>,
    /// The agent's last record in this session, and the last in its whole subtree.
    pub last: Millis,
    pub last_in_subtree: Millis,
    pub ending: Option<u32>,
    pub workflow: Name,
    /// The first run of an agent that started in this session, rather than a follow-up or a carry-over.
    pub is_birth: bool,
    pub is_called: bool,
    /// Another session has its later records, and counts its ending.
    pub goes_on_elsewhere: bool,
    /// Until this time, a record that comes later could still be matched with its call or its agent.
    pub reach: Millis,
}

impl Run {
    /// All that it is made of, or could still be matched with. A call can be dated after the agent that it was given.
    pub fn span(&self) -> Span {
        let from = if self.agent.is_some() { self.start.min(self.last) } else { self.start };
        (from, self.end.map_or(Millis::MAX, |(end, _)| end.max(self.start + 1).max(self.reach)))
    }
}

pub fn agent_runs(session: &Session, index: u32, life: &Life, last_in_subtree: Millis, runs: &mut Vec<Run>) {
    let agent = &session.tree[index];
    let request = |request: &u32| &session.requests[*request];
    let up_to = |time: Millis| agent.requests.partition_point(|found| request(found).at <= time);
    let turn_after = |time: Millis| agent.requests[up_to(time)..].iter().map(request).find(|turn| turn.role.is_turn());
    let blank =
        Run { agent: Some(index), last: life.last, last_in_subtree, workflow: agent.workflow, ..Run::default() };
    // Ends `run` at each past silence before `until`, stepping a silence at a time. A parent's own gaps are no
    // silence, since its children may have filled them.
    let cut_at_silences = |run: &mut Run, until: Millis, runs: &mut Vec<Run>| {
        if !agent.children.is_empty() || life.last - run.start <= SILENCE {
            return;
        }
        let mut place = agent.requests.partition_point(|found| request(found).at < run.start);
        while let Some(last) = agent.requests.get(place).map(request) {
            place = (place + 1).max(up_to(last.at + SILENCE).saturating_sub(1));
            let Some(next) = agent.requests.get(place).map(request).filter(|next| next.at <= until) else { break };
            if next.start() > last.at + SILENCE {
                runs.push(Run { end: Some((last.at + SILENCE, Outcome::Silent)), ..*run });
                *run = Run { start: next.start(), ..blank };
            }
        }
    };

    let mut endings: Vec<_> = agent.endings.iter().map(|&ending| (&session.endings[ending as usize], ending)).collect();
    endings.sort_unstable_by_key(|(end, _)| (end.at, end.fact.outcome));
    let is_birth = agent.life_elsewhere().is_none_or(|other| other.first >= life.first);
    let mut run = Run { start: life.first, is_birth, ..blank };
    for (end, ending) in endings {
        if let Some((ended, outcome)) = run.end {
            // A run ends once. Only a later request, answered or not, reopens it.
            let failed_request = end.fact.outcome == Outcome::Failed && outcome == Outcome::Completed;
            let start = match turn_after(ended).filter(|turn| turn.at <= end.at) {
                Some(turn) => turn.start(),
                None if failed_request && end.at > ended => end.start(),
                None => continue,
            };
            runs.push(std::mem::replace(&mut run, Run { start: start.max(ended), ..blank }));
        }
        cut_at_silences(&mut run, end.at, runs);
        (run.end, run.ending) = (Some((end.at, end.fact.outcome)), Some(ending));
    }
    if let Some((ended, turn)) = run.end.and_then(|(ended, _)| Some((ended, turn_after(ended)?))) {
        runs.push(std::mem::replace(&mut run, Run { start: turn.start().max(ended), ..blank }));
    }
    if run.end.is_none() {
        cut_at_silences(&mut run, Millis::MAX, runs);
    }
    if let Some(later) = agent.life_elsewhere().filter(|other| run.end.is_none() && other.last > life.last) {
        (run.end, run.goes_on_elsewhere) = (later.ending.filter(|(at, _)| *at >= life.last), true);
    }
    runs.push(Run { reach: if run.ending.is_none() { life.last + SILENCE } else { 0 }, ..run });
}
