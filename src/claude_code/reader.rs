//! Turns the records of one export into journal entries, one for each run of records from the same sender.

use std::borrow::Cow;

use super::attributes::{self, Attributes, Index, Key, Reason, Rejection};
use super::events::{EventKind, REQUEST_SPAN, Record, is_agent_tool};
use super::points::Metric;
use super::vocabulary::Version;
use super::{Directory, Intake};
use crate::facts::{Batch, Entry, Fact, Id, Kind, Millis, Names, Profile, UNKNOWN, labels};
use crate::otlp::{self, Attribute, DecodeError, Encoding, Signal, Sink, Value};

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
        resource: Index::of(&[]),
        sender: None,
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

/// Best first.
const USER_KEYS: [Key; 4] = [Key::UserEmail, Key::EndUserId, Key::AccountUuid, Key::UserId];
/// With those of the user and the labels, the attributes that a [`Sender`] is made from.
const SENDER_KEYS: [Key; 9] = [
    Key::SessionId,
    Key::HostName,
    Key::Organization,
    Key::Entrypoint,
    Key::Repository,
    Key::Provider,
    Key::AppVersion,
    Key::ServiceName,
    Key::ServiceVersion,
];

struct Sender {
    fingerprint: u64,
    session: String,
    installation: Id,
    profile: Profile<String>,
    user_rank: u8,
    names_agents: bool,
}

impl Sender {
    /// Tells a change of sender without copying any text.
    fn fingerprint(intake: &Intake, attributes: &Attributes) -> u64 {
        let known = USER_KEYS.iter().chain(&SENDER_KEYS).map(|&key| attributes.value(key));
        let values = known.chain(intake.labels.iter().map(|label| attributes.named(&label.attribute)));
        values.fold(intake.seed, |hash, value| match value {
            Value::Empty => hash.rotate_left(7) ^ 1,
            Value::Text(text) => Id::seeded(hash, &text).bits(),
            other => Id::seeded(hash, format!("{other:?}").as_bytes()).bits(),
        })
    }

    fn read(intake: &Intake, attributes: &Attributes, fingerprint: u64) -> Result<Self, Rejection> {
        // An array where a description belongs is no reason to lose the spend.
        let describe = |value, field| match attributes::text(value) {
            Err(Reason::WrongType) => Ok(Cow::Borrowed("")),
            text => text.map_err(|reason| reason.at(field)),
        };
        let text = |key: Key| describe(attributes.value(key), key.name());
        let person = |name: &str| if name.is_empty() { String::new() } else { intake.stored_name(name) };

        let users = USER_KEYS.into_iter().map(text).collect::<Result<Vec<_>, _>>()?;
        let best = users.iter().position(|name| !name.is_empty()).unwrap_or(users.len());
        let user = users.get(best).map_or_else(String::new, |name| person(name));
        // `user.id` names the installation; without it, the nearest thing to it does.
        let installation = users.iter().rfind(|name| !name.is_empty()).map_or("", |name| name);

        // Only the command-line client's `service.version` is the version that caps follow.
        let mut version = text(Key::AppVersion)?;
        if version.is_empty() && !attributes.is(Key::ServiceName, "claude-code-desktop") {
            version = text(Key::ServiceVersion)?;
        }

        let mut packed = String::new();
        for label in &intake.labels {
            let own = describe(attributes.named(&label.attribute), "a label")?;
            let directory = intake.directory.read();
            let value = match directory.as_ref().filter(|_| label.name == labels::TEAM) {
                Some(directory) => {
                    directory.team(&user).unwrap_or(if own.is_empty() { Directory::UNASSIGNED } else { &own })
                }
                None if own.is_empty() => UNKNOWN,
                None => &own,
            };
            labels::pack(&mut packed, &label.name, value);
        }

        Ok(Self {
            fingerprint,
            session: attributes.text(Key::SessionId)?.into(),
            installation: Id::seeded(intake.seed, installation.as_bytes()),
            user_rank: (users.len() - best) as u8,
            names_agents: Version::or_newest(&version) >= Version::NAMES_AGENTS,
            profile: Profile {
                user,
                host: person(&text(Key::HostName)?),
                version: version.into(),
                entrypoint: text(Key::Entrypoint)?.into(),
                repository: text(Key::Repository)?.into(),
                provider: text(Key::Provider)?.into(),
                organization: text(Key::Organization)?.into(),
                labels: packed,
            },
        })
    }
}

struct Reader<'i> {
    intake: &'i Intake,
    now: Millis,
    signal: Signal,
    resource: Index,
    sender: Option<Sender>,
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
        let resource_index = self.resource;
        let attributes = Attributes::new(own, resource, &resource_index);
        let at = if time == 0 { self.now } else { (time / 1_000_000) as Millis };
        let reading = self.meet_sender(&attributes).and_then(|()| {
            let Some(sender) = &self.sender else { return Ok(None) };
            read(&mut Record {
                attributes: &attributes,
                names: &mut self.names,
                labels: &sender.profile.labels,
                names_agents: sender.names_agents,
                day: self.intake.calendar.day(at.min(self.now)),
            })
        });
        match reading {
            Ok(Some((key, kind))) => self.facts.push(Fact { key, at, kind }),
            Ok(None) => self.export.ignored += 1,
            Err(rejection) => self.reject(rejection),
        }
    }

    fn meet_sender(&mut self, attributes: &Attributes) -> Result<(), Rejection> {
        let fingerprint = Sender::fingerprint(self.intake, attributes);
        if self.sender.as_ref().is_none_or(|sender| sender.fingerprint != fingerprint) {
            let sender = Sender::read(self.intake, attributes, fingerprint)?;
            self.flush();
            self.sender = Some(sender);
        }
        Ok(())
    }

    fn reject(&mut self, rejection: Rejection) {
        self.export.rejected[rejection.reason as usize] += 1;
        self.export.first_rejection.get_or_insert(rejection);
    }

    fn flush(&mut self) {
        if let Some(sender) = self.sender.as_ref().filter(|_| !self.facts.is_empty()) {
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
            // With no body, the name can still be in an attribute.
            Signal::Logs => name.is_empty() || EventKind::from_full_name(name).is_some(),
            Signal::Traces => name == REQUEST_SPAN,
        }
    }

    fn skipped(&mut self, records: u64) {
        self.export.ignored += records;
    }

    fn resource(&mut self, attributes: &[Attribute]) {
        self.resource = Index::of(attributes);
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
