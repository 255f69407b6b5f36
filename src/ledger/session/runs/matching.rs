//! Makes one run of each call, the agent that it started, and the ending that they share.

use super::SILENCE;
use super::calls::Spawn;
use super::past::Present;
use super::segments::Run;
use crate::facts::{Ending, MINUTE, Millis, Outcome, SECOND};
use crate::ledger::session::{Owner, Session};

/// A background spawn returns at once, so a result that takes this long is a foreground one.
const FOREGROUND: Millis = 2 * SECOND;
/// A completion's duration reaches back to its call, give or take this.
pub const ROUNDING: Millis = 5;
/// One that reaches back no nearer than this to any call is a follow-up's.
const LAUNCH: Millis = MINUTE;

/// Adds calls and nameless endings to the runs of named agents. Nothing is matched across a silence.
pub fn complete(session: &Session, present: &Present, runs: &mut Vec<Run>) {
    add_nameless_endings(session, present, runs);
    let mut spawns: Vec<_> = present.calls.iter().filter_map(|&call| session.calls.spawn(call)).collect();
    spawns.sort();
    let spawns = pair_foreground_results(session, spawns, runs);
    let spawns = end_by_results(spawns, runs);
    let spawns = pair_by_start(session, &spawns, runs);
    for spawn in pair_the_rest(session, spawns, runs) {
        let (start, end, reach) = (spawn.start, own_end(&spawn), session.calls.silent_at(spawn.start));
        runs.push(Run { start, end, reach, is_birth: true, is_called: true, ..Run::default() });
    }
}

/// The open runs of named agents, to be ended in order of time by records that do not say whose they are.
struct OpenRuns {
    /// The time of each one's last record, its start and its place; latest first.
    later: Vec<(Millis, Millis, usize)>,
    quiet: Vec<(Millis, Millis, usize)>,
}

impl OpenRuns {
    fn of(runs: &[Run]) -> Self {
        let open =
            runs.iter().enumerate().filter(|(_, run)| run.end.is_none() && is_callable(run) && !run.goes_on_elsewhere);
        let mut later: Vec<_> = open.map(|(index, run)| (run.last, run.start, index)).collect();
        later.sort_unstable_by(|a, b| b.cmp(a));
        Self { later, quiet: Vec::new() }
    }

    /// Takes the one that fell quiet last before `at`: if it started `since`, or where that is unknown, if it has not
    /// fallen silent.
    fn take(&mut self, since: Option<Millis>, at: Millis) -> Option<usize> {
        self.quiet.extend(std::iter::from_fn(|| self.later.pop_if(|(last, ..)| *last <= at)));
        self.quiet
            .pop_if(|(last, start, _)| since.map_or(at < *last + SILENCE, |since| *start >= since))
            .map(|(.., index)| index)
    }
}

fn add_nameless_endings(session: &Session, present: &Present, runs: &mut Vec<Run>) {
    let endings = present.endings.iter().map(|&ending| (ending, &session.endings[ending as usize]));
    let mut nameless: Vec<_> = endings.filter(|(_, end)| end.owner == Owner::UNKNOWN).collect();
    nameless.sort_by_key(|(_, end)| (end.at, end.fact.outcome, end.fact.duration));
    let mut open = OpenRuns::of(if nameless.is_empty() { &[] } else { runs });
    for (index, end) in nameless {
        let start = end.start();
        let since = tells_its_start(&end.fact).then_some(start - ROUNDING);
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
        (!end.fact.background).then_some((end.at, end.start(), end.fact.outcome, index))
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
fn end_by_results(mut spawns: Vec<Spawn>, runs: &mut [Run]) -> Vec<Spawn> {
    let mut open = OpenRuns::of(runs);
    spawns.sort_by_key(|spawn| spawn.result);
    spawns.retain(|spawn| {
        let Some((at, failed)) = spawn.result else { return true };
        let Some(run) = open.take(Some(spawn.start), at).map(|index| &mut runs[index]) else { return true };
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

/// Its start, or the earlier one that its completion tells of.
fn began(session: &Session, run: &Run) -> Millis {
    let ending = run.ending.map(|ending| &session.endings[ending as usize]);
    ending.filter(|end| tells_its_start(&end.fact)).map_or(run.start, |end| end.start().min(run.start))
}

/// Gives each run the latest free call before its start. Returns the calls that are left.
fn pair_by_start(session: &Session, spawns: &[Spawn], runs: &mut [Run]) -> Vec<Spawn> {
    let (mut spawns, mut free, mut left) = (spawns.iter().copied().peekable(), Vec::new(), Vec::new());
    for index in uncalled(session, runs) {
        let run = &mut runs[index];
        let is_timed = is_timed_completion(session, run);
        let (slack, began) = (if is_timed { ROUNDING } else { 0 }, began(session, run));
        let fits = |spawn: &mut Spawn| match is_timed {
            true => run.start - spawn.start <= LAUNCH,
            false => began < session.calls.silent_at(spawn.start),
        };
        free.extend(std::iter::from_fn(|| spawns.next_if(|spawn| spawn.start <= run.start + slack)));
        left.extend(std::iter::from_fn(|| free.pop_if(|spawn| own_end(spawn).is_some_and(|(at, _)| at < run.start))));
        if let Some(spawn) = free.pop_if(fits) {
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
        let is_timed = is_timed_completion(session, run);
        let is_too_early = |spawn: &Spawn| match is_timed {
            true => spawn.start < run.start,
            false => session.calls.silent_at(spawn.start) <= began(session, run),
        };
        left.extend(std::iter::from_fn(|| spawns.next_if(is_too_early)));
        if let Some(spawn) = spawns.next_if(|spawn| spawn.start <= run.end.map_or(run.start + LAUNCH, |(at, _)| at)) {
            (run.start, run.is_called) = (run.start.min(spawn.start), true);
            run.reach = run.reach.max(session.calls.silent_at(spawn.start));
            // A call that is known only from a result with no duration seems to start after its agent.
            let returned = spawn.result.filter(|&(at, _)| at == spawn.start && run.end.is_none());
            run.end = run.end.or(returned.map(|(at, failed)| (at, outcome_of(failed))));
        }
    }
    left.into_iter().chain(spawns).collect()
}
