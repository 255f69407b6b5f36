//! The records that both encodings yield. They borrow from the request, and decode a value only when asked.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::{json, protobuf};

/// Takes the records of one request. `resource` is the attributes of the record's resource.
pub trait Sink {
    /// Whether to decode a record of this name any further. A log record's name is its body, which may be empty.
    fn wants(&mut self, name: &[u8]) -> bool;
    /// Counts records that were not wanted.
    fn skipped(&mut self, records: u64);
    /// Starts a resource, before any of its records. A list longer than [`MAX_ATTRIBUTES`] may have been cut short.
    fn resource(&mut self, attributes: &[Attribute<'_>]);
    /// Starts a record, wanted or not. Its attributes begin with at least `repeated` of the last record's.
    fn next_record(&mut self, repeated: usize);
    fn point(&mut self, resource: &[Attribute<'_>], point: &Point<'_>);
    fn event(&mut self, resource: &[Attribute<'_>], event: &Event<'_>);
    fn span(&mut self, resource: &[Attribute<'_>], span: &Span<'_>);
    /// A wanted record whose own fields have values of the wrong type.
    fn malformed(&mut self, field: &'static str);
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Empty,
    /// Not checked to be UTF-8.
    Text(Cow<'a, [u8]>),
    Bool(bool),
    Int(i64),
    Double(f64),
    /// An array, a map, bytes, or a value that does not parse.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Raw<'a> {
    /// An `AnyValue` message.
    Protobuf(&'a [u8]),
    /// A whole `KeyValue` message that is not just a key and then a value.
    ProtobufPair(&'a [u8]),
    Json(Option<&'a RawValue>),
}

#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    pub key: &'a [u8],
    pub(super) raw: Raw<'a>,
}

impl<'a> Attribute<'a> {
    #[inline]
    pub fn value(&self) -> Value<'a> {
        match self.raw {
            Raw::Protobuf(any) => protobuf::any_value(any),
            Raw::ProtobufPair(pair) => protobuf::value_of_pair(pair),
            Raw::Json(value) => json::any_value(value),
        }
    }

    /// The value as it was sent. Within one request, equal bytes are equal values.
    pub fn encoded(&self) -> &'a [u8] {
        match self.raw {
            Raw::Protobuf(bytes) | Raw::ProtobufPair(bytes) => bytes,
            Raw::Json(value) => value.map_or(&[], |value| value.get().as_bytes()),
        }
    }
}

/// On one record or resource. An attribute of two bytes takes forty once it is read.
pub const MAX_ATTRIBUTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temporality {
    Delta,
    Cumulative,
    /// Not a sum, or a sum that does not say.
    Unknown,
}

impl Temporality {
    pub(super) fn from_number(number: i32) -> Self {
        match number {
            1 => Self::Delta,
            2 => Self::Cumulative,
            _ => Self::Unknown,
        }
    }
}

/// `DataPointFlags`: the point marks a gap and has no value.
pub(super) const NO_RECORDED_VALUE: u64 = 1;

/// Times are nanoseconds since the Unix epoch, and 0 when absent.
#[derive(Debug)]
pub struct Point<'a> {
    pub name: &'a [u8],
    pub temporality: Temporality,
    pub start: u64,
    pub time: u64,
    pub value: Value<'a>,
    pub attributes: &'a [Attribute<'a>],
}

#[derive(Debug)]
pub struct Event<'a> {
    pub name: &'a [u8],
    pub time: u64,
    pub observed: u64,
    pub span_id: &'a [u8],
    pub attributes: &'a [Attribute<'a>],
}

impl<'a> Event<'a> {
    /// The client names an event in its body. Where that is only a message, OTLP's own field has the name.
    pub(super) fn name_from(body: &'a Value, event_name: &'a [u8], sink: &mut impl Sink) -> &'a [u8] {
        match body {
            Value::Text(text) if !text.is_empty() && (event_name.is_empty() || sink.wants(text)) => text,
            _ => event_name,
        }
    }
}

#[derive(Debug)]
pub struct Span<'a> {
    pub name: &'a [u8],
    pub trace_id: &'a [u8],
    pub span_id: &'a [u8],
    pub parent_span_id: &'a [u8],
    pub start: u64,
    pub end: u64,
    pub attributes: &'a [Attribute<'a>],
}
