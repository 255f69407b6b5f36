//! A session as it is stored: a head that each checkpoint replaces, and chunks of facts that are only ever added.

use super::{Head, Session};
use crate::facts::{Fact, Millis, codec};
use crate::ledger::pieces::{Chain, Pieces};
use crate::ledger::totals::Totals;
use crate::ledger::{SavedSession, SessionId, StoredSession};

/// What the next chunk will hold.
#[derive(Clone, Default)]
pub struct Unsaved {
    /// Those that the ledger has, and those that it has yet to be handed.
    facts: Chain,
    newest: Vec<u8>,
    /// The names before this are in earlier chunks.
    first_name: usize,
    pub condensed: bool,
}

impl Unsaved {
    pub fn push(&mut self, fact: &Fact) {
        self.newest.reserve(if self.newest.is_empty() { 512 } else { 0 });
        codec::append(&mut self.newest, fact);
    }
}

impl Session {
    pub(in crate::ledger) fn hand_over_facts(&mut self, pieces: &mut Pieces) {
        if !self.unsaved.newest.is_empty() {
            self.unsaved.facts = pieces.extend(self.unsaved.facts, &std::mem::take(&mut self.unsaved.newest));
        }
    }

    pub(in crate::ledger) fn save(&mut self, now: Millis, totals: &mut Totals, pieces: &mut Pieces) -> SavedSession {
        let view = self.with_imports(now);
        let (summary, reported) = (view.summary_of_view(now), view.report(now, totals));
        self.head.reported = reported;

        let names: Vec<&str> = self.names.iter().skip(self.unsaved.first_name).collect();
        let unsaved =
            std::mem::replace(&mut self.unsaved, Unsaved { first_name: self.names.iter().len(), ..Unsaved::default() });
        let chunk = (!names.is_empty() || !unsaved.facts.is_empty()).then(|| {
            self.head.chunks += 1;
            (self.head.chunks, [pieces.extend(Chain::default(), &codec::encode(&names)), unsaved.facts])
        });

        let profile = &mut self.head.identity.profile;
        let personal = (std::mem::take(&mut profile.user), std::mem::take(&mut profile.host));
        let head = pieces.extend(Chain::default(), &codec::encode(&self.head));
        (self.head.identity.profile.user, self.head.identity.profile.host) = personal;
        SavedSession { summary, head, chunk, condensed: unsaved.condensed }
    }

    pub fn restore(id: SessionId, stored: StoredSession) -> postcard::Result<Self> {
        let (head, chunks) = stored.parts.split_first().ok_or(postcard::Error::DeserializeUnexpectedEnd)?;
        let mut head: Head = postcard::from_bytes(head)?;
        if head.chunks as usize != chunks.len() {
            return Err(postcard::Error::DeserializeUnexpectedEnd);
        }
        (head.identity.profile.user, head.identity.profile.host) = (stored.user.into(), stored.host.into());
        let mut session = Self::without_facts(id, stored.number, head);
        for chunk in chunks {
            let (names, mut facts): (Vec<&str>, _) = postcard::take_from_bytes(chunk)?;
            for name in names {
                session.names.intern(name);
            }
            while !facts.is_empty() {
                let fact;
                (fact, facts) = postcard::take_from_bytes(facts)?;
                session.fold(fact);
            }
        }
        session.unsaved.first_name = session.names.iter().len();
        // Other sessions heard all this when it was new.
        while session.tree.next_news().is_some() {}
        session.tree.take_unplaced();
        session.head.spend.forget_freshness();
        Ok(session)
    }
}
