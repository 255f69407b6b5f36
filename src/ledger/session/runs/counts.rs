//! What a session's runs come to.

use std::collections::BTreeMap;
use std::ops::Range;

use super::segments::Run;
use super::{Member, SILENCE, Stretch};
use crate::claude_code::vocabulary::FORK_AGENT;
use crate::facts::{MINUTE, Millis, Name, Outcome, Tag};
use crate::ledger::session::Session;

/// A fan-out peaks between two scrapes, so the concurrency gauge is the peak of this long.
const PEAK_WINDOW: Millis = 5 * MINUTE;

/// What a refused spawn met.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refusal {
    pub running: u32,
    pub peak: u32,
    pub spawns: u32,
}

#[derive(Clone, PartialEq)]
pub struct Runs {
    /// Runs that have an Agent call, and agents that started here outside any workflow.
    called: u32,
    born: u32,
    /// Agents that started here, by workflow run.
    pub workflow_agents: BTreeMap<Name, u32>,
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
    pub ended: BTreeMap<(Name, Name, Outcome), u32>,
    /// Levels of concurrency with the time at which each was left, highest and oldest first.
    steps: Vec<(Millis, u32)>,
    /// The client times for which all this is true: between one run's falling silent and the next.
    pub holds: Range<Millis>,
    pub derived_at: Millis,
}

impl Default for Runs {
    fn default() -> Self {
        Self {
            called: 0,
            born: 0,
            workflow_agents: BTreeMap::new(),
            refused: 0,
            running: 0,
            peak: 0,
            peak_under_cap: 0,
            last_refusal: None,
            max_depth: 0,
            outcomes: Vec::new(),
            nameless_failures: 0,
            ended: BTreeMap::new(),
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
    Start { is_called: bool },
    WorkflowStart,
    Refusal,
}

/// A fork keeps the Agent tool at the depth cap, where its call is refused just as at the other caps.
fn is_fork(session: &Session, agent: Name) -> bool {
    let tag = session.tree.find(agent).and_then(|agent| first_tag(session, agent));
    tag.is_some_and(|tag| session.names.get(tag.agent_name) == FORK_AGENT)
}

fn first_tag(session: &Session, agent: u32) -> Option<Tag> {
    session.tree[agent].requests.first().map(|&request| session.tag(&session.requests[request]))
}

impl Runs {
    /// Adds a stretch that follows all that was added before.
    pub(super) fn add(&mut self, session: &Session, stretch: &Stretch, now: Millis) {
        self.derived_at = now;
        self.outcomes.resize(session.tree.len(), Some(Outcome::Silent));
        self.refused += stretch.refusals.len() as u32;
        let mut marks = Vec::with_capacity(2 * stretch.runs.len() + stretch.refusals.len());
        let telling = stretch.refusals.iter().filter(|(_, caller)| !is_fork(session, *caller));
        marks.extend(telling.map(|&(at, _)| (at, Mark::Refusal)));
        for run in &stretch.runs {
            self.count(session, run);
            if !run.workflow.is_some() {
                marks.push((run.start, Mark::Start { is_called: run.is_called }));
                marks.extend(run.end.map(|(at, _)| (at.max(run.start + 1), Mark::End)));
            } else if run.agent.is_some() {
                let end = run.end.map_or(run.last, |(at, _)| at.min(run.last));
                marks.extend([(run.start, Mark::WorkflowStart), (end.max(run.start + 1), Mark::WorkflowEnd)]);
            }
        }
        self.sweep(marks);

        for &Member { agent: index, life, last_in_subtree } in &stretch.members {
            let (agent, Some(life)) = (&session.tree[index], life) else { continue };
            self.max_depth = self.max_depth.max(agent.depth.unwrap_or(0));
            // It went on in another session, which has the last word.
            if let Some(later) = agent.life_elsewhere().filter(|other| other.last > life.last) {
                let ending = later.ending.filter(|(at, _)| later.last_turn <= Some(*at));
                let silent = (last_in_subtree + SILENCE <= now).then_some(Outcome::Silent);
                self.outcomes[index as usize] = ending.map(|(_, outcome)| outcome).or(silent);
            }
        }
    }

    fn count(&mut self, session: &Session, run: &Run) {
        let outcome = run.end.map(|(_, outcome)| outcome);
        match (run.silent_at, outcome) {
            (Some(at), Some(_)) => self.holds.start = self.holds.start.max(at),
            (Some(at), None) => self.holds.end = self.holds.end.min(at),
            (None, _) => {}
        }
        match run.agent {
            Some(agent) => self.outcomes[agent as usize] = outcome,
            None => self.nameless_failures += u32::from(outcome == Some(Outcome::Failed)),
        }
        if run.is_birth && run.agent.is_some() {
            *if run.workflow.is_some() {
                self.workflow_agents.entry(run.workflow).or_default()
            } else {
                &mut self.born
            } += 1;
        }
        if let Some(outcome) = outcome.filter(|_| !run.goes_on_elsewhere) {
            let tag = (run.ending.map(|ending| session.endings[ending as usize].fact.tag))
                .or_else(|| first_tag(session, run.agent?))
                .unwrap_or_default();
            *self.ended.entry((tag.agent_name, tag.model, outcome)).or_default() += 1;
        }
    }

    fn sweep(&mut self, mut marks: Vec<(Millis, Mark)>) {
        marks.sort_unstable();
        let mut in_workflows = 0;
        for (at, mark) in marks {
            match mark {
                Mark::Start { is_called } => {
                    self.running += 1;
                    self.called += u32::from(is_called);
                }
                Mark::WorkflowStart => in_workflows += 1,
                Mark::WorkflowEnd => in_workflows -= 1,
                Mark::Refusal => {
                    let (running, peak, spawns) = (self.running, self.peak_under_cap, self.called);
                    self.last_refusal = Some(Refusal { running, peak, spawns });
                }
                Mark::End => {
                    while self.steps.pop_if(|(_, level)| *level <= self.running).is_some() {}
                    self.steps.push((at, self.running));
                    self.running -= 1;
                }
            }
            self.peak_under_cap = self.peak_under_cap.max(self.running);
            self.peak = self.peak.max(self.running + in_workflows);
        }
    }

    /// Spawns by Agent calls, which is what the caps count. Agents stand in for calls whose events were lost.
    pub fn spawns(&self) -> u32 {
        self.called.max(self.born)
    }

    pub fn holds_at(&self, now: Millis) -> bool {
        self.holds.contains(&now)
    }

    pub fn is_running(&self, agent: u32) -> bool {
        self.outcomes.get(agent as usize) == Some(&None)
    }

    pub fn spawned(&self) -> u32 {
        self.spawns() + self.workflow_agents.values().sum::<u32>()
    }

    pub fn recent_peak(&self, now: Millis) -> u32 {
        let recent = self.steps.partition_point(|(left, _)| *left <= now - PEAK_WINDOW);
        self.steps.get(recent).map_or(0, |(_, level)| *level).max(self.running)
    }
}
