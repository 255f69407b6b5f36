//! One session as all its files have it, with each response once.

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::log::Log;
use crate::claude_code::vocabulary::Version;
use crate::facts::{Amounts, Id, Millis, Name, Names, Outcome, UNKNOWN};

/// Before this, no agent could start another.
const NESTS_AGENTS: Version = Version(2, 1, 172);

type Text = Option<CompactString>;

#[derive(Default)]
pub struct History {
    pub id: CompactString,
    pub(super) version: Text,
    pub(super) entrypoint: Text,
    /// Once settled, in order of time.
    pub(super) responses: Vec<Response>,
    pub(super) models: Names,
    pub(super) agents: IndexMap<CompactString, Agent, foldhash::fast::RandomState>,
    /// Who made each Agent call, and when.
    pub(super) calls: HashMap<CompactString, (Text, Millis)>,
    pub(super) totals: Vec<Total>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Main,
    Agent(u32),
    /// An agent of a client that gave them no ids.
    Sidechain,
}

impl Author {
    pub fn agent(self) -> Option<u32> {
        if let Self::Agent(agent) = self { Some(agent) } else { None }
    }
}

pub struct Response {
    /// Of `message.id`.
    pub id: Id,
    pub request_id: Box<str>,
    /// Of its last line.
    pub at: Millis,
    pub author: Author,
    pub model: Name,
    pub input: u32,
    /// A stream has only a placeholder.
    pub output: Option<u32>,
    pub cache_read: u32,
    pub cache_creation: u32,
    /// A part of `cache_creation`.
    pub cache_creation_1h: u32,
    pub is_fast: bool,
    /// Its line says that a fork copied it.
    pub is_copy: bool,
}

impl Response {
    /// Takes in another line of the same response. The final one has the highest output count.
    pub fn continue_with(&mut self, other: &Self) {
        self.at = self.at.max(other.at);
        self.take_counts(other);
    }

    fn take_counts(&mut self, other: &Self) {
        if other.output > self.output {
            *self = Self { request_id: std::mem::take(&mut self.request_id), ..self.with_counts_of(other) };
        }
    }

    fn with_counts_of(&self, other: &Self) -> Self {
        let Self { id, at, author, model, is_copy, .. } = *self;
        Self { id, at, author, model, is_copy, request_id: Box::default(), ..*other }
    }

    /// Without a cost.
    pub fn amounts(&self) -> Amounts {
        Amounts([0, self.input, self.output.unwrap_or(0), self.cache_read, self.cache_creation].map(u64::from))
    }
}

#[derive(Default)]
pub struct Agent {
    pub name: Text,
    pub parent: Text,
    pub is_child_of_main: bool,
    /// The Agent call that started it.
    pub call: Text,
    pub workflow: Text,
    pub started: Option<Millis>,
    pub last: Millis,
    pub outcome: Option<Outcome>,
    pub tool_uses: Vec<Id>,
    pub has_transcript: bool,
}

/// The client's own running totals.
pub struct Total {
    pub by_model: BTreeMap<CompactString, Amounts>,
    /// Once settled, the time of the last response that it covers.
    pub at: Millis,
    /// The time of the next response in its file.
    pub until: Millis,
}

/// Gives each response to the one file that has the best claim to it, and joins the files of each session.
pub fn settle(mut logs: Vec<Log>) -> Vec<History> {
    // A copy keeps its times, so where two files open alike, the one that was created first is the original.
    logs.sort_by_key(|log| (log.opened.unwrap_or(Millis::MAX), log.created));
    let mut parts = Vec::with_capacity(logs.len());
    for log in logs {
        for mut part in log.sessions {
            part.totals.retain(|_| !log.is_fork);
            parts.push(part);
        }
    }
    let forks = drop_copies(&mut parts);

    let mut sessions = BTreeMap::<CompactString, History>::new();
    for (mut part, is_fork) in parts.into_iter().zip(forks) {
        // Nothing says whether a fork's totals include what it copied.
        part.totals.retain(|_| !is_fork);
        sessions.entry(part.id.clone()).or_default().absorb(part);
    }
    let mut sessions: Vec<_> = sessions.into_values().collect();
    sessions.retain(|session| !session.responses.is_empty() || !session.totals.is_empty());
    sessions.iter_mut().for_each(History::finish);
    carry_outcomes(&mut sessions);
    sessions.sort_by_key(|session| session.responses.first().map(|response| response.at));
    sessions
}

