//! Runs: when each agent started and ended, and how many ran at once.
//!
//! No record ties an Agent call to the agent that it starts, and older clients name no agent at all, so calls,
//! agents and endings are matched by time. Which call gets which agent may be wrong; the counts come out the same.

mod calls;
mod matching;
mod segments;

pub use calls::Calls;

use std::ops::Range;

use super::{OrderedMap, Session};
use crate::facts::{MINUTE, Millis, Name, Outcome};
use segments::Run;

/// A run ends when its whole subtree has been quiet for this long.
pub const SILENCE: Millis = 10 * MINUTE;
/// A fan-out peaks between two scrapes, so the concurrency gauge is the peak of this long.
const PEAK_WINDOW: Millis = 5 * MINUTE;

/// What a refused spawn met.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub running: u32,
    pub peak: u32,
    pub spawns: u32,
}

#[derive(Clone)]
pub struct Runs {
    /// Spawns by Agent calls, which is what the caps count.
    pub spawns: u32,
    /// Agents that started here, by workflow run.
    pub workflow_agents: OrderedMap<Name, u32>,
    pub refused: u32,
    /// A workflow's agents are left out: they send no ending.
    pub running: u32,
    pub peak: u32,
    /// The same, without a workflow's agents.
    pub peak_under_cap: u32,
    pub last_refusal: Option<Refusal>,
    pub max_depth: u32,
    /// By agent; `None` is running.
    pub outcomes: Vec<Option<Outcome>>,
    /// Runs that failed, and whose agent is unknown.
    pub nameless_failures: u32,
    /// Ended runs by agent name, model and outcome, until they are booked.
    pub ended: OrderedMap<(Name, Name, Outcome), u32>,
    /// Levels of concurrency with the time at which each was left, highest and oldest first.
    steps: Vec<(Millis, u32)>,
    /// The client times for which all this is true: between one run's falling silent and the next.
    pub holds: Range<Millis>,
    pub derived_at: Millis,
}

impl Default for Runs {
    fn default() -> Self {
        Self {
            spawns: 0,
            workflow_agents: OrderedMap::default(),
            refused: 0,
            running: 0,
            peak: 0,
            peak_under_cap: 0,
            last_refusal: None,
            max_depth: 0,
            outcomes: Vec::new(),
            nameless_failures: 0,
            ended: OrderedMap::default(),
            steps: Vec::new(),
            holds: Millis::MIN..Millis::MAX,
            derived_at: Millis::MIN,
        }
    }
}

/// In the order in which those of one instant are counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    End,
    WorkflowEnd,
    Start,
    WorkflowStart,
    Refusal,
}

impl Runs {
    /// `now` is on the client's clock.
    pub fn derive(session: &Session, now: Millis) -> Self {
        let mut runs =
            Self { derived_at: now, outcomes: vec![Some(Outcome::Silent); session.tree.len()], ..Self::default() };
        let lives: Vec<_> = session.tree.iter().map(|(_, agent)| session.life(agent)).collect();
        let mut last_in_subtree: Vec<Millis> = (session.tree.iter().zip(&lives))
            .map(|((_, agent), life)| {
                life.iter().chain(&agent.life_elsewhere()).map(|life| life.last).max().unwrap_or(0)
            })
            .collect();
        session.tree.roll_up(&mut last_in_subtree, Millis::max);

        let mut marks: Vec<_> = session.calls.refusals().map(|at| (at, Mark::Refusal)).collect();
        runs.refused = marks.len() as u32;
        let (mut agents_born, mut spawn_times) = (0, Vec::new());
        for mut run in matching::runs(session, &lives) {
            let quiet_since =
                run.agent.map_or_else(|| session.calls.quiet_since(run.start), |agent| last_in_subtree[agent as usize]);
            runs.close_if_silent(&mut run, quiet_since + SILENCE, now);
            runs.count(session, &run);
            agents_born += u32::from(run.is_birth && run.agent.is_some() && !run.workflow.is_some());
            spawn_times.extend(run.is_called.then_some(run.start));
            if let Some(last) = run.agent.and_then(|agent| lives[agent as usize]).filter(|_| run.workflow.is_some()) {
                let end = run.end.map_or(last.last, |(at, _)| at.min(last.last));
                marks.extend([(run.start, Mark::WorkflowStart), (end.max(run.start + 1), Mark::WorkflowEnd)]);
            } else if !run.workflow.is_some() {
                marks.push((run.start, Mark::Start));
                marks.extend(run.end.map(|(at, _)| (at.max(run.start + 1), Mark::End)));
            }
        }
        // Agents stand in for calls whose events were lost.
        runs.spawns = agents_born.max(spawn_times.len() as u32);
        runs.sweep(marks, &spawn_times);

        for ((index, agent), life) in session.tree.iter().zip(&lives) {
            let Some(life) = life else { continue };
            runs.max_depth = runs.max_depth.max(agent.depth.unwrap_or(0));
            // It went on in another session, which has the last word.
            if let Some(later) = agent.life_elsewhere().filter(|other| other.last > life.last) {
                let ending = later.ending.filter(|(at, _)| later.last_turn <= Some(*at));
                let silent = (last_in_subtree[index as usize] + SILENCE <= now).then_some(Outcome::Silent);
                runs.outcomes[index as usize] = ending.map(|(_, outcome)| outcome).or(silent);
            }
        }
        runs
    }

