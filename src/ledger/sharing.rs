//! What the sessions of one installation tell each other: agents that outlive `/clear`, and spend that metrics
//! with no session id report a second time.

use foldhash::HashMap;

use super::{Archive, Ledger, Result, Session, SessionId};
use crate::facts::Id;

/// One agent is followed through at most this many sessions.
const MAX_SESSIONS_OF_AN_AGENT: usize = 32;
/// When an installation first sends metrics with no session id, this many of its newest sessions are set against them.
const MAX_SESSIONS_BEFORE_A_BUCKET: usize = 1000;

/// A change to the stored list of the sessions that each agent is in.
#[derive(Clone, Debug)]
pub struct Meeting {
    pub agent: i64,
    pub session: SessionId,
    pub ended: bool,
}

#[derive(Default)]
pub struct Meetings {
    /// Those that no stored checkpoint holds yet, with their commit.
    unsaved: HashMap<i64, Vec<(SessionId, u64)>>,
    pub since_checkpoint: Vec<Meeting>,
    /// Likewise, the number and id of the sessions that have joined each installation.
    joined: HashMap<Id, Vec<(u64, SessionId, u64)>>,
}

impl Meetings {
    /// Adds a session to an agent's, and returns the others.
    fn meet(&mut self, agent: i64, session: &SessionId, seq: u64, archive: &mut dyn Archive) -> Result<Vec<SessionId>> {
        let unsaved = self.unsaved.entry(agent).or_insert_with(|| Vec::with_capacity(1));
        let mut others: Vec<SessionId> = archive.sessions_of_agent(agent)?.into_iter().map(Into::into).collect();
        others.extend(unsaved.iter().map(|(id, _)| id.clone()));
        others.retain(|id| id != session);
        others.sort_unstable();
        others.dedup();
        if others.len() >= MAX_SESSIONS_OF_AN_AGENT {
            return Ok(Vec::new());
        }
        unsaved.push((session.clone(), seq));
        self.since_checkpoint.push(Meeting { agent, session: session.clone(), ended: false });
        Ok(others)
    }

    pub fn join(&mut self, session: &Session, seq: u64) {
        self.joined.entry(session.installation()).or_default().push((session.number(), session.id().clone(), seq));
    }

    pub fn part(&mut self, session: &Session) {
        let meeting = |agent| Meeting { agent, session: session.id().clone(), ended: true };
        self.since_checkpoint.extend(session.agent_keys().map(meeting));
    }

    pub fn stored(&mut self, seq: u64) {
        self.unsaved.retain(|_, sessions| sessions.iter().any(|(_, at)| *at > seq));
        self.joined.values_mut().for_each(|sessions| sessions.retain(|(.., at)| *at > seq));
        self.joined.retain(|_, sessions| !sessions.is_empty());
        self.unsaved.shrink_to(self.unsaved.len() * 2);
    }
}

impl Ledger {
    /// Passes on what a session has learnt of agents that other sessions have too, and fetches what they know.
    pub(super) fn share_agents(&mut self, mut origin: Box<Session>, archive: &mut dyn Archive) -> Result<Box<Session>> {
        let mut told = self.tell_peers(&mut origin, archive)?;
        if told.is_empty() {
            return Ok(origin);
        }
        // A peer can learn of an ancestor that is new to it, and must then ask in its turn.
        let origin_id = origin.id().clone();
        self.put(origin);
        let mut changed = Vec::new();
        while let Some(id) = told.pop() {
            let Some(mut peer) = self.take(&id, archive)? else { continue };
            told.extend(self.tell_peers(&mut peer, archive)?);
            self.put(peer);
            changed.push(id);
        }
        for id in changed.iter().filter(|&id| *id != origin_id) {
            if let Some(mut peer) = self.take(id, archive)? {
                self.book(&mut peer, archive)?;
                self.put(peer);
            }
        }
        self.take(&origin_id, archive)?.ok_or_else(|| "a session left memory while it was in use".into())
    }

    /// Returns the peers that learnt something.
    fn tell_peers(&mut self, session: &mut Session, archive: &mut dyn Archive) -> Result<Vec<SessionId>> {
        let mut told = Vec::new();
        while let Some(news) = session.next_news() {
            let peers = match news.first_mention {
                Some(key) => self.meetings.meet(key, session.id(), self.seq, archive)?,
                None => news.peers,
            };
            for id in peers {
                let Some(mut peer) = self.take(&id, archive)? else { continue };
                if let Some(theirs) = peer.knowledge_of(&news.agent) {
                    session.learn(&news.agent, &id, theirs);
                    let ours = session.knowledge_of(&news.agent);
                    if ours.is_some_and(|ours| peer.learn(&news.agent, session.id(), ours)) && !told.contains(&id) {
                        told.push(id);
                    }
                }
                self.put(peer);
            }
        }
        Ok(told)
    }

    /// Adds whatever a session's total has risen by to the fleet's counters.
    pub(super) fn book(&mut self, session: &mut Session, archive: &mut dyn Archive) -> Result {
        let (now, installation) = (self.state.now, session.installation());
        if session.is_bucket() && session.has_metrics() && self.state.metered_buckets.insert(installation) {
            self.open_bucket(session, archive)?;
        }
        let mut bucket = match !session.is_bucket() && self.state.metered_buckets.contains(&installation) {
            true => self.take(&Session::bucket_id(installation), archive)?,
            false => None,
        };
        session.book(now, bucket.as_deref_mut(), &mut self.state.fleet, &self.state.policy);
        if let Some(mut bucket) = bucket {
            bucket.book(now, None, &mut self.state.fleet, &self.state.policy);
            self.put(bucket);
        }
        Ok(())
    }

    fn open_bucket(&mut self, bucket: &mut Session, archive: &mut dyn Archive) -> Result {
        let installation = bucket.installation();
        let mut earlier =
            archive.sessions_of_installation(installation.bits() as i64, MAX_SESSIONS_BEFORE_A_BUCKET + 1)?;
        let unsaved = self.meetings.joined.get(&installation).into_iter().flatten();
        earlier.extend(unsaved.map(|(number, id, _)| (*number, id.to_string())));
        earlier.retain(|(number, _)| *number != bucket.number());
        earlier.sort_unstable();
        earlier.dedup();
        for (_, id) in earlier.iter().rev().take(MAX_SESSIONS_BEFORE_A_BUCKET) {
            if let Some(mut session) = self.take(id, archive)? {
                session.report_unmatched(bucket);
                self.put(session);
            }
        }
        Ok(())
    }
}
