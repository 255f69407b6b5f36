//! Makes one run of each call, the agent that it started, and the ending that they share.

use super::SILENCE;
use super::calls::Spawn;
use crate::facts::{Life, MINUTE, Millis, Name, Outcome, SECOND};
use crate::ledger::session::{Agent, Owner, Session};

/// A background spawn returns at once, so a result that takes this long is a foreground one.
const FOREGROUND: Millis = 2 * SECOND;
/// A completion's duration reaches back to its call, give or take this.
const ROUNDING: Millis = 5;
/// One that reaches back no nearer than this to any call is a follow-up's.
const LAUNCH: Millis = MINUTE;

#[derive(Clone, Copy, Default)]
pub struct Run {
    pub start: Millis,
    /// `None` until something ends it. Silence is not looked at here.
    pub end: Option<(Millis, Outcome)>,
    pub agent: Option<u32>,
    pub ending: Option<u32>,
    pub workflow: Name,
    /// The first run of an agent that started in this session, rather than a follow-up or a carry-over.
    pub is_birth: bool,
    pub is_called: bool,
    /// Another session has its later records, and counts its ending.
    pub goes_on_elsewhere: bool,
}

/// Every run of the session; those of one agent are in order.
pub fn runs(session: &Session, lives: &[Option<Life>]) -> Vec<Run> {
    let mut runs = Vec::with_capacity(session.tree.len());
    for ((index, agent), life) in session.tree.iter().zip(lives) {
        if let Some(life) = life {
            agent_runs(session, index, agent, life, &mut runs);
        }
    }
    for (index, end) in (0..).zip(&session.endings).filter(|(_, end)| end.owner == Owner::Unknown) {
        runs.push(Run {
            start: end.at - Millis::from(end.fact.duration),
            end: Some((end.at, end.fact.outcome)),
            ending: Some(index),
            workflow: end.fact.actor.workflow,
            is_birth: true,
            ..Run::default()
        });
    }
    let spawns = pair_foreground_results(session, session.calls.spawns(), &mut runs);
    for spawn in pair_by_start(session, lives, &spawns, &mut runs) {
        runs.push(Run { start: spawn.start, end: own_end(&spawn), is_birth: true, is_called: true, ..Run::default() });
    }
    runs
}

fn agent_runs(session: &Session, index: u32, agent: &Agent, life: &Life, runs: &mut Vec<Run>) {
    let turn_after = |time: Millis| {
        let later = agent.requests.partition_point(|&request| session.requests[request as usize].at <= time);
        agent.requests[later..]
            .iter()
            .map(|&request| &session.requests[request as usize])
            .find(|turn| turn.role.is_turn())
    };
    let mut endings: Vec<_> = agent.endings.iter().map(|&ending| (&session.endings[ending as usize], ending)).collect();
    endings.sort_unstable_by_key(|(end, _)| (end.at, end.fact.outcome));

    let blank = Run { agent: Some(index), workflow: agent.workflow, ..Run::default() };
    let is_birth = agent.life_elsewhere().is_none_or(|other| other.first >= life.first);
    let mut run = Run { start: life.first, is_birth, ..blank };
    for (end, ending) in endings {
        if let Some((ended, outcome)) = run.end {
            // A run ends once. Only a later request, answered or not, reopens it.
            let failed_request = end.fact.outcome == Outcome::Failed && outcome == Outcome::Completed;
            let start = match turn_after(ended).filter(|turn| turn.at <= end.at) {
                Some(turn) => turn.start(),
                None if failed_request && end.at > ended => end.at - Millis::from(end.fact.duration),
                None => continue,
            };
            runs.push(std::mem::replace(&mut run, Run { start: start.max(ended), ..blank }));
        }
        (run.end, run.ending) = (Some((end.at, end.fact.outcome)), Some(ending));
    }
    if let Some((ended, turn)) = run.end.and_then(|(ended, _)| Some((ended, turn_after(ended)?))) {
        runs.push(std::mem::replace(&mut run, Run { start: turn.start().max(ended), ..blank }));
    }
    if let Some(later) = agent.life_elsewhere().filter(|other| run.end.is_none() && other.last > life.last) {
        (run.end, run.goes_on_elsewhere) = (later.ending.filter(|(at, _)| *at >= life.last), true);
    }
    runs.push(run);
}

fn outcome_of(failed: bool) -> Outcome {
    if failed { Outcome::Failed } else { Outcome::Completed }
}

