//! Walks an OTLP protobuf request. Field numbers are those of `opentelemetry-proto`, which the tests compare it with.

mod attributes;
mod wire;

pub use attributes::{any_value, value_of_pair};
pub use wire::Malformed;

use super::Signal;
use super::record::{Attribute, Event, NO_RECORDED_VALUE, Point, Sink, Span, Temporality, Value};
use attributes::{Attributes, merge_value};
use wire::{each_field, each_message};

type Result<T = ()> = std::result::Result<T, Malformed>;

// The three signals share the numbers of their envelope.
const RESOURCE_GROUPS: u64 = 1;
const RESOURCE: u64 = 1;
const RESOURCE_ATTRIBUTES: u64 = 1;
const SCOPE_GROUPS: u64 = 2;
const RECORDS: u64 = 2;

const GAUGE: u64 = 5;
const SUM: u64 = 7;
const HISTOGRAM: u64 = 9;
const EXPONENTIAL_HISTOGRAM: u64 = 10;
const SUMMARY: u64 = 11;

pub fn decode(signal: Signal, body: &[u8], sink: &mut impl Sink) -> Result {
    let mut walker = Walker { sink, resource: Vec::with_capacity(16), attributes: Attributes::new() };
    each_message(body, RESOURCE_GROUPS, |group| {
        // A pass of its own, because a resource may follow its records.
        walker.resource.clear();
        each_message(group, RESOURCE, |resource| {
            each_message(resource, RESOURCE_ATTRIBUTES, |pair| attributes::add(pair, &mut walker.resource))
        })?;
        walker.sink.resource(&walker.resource);
        each_message(group, SCOPE_GROUPS, |scope| {
            each_message(scope, RECORDS, |record| match signal {
                Signal::Metrics => walker.metric(record),
                Signal::Logs => walker.log_record(record),
                Signal::Traces => walker.span(record),
            })
        })
    })
}

struct Walker<'a, 's, S> {
    sink: &'s mut S,
    resource: Vec<Attribute<'a>>,
    attributes: Attributes<'a>,
}

impl<'a, S: Sink> Walker<'a, '_, S> {
    fn wants_or_skips(&mut self, name: &[u8]) -> bool {
        let wanted = self.sink.wants(name);
        if !wanted {
            self.sink.skipped(1);
        }
        wanted
    }

    fn log_record(&mut self, record: &'a [u8]) -> Result {
        let (mut time, mut observed, mut body) = (0, 0, Value::Empty);
        let (mut span_id, mut event_name): (&[u8], &[u8]) = (&[], &[]);
        let repeated = self.attributes.read(record, 6, |number, field| {
            match number {
                1 => time = field.fixed64()?,
                5 => merge_value(field.bytes()?, &mut body)?,
                10 => span_id = field.bytes()?,
                11 => observed = field.fixed64()?,
                12 => event_name = field.bytes()?,
                _ => {}
            }
            Ok(())
        })?;
        self.sink.next_record(repeated);
        let name = Event::name_from(&body, event_name, self.sink);
        if self.wants_or_skips(name) {
            self.sink
                .event(&self.resource, &Event { name, time, observed, span_id, attributes: &self.attributes.list });
        }
        Ok(())
    }

    fn span(&mut self, record: &'a [u8]) -> Result {
        let mut span =
            Span { name: &[], trace_id: &[], span_id: &[], parent_span_id: &[], start: 0, end: 0, attributes: &[] };
        let repeated = self.attributes.read(record, 9, |number, field| {
            match number {
                1 => span.trace_id = field.bytes()?,
                2 => span.span_id = field.bytes()?,
                4 => span.parent_span_id = field.bytes()?,
                5 => span.name = field.bytes()?,
                7 => span.start = field.fixed64()?,
                8 => span.end = field.fixed64()?,
                _ => {}
            }
            Ok(())
        })?;
        self.sink.next_record(repeated);
        if self.wants_or_skips(span.name) {
            self.sink.span(&self.resource, &Span { attributes: &self.attributes.list, ..span });
        }
        Ok(())
    }

    fn metric(&mut self, metric: &'a [u8]) -> Result {
        // The data is a `oneof`: occurrences of one kind merge, and another kind discards them.
        let (mut name, mut kind, mut occurrences, mut discarded): (&[u8], _, _, _) = (&[], SUM, 0, 0);
        let mut temporality = Temporality::Unknown;
        each_field(metric, |number, field| {
            if number == 1 {
                name = field.bytes()?;
            } else if is_data(number) {
                if number != kind {
                    (kind, discarded, temporality) = (number, occurrences, Temporality::Unknown);
                }
                occurrences += 1;
                each_field(field.bytes()?, |number, field| {
                    if kind == SUM && number == 2 {
                        temporality = Temporality::from_number(field.varint()? as i32);
                    }
                    Ok(())
                })?;
            }
            Ok(())
        })?;
        let wanted = self.sink.wants(name);
        let mut occurrence = 0;
        each_field(metric, |number, field| {
            occurrence += u32::from(is_data(number));
            if number != kind || occurrence <= discarded {
                return Ok(());
            }
            each_message(field.bytes()?, 1, |point| {
                match kind {
                    _ if !wanted => self.sink.skipped(1),
                    SUM | GAUGE => self.point(name, temporality, point)?,
                    _ => self.sink.malformed("sum"),
                }
                Ok(())
            })
        })
    }

    fn point(&mut self, name: &[u8], temporality: Temporality, point: &'a [u8]) -> Result {
        let (mut start, mut time, mut flags, mut value) = (0, 0, 0, Value::Empty);
        let repeated = self.attributes.read(point, 7, |number, field| {
            match number {
                2 => start = field.fixed64()?,
                3 => time = field.fixed64()?,
                4 => value = Value::Double(f64::from_bits(field.fixed64()?)),
                6 => value = Value::Int(field.fixed64()? as i64),
                8 => flags = field.varint()?,
                _ => {}
            }
            Ok(())
        })?;
        self.sink.next_record(repeated);
        if flags & NO_RECORDED_VALUE != 0 {
            self.sink.skipped(1);
        } else {
            let point = Point { name, temporality, start, time, value, attributes: &self.attributes.list };
            self.sink.point(&self.resource, &point);
        }
        Ok(())
    }
}

fn is_data(number: u64) -> bool {
    matches!(number, GAUGE | SUM | HISTOGRAM | EXPONENTIAL_HISTOGRAM | SUMMARY)
}
