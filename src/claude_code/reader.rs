//! Turns the records of one export into journal entries, one for each run of records from the same sender.

use std::borrow::Cow;

use super::attributes::{Attributes, Resource};
use super::events::{EventKind, REQUEST_SPAN, Record, is_agent_tool};
use super::points::Metric;
use super::sender::Sender;
use super::{Intake, Key, Reason, Rejection};
use crate::facts::{Batch, Entry, Fact, Id, Kind, Millis, Names};
use crate::otlp::{self, Attribute, DecodeError, Encoding, MAX_ATTRIBUTES, Signal, Sink, Value};

/// What an export comes to.
#[derive(Debug, Default)]
pub struct Export {
    /// Encoded journal entries.
    pub entries: Vec<u8>,
    pub accepted: u64,
    pub ignored: u64,
    /// By [`Reason`].
    pub rejected: [u64; Reason::ALL.len()],
    pub first_rejection: Option<Rejection>,
    /// Of the last sender.
    pub client_version: compact_str::CompactString,
}

pub fn read(
    intake: &Intake,
    now: Millis,
    signal: Signal,
    encoding: Encoding,
    body: &[u8],
) -> Result<Export, DecodeError> {
    let mut reader = Reader {
        intake,
        now,
        signal,
        resource: None,
        sender: None,
        described_as: Default::default(),
        names: Names::default(),
        facts: Vec::new(),
        export: Export::default(),
    };
    otlp::decode(signal, encoding, body, &mut reader)?;
    reader.flush();
    if reader.export.entries.len() > MAX_ENTRY_BYTES {
        return Err(DecodeError::TooLarge("the request describes more senders than can be stored at once"));
    }
    Ok(reader.export)
}

/// Real exports shrink tenfold, but tiny records that each change the sender could grow a hundredfold.
const MAX_ENTRY_BYTES: usize = 32 << 20;

struct Reader<'i> {
    intake: &'i Intake,
    now: Millis,
    signal: Signal,
    /// Decoded at its first wanted record.
    resource: Option<Resource>,
    sender: Option<Result<Sender, Rejection>>,
    /// The bytes that the sender was read from, and room for the next record's.
    described_as: [Vec<u8>; 2],
    names: Names,
    facts: Vec<Fact>,
    export: Export,
}

type Reading = Result<Option<(Option<Id>, Kind)>, Rejection>;

impl Reader<'_> {
    /// Reads one record, whose time is in nanoseconds, and counts what became of it.
    fn record(
        &mut self,
        resource: &[Attribute],
        own: &[Attribute],
        time: u64,
        read: impl FnOnce(&mut Record) -> Reading,
    ) {
        if own.len().max(resource.len()) > MAX_ATTRIBUTES {
            return self.reject(Reason::TooMany.at("it, or its resource,"));
        }
        let resource = self.resource.take().unwrap_or_else(|| Resource::new(resource, &self.intake.labels));
        self.described_as[1].reserve(256);
        let attributes = Attributes::new(own, &resource, &self.intake.labels, &mut self.described_as[1]);
        if self.described_as[0] != self.described_as[1] {
            self.described_as.swap(0, 1);
            self.flush();
        }
        let at = if time == 0 { self.now } else { (time / 1_000_000) as Millis };
        let sender = self.sender.get_or_insert_with(|| Sender::read(self.intake, &attributes));
        let reading = sender.as_ref().map_err(|rejection| *rejection).and_then(|sender| {
            read(&mut Record {
                attributes: &attributes,
                names: &mut self.names,
                labels: &sender.profile.labels,
                names_agents: sender.names_agents,
                day: self.intake.calendar.day(at.min(self.now)),
            })
        });
        self.resource = Some(resource);
        match reading {
            Ok(Some((key, kind))) => {
                self.facts.reserve(if self.facts.is_empty() { 16 } else { 1 });
                self.facts.push(Fact { key, at, kind });
            }
            Ok(None) => self.export.ignored += 1,
            Err(rejection) => self.reject(rejection),
        }
    }

    fn reject(&mut self, rejection: Rejection) {
        self.export.rejected[rejection.reason as usize] += 1;
        self.export.first_rejection.get_or_insert(rejection);
    }

    /// Ends the current sender's batch.
    fn flush(&mut self) {
        if let Some(Ok(sender)) = self.sender.take().filter(|_| !self.facts.is_empty()) {
            self.export.accepted += self.facts.len() as u64;
            self.export.client_version = sender.profile.version.as_str().into();
            self.export.entries.reserve(256 + 64 * self.facts.len());
            let batch = Batch {
                session: &sender.session,
                installation: sender.installation,
                profile: sender.profile.as_refs(String::as_str),
                user_rank: sender.user_rank,
                names: self.names.iter().collect(),
                facts: std::mem::take(&mut self.facts),
            };
            if self.export.entries.len() <= MAX_ENTRY_BYTES {
                Entry::Facts(batch).encode_into(&mut self.export.entries);
            }
        }
        self.names.clear();
    }
}

