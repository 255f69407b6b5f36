//! A fleet's exports, in the order and the packing in which they are sent.

use std::rc::Rc;

use spawnmeter::facts::{DAY, Millis, now};
use spawnmeter::simulation::{Exporter, Fleet, Message, Session, Setup, Shape};

use crate::link::{BUSY, Connections, Link, PROTOBUF, Parcel};
use crate::support::Collector;

pub const ANY_SIZE: Shape = Shape::UpTo(10_000);
/// The recommended settings, without the records that leave no trace in the collector.
pub const TERSE: &[Setup] = &[Setup { terse: true, ..Setup::EVENTS_AND_METRICS }];
/// Exports that are built at a time.
pub const CHUNK: usize = 10_000;
const ROUNDS: i64 = 2000;

/// They start long enough ago for the longest to have finished.
pub fn sessions(fleet: Fleet, count: u64, shape: Shape) -> Vec<Session> {
    let start = now() - DAY;
    (0..count).map(|number| fleet.session(number, start + number as Millis, shape)).collect()
}

pub fn cost(sessions: &[Session]) -> u64 {
    sessions.iter().map(Session::cost).sum()
}

/// Every session's exports, each with its session's place, stretched over the whole run. In order of time, the run
/// would end with a few long sessions alone, which is easier on a server than a fleet.
pub fn spread(sessions: Vec<Session>) -> impl Iterator<Item = (usize, Message)> {
    let mut clients: Vec<_> = sessions.into_iter().map(|one| (one.start, one.end(), Exporter::new(one))).collect();
    (1..=ROUNDS).flat_map(move |round| {
        let mut messages = Vec::new();
        for (place, (start, end, exporter)) in clients.iter_mut().enumerate() {
            // The offset keeps short sessions from all exporting in the same few rounds.
            let progress = round + place as i64 % (ROUNDS / 10);
            let until = if round == ROUNDS { Millis::MAX } else { *start + (*end - *start) * progress / ROUNDS };
            while exporter.due().is_some_and(|due| due <= until) {
                messages.extend(exporter.next().map(|export| (place, export.message)));
            }
        }
        messages
    })
}

/// Joins exports of one signal, as a relay does. Protobuf messages merge by being put end to end.
pub fn relayed(mut parcels: Vec<Parcel>, batch: usize) -> Rc<[Parcel]> {
    if batch == 1 {
        return parcels.into();
    }
    parcels.sort_by_key(|parcel| parcel.signal as u8);
    let join = |group: &[Parcel]| {
        let bodies: Vec<&[u8]> = group.iter().map(|parcel| &*parcel.body).collect();
        Parcel { body: bodies.concat().into(), ..group[0].clone() }
    };
    parcels.chunk_by(|a, b| a.signal == b.signal).flat_map(|same| same.chunks(batch)).map(join).collect()
}

/// Sends what a scenario needs to have happened before it measures.
pub fn preload(collector: &Collector, messages: impl Iterator<Item = Message>) {
    let link = Link::new(collector.otlp.parse().unwrap(), Connections::Shared(BUSY));
    let mut parcels = messages.map(|message| Parcel::new(0, PROTOBUF, &message)).peekable();
    while parcels.peek().is_some() {
        link.send(&relayed(parcels.by_ref().take(CHUNK).collect(), 8), None);
    }
}