    fn close_if_silent(&mut self, run: &mut Run, silent_at: Millis, now: Millis) {
        if run.end.is_none() && silent_at <= now {
            run.end = Some((silent_at, Outcome::Silent));
            self.holds.start = self.holds.start.max(silent_at);
        } else if run.end.is_none() {
            self.holds.end = self.holds.end.min(silent_at);
        }
    }

    fn count(&mut self, session: &Session, run: &Run) {
        let outcome = run.end.map(|(_, outcome)| outcome);
        match run.agent {
            Some(agent) => self.outcomes[agent as usize] = outcome,
            None => self.nameless_failures += u32::from(outcome == Some(Outcome::Failed)),
        }
        if run.is_birth && run.workflow.is_some() && run.agent.is_some() {
            *self.workflow_agents.entry(run.workflow).or_default() += 1;
        }
        if let Some(outcome) = outcome.filter(|_| !run.goes_on_elsewhere) {
            let first_request = run.agent.and_then(|agent| session.tree[agent].requests.first());
            let tag = (run.ending.map(|ending| session.endings[ending as usize].fact.tag))
                .or(first_request.map(|&request| session.tag(&session.requests[request as usize])))
                .unwrap_or_default();
            *self.ended.entry((tag.agent_name, tag.model, outcome)).or_default() += 1;
        }
    }

    fn sweep(&mut self, mut marks: Vec<(Millis, Mark)>, spawn_times: &[Millis]) {
        marks.sort_unstable();
        let (mut in_workflows, mut last_refusal) = (0, None);
        for (at, mark) in marks {
            match mark {
                Mark::Start => self.running += 1,
                Mark::WorkflowStart => in_workflows += 1,
                Mark::WorkflowEnd => in_workflows -= 1,
                Mark::Refusal => last_refusal = Some((at, self.running, self.peak_under_cap)),
                Mark::End => {
                    while self.steps.pop_if(|(_, level)| *level <= self.running).is_some() {}
                    self.steps.push((at, self.running));
                    self.running -= 1;
                }
            }
            self.peak_under_cap = self.peak_under_cap.max(self.running);
            self.peak = self.peak.max(self.running + in_workflows);
        }
        self.last_refusal = last_refusal.map(|(at, running, peak)| Refusal {
            running,
            peak,
            spawns: spawn_times.iter().filter(|&&start| start <= at).count() as u32,
        });
    }

    pub fn holds_at(&self, now: Millis) -> bool {
        self.holds.contains(&now)
    }

    pub fn is_running(&self, agent: u32) -> bool {
        self.outcomes.get(agent as usize) == Some(&None)
    }

    pub fn spawned(&self) -> u32 {
        self.spawns + self.workflow_agents.values().sum::<u32>()
    }

    pub fn recent_peak(&self, now: Millis) -> u32 {
        let recent = self.steps.partition_point(|(left, _)| *left <= now - PEAK_WINDOW);
        self.steps.get(recent).map_or(0, |(_, level)| *level).max(self.running)
    }
}