/// One attribute's text, found without indexing the rest.
fn peek<'a>(attributes: &[Attribute<'a>], key: Key) -> Cow<'a, [u8]> {
    match attributes.iter().rfind(|attribute| attribute.key == key.name().as_bytes()).map(Attribute::value) {
        Some(Value::Text(text)) => text,
        _ => Cow::Borrowed(&[]),
    }
}

impl Sink for Reader<'_> {
    fn wants(&mut self, name: &[u8]) -> bool {
        match self.signal {
            Signal::Metrics => Metric::from_name(name).is_some(),
            // With no body, or a bare name, `event.name` decides.
            Signal::Logs => {
                name.is_empty() || EventKind::from_full_name(name).or_else(|| EventKind::from_bare_name(name)).is_some()
            }
            Signal::Traces => name == REQUEST_SPAN,
        }
    }

    fn skipped(&mut self, records: u64) {
        self.export.ignored += records;
    }

    fn resource(&mut self, _: &[Attribute]) {
        self.flush();
        self.resource = None;
    }

    fn point(&mut self, resource: &[Attribute], point: &otlp::Point) {
        if let Some(metric) = Metric::from_name(point.name) {
            self.record(resource, point.attributes, point.time, |record| record.point(metric, point));
        }
    }

    fn event(&mut self, resource: &[Attribute], event: &otlp::Event) {
        let kind = EventKind::from_full_name(event.name).or_else(|| {
            let name = peek(event.attributes, Key::EventName);
            EventKind::from_full_name(&name).or_else(|| EventKind::from_bare_name(&name))
        });
        let Some(kind) = kind.filter(|kind| !kind.is_tool() || is_agent_tool(&peek(event.attributes, Key::ToolName)))
        else {
            return self.skipped(1);
        };
        let time = if event.time == 0 { event.observed } else { event.time };
        self.record(resource, event.attributes, time, |record| {
            let Some(fact) = record.event(kind, span_id(event.span_id))? else { return Ok(None) };
            Ok(Some((record.event_key(kind, event.time, event.observed)?, fact)))
        });
    }

    fn span(&mut self, resource: &[Attribute], span: &otlp::Span) {
        let key = span_id(span.span_id).map(|id| Id::seeded(id.bits(), span.trace_id));
        let duration = if span.start == 0 { 0 } else { span.end.saturating_sub(span.start) / 1_000_000 };
        self.record(resource, span.attributes, span.end, |record| {
            Ok(Some((key, record.span(span_id(span.parent_span_id), duration.try_into().unwrap_or(0))?)))
        });
    }

    fn malformed(&mut self, field: &'static str) {
        self.reject(Reason::WrongType.at(field));
    }
}

/// OTLP calls an id of only zeros invalid.
fn span_id(bytes: &[u8]) -> Option<Id> {
    Id::of(bytes).filter(|_| bytes.iter().any(|&byte| byte != 0))
}
