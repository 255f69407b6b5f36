//! Agents that are in more than one session.

use compact_str::CompactString;

use super::runs::Part;
use super::{Agent, Session};
use crate::facts::{Carried, Claim, Fact, Id, Kind, Life};
use crate::ledger::SessionId;

pub struct News {
    pub agent: CompactString,
    /// For an agent that is new to the session, its key in the installation. Its peers are then still unknown.
    pub first_mention: Option<i64>,
    pub peers: Vec<SessionId>,
}

pub struct Knowledge {
    claim: Option<Claim<CompactString>>,
    life: Option<Life>,
}

impl Session {
    /// The installation's bits come first, to keep its agents together in the store. A collision costs only a lookup.
    fn agent_key(&self, agent: u32) -> i64 {
        let installation = self.installation().bits();
        let id = Id::seeded(installation, self.names.get(self.tree.id(agent)).as_bytes());
        (installation << 40 | id.bits() >> 24) as i64
    }

    pub(in crate::ledger) fn agent_keys(&self) -> impl Iterator<Item = i64> {
        self.tree.iter().map(|(agent, _)| self.agent_key(agent))
    }

    pub(in crate::ledger) fn next_news(&mut self) -> Option<News> {
        let (agent, is_new) = self.tree.next_news()?;
        let peers = self.tree[agent].elsewhere.iter().flat_map(|elsewhere| &elsewhere.sessions);
        Some(News {
            agent: self.names.get(self.tree.id(agent)).into(),
            first_mention: is_new.then(|| self.agent_key(agent)),
            peers: peers.map(|&session| self.names.get(session).into()).collect(),
        })
    }

    pub(in crate::ledger) fn knowledge_of(&self, agent: &str) -> Option<Knowledge> {
        let agent = &self.tree[self.tree.find(self.names.find(agent)?)?];
        Some(Knowledge {
            claim: agent.claim.map(|claim| claim.map(|parent| self.names.get(parent).into())),
            life: self.life(agent),
        })
    }

    /// An agent's life as this session's own records have it.
    pub(in crate::ledger) fn life(&self, agent: &Agent) -> Option<Life> {
        let (mut first, mut last) = agent.seen?;
        let requests = || agent.requests.iter().map(|&request| &self.requests[request]);
        first = requests().next().map_or(first, |turn| first.min(turn.start()));
        last = requests().next_back().map_or(last, |turn| last.max(turn.at));
        let endings = agent.endings.iter().map(|&ending| &self.endings[ending as usize]);
        let ending = endings.map(|end| (end.at, end.fact.outcome)).max();
        let last_turn = requests().rfind(|turn| turn.role.is_turn()).map(|turn| turn.at);
        Some(Life { first, last: ending.map_or(last, |(at, _)| last.max(at)), last_turn, ending })
    }

    /// Keeps what another session knows of an agent. Returns whether any of it was news.
    pub(in crate::ledger) fn learn(&mut self, agent: &str, peer: &str, knowledge: Knowledge) -> bool {
        let claim = knowledge.claim.map(|claim| claim.map(|parent| self.names.intern(&parent)));
        let carried =
            Carried { agent: self.names.intern(agent), peer: self.names.intern(peer), claim, life: knowledge.life };
        let known = |session: &Self| {
            let agent = &session.tree[session.tree.find(carried.agent)?];
            Some((agent.claim, agent.life_elsewhere(), agent.elsewhere.as_ref()?.sessions.len()))
        };
        let before = known(self);
        self.fold_carried(&carried);
        let is_news = known(self) != before;
        if is_news {
            self.keep(Fact { key: None, at: 0, kind: Kind::Carried(Box::new(carried)) });
        }
        is_news
    }

    pub(super) fn fold_carried(&mut self, carried: &Carried) {
        let Some(agent) = self.tree.mention(carried.agent) else { return };
        let elsewhere = self.tree.get_mut(agent).elsewhere.get_or_insert_default();
        if !elsewhere.sessions.contains(&carried.peer) {
            elsewhere.sessions.push(carried.peer);
        }
        let life = [elsewhere.life, carried.life].into_iter().flatten().reduce(Life::merge);
        if std::mem::replace(&mut elsewhere.life, life) != life {
            self.disturb(Part::Agent(agent));
        }
        if let Some(claim) = carried.claim {
            self.claim(agent, claim);
        }
    }
}
