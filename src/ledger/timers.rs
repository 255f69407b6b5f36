//! Everything that happens because journal time has passed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Archive, Ledger, Result, Session, SessionId};
use crate::facts::{MINUTE, Millis};

/// A session is active until nothing new has arrived for this long.
pub const IDLE_AFTER: Millis = 15 * MINUTE;
/// A commit this far behind journal time means that the clock was wrong, and has been set back.
const STEP_BACK: Millis = 5 * MINUTE;

#[derive(Default)]
pub struct Timers {
    /// An entry can be early or out of date: settling a session that needs nothing changes nothing.
    due: BinaryHeap<Reverse<(Millis, SessionId)>>,
    unsettled: Vec<(u64, SessionId)>,
}

impl Timers {
    pub fn schedule(&mut self, session: &mut Session, now: Millis) {
        if session.is_unsettled(now) && !std::mem::replace(&mut session.queued, true) {
            self.unsettled.push((session.number(), session.id().clone()));
        }
        if let Some(due) = session.next_due().filter(|&due| session.scheduled.is_none_or(|earlier| due < earlier)) {
            session.scheduled = Some(due);
            self.due.push(Reverse((due, session.id().clone())));
        }
    }
}

impl Ledger {
    /// Journal time waits for a clock that is a little behind. Returns whether it has stepped back instead.
    pub(super) fn set_time(&mut self, time: Millis) -> bool {
        let step = self.state.now - time;
        if step <= STEP_BACK {
            self.state.now = self.state.now.max(time);
            return false;
        }
        self.state.now = time;
        self.state.fleet.backdate(step);
        let active: Vec<_> = self.sessions.extract_if(|_, session| session.is_active()).collect();
        for (_, mut session) in active {
            session.backdate(step);
            self.put(session);
        }
        true
    }

    pub(super) fn tick(&mut self, archive: &mut dyn Archive) -> Result {
        let now = self.state.now;
        let mut due = std::mem::take(&mut self.timers.unsettled);
        while self.timers.due.peek().is_some_and(|Reverse((at, _))| *at <= now) {
            let Some(Reverse((at, id))) = self.timers.due.pop() else { break };
            if let Some(session) = self.sessions.get_mut(&id).filter(|session| session.scheduled == Some(at)) {
                session.scheduled = None;
                due.push((session.number(), id));
            }
        }
        // In a fixed order, since it decides which series are born before a limit is reached.
        due.sort_unstable();
        due.dedup();
        for (_, id) in due {
            self.settle(&id, false, archive)?;
        }
        self.state.fleet.expire_idle_users(now);
        Ok(())
    }

    fn settle(&mut self, id: &str, retire: bool, archive: &mut dyn Archive) -> Result {
        let Some(mut session) = self.sessions.remove(id) else { return Ok(()) };
        let now = self.state.now;
        session.queued = false;
        session.derive(now);
        if session.is_active() {
            session.book_runs(now, &mut self.state.fleet, &self.state.policy);
            if retire || now - session.last_seen() >= IDLE_AFTER {
                session.retire(now, &mut self.state.fleet, &self.state.policy);
                self.active -= 1;
            }
            self.book(&mut session, archive)?;
        }
        self.put(session);
        Ok(())
    }

    /// Past the limit, the longest idle tenth goes idle early. Nothing is refused, because a refused export is lost.
    pub(super) fn enforce_live_limit(&mut self, archive: &mut dyn Archive) -> Result {
        let limit = self.state.policy.max_live_sessions;
        if self.active <= limit {
            return Ok(());
        }
        let active = self.residents().filter(|session| session.is_active());
        let mut oldest: Vec<_> =
            active.map(|session| (session.last_seen(), session.number(), session.id().clone())).collect();
        oldest.sort_unstable();
        oldest.truncate(self.active - limit + limit / 10);
        self.tally.retired_early += oldest.len() as u64;
        oldest.into_iter().try_for_each(|(_, _, id)| self.settle(&id, true, archive))
    }
}
