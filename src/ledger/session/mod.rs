//! One session: its deduplicated facts, and what it has already added to the counters.
//!
//! The [`Head`] is stored whole at each checkpoint. Everything else is rebuilt by folding the stored facts again.

mod admit;
mod booking;
mod bucket;
mod burn;
mod carried;
mod fold;
mod head;
mod identity;
mod imports;
mod joins;
mod records;
mod reporting;
mod runs;
mod spend;
mod storage;
mod summary;
mod tree;
mod work;

pub(super) use booking::depth_label;
pub use identity::display_name;
pub(super) use reporting::Share;
pub(super) use runs::Runs;
pub(super) use spend::Spent;
pub use spend::{DEEPEST, MAX_LABEL_SETS};
pub use summary::Summary;
pub use tree::MAX_AGENTS;
use tree::{Agent, Owner};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::SessionId;
use super::timers::IDLE_AFTER;
use crate::facts::{Id, Imported, Millis, Name, Names, Tag};
use head::{Clock, Head, Signals};
use records::{End, Turn, Turns};

type OrderedMap<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;

/// The bucket of an installation whose client sends no session id is a session whose id starts with this.
const BUCKET_PREFIX: &str = "no-session-";

#[derive(Clone)]
pub struct Session {
    id: SessionId,
    number: u64,
    pub(super) head: Head,
    pub(super) names: Names,
    keys: HashSet<Id>,
    pub(super) requests: Turns,
    pub(super) endings: Vec<End>,
    calls: runs::Calls,
    pub(super) tree: tree::Tree,
    /// Built at the first span; most sessions have none.
    joins: Option<Box<joins::Joins>>,
    /// Cost by workflow run.
    pub(super) workflows: OrderedMap<Name, u64>,
    /// When each web search was made, and for which prompt.
    pub(super) searches: Vec<(Millis, Option<Id>)>,
    pub(super) interactive: bool,
    /// Some request came from a client that names agents on its events.
    names_agents: bool,
    metered: burn::Metered,
    imports: HashMap<Id, (Millis, Imported)>,
    /// As last derived; good unless `stale`, or outside the time that it holds for.
    pub(super) runs: Runs,
    stale: bool,
    /// Only a session with many runs has one.
    past: Option<Box<runs::Past>>,
    unsaved: storage::Unsaved,
    changed: bool,
    /// The last commit that changed it.
    pub(super) changed_seq: u64,
    /// Its earliest entry among the ledger's timers.
    pub(super) scheduled: Option<Millis>,
    /// It is on the list for the next tick.
    pub(super) queued: bool,
}

impl Session {
    pub(super) fn new(id: SessionId, number: u64, installation: Id) -> Self {
        let head = Head::new(installation, id.starts_with(BUCKET_PREFIX));
        Self::without_facts(id, number, head)
    }

    fn without_facts(id: SessionId, number: u64, head: Head) -> Self {
        Self {
            id,
            number,
            head,
            names: Names::default(),
            keys: HashSet::default(),
            requests: Turns::default(),
            endings: Vec::new(),
            calls: runs::Calls::default(),
            tree: tree::Tree::default(),
            joins: None,
            workflows: OrderedMap::default(),
            searches: Vec::new(),
            interactive: false,
            names_agents: false,
            metered: burn::Metered::default(),
            imports: HashMap::default(),
            runs: Runs::default(),
            stale: false,
            past: None,
            unsaved: storage::Unsaved::default(),
            changed: false,
            changed_seq: 0,
            scheduled: None,
            queued: false,
        }
    }

    pub(super) fn bucket_id(installation: Id) -> String {
        format!("{BUCKET_PREFIX}{:016x}", installation.bits())
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub(super) fn installation(&self) -> Id {
        self.head.installation
    }

    pub fn is_bucket(&self) -> bool {
        self.head.spend.is_bucket
    }

    pub fn is_active(&self) -> bool {
        self.head.active
    }

    /// Whether it has told us anything of spend or agents. A throwaway id that only counts a start has not.
    pub fn is_listed(&self) -> bool {
        let Signals { metrics, events, traces, imported } = self.head.signals;
        metrics || events || traces || imported
    }

    pub(super) fn is_warm(&self, since: Millis) -> bool {
        !self.head.streams.is_empty() && self.head.touched.is_some_and(|touched| touched >= since)
    }

    pub(super) fn has_spend_to_book(&self) -> bool {
        self.head.spend.has_moved
    }

    pub(super) fn has_metrics(&self) -> bool {
        self.head.signals.metrics
    }

    pub(super) fn has_requests(&self) -> bool {
        self.head.signals.events || self.head.signals.imported
    }

    /// Whether the signals say who spawned whom.
    pub(super) fn has_tree(&self) -> bool {
        let named = !self.tree.is_empty() || (self.names_agents && !self.calls.has_nameless_activity());
        self.has_requests() && (named || self.head.signals.traces)
    }

    pub(super) fn last_seen(&self) -> Millis {
        self.head.last_seen
    }

    pub(super) fn detail_touched(&self) -> Option<Millis> {
        self.head.touched
    }

    pub(super) fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    /// Journal time `now` on the client's clock.
    pub(super) fn client_time(&self, now: Millis) -> Millis {
        self.head.clock.record.saturating_add(now - self.head.clock.arrival)
    }

    pub(super) fn tag(&self, turn: &Turn) -> Tag {
        self.head.spend.tag(turn.account)
    }

    /// Brings [`Self::runs`] up to date.
    pub(super) fn derive(&mut self, now: Millis) {
        if std::mem::take(&mut self.stale) || !self.runs.holds_at(self.client_time(now)) {
            let mut past = self.past.take();
            self.runs = Runs::derive_after(&mut past, self, self.client_time(now));
            debug_assert!(past.is_none() || self.runs == Runs::derive(self, self.client_time(now)));
            self.past = past;
        }
    }

    /// Notes a change that its runs depend on.
    fn disturb(&mut self, part: runs::Part) {
        self.stale = true;
        self.past.take_if(|past| past.holds(part));
    }

    /// Journal time has stepped back by this much, and its timers are to go on as they were.
    pub(super) fn backdate(&mut self, step: Millis) {
        let Head { first_seen, last_seen, touched, clock, spend, .. } = &mut self.head;
        let dues = spend.waiting.iter_mut().map(|(due, _)| due);
        [&mut *last_seen, &mut clock.arrival].into_iter().chain(touched).chain(dues).for_each(|time| *time -= step);
        *first_seen = (*last_seen).min(*first_seen);
        self.changed = true;
    }

    /// Whether it needs settling at the next tick.
    pub(super) fn is_unsettled(&self, now: Millis) -> bool {
        self.stale || (self.head.active && !self.runs.holds_at(self.client_time(now)))
    }

    /// The journal time at which it will need settling if nothing more arrives.
    pub(super) fn next_due(&self) -> Option<Millis> {
        let Clock { record, arrival } = self.head.clock;
        let silence = self.runs.holds.end.saturating_sub(record).saturating_add(arrival);
        let soonest = silence.min(self.head.last_seen + IDLE_AFTER).min(self.head.spend.next_due());
        self.head.active.then_some(soonest)
    }
}

/// Grows by a quarter, not by half its new size: these vectors are most of the collector's memory.
fn push_frugally<T>(items: &mut Vec<T>, item: T) -> usize {
    if items.len() == items.capacity() {
        items.reserve_exact(1 + items.len() / 4);
    }
    items.push(item);
    items.len() - 1
}