/// The end that a call's result gives its run, if the result is plainly a foreground one.
fn own_end(spawn: &Spawn) -> Option<(Millis, Outcome)> {
    spawn
        .result
        .filter(|&(at, failed)| failed || at - spawn.start >= FOREGROUND)
        .map(|(at, failed)| (at, outcome_of(failed)))
}

fn is_callable(run: &Run) -> bool {
    run.is_birth && !run.is_called && !run.workflow.is_some()
}

/// A foreground call returns just after its agent ends. Returns the calls that found no such ending.
fn pair_foreground_results(session: &Session, spawns: Vec<Spawn>, runs: &mut [Run]) -> Vec<Spawn> {
    let foreground = |(index, run): (usize, &Run)| {
        let end = &session.endings[run.ending.filter(|_| is_callable(run))? as usize];
        (!end.fact.background).then_some((end.at, end.at - Millis::from(end.fact.duration), end.fact.outcome, index))
    };
    let mut endings: Vec<_> = runs.iter().enumerate().filter_map(foreground).collect();
    endings.sort_unstable();
    let mut results: Vec<_> =
        spawns.iter().enumerate().filter_map(|(index, spawn)| Some((spawn.result?, index))).collect();
    results.sort_unstable();

    let (mut endings, mut unclaimed) = (endings.into_iter().peekable(), [Vec::new(), Vec::new()]);
    let mut paired = vec![false; spawns.len()];
    for ((returned, failed), index) in results {
        while let Some((_, began, outcome, run)) = endings.next_if(|(ended, ..)| *ended <= returned) {
            unclaimed[usize::from(outcome == Outcome::Failed)].push((began, run));
        }
        // Siblings that end in the same instant are told apart by their starts: the earliest that fits is this call's.
        let (start, candidates) = (spawns[index].start, &mut unclaimed[usize::from(failed)]);
        let recent = candidates.iter().enumerate().rev().take(64).filter(|(_, (began, _))| *began >= start - ROUNDING);
        if let Some((place, _)) = recent.min_by_key(|(_, (began, _))| (began - start).abs()) {
            let run = &mut runs[candidates.remove(place).1];
            (run.start, run.is_called, paired[index]) = (start, true, true);
        }
    }
    spawns.into_iter().zip(paired).filter_map(|(spawn, paired)| (!paired).then_some(spawn)).collect()
}

/// Gives each run the latest free call before its start. Returns the calls that are left.
fn pair_by_start(session: &Session, lives: &[Option<Life>], spawns: &[Spawn], runs: &mut [Run]) -> Vec<Spawn> {
    let mut order: Vec<usize> = (0..runs.len()).filter(|&index| is_callable(&runs[index])).collect();
    let id = |run: &Run| run.agent.map(|agent| session.names.get(session.tree.id(agent)));
    order.sort_unstable_by(|&a, &b| {
        (runs[a].start, runs[a].end).cmp(&(runs[b].start, runs[b].end)).then_with(|| id(&runs[a]).cmp(&id(&runs[b])))
    });

    let (mut spawns, mut free, mut left) = (spawns.iter().copied().peekable(), Vec::new(), Vec::new());
    for index in order {
        let run = &mut runs[index];
        let (slack, reach) = match (run.agent, run.end) {
            (Some(_), _) => (0, SILENCE),
            (None, Some((_, Outcome::Completed))) => (ROUNDING, LAUNCH),
            // An error says nothing of when its agent started.
            (None, _) => (0, Millis::MAX),
        };
        free.extend(std::iter::from_fn(|| spawns.next_if(|spawn| spawn.start <= run.start + slack)));
        left.extend(std::iter::from_fn(|| free.pop_if(|spawn| own_end(spawn).is_some_and(|(at, _)| at < run.start))));
        let Some(spawn) = free.pop_if(|spawn| run.start - spawn.start <= reach) else { continue };
        (run.start, run.is_called) = (spawn.start, true);
        // A result that follows the agent's last answer is a foreground one, whose completion we never got.
        let life = run.agent.and_then(|agent| lives[agent as usize]);
        if let (None, Some(life), Some((at, failed))) = (run.end, life, spawn.result)
            && life.last <= at
            && !run.goes_on_elsewhere
        {
            run.end = Some((at, outcome_of(failed)));
        }
    }
    left.into_iter().chain(free).chain(spawns).collect()
}
