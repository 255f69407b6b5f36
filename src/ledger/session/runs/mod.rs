//! Runs: when each agent started and ended, and how many ran at once.
//!
//! No record ties an Agent call to the agent that it starts, and older clients name no agent at all, so calls,
//! agents and endings are matched by time. Which call gets which agent may be wrong; the counts come out the same.

mod calls;
mod counts;
mod matching;
mod past;
mod segments;

pub use calls::Calls;
pub use counts::Runs;
pub use past::{Part, Past};

use super::Session;
use crate::facts::{Life, MINUTE, Millis, Name, Outcome};
use past::{Present, Span};
use segments::Run;

/// A run ends when its whole subtree has been quiet for this long.
pub const SILENCE: Millis = 10 * MINUTE;

/// An agent, and the last record in its whole subtree.
struct Member {
    agent: u32,
    life: Option<Life>,
    last_in_subtree: Millis,
}

impl Runs {
    /// `now` is on the client's clock.
    pub fn derive(session: &Session, now: Millis) -> Self {
        Self::derive_after(&mut None, session, now)
    }

    /// The same, from only what is not in `kept`, to which it adds whatever has come to an end.
    pub(super) fn derive_after(kept: &mut Option<Box<Past>>, session: &Session, now: Millis) -> Self {
        let mut past = kept.take().map_or_else(Past::default, |past| *past);
        past.present.catch_up(session);
        let members = members(session, &past.present.agents);
        let spans = spans(session, &members, &past.present);
        if past.until > Millis::MIN && !past.precedes(&spans, now) {
            return Self::derive_after(kept, session, now);
        }
        let runs = runs(session, &members, &past.present, now);
        let refusals = past.present.calls.iter().filter_map(|&call| session.calls.refusal(call)).collect();
        let mut stretch = Stretch { members, runs, refusals };
        let run_spans = stretch.runs.iter().map(Run::span);
        if let Some(lull) = past::last_lull(&spans, run_spans, now) {
            past.sums.add(session, &stretch.take_until(lull, &spans), now);
            past.present.keep_after(lull, &spans);
            past.until = lull;
        }
        let mut all = past.sums.clone();
        all.add(session, &stretch, now);
        *kept = (past.until > Millis::MIN).then(|| Box::new(past));
        all
    }
}

/// What happened between two lulls.
struct Stretch {
    members: Vec<Member>,
    /// Those of one agent are in order.
    runs: Vec<Run>,
    /// The time and the caller of each refused call.
    refusals: Vec<(Millis, Name)>,
}

impl Stretch {
    /// `spans` begins with those of the members.
    fn take_until(&mut self, lull: Millis, spans: &[Span]) -> Self {
        let mut spans = spans.iter();
        Self {
            members: self.members.extract_if(.., |_| spans.next().is_some_and(|(from, _)| *from <= lull)).collect(),
            runs: self.runs.extract_if(.., |run| run.start <= lull).collect(),
            refusals: self.refusals.extract_if(.., |(at, _)| *at <= lull).collect(),
        }
    }
}

fn members(session: &Session, agents: &[u32]) -> Vec<Member> {
    let lives: Vec<_> = agents.iter().map(|&agent| session.life(&session.tree[agent])).collect();
    let last = |(&agent, life): (&u32, &Option<Life>)| {
        life.iter().chain(&session.tree[agent].life_elsewhere()).map(|life| life.last).max().unwrap_or(0)
    };
    let mut lasts: Vec<_> = agents.iter().zip(&lives).map(last).collect();
    session.tree.roll_up(agents, &mut lasts, Millis::max);
    let member = |((&agent, life), last_in_subtree)| Member { agent, life, last_in_subtree };
    agents.iter().zip(lives).zip(lasts).map(member).collect()
}

/// Of each agent, each ending and each call, in that order.
fn spans(session: &Session, members: &[Member], present: &Present) -> Vec<Span> {
    let end = |&ending: &u32| &session.endings[ending as usize];
    let of_member = |member: &Member| {
        let (agent, last) = (&session.tree[member.agent], member.last_in_subtree);
        let first = member.life.map_or(last, |life| life.first);
        let to = match agent.depth {
            // It may be in a cycle, which must not be cut in two.
            None => Millis::MAX,
            Some(_) if agent.life_elsewhere().is_some() => last + SILENCE,
            Some(_) => last,
        };
        (agent.endings.iter().map(|ending| end(ending).at).fold(first, Millis::min), to)
    };
    let endings = present.endings.iter().map(end).map(|end| (end.start(), end.at));
    let calls = present.calls.iter().map(|&call| session.calls.span(call));
    members.iter().map(of_member).chain(endings).chain(calls).collect()
}

fn runs(session: &Session, members: &[Member], present: &Present, now: Millis) -> Vec<Run> {
    let mut runs = Vec::with_capacity(members.len());
    for Member { agent, life, last_in_subtree } in members {
        if let Some(life) = life {
            segments::agent_runs(session, *agent, life, *last_in_subtree, &mut runs);
        }
    }
    matching::complete(session, present, &mut runs);
    for run in runs.iter_mut().filter(|run| run.end.is_none()) {
        let silent_at = run.agent.map_or_else(|| session.calls.silent_at(run.start), |_| run.last_in_subtree + SILENCE);
        (run.silent_at, run.end) = (Some(silent_at), (silent_at <= now).then_some((silent_at, Outcome::Silent)));
    }
    runs
}
