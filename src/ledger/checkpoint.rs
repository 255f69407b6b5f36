//! Checkpoints. The journal decides when one is taken and what it holds, so every replica takes the same ones.

use std::sync::Arc;

use super::pieces::{Chain, Pieces};
use super::session::Summary;
use super::sharing::Meeting;
use super::totals::Totals;
use super::{Ledger, Session, SessionId};
use crate::facts::{MINUTE, Millis, codec};

/// A checkpoint is due after this long; or once the new facts, which wait for it in memory, come to this much; or once
/// the journal, which a restart must apply again, is this many times as large.
const INTERVAL: Millis = 5 * MINUTE;
const NEW_FACT_BYTES: usize = 4 << 20;
const JOURNAL_TIMES: usize = 6;
/// A checkpoint costs by the session, so the more are active, the more it waits for, up to this much journal.
const BYTES_FOR_EACH_SESSION: usize = 1 << 10;
const MAX_JOURNAL_BYTES: usize = 64 << 20;
/// An idle cumulative client repeats itself every minute; its session stays in memory rather than be read each time.
const KEEP_WARM: Millis = 3 * MINUTE;

pub struct Checkpoint {
    pub seq: u64,
    /// The checkpoint that this one holds the changes since.
    pub previous: u64,
    /// The journal bytes that it makes needless.
    pub journal_bytes: usize,
    pub state: Vec<u8>,
    pub sessions: Vec<SavedSession>,
    pieces: Pieces,
    pub people: Vec<(u64, String)>,
    pub forgotten: Vec<u64>,
    pub meetings: Vec<Meeting>,
    /// To add to the stored report totals.
    pub totals: Totals,
}

pub struct SavedSession {
    pub summary: Summary,
    pub(super) head: Chain,
    /// A place among the session's parts, and the names and the facts since the last checkpoint.
    pub(super) chunk: Option<(u32, [Chain; 2])>,
    /// Its earlier chunks are void.
    pub condensed: bool,
}

impl Checkpoint {
    /// A session's head, whose place is 0, and then any new chunk.
    pub fn parts(&self, session: &SavedSession) -> impl Iterator<Item = postcard::Result<(u32, Vec<u8>)>> {
        let parts = [(0, [session.head, Chain::default()])].into_iter().chain(session.chunk);
        parts.map(|(place, chains)| Ok((place, self.pieces.join(&chains)?)))
    }
}

/// What a reader must add to the store to see the ledger's present.
pub struct Unsaved {
    pub seq: u64,
    /// Some of these may have been stored by the time the store is read.
    pub pending: Vec<Arc<Checkpoint>>,
    /// The changes since the last of them.
    pub totals: Totals,
    pub people: Vec<(u64, String)>,
}

#[derive(Default)]
pub struct Progress {
    seq: u64,
    time: Millis,
    bytes: usize,
    changed: Vec<SessionId>,
    pieces: Pieces,
    stored_seq: u64,
}

impl Progress {
    pub fn at(seq: u64, time: Millis) -> Self {
        Self { seq, time, stored_seq: seq, ..Self::default() }
    }

    /// Counts a commit, and says whether a checkpoint is due.
    pub fn add(&mut self, bytes: usize, now: Millis, active: usize) -> bool {
        self.bytes += bytes;
        let enough = NEW_FACT_BYTES.max(active * BYTES_FOR_EACH_SESSION);
        now - self.time >= INTERVAL
            || self.pieces.bytes() >= enough
            || self.bytes >= MAX_JOURNAL_BYTES.min(JOURNAL_TIMES * enough)
    }

    pub fn note(&mut self, session: &mut Session, seq: u64) {
        if session.take_changed() {
            session.hand_over_facts(&mut self.pieces);
            if session.changed_seq <= self.seq {
                self.changed.push(session.id().clone());
            }
            session.changed_seq = seq;
        }
    }
}

impl Ledger {
    pub(super) fn checkpoint(&mut self) -> Arc<Checkpoint> {
        let next = Progress { stored_seq: self.progress.stored_seq, ..Progress::at(self.seq, self.state.now) };
        let mut last = std::mem::replace(&mut self.progress, next);
        let (mut sessions, mut totals) = (Vec::with_capacity(last.changed.len()), Totals::default());
        for id in &last.changed {
            if let Some(session) = self.sessions.get_mut(id) {
                sessions.push(session.save(self.state.now, &mut totals, &mut last.pieces));
            }
        }
        self.progress.pieces = Pieces::after(&last.pieces);
        sessions.sort_unstable_by_key(|session| session.summary.number);
        let checkpoint = Arc::new(Checkpoint {
            seq: self.seq,
            previous: last.seq,
            journal_bytes: last.bytes,
            state: codec::encode(&self.state),
            sessions,
            pieces: last.pieces,
            people: self.people.added_after(last.seq),
            forgotten: self.people.forgotten_after(last.seq),
            meetings: std::mem::take(&mut self.meetings.since_checkpoint),
            totals,
        });
        self.pending.push_back(checkpoint.clone());
        checkpoint
    }

    /// Takes note that the archive has reached `seq`, and lets go of what can be read back from it. Returns whether
    /// that was news.
    pub fn stored(&mut self, seq: u64) -> bool {
        if seq <= self.progress.stored_seq {
            return false;
        }
        self.progress.stored_seq = seq;
        self.pending.retain(|checkpoint| checkpoint.seq > seq);
        self.people.stored(seq);
        self.meetings.stored(seq);
        let warm_since = self.state.now - KEEP_WARM;
        self.sessions
            .retain(|_, session| session.changed_seq > seq || session.is_active() || session.is_warm(warm_since));
        self.sessions.shrink_to(self.sessions.len() * 2);
        true
    }

    /// Journal bytes that no stored checkpoint covers.
    pub fn backlog(&self) -> usize {
        self.progress.bytes + self.pending.iter().map(|checkpoint| checkpoint.journal_bytes).sum::<usize>()
    }

    /// Checkpoints that were taken, and are not known to be stored.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// Sessions whose stored summary is out of date, or missing.
    pub fn unsaved_sessions(&self) -> impl Iterator<Item = &Session> {
        self.residents().filter(|session| session.changed_seq > self.progress.stored_seq)
    }

    pub fn unsaved_spend(&self) -> Unsaved {
        self.unsaved(false, Session::add_unreported_spend)
    }

    /// An active session's agents are not in the stored totals, whether or not it has changed.
    pub fn unsaved_agents(&self) -> Unsaved {
        self.unsaved(true, Session::add_unreported_agents)
    }

    fn unsaved(&self, of_all_active: bool, add: fn(&Session, Millis, &mut Totals)) -> Unsaved {
        let mut totals = Totals::default();
        for session in self.residents() {
            if session.changed_seq > self.progress.seq || (of_all_active && session.is_active()) {
                add(session, self.state.now, &mut totals);
            }
        }
        let people = self.people.added_after(self.progress.stored_seq);
        Unsaved { seq: self.seq, pending: self.pending.iter().cloned().collect(), totals, people }
    }
}
