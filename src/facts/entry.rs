//! What the journal holds. All state is a function of these.

use serde::{Deserialize, Serialize};

use super::{Fact, Id, Millis, codec};

/// Entries that were synced together, with their place in the journal and their arrival time.
#[derive(Clone, Debug)]
pub struct Commit {
    pub seq: u64,
    pub time: Millis,
    pub bytes: Vec<u8>,
}

impl Commit {
    pub fn entries(&self) -> impl Iterator<Item = postcard::Result<Entry<'_>>> {
        let mut rest = self.bytes.as_slice();
        std::iter::from_fn(move || {
            let bytes = std::mem::take(&mut rest);
            (!bytes.is_empty()).then(|| {
                let entry;
                (entry, rest) = postcard::take_from_bytes(bytes)?;
                Ok(entry)
            })
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Entry<'a> {
    Facts(#[serde(borrow)] Batch<'a>),
    /// Runs the timers that are due.
    Tick,
    /// Asks for a checkpoint at the end of this commit.
    Checkpoint,
    Policy(Policy),
    /// Drops the detail of those of these sessions that nothing has touched since `before`.
    Expire {
        before: Millis,
        sessions: Vec<&'a str>,
    },
    /// Erases a person.
    Forget(&'a str),
    /// Starts the exported counters at zero. Sessions remember what they have added, and do not add it again.
    ResetCounters,
}

impl Entry<'_> {
    pub fn encode_into(&self, bytes: &mut Vec<u8>) {
        codec::append(bytes, self);
    }

    pub fn encode(&self) -> Vec<u8> {
        codec::encode(self)
    }
}

/// Facts of one session, from records that agree on who sent them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch<'a> {
    /// Empty when the client sent none.
    pub session: &'a str,
    pub installation: Id,
    pub profile: Profile<&'a str>,
    /// How good a name `profile.user` is: an email is best, and highest.
    pub user_rank: u8,
    pub names: Vec<&'a str>,
    pub facts: Vec<Fact>,
}

/// What a session keeps about its client. An empty text is an absent one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile<T> {
    pub user: T,
    pub host: T,
    pub version: T,
    pub entrypoint: T,
    pub repository: T,
    pub provider: T,
    pub organization: T,
    /// The operator's labels, packed.
    pub labels: T,
}

impl<T> Profile<T> {
    /// Every field but the user, who is chosen by rank.
    pub fn details(&mut self) -> [&mut T; 7] {
        let Self { user: _, host, version, entrypoint, repository, provider, organization, labels } = self;
        [host, version, entrypoint, repository, provider, organization, labels]
    }

    pub fn as_refs<'a, U>(&'a self, view: impl Fn(&'a T) -> U) -> Profile<U> {
        Profile {
            user: view(&self.user),
            host: view(&self.host),
            version: view(&self.version),
            entrypoint: view(&self.entrypoint),
            repository: view(&self.repository),
            provider: view(&self.provider),
            organization: view(&self.organization),
            labels: view(&self.labels),
        }
    }
}

/// The settings that change what the ledger does. They travel in the journal, so that a replay and a replica agree.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub max_label_sets: usize,
    pub max_user_series: usize,
    pub max_live_sessions: usize,
}

impl Policy {
    pub const DEFAULT: Self = Self { max_label_sets: 5_000, max_user_series: 20_000, max_live_sessions: 100_000 };
}

impl Default for Policy {
    fn default() -> Self {
        Self::DEFAULT
    }
}
