//! The fleet that `spawnmeter demo` shows.

use super::{Exporter, Fleet, Message, Session, Setup, Shape};
use crate::facts::{DAY, HOUR, MINUTE, Millis, SECOND};

const DAYS: i64 = 30;
const USERS: u64 = 40;
/// Live sessions are numbered from here, clear of the history's.
const FIRST_LIVE: u64 = USERS << 20;

/// Live clients report their metrics often, so that the pages move.
const CURRENT: &[Setup] = &[Setup { metrics_interval: 10 * SECOND, ..Setup::EVENTS_AND_METRICS }];

/// What is under way at any time, and how far along it is when the demo starts.
const SEATS: [(Shape, &[Setup], Millis); 10] = [
    (Shape::Runaway, CURRENT, 5 * MINUTE),
    (Shape::FanOut { waves: 12, width: 56 }, CURRENT, 30 * SECOND),
    (Shape::Wasteful, CURRENT, 3 * MINUTE),
    (Shape::Workflow { waves: 10, width: 6 }, CURRENT, 2 * MINUTE),
    (Shape::Exactly(300), CURRENT, 4 * MINUTE),
    (Shape::Exactly(160), CURRENT, 2 * MINUTE),
    (Shape::Exactly(120), &[Setup::EVENTS], MINUTE),
    (Shape::Exactly(200), &[Setup::OLD_WITH_TRACES], 2 * MINUTE),
    (Shape::Exactly(120), &[Setup::OLD_WITHOUT_TRACES], 2 * MINUTE),
    (Shape::Exactly(120), &[Setup::CUMULATIVE_METRICS], 2 * MINUTE),
];

/// A month of finished sessions: office hours in UTC, quiet weekends, and use that grows.
pub fn history(seed: u64, now: Millis) -> impl Iterator<Item = Session> {
    let (fleet, today) = (Fleet { seed, users: USERS, setups: CURRENT }, now / DAY);
    let mut rng = fleet.rng(2, 0);
    let mut starts = Vec::new();
    for (age, day) in (today - DAYS..=today).enumerate() {
        // Day 0 was a Thursday.
        let is_weekend = matches!(day % 7, 2 | 3);
        let sessions = if is_weekend { rng.usize(2..5) } else { rng.usize(8..13) + age / 4 };
        starts.extend((0..sessions).map(|_| day * DAY + rng.i64(7 * HOUR..18 * HOUR)));
    }
    let session = move |(start, number)| fleet.session(number, start, Shape::UpTo(600));
    starts.into_iter().zip(0..).map(session).filter(move |session| session.end() < now - 20 * MINUTE)
}

/// Sessions without end: when one finishes, its user starts another like it.
pub struct Live {
    seed: u64,
    /// By seat: how many sessions it has finished, and the one under way.
    seats: Vec<(u64, Exporter)>,
}

impl Live {
    pub fn new(seed: u64, now: Millis) -> Self {
        let seats = SEATS.iter().enumerate().map(|(seat, (.., age))| (0, begin(seed, seat, 0, now - age)));
        Self { seed, seats: seats.collect() }
    }

    /// The next export that is due by `now`.
    pub fn next_due(&mut self, now: Millis) -> Option<Message> {
        let seats = self.seats.iter_mut().enumerate();
        let (seat, (round, exporter)) = seats.min_by_key(|(_, (_, exporter))| exporter.due())?;
        exporter.due().filter(|&due| due <= now)?;
        let export = exporter.next()?;
        if exporter.due().is_none() {
            *round += 1;
            *exporter = begin(self.seed, seat, *round, now);
        }
        Some(export.message)
    }
}

fn begin(seed: u64, seat: usize, round: u64, start: Millis) -> Exporter {
    let (shape, setups, _) = SEATS[seat];
    let number = FIRST_LIVE + round * USERS + 3 * seat as u64;
    Exporter::new(Fleet { seed, users: USERS, setups }.session(number, start, shape))
}
