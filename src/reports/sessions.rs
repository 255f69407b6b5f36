//! One session, and the list of them.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::engine::{Reading, Unavailable};
use crate::ledger::view::{Limits, Rollup, SessionRow};
use crate::ledger::{Archive, Session};
use crate::store::{SessionQuery, StoreError};

pub const MAX_PAGE: usize = 1000;
pub const MAX_OFFSET: usize = 100_000;

#[derive(Debug, Serialize, Deserialize)]
pub struct SessionPage {
    pub sessions: Vec<SessionRow>,
    /// `None` on the last page.
    pub next_offset: Option<usize>,
}

pub fn session(reading: &Reading, id: &str, limits: &Limits) -> Result<Option<Rollup>, Unavailable> {
    let rollup = |session: &Session, now| session.is_listed().then(|| session.rollup(now, limits));
    let (resident, now) =
        reading.ledger(|ledger| (ledger.resident(id).map(|session| rollup(session, ledger.now())), ledger.now()))?;
    if let Some(rollup) = resident {
        return Ok(rollup);
    }
    let Some(stored) = reading.store().snapshot(|snapshot| Ok(snapshot.session(id)?))? else { return Ok(None) };
    Ok(rollup(&Session::restore(id.into(), stored).map_err(StoreError::from)?, now))
}

pub fn sessions(
    reading: &Reading,
    query: &SessionQuery,
    offset: usize,
    limit: usize,
) -> Result<SessionPage, Unavailable> {
    let (mut found, unsaved) = reading.ledger(|ledger| {
        let summaries = ledger.unsaved_sessions().map(|session| session.summary(ledger.now()));
        let unsaved: HashSet<u64> = ledger.unsaved_sessions().map(Session::number).collect();
        (summaries.filter(|summary| query.matches(summary)).collect::<Vec<_>>(), unsaved)
    })?;
    let needed = offset + limit + 1;
    found.extend(reading.store().snapshot(|snapshot| snapshot.sessions(query, needed, &unsaved))?);
    found.sort_by_cached_key(|summary| query.rank(summary));
    Ok(SessionPage {
        next_offset: (found.len() >= needed).then_some(offset + limit),
        sessions: found.iter().skip(offset).take(limit).map(|summary| summary.row()).collect(),
    })
}
