//! Makes one run of each call, the agent that it started, and the ending that they share.

use super::calls::Spawn;
use super::segments::{Run, agent_runs};
use crate::facts::{Ending, Life, MINUTE, Millis, Outcome, SECOND};
use crate::ledger::session::{Owner, Session};

/// A background spawn returns at once, so a result that takes this long is a foreground one.
const FOREGROUND: Millis = 2 * SECOND;
/// A completion's duration reaches back to its call, give or take this.
const ROUNDING: Millis = 5;
/// One that reaches back no nearer than this to any call is a follow-up's.
const LAUNCH: Millis = MINUTE;

/// Every run of the session; those of one agent are in order.
pub fn runs(session: &Session, lives: &[Option<Life>]) -> Vec<Run> {
    let mut runs = Vec::with_capacity(session.tree.len());
    for ((index, agent), life) in session.tree.iter().zip(lives) {
        if let Some(life) = life {
            agent_runs(session, index, agent, life, &mut runs);
        }
    }
    add_nameless_endings(session, lives, &mut runs);
    let spawns = pair_foreground_results(session, session.calls.spawns(), &mut runs);
    let spawns = end_by_results(lives, spawns, &mut runs);
    let spawns = pair_by_start(session, &spawns, &mut runs);
    for spawn in pair_the_rest(session, spawns, &mut runs) {
        runs.push(Run { start: spawn.start, end: own_end(&spawn), is_birth: true, is_called: true, ..Run::default() });
    }
    runs
}

/// The open runs of named agents, to be ended in order of time by records that do not say whose they are.
struct OpenRuns {
    /// The time of each one's last record, its start and its place; latest first.
    later: Vec<(Millis, Millis, usize)>,
    quiet: Vec<(Millis, Millis, usize)>,
}

impl OpenRuns {
    fn of(runs: &[Run], lives: &[Option<Life>]) -> Self {
        let open =
            runs.iter().enumerate().filter(|(_, run)| run.end.is_none() && is_callable(run) && !run.goes_on_elsewhere);
        let mut later: Vec<_> =
            open.filter_map(|(index, run)| Some((lives[run.agent? as usize]?.last, run.start, index))).collect();
        later.sort_unstable_by(|a, b| b.cmp(a));
        Self { later, quiet: Vec::new() }
    }

    /// Takes the one that fell quiet last before `at`, unless it started before `since`.
    fn take(&mut self, since: Millis, at: Millis) -> Option<usize> {
        self.quiet.extend(std::iter::from_fn(|| self.later.pop_if(|(last, ..)| *last <= at)));
        self.quiet.pop_if(|(_, start, _)| *start >= since).map(|(.., index)| index)
    }
}

fn add_nameless_endings(session: &Session, lives: &[Option<Life>], runs: &mut Vec<Run>) {
    let mut nameless: Vec<_> = (0..).zip(&session.endings).filter(|(_, end)| end.owner == Owner::Unknown).collect();
    nameless.sort_by_key(|(_, end)| (end.at, end.fact.outcome, end.fact.duration));
    let mut open = OpenRuns::of(if nameless.is_empty() { &[] } else { runs }, lives);
    for (index, end) in nameless {
        let start = end.at - Millis::from(end.fact.duration);
        let since = if tells_its_start(&end.fact) { start - ROUNDING } else { Millis::MIN };
        let ended = Run { end: Some((end.at, end.fact.outcome)), ending: Some(index), ..Run::default() };
        match open.take(since, end.at) {
            Some(named) => (runs[named].end, runs[named].ending) = (ended.end, ended.ending),
            None => runs.push(Run { start, workflow: end.fact.actor.workflow, is_birth: true, ..ended }),
        }
    }
}

/// An error's duration is only its last request's.
fn tells_its_start(ending: &Ending) -> bool {
    ending.outcome == Outcome::Completed && ending.duration > 0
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

/// A result that follows an agent's last answer is a foreground one, whose completion we never got. A background
/// result comes before any answer. Returns the calls that ended no run.
fn end_by_results(lives: &[Option<Life>], mut spawns: Vec<Spawn>, runs: &mut [Run]) -> Vec<Spawn> {
    let mut open = OpenRuns::of(runs, lives);
    spawns.sort_by_key(|spawn| spawn.result);
    spawns.retain(|spawn| {
        let Some((at, failed)) = spawn.result else { return true };
        let Some(run) = open.take(spawn.start, at).map(|index| &mut runs[index]) else { return true };
        (run.start, run.end, run.is_called) = (spawn.start, Some((at, outcome_of(failed))), true);
        false
    });
    spawns.sort();
    spawns
}

/// The runs that still lack a call, by their start, in an order that does not depend on that of the records.
fn uncalled(session: &Session, runs: &[Run]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..runs.len()).filter(|&index| is_callable(&runs[index])).collect();
    let id = |run: &Run| run.agent.map(|agent| session.names.get(session.tree.id(agent)));
    order.sort_unstable_by(|&a, &b| {
        (runs[a].start, runs[a].end).cmp(&(runs[b].start, runs[b].end)).then_with(|| id(&runs[a]).cmp(&id(&runs[b])))
    });
    order
}

/// Whether all that is known of the run is a completion that says when it started.
fn is_timed_completion(session: &Session, run: &Run) -> bool {
    run.agent.is_none() && run.ending.is_some_and(|ending| tells_its_start(&session.endings[ending as usize].fact))
}

/// Gives each run the latest free call before its start. Returns the calls that are left.
fn pair_by_start(session: &Session, spawns: &[Spawn], runs: &mut [Run]) -> Vec<Spawn> {
    let (mut spawns, mut free, mut left) = (spawns.iter().copied().peekable(), Vec::new(), Vec::new());
    for index in uncalled(session, runs) {
        let run = &mut runs[index];
        let (slack, reach) = if is_timed_completion(session, run) { (ROUNDING, LAUNCH) } else { (0, Millis::MAX) };
        free.extend(std::iter::from_fn(|| spawns.next_if(|spawn| spawn.start <= run.start + slack)));
        left.extend(std::iter::from_fn(|| free.pop_if(|spawn| own_end(spawn).is_some_and(|(at, _)| at < run.start))));
        if let Some(spawn) = free.pop_if(|spawn| run.start - spawn.start <= reach) {
            (run.start, run.is_called) = (spawn.start, true);
        }
    }
    left.into_iter().chain(free).chain(spawns).collect()
}

/// Times can be missing or odd, but a run with no call and a call with no run are still likelier one run than two.
/// Returns the calls that are left.
fn pair_the_rest(session: &Session, mut spawns: Vec<Spawn>, runs: &mut [Run]) -> Vec<Spawn> {
    spawns.sort();
    let (mut spawns, mut left) = (spawns.into_iter().peekable(), Vec::new());
    for index in uncalled(session, runs) {
        let run = &mut runs[index];
        let since = if is_timed_completion(session, run) { run.start } else { Millis::MIN };
        left.extend(std::iter::from_fn(|| spawns.next_if(|spawn| spawn.start < since)));
        if let Some(spawn) = spawns.next_if(|spawn| spawn.start <= run.end.map_or(run.start + LAUNCH, |(at, _)| at)) {
            (run.start, run.is_called) = (run.start.min(spawn.start), true);
            // A call that is known only from a result with no duration seems to start after its agent.
            let returned = spawn.result.filter(|&(at, _)| at == spawn.start && run.end.is_none());
            run.end = run.end.or(returned.map(|(at, failed)| (at, outcome_of(failed))));
        }
    }
    left.into_iter().chain(spawns).collect()
}
