//! Who a session belongs to and what it runs on. For each field the latest record stands, in any order of arrival.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::Session;
use crate::facts::{Batch, Millis, Profile, UNKNOWN};
use crate::ledger::FORGOTTEN;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Identity {
    pub profile: Profile<CompactString>,
    stamps: Profile<Millis>,
    user_rank: u8,
    /// 0 is nobody.
    person: u64,
    is_live: bool,
}

/// How to show a person whose name may be missing.
pub fn display_name(person: u64, name: &str) -> &str {
    match (person, name) {
        (0, _) => UNKNOWN,
        (_, "") => FORGOTTEN,
        _ => name,
    }
}

impl Session {
    /// Takes in a batch's description of its sender, as of record time `at`. Returns whether the user changed.
    pub(in crate::ledger) fn describe(&mut self, batch: &Batch, at: Millis, imported: bool) -> bool {
        let identity = &mut self.head.identity;
        if !imported && !std::mem::replace(&mut identity.is_live, true) {
            self.head.installation = batch.installation;
        }
        // Any live word outranks an imported one.
        let (stamp, rank) = if imported { (at.saturating_add(Millis::MIN / 2), 0) } else { (at, batch.user_rank) };
        let mut theirs = batch.profile.clone();
        for ((ours, since), new) in
            identity.profile.details().into_iter().zip(identity.stamps.details()).zip(theirs.details())
        {
            if !new.is_empty() && (ours.is_empty() || (stamp, *new) > (*since, ours.as_str())) {
                *since = stamp;
                if *ours != *new {
                    *ours = (*new).into();
                }
            }
        }
        let (ours, new) = (&mut identity.profile.user, theirs.user);
        if new.is_empty()
            || !ours.is_empty() && (rank, stamp, new) <= (identity.user_rank, identity.stamps.user, ours.as_str())
        {
            return false;
        }
        (identity.user_rank, identity.stamps.user) = (rank, stamp);
        let changed = *ours != new;
        if changed {
            *ours = new.into();
        }
        changed
    }

    pub fn person(&self) -> u64 {
        self.head.identity.person
    }

    pub fn user(&self) -> &str {
        display_name(self.person(), &self.head.identity.profile.user)
    }

    pub(in crate::ledger) fn set_person(&mut self, person: u64) {
        self.head.identity.person = person;
    }

    pub(in crate::ledger) fn forget_person(&mut self) {
        self.head.identity.profile.user.clear();
        self.head.identity.profile.host.clear();
    }
}