/// A background agent outlives `/clear`. Its lines in the old session just stop, but it has not died.
fn carry_outcomes(sessions: &mut [History]) {
    let agents = sessions.iter().flat_map(|session| &session.agents);
    let endings: HashMap<CompactString, (Millis, Outcome)> =
        agents.filter_map(|(id, agent)| Some((id.clone(), (agent.last, agent.outcome?)))).collect();
    for (id, agent) in sessions.iter_mut().flat_map(|session| &mut session.agents) {
        let later = endings.get(id).filter(|(at, _)| *at > agent.last);
        agent.outcome = agent.outcome.or(later.map(|(_, outcome)| *outcome));
    }
}

/// Returns which parts lost a response to another session.
fn drop_copies(parts: &mut [History]) -> Vec<bool> {
    let mut claims = Vec::with_capacity(parts.iter().map(|part| part.responses.len()).sum());
    for (part, history) in (0_u32..).zip(&*parts) {
        claims.extend((0_u32..).zip(&history.responses).map(|(place, response)| {
            let weakness = (response.is_copy, response.output.is_none(), response.author != Author::Main);
            (response.id, weakness, part, place)
        }));
    }
    claims.sort_unstable();

    let (mut forks, mut dropped) = (vec![false; parts.len()], vec![Vec::new(); parts.len()]);
    for same in claims.chunk_by(|a, b| a.0 == b.0) {
        let places = || same.iter().map(|&(.., part, place)| (part as usize, place as usize));
        let Some((home, kept)) = places().next() else { continue };
        for (part, place) in places().skip(1) {
            let copy = &parts[part].responses[place];
            let copy = copy.with_counts_of(copy);
            let original = &mut parts[home].responses[kept];
            if part == home {
                original.continue_with(&copy)
            } else {
                original.take_counts(&copy)
            }
            forks[part] |= parts[part].id != parts[home].id;
            dropped[part].push(place);
        }
    }
    for (part, mut dropped) in parts.iter_mut().zip(dropped) {
        dropped.sort_unstable();
        let mut places = 0..;
        part.responses.retain(|_| places.next().is_some_and(|place| dropped.binary_search(&place).is_err()));
    }
    forks
}

impl History {
    pub(super) fn agent_id(&self, agent: u32) -> &str {
        self.agents.get_index(agent as usize).map_or("", |(id, _)| id)
    }

    fn absorb(&mut self, part: Self) {
        self.id = part.id;
        self.version = part.version.or(self.version.take());
        self.entrypoint = self.entrypoint.take().or(part.entrypoint);
        self.calls.extend(part.calls);
        self.totals.extend(part.totals);
        let mut places = Vec::with_capacity(part.agents.len());
        for (id, agent) in part.agents {
            let entry = self.agents.entry(id);
            places.push(entry.index() as u32);
            let known = entry.or_default();
            if (agent.has_transcript, agent.last) >= (known.has_transcript, known.last) {
                // The stream of a resumed run does not say how an agent began.
                *known =
                    Agent { call: agent.call.or(known.call.take()), name: agent.name.or(known.name.take()), ..agent };
            }
        }
        self.responses.extend(part.responses.into_iter().map(|response| Response {
            author: response.author.agent().map_or(response.author, |agent| Author::Agent(places[agent as usize])),
            model: self.models.intern(part.models.get(response.model)),
            ..response
        }));
    }

    fn finish(&mut self) {
        self.responses.sort_by_key(|response| response.at);
        self.responses.shrink_to_fit();
        self.agents.shrink_to_fit();
        let first_answers: HashMap<&str, Millis> =
            self.responses.iter().rev().map(|response| (self.models.get(response.model), response.at)).collect();
        // A background agent can answer after the main thread's last line, and before the totals are written.
        for total in &mut self.totals {
            let covered = self.responses.partition_point(|response| response.at < total.until);
            total.at = self.responses[..covered].last().map_or(total.at, |last| last.at);
            // Totals name the model that was asked for. Behind a gateway or an inference profile another name answers,
            // and a total that seems to be of side requests alone would then count those answers again.
            let answered = || first_answers.iter().filter(|(_, at)| **at <= total.at).map(|(model, _)| *model);
            if answered().any(|model| !total.by_model.contains_key(model)) {
                total.by_model.retain(|model, _| answered().any(|answering| answering == model));
            }
        }
        let is_flat = Version::or_newest(self.version.as_deref().unwrap_or_default()) < NESTS_AGENTS;
        let calls = std::mem::take(&mut self.calls);
        for agent in self.agents.values_mut() {
            agent.tool_uses.sort_unstable();
            agent.tool_uses.dedup();
            let call = agent.call.as_ref().and_then(|call| calls.get(call));
            agent.started = call.map(|(_, at)| *at).or(agent.started);
            agent.parent = agent.parent.take().or_else(|| match call {
                Some((caller, _)) => caller.clone(),
                None if agent.is_child_of_main || is_flat => None,
                // No parent would mean the main thread.
                None => Some(UNKNOWN.into()),
            });
        }
    }
}
