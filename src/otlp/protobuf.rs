//! Walks an OTLP protobuf request. Field numbers are those of `opentelemetry-proto`, which the tests compare it with.

use std::borrow::Cow;

use super::Signal;
use super::record::{Attribute, Event, MAX_ATTRIBUTES, NO_RECORDED_VALUE, Point, Raw, Sink, Span, Temporality, Value};
use super::wire::{Malformed, each_field, each_message, short_field};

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
    let mut walker = Walker { sink, resource: Vec::with_capacity(16), attributes: Vec::with_capacity(40) };
    each_message(body, RESOURCE_GROUPS, |group| {
        // A pass of its own, because a resource may follow its records.
        walker.resource.clear();
        each_message(group, RESOURCE, |resource| read_attributes(resource, RESOURCE_ATTRIBUTES, &mut walker.resource))?;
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
    /// Of the current record; kept to reuse its memory.
    attributes: Vec<Attribute<'a>>,
}

impl<'a, S: Sink> Walker<'a, '_, S> {
    /// Reads the record's attributes if the sink wants it.
    fn open(&mut self, name: &[u8], record: &'a [u8], attributes_field: u64) -> Result<bool> {
        if !self.sink.wants(name) {
            self.sink.skipped(1);
            return Ok(false);
        }
        self.attributes.clear();
        read_attributes(record, attributes_field, &mut self.attributes)?;
        Ok(true)
    }

    fn log_record(&mut self, record: &'a [u8]) -> Result {
        let (mut time, mut observed, mut body) = (0, 0, Value::Empty);
        let (mut span_id, mut event_name): (&[u8], &[u8]) = (&[], &[]);
        each_field(record, |number, field| {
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
        let name = match &body {
            Value::Text(text) if !text.is_empty() => text,
            _ => event_name,
        };
        if self.open(name, record, 6)? {
            self.sink.event(&self.resource, &Event { name, time, observed, span_id, attributes: &self.attributes });
        }
        Ok(())
    }

    fn span(&mut self, record: &'a [u8]) -> Result {
        let mut span =
            Span { name: &[], trace_id: &[], span_id: &[], parent_span_id: &[], start: 0, end: 0, attributes: &[] };
        each_field(record, |number, field| {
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
        if self.open(span.name, record, 9)? {
            self.sink.span(&self.resource, &Span { attributes: &self.attributes, ..span });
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
        self.attributes.clear();
        each_field(point, |number, field| {
            match number {
                2 => start = field.fixed64()?,
                3 => time = field.fixed64()?,
                4 => value = Value::Double(f64::from_bits(field.fixed64()?)),
                6 => value = Value::Int(field.fixed64()? as i64),
                7 => add_attribute(field.bytes()?, &mut self.attributes)?,
                8 => flags = field.varint()?,
                _ => {}
            }
            Ok(())
        })?;
        if flags & NO_RECORDED_VALUE != 0 {
            self.sink.skipped(1);
        } else {
            let point = Point { name, temporality, start, time, value, attributes: &self.attributes };
            self.sink.point(&self.resource, &point);
        }
        Ok(())
    }
}

fn is_data(number: u64) -> bool {
    matches!(number, GAUGE | SUM | HISTOGRAM | EXPONENTIAL_HISTOGRAM | SUMMARY)
}

fn read_attributes<'a>(message: &'a [u8], field: u64, attributes: &mut Vec<Attribute<'a>>) -> Result {
    each_message(message, field, |pair| add_attribute(pair, attributes))
}

#[inline(always)]
fn add_attribute<'a>(pair: &'a [u8], attributes: &mut Vec<Attribute<'a>>) -> Result {
    let plain = short_field(pair, 1).and_then(|(key, rest)| match short_field(rest, 2)? {
        (any, []) => Some(Attribute { key, raw: Raw::Protobuf(any) }),
        _ => None,
    });
    let attribute = match plain {
        Some(attribute) => attribute,
        None => unusual_attribute(pair)?,
    };
    if attributes.len() <= MAX_ATTRIBUTES {
        attributes.push(attribute);
    }
    Ok(())
}

#[inline(never)]
fn unusual_attribute(pair: &[u8]) -> Result<Attribute<'_>> {
    let mut key: &[u8] = &[];
    each_message(pair, 1, |found| {
        key = found;
        Ok(())
    })?;
    Ok(Attribute { key, raw: Raw::ProtobufPair(pair) })
}

#[inline]
pub(super) fn any_value(any: &[u8]) -> Value<'_> {
    match short_field(any, 1) {
        Some((text, [])) => Value::Text(Cow::Borrowed(text)),
        _ => merged(|value| merge_value(any, value)),
    }
}

pub(super) fn value_of_pair(pair: &[u8]) -> Value<'_> {
    merged(|value| each_message(pair, 2, |any| merge_value(any, value)))
}

#[inline(never)]
fn merged<'a>(merge: impl FnOnce(&mut Value<'a>) -> Result) -> Value<'a> {
    let mut value = Value::Empty;
    merge(&mut value).map_or(Value::Other, |()| value)
}

#[inline]
fn merge_value<'a>(any: &'a [u8], value: &mut Value<'a>) -> Result {
    each_field(any, |number, field| {
        *value = match number {
            1 => Value::Text(Cow::Borrowed(field.bytes()?)),
            2 => Value::Bool(field.varint()? != 0),
            3 => Value::Int(field.varint()? as i64),
            4 => Value::Double(f64::from_bits(field.fixed64()?)),
            5..=8 => Value::Other,
            _ => return Ok(()),
        };
        Ok(())
    })
}
