//! The part of a session that its facts cannot rebuild, and that each checkpoint stores whole.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{OrderedMap, identity, reporting, spend};
use crate::facts::{Id, MINUTE, Millis, Name, Outcome};

#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub(super) installation: Id,
    pub identity: identity::Identity,
    pub signals: Signals,
    /// Arrival times; for a session that is only imported, record times.
    pub first_seen: Millis,
    pub last_seen: Millis,
    /// When anything but a repeat last arrived, if there is detail to expire.
    pub(super) touched: Option<Millis>,
    pub(super) active: bool,
    pub(super) clock: Clock,
    /// The highest value and latest time of each cumulative stream.
    pub(super) streams: HashMap<Id, (u64, Millis)>,
    pub spend: spend::Spend,
    pub(super) runs_booked: OrderedMap<(Name, Name, Outcome), u32>,
    pub(super) disagreement_booked: u64,
    /// What it has added to the stored report totals, encoded.
    pub(super) reported: Vec<u8>,
    /// The latest record time that is not after its arrival.
    pub(super) newest_record: Millis,
    pub remains: Option<Box<reporting::Remains>>,
    pub(super) chunks: u32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Signals {
    pub metrics: bool,
    pub events: bool,
    pub traces: bool,
    pub imported: bool,
}

/// The latest record time and when it arrived: enough to tell the time on the client's clock, however wrong that is.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Clock {
    pub(super) record: Millis,
    pub(super) arrival: Millis,
}

impl Clock {
    /// It follows the latest record, but lets go of one from the future as soon as another has a plausible time.
    pub fn observe(&mut self, record: Millis, arrival: Millis) {
        let is_from_the_future = |clock: &Self| clock.record > clock.arrival + 5 * MINUTE;
        let seen = Self { record, arrival };
        if record > self.record || (is_from_the_future(self) && !is_from_the_future(&seen)) {
            *self = seen;
        }
    }
}

impl Head {
    pub fn new(installation: Id, is_bucket: bool) -> Self {
        Self {
            installation,
            identity: identity::Identity::default(),
            signals: Signals::default(),
            first_seen: 0,
            last_seen: 0,
            touched: None,
            active: false,
            clock: Clock::default(),
            streams: HashMap::default(),
            spend: spend::Spend::new(is_bucket),
            runs_booked: OrderedMap::default(),
            disagreement_booked: 0,
            reported: Vec::new(),
            newest_record: 0,
            remains: None,
            chunks: 0,
        }
    }
}
