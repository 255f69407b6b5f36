//! Cuts a session into exports at the client's intervals, and merges many sessions by time.

use std::collections::BTreeMap;

use super::metrics::Meter;
use super::{Counters, Message, Session, events, spans};
use crate::facts::{Millis, SECOND};
use crate::otlp::Signal;

const RECORDS_INTERVAL: Millis = 5 * SECOND;

pub struct Export {
    /// When the client sends it.
    pub at: Millis,
    pub message: Message,
}

struct Stream {
    signal: Signal,
    interval: Millis,
    due: Millis,
    /// The first step that it has not exported.
    next: usize,
}

/// A session's exports in order of time, each built only when asked for.
pub struct Exporter {
    session: Session,
    /// Those with steps left.
    streams: Vec<Stream>,
    meter: Meter,
}

impl Exporter {
    pub fn new(session: Session) -> Self {
        let setup = session.client.setup;
        let stream = |signal, interval| Stream { signal, interval, due: session.start + interval, next: 0 };
        let streams = [
            setup.events.then(|| stream(Signal::Logs, RECORDS_INTERVAL)),
            (setup.metrics != Counters::Off).then(|| stream(Signal::Metrics, setup.metrics_interval)),
            setup.traces.then(|| stream(Signal::Traces, RECORDS_INTERVAL)),
        ];
        Self { streams: streams.into_iter().flatten().collect(), session, meter: Meter::default() }
    }

    /// When the next export is sent; `None` after the last.
    pub fn due(&self) -> Option<Millis> {
        self.streams.iter().map(|stream| stream.due).min()
    }
}

impl Iterator for Exporter {
    type Item = Export;

    fn next(&mut self) -> Option<Export> {
        let (session, all) = (&self.session, &self.session.script.steps);
        let stream = self.streams.iter_mut().min_by_key(|stream| stream.due)?;
        let at = stream.due;
        let steps = stream.next..all.partition_point(|step| step.at <= at);
        stream.next = steps.end;
        let message = match stream.signal {
            Signal::Logs => events::export(session, steps),
            Signal::Metrics => self.meter.export(session, steps, at),
            Signal::Traces => spans::export(session, steps),
        };
        // Only running totals are sent again when nothing has happened.
        let repeats = stream.signal == Signal::Metrics && session.client.setup.metrics == Counters::Cumulative;
        stream.due += stream.interval;
        while !repeats && all.get(stream.next).is_some_and(|step| step.at > stream.due) {
            stream.due += stream.interval;
        }
        self.streams.retain(|stream| stream.next < all.len());
        Some(Export { at, message })
    }
}

/// The exports of `sessions`, which come in order of their start, each with its session's place among them.
/// Only the sessions under way are in memory.
pub fn interleave(sessions: impl Iterator<Item = Session>) -> impl Iterator<Item = (usize, Export)> {
    let (mut waiting, mut running) = (sessions.enumerate().peekable(), BTreeMap::new());
    let schedule = |running: &mut BTreeMap<(Millis, usize), Box<Exporter>>, place, exporter: Box<Exporter>| {
        running.extend(exporter.due().map(|due| ((due, place), exporter)));
    };
    std::iter::from_fn(move || {
        while let Some((place, session)) =
            waiting.next_if(|(_, session)| running.keys().next().is_none_or(|&(due, _)| session.start <= due))
        {
            schedule(&mut running, place, Box::new(Exporter::new(session)));
        }
        let ((_, place), mut exporter) = running.pop_first()?;
        let export = exporter.next()?;
        schedule(&mut running, place, exporter);
        Some((place, export))
    })
}
