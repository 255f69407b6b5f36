//! One session: its deduplicated facts, and what it has already added to the counters.
//!
//! The [`Head`] is stored whole at each checkpoint. Everything else is rebuilt by folding the stored facts again.

mod admit;
mod booking;
mod burn;
mod carried;
mod fold;
mod identity;
mod imports;
mod joins;
mod reporting;
mod runs;
mod spend;
mod storage;
mod tree;

pub(super) use booking::depth_label;
pub use identity::display_name;
pub(super) use reporting::Share;
pub(super) use runs::Runs;
pub(super) use spend::Spent;
pub use spend::{DEEPEST, MAX_LABEL_SETS};
pub use tree::MAX_AGENTS;
pub(super) use tree::{Agent, Owner};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::SessionId;
use super::timers::IDLE_AFTER;
use crate::facts::{Amounts, Costing, Day, Ending, Id, Imported, Link, Millis, Name, Names, Outcome, Role, Tag};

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
    pub(super) requests: Vec<Turn>,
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
    pub(super) burn: burn::Burn,
    imports: HashMap<Id, (Millis, Imported)>,
    /// As last derived; good unless `stale`, or outside the time that it holds for.
    pub(super) runs: Runs,
    stale: bool,
    unsaved: storage::Unsaved,
    changed: bool,
    /// The last commit that changed it.
    pub(super) changed_seq: u64,
    /// Its earliest entry among the ledger's timers.
    pub(super) scheduled: Option<Millis>,
    /// It is on the list for the next tick.
    pub(super) queued: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Head {
    installation: Id,
    pub identity: identity::Identity,
    pub signals: Signals,
    /// Arrival times; for a session that is only imported, record times.
    pub first_seen: Millis,
    pub last_seen: Millis,
    /// When anything but a repeat last arrived, if there is detail to expire.
    touched: Option<Millis>,
    active: bool,
    clock: Clock,
    /// The highest value and latest time of each cumulative stream.
    streams: HashMap<Id, (u64, Millis)>,
    pub spend: spend::Spend,
    runs_booked: OrderedMap<(Name, Name, Outcome), u32>,
    disagreement_booked: u64,
    /// What it has added to the stored report totals, encoded.
    reported: Vec<u8>,
    /// The latest record time that is not after its arrival.
    newest_record: Millis,
    pub remains: Option<Box<reporting::Remains>>,
    chunks: u32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Signals {
    pub metrics: bool,
    pub events: bool,
    pub traces: bool,
    pub imported: bool,
}

/// The latest record time and when it arrived: enough to tell the time on the client's clock, however wrong that is.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Clock {
    record: Millis,
    arrival: Millis,
}

/// An answered request.
#[derive(Clone)]
pub(super) struct Turn {
    pub at: Millis,
    cost: u64,
    tokens: [u32; 4],
    link: Link,
    pub duration: u32,
    pub owner: Owner,
    pub account: u16,
    pub day: Day,
    /// The depth that its spend is posted under.
    depth: spend::Depth,
    pub role: Role,
    costing: Costing,
    pub output_known: bool,
    /// Whose it is if no span says. An agent here was named by the event, which no span overrules.
    fallback: fold::Fallback,
}

impl Turn {
    pub fn amounts(&self) -> Amounts {
        let [input, output, cache_read, cache_creation] = self.tokens.map(u64::from);
        Amounts([self.cost, input, output, cache_read, cache_creation])
    }

    pub fn spent(&self) -> Spent {
        Spent {
            amounts: self.amounts(),
            requests: u32::from(self.role != Role::Remainder),
            unpriced: u32::from(self.costing == Costing::Unknown),
            blind: u32::from(!self.output_known),
            estimated: if self.costing == Costing::Estimated { self.cost } else { 0 },
        }
    }

    pub fn start(&self) -> Millis {
        self.at - Millis::from(self.duration)
    }
}

#[derive(Clone)]
pub(super) struct End {
    pub at: Millis,
    pub owner: Owner,
    pub fact: Ending,
}

impl Session {
    pub(super) fn new(id: SessionId, number: u64, installation: Id) -> Self {
        let head = Head {
            installation,
            identity: identity::Identity::default(),
            signals: Signals::default(),
            first_seen: 0,
            last_seen: 0,
            touched: None,
            active: false,
            clock: Clock::default(),
            streams: HashMap::default(),
            spend: spend::Spend::new(id.starts_with(BUCKET_PREFIX)),
            runs_booked: OrderedMap::default(),
            disagreement_booked: 0,
            reported: Vec::new(),
            newest_record: 0,
            remains: None,
            chunks: 0,
        };
        Self::without_facts(id, number, head)
    }

    fn without_facts(id: SessionId, number: u64, head: Head) -> Self {
        Self {
            id,
            number,
            head,
            names: Names::default(),
            keys: HashSet::default(),
            requests: Vec::new(),
            endings: Vec::new(),
            calls: runs::Calls::default(),
            tree: tree::Tree::default(),
            joins: None,
            workflows: OrderedMap::default(),
            searches: Vec::new(),
            interactive: false,
            names_agents: false,
            burn: burn::Burn::default(),
            imports: HashMap::default(),
            runs: Runs::default(),
            stale: false,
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

    pub(super) fn is_stale(&self) -> bool {
        self.stale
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
            self.runs = Runs::derive(self, self.client_time(now));
        }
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
