//! Sessions, their trees and the fleet's counters: a fold over the journal, with no I/O and no clock of its own.

mod archive;
mod checkpoint;
pub mod fleet;
mod people;
mod pieces;
mod session;
mod sharing;
mod timers;
pub mod totals;
pub mod view;

pub use archive::{Archive, ArchiveError, StoredSession};
pub use checkpoint::{Checkpoint, SavedSession, Unsaved};
pub use people::FORGOTTEN;
pub use session::{DEEPEST, MAX_AGENTS, MAX_LABEL_SETS, Session, display_name};
pub use timers::IDLE_AFTER;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::facts::{Batch, Commit, Entry, Id, Kind, Millis, Policy};
use fleet::Fleet;
use people::People;
use sharing::Meetings;
use timers::Timers;

type SessionId = Arc<str>;
type Result<T = ()> = std::result::Result<T, ArchiveError>;

/// What a checkpoint holds besides sessions.
#[derive(Default, Serialize, Deserialize)]
struct State {
    now: Millis,
    policy: Policy,
    sessions_numbered: u64,
    people_numbered: u64,
    fleet: Fleet,
    /// Installations that have sent metrics with no session id.
    metered_buckets: BTreeSet<Id>,
}

/// What applying entries has found since it was last asked. It is no part of the state.
#[derive(Debug, Default)]
pub struct Tally {
    pub repeated_points: u64,
    pub repeated_events: u64,
    pub repeated_spans: u64,
    /// Records whose agent was past [`MAX_AGENTS`].
    pub unplaced: u64,
    pub retired_early: u64,
}

#[derive(Default)]
pub struct Ledger {
    state: State,
    seq: u64,
    /// The active sessions, those that no stored checkpoint holds yet, and some that were used of late.
    sessions: HashMap<SessionId, Box<Session>>,
    active: usize,
    people: People,
    meetings: Meetings,
    timers: Timers,
    progress: checkpoint::Progress,
    /// Taken, but not yet known to be stored.
    pending: VecDeque<Arc<Checkpoint>>,
    tally: Tally,
}

impl Ledger {
    /// The ledger as it was at the archive's checkpoint.
    pub fn recover(archive: &mut dyn Archive) -> Result<Self> {
        let Some((seq, state)) = archive.checkpoint()? else { return Ok(Self::default()) };
        let state: State = postcard::from_bytes(&state)?;
        let mut ledger = Self { seq, progress: checkpoint::Progress::at(seq, state.now), state, ..Self::default() };
        let people = archive.names(&ledger.state.fleet.people())?;
        ledger.state.fleet.name_people(&people.into_iter().collect());
        for id in archive.active_sessions()? {
            if let Some(mut session) = ledger.take(&id, archive)? {
                session.derive(ledger.state.now);
                ledger.active += 1;
                ledger.put(session);
            }
        }
        Ok(ledger)
    }

    /// Applies the commit that follows [`Self::seq`]. After an error the ledger must be recovered anew.
    pub fn apply(&mut self, commit: &Commit, archive: &mut dyn Archive) -> Result<Option<Arc<Checkpoint>>> {
        self.seq = commit.seq;
        let stepped_back = self.set_time(commit.time);
        let mut wants_checkpoint = self.progress.add(commit.bytes.len(), self.state.now, self.active) || stepped_back;
        for entry in commit.entries() {
            match entry? {
                Entry::Facts(batch) => self.admit(batch, archive)?,
                Entry::Tick => self.tick(archive)?,
                Entry::Checkpoint => wants_checkpoint = true,
                Entry::ResetCounters => {
                    // What is due belongs to the old counters.
                    self.tick(archive)?;
                    self.state.fleet = Fleet::default();
                }
                Entry::Policy(policy) => self.state.policy = policy,
                Entry::Expire { before, sessions } => {
                    sessions.into_iter().try_for_each(|id| self.expire(id, before, archive))?;
                    wants_checkpoint = true;
                }
                Entry::Forget(user) => {
                    self.forget(user, archive)?;
                    wants_checkpoint = true;
                }
            }
        }
        if wants_checkpoint {
            self.tick(archive)?;
        }
        Ok(wants_checkpoint.then(|| self.checkpoint()))
    }

    /// The last commit applied.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// Journal time.
    pub fn now(&self) -> Millis {
        self.state.now
    }

    pub fn fleet(&self) -> &Fleet {
        &self.state.fleet
    }

    pub fn policy(&self) -> Policy {
        self.state.policy
    }

    pub fn resident(&self, id: &str) -> Option<&Session> {
        self.sessions.get(id).map(Box::as_ref)
    }

    pub fn residents(&self) -> impl ExactSizeIterator<Item = &Session> {
        self.sessions.values().map(Box::as_ref)
    }

    pub fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }

    fn admit(&mut self, mut batch: Batch, archive: &mut dyn Archive) -> Result {
        let bucket = batch.session.is_empty().then(|| Session::bucket_id(batch.installation));
        let id = bucket.as_deref().unwrap_or(batch.session);
        let now = self.state.now;
        let mut session = match self.take(id, archive)? {
            Some(session) => session,
            None => {
                self.state.sessions_numbered += 1;
                let session = Box::new(Session::new(id.into(), self.state.sessions_numbered, batch.installation));
                self.meetings.join(&session, self.seq);
                session
            }
        };
        if session.is_overgrown(now) {
            self.condense(&mut session);
        }

        let imported = batch.facts.iter().all(|fact| matches!(fact.kind, Kind::Imported(_)));
        let latest = batch.facts.iter().map(|fact| fact.at).max().unwrap_or(now);
        let (was_active, installation) = (session.is_active(), session.installation());
        let facts = std::mem::take(&mut batch.facts);
        if session.admit(facts, &batch.names, now, &mut self.state.fleet, &self.state.policy, &mut self.tally) {
            if session.describe(&batch, latest, imported) {
                let person = self.person(batch.profile.user, archive)?;
                session.set_person(person);
            }
            if session.installation() != installation {
                self.meetings.join(&session, self.seq);
            }
            self.active += usize::from(session.is_active() && !was_active);
            session = self.share_agents(session, archive)?;
            if session.has_spend_to_book() {
                self.book(&mut session, archive)?;
            }
        }
        self.put(session);
        self.enforce_live_limit(archive)
    }

    fn expire(&mut self, id: &str, before: Millis, archive: &mut dyn Archive) -> Result {
        if let Some(mut session) = self.take(id, archive)? {
            if !session.is_active() && session.detail_touched().is_some_and(|touched| touched < before) {
                self.condense(&mut session);
            }
            self.put(session);
        }
        Ok(())
    }

    fn condense(&mut self, session: &mut Session) {
        self.meetings.part(session);
        session.condense(self.state.now);
    }

    /// Takes a session out of memory or the archive, to change it. [`Self::put`] must follow.
    fn take(&mut self, id: &str, archive: &mut dyn Archive) -> Result<Option<Box<Session>>> {
        if let Some(session) = self.sessions.remove(id) {
            return Ok(Some(session));
        }
        let Some(stored) = archive.session(id)? else { return Ok(None) };
        let mut session = Box::new(Session::restore(id.into(), stored)?);
        self.people.censor(&mut session);
        Ok(Some(session))
    }

    fn put(&mut self, mut session: Box<Session>) {
        self.progress.note(&mut session, self.seq);
        self.timers.schedule(&mut session, self.state.now);
        self.sessions.insert(session.id().clone(), session);
    }
}
