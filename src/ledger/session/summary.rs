//! The little of a session that is kept in columns, to list and to find it.

use std::sync::Arc;

use compact_str::CompactString;

use super::{Session, Spent};
use crate::facts::Millis;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub number: u64,
    pub id: Arc<str>,
    pub installation: i64,
    pub person: u64,
    /// Empty if unknown or forgotten.
    pub user: CompactString,
    pub host: CompactString,
    pub version: CompactString,
    pub repository: CompactString,
    pub labels: CompactString,
    pub first_seen: Millis,
    pub last_seen: Millis,
    /// When its detail was last added to, if it has any.
    pub touched: Option<Millis>,
    pub active: bool,
    pub listed: bool,
    pub cost: Option<u64>,
    pub requests: Option<u32>,
    pub spawned: Option<u32>,
    pub max_depth: Option<u32>,
}

impl Session {
    pub fn summary(&self, now: Millis) -> Summary {
        self.with_imports(now).summary_of_view(now)
    }

    pub(super) fn summary_of_view(&self, now: Millis) -> Summary {
        let mut total = Spent { amounts: self.head.spend.excess(), ..Spent::default() };
        let cells = self.head.spend.accounts.iter().flat_map(|account| &account.cells).map(|(.., spent)| *spent);
        cells.chain(self.expired_shares().iter().map(|share| share.spent)).for_each(|spent| total += spent);
        let (counts, profile) = (self.counts(&self.runs_at(now)), &self.head.identity.profile);
        Summary {
            number: self.number(),
            id: self.id().clone(),
            installation: self.installation().bits() as i64,
            person: self.person(),
            user: profile.user.clone(),
            host: profile.host.clone(),
            version: profile.version.clone(),
            repository: profile.repository.clone(),
            labels: profile.labels.clone(),
            first_seen: self.head.first_seen,
            last_seen: self.head.last_seen,
            touched: self.detail_touched(),
            active: self.is_active(),
            listed: self.is_listed(),
            cost: total.cost().filter(|_| self.has_spend()),
            requests: self.has_requests().then_some(total.requests),
            spawned: self.has_requests().then_some(counts.spawned),
            max_depth: counts.max_depth,
        }
    }
}
