//! Reads an OTLP JSON request. Values stay raw until they are wanted, so that one bad value costs one record,
//! and text that we ignore (a lone surrogate included) costs nothing.

mod schema;

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::record::{Attribute, Event, NO_RECORDED_VALUE, Point, Raw, Sink, Span, Temporality, Value};
use super::{DecodeError, Signal};
use schema::*;

/// Bounds the memory of one request: an object of two bytes becomes a struct of a hundred.
const MAX_OBJECTS: usize = 1_000_000;

pub fn decode(signal: Signal, body: &[u8], sink: &mut impl Sink) -> Result<(), DecodeError> {
    if body.len() > MAX_OBJECTS && count_objects(body) > MAX_OBJECTS {
        return Err(DecodeError::TooLarge("the request has more than a million JSON objects and arrays"));
    }
    let text = str::from_utf8(body).map_err(|error| DecodeError::Json(error.to_string()))?;
    if !text.trim_start().starts_with('{') {
        return Err(DecodeError::Json("the body is not a JSON object".into()));
    }
    match signal {
        Signal::Metrics => walk(parse::<metrics::Request>(text)?.groups(), sink, metric),
        Signal::Logs => walk(parse::<logs::Request>(text)?.groups(), sink, log_record),
        Signal::Traces => walk(parse::<traces::Request>(text)?.groups(), sink, span),
    }
    Ok(())
}

/// Objects and arrays, by their opening brackets outside strings.
fn count_objects(body: &[u8]) -> usize {
    let (mut objects, mut bytes) = (0, body.iter());
    while let Some(byte) = bytes.next() {
        objects += usize::from(matches!(byte, b'{' | b'['));
        if *byte == b'"' {
            while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                bytes.next();
            }
        }
    }
    objects
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, DecodeError> {
    serde_json::from_str(text).map_err(|error| {
        DecodeError::Json(if error.is_data() {
            // serde's own message quotes the value, which could be a prompt.
            format!("a field has the wrong type, or occurs twice, at line {} column {}", error.line(), error.column())
        } else {
            error.to_string()
        })
    })
}

/// The name of a field whose value has the wrong type.
type Malformed = &'static str;

fn walk<'a, R, S: Sink>(groups: impl Iterator<Item = Group<'a, R>>, sink: &mut S, read: fn(&R, &[Attribute], &mut S)) {
    for (resource, records) in groups {
        let resource = resource.as_ref().map_or_else(Vec::new, |resource| attributes(&resource.attributes));
        sink.resource(&resource);
        records.iter().flatten().for_each(|record| read(record, &resource, sink));
    }
}

fn if_wanted<S: Sink>(sink: &mut S, name: &[u8], read: impl FnOnce(&mut S) -> Result<(), Malformed>) {
    sink.next_record(0);
    if !sink.wants(name) {
        sink.skipped(1);
    } else if let Err(field) = read(sink) {
        sink.malformed(field);
    }
}

fn metric(metric: &Metric, resource: &[Attribute], sink: &mut impl Sink) {
    let name = bytes(&metric.name);
    let distributions = [&metric.histogram, &metric.exponential_histogram, &metric.summary].into_iter().flatten();
    for _ in distributions.flat_map(|data| data.data_points.iter().flatten()) {
        if_wanted(sink, name, |_| Err("sum"));
    }
    let temporality = match metric.sum.as_ref().and_then(|sum| sum.aggregation_temporality).map(unquoted) {
        Some("AGGREGATION_TEMPORALITY_DELTA") => Temporality::Delta,
        Some("AGGREGATION_TEMPORALITY_CUMULATIVE") => Temporality::Cumulative,
        number => Temporality::from_number(number.and_then(|number| number.parse().ok()).unwrap_or(0)),
    };
    let numbers = metric.sum.as_ref().or(metric.gauge.as_ref());
    for point in numbers.iter().flat_map(|numbers| numbers.data_points.iter().flatten()) {
        if_wanted(sink, name, |sink| {
            let point_has_value = unsigned(point.flags, "flags")? & NO_RECORDED_VALUE == 0;
            let point = Point {
                name,
                temporality,
                start: unsigned(point.start_time_unix_nano, "startTimeUnixNano")?,
                time: unsigned(point.time_unix_nano, "timeUnixNano")?,
                value: number(point.as_int, point.as_double),
                attributes: &attributes(&point.attributes),
            };
            if point_has_value {
                sink.point(resource, &point)
            } else {
                sink.skipped(1)
            }
            Ok(())
        });
    }
}

fn log_record(record: &LogRecord, resource: &[Attribute], sink: &mut impl Sink) {
    let body = any_value(record.body);
    let name = Event::name_from(&body, bytes(&record.event_name), sink);
    if_wanted(sink, name, |sink| {
        let event = Event {
            name,
            time: unsigned(record.time_unix_nano, "timeUnixNano")?,
            observed: unsigned(record.observed_time_unix_nano, "observedTimeUnixNano")?,
            span_id: &id(&record.span_id),
            attributes: &attributes(&record.attributes),
        };
        sink.event(resource, &event);
        Ok(())
    });
}

fn span(record: &SpanRecord, resource: &[Attribute], sink: &mut impl Sink) {
    let name = bytes(&record.name);
    if_wanted(sink, name, |sink| {
        let span = Span {
            name,
            trace_id: &id(&record.trace_id),
            span_id: &id(&record.span_id),
            parent_span_id: &id(&record.parent_span_id),
            start: unsigned(record.start_time_unix_nano, "startTimeUnixNano")?,
            end: unsigned(record.end_time_unix_nano, "endTimeUnixNano")?,
            attributes: &attributes(&record.attributes),
        };
        sink.span(resource, &span);
        Ok(())
    });
}

fn attributes<'a>(pairs: &'a List<Pair<'a>>) -> Vec<Attribute<'a>> {
    let pairs = pairs.as_deref().unwrap_or_default();
    pairs.iter().map(|pair| Attribute { key: bytes(&pair.key), raw: Raw::Json(pair.value) }).collect()
}

pub(super) fn any_value(raw: Lazy<'_>) -> Value<'_> {
    let Some(raw) = raw else { return Value::Empty };
    // The commonest value by far, as every exporter writes it, needs no second parse.
    let text = raw.get().strip_prefix(r#"{"stringValue":""#).and_then(|rest| rest.strip_suffix(r#""}"#));
    if let Some(text) = text.filter(|text| memchr::memchr2(b'"', b'\\', text.as_bytes()).is_none()) {
        return Value::Text(Cow::Borrowed(text.as_bytes()));
    }
    match serde_json::from_str(raw.get()) {
        Ok(AnyValue { string_value: Some(text), .. }) => Value::Text(text.0),
        Ok(AnyValue { bool_value: Some(flag), .. }) => Value::Bool(flag),
        Ok(AnyValue { array_value: None, kvlist_value: None, bytes_value: None, int_value, double_value, .. }) => {
            number(int_value, double_value)
        }
        Ok(_) | Err(_) => Value::Other,
    }
}

/// Either kind may be quoted. JavaScript writes a large whole number with an exponent, even as an `intValue`.
fn number(int: Lazy<'_>, double: Lazy<'_>) -> Value<'static> {
    let Some(text) = int.or(double).map(unquoted) else { return Value::Empty };
    match text.parse() {
        Ok(whole) if int.is_some() => Value::Int(whole),
        _ => text.parse().map_or(Value::Other, Value::Double),
    }
}

fn unsigned(raw: Lazy<'_>, field: Malformed) -> Result<u64, Malformed> {
    let Some(text) = raw.map(unquoted) else { return Ok(0) };
    text.parse().or_else(|_| match text.parse::<f64>() {
        Ok(number) if (0.0..u64::MAX as f64).contains(&number) => Ok(number as u64),
        _ => Err(field),
    })
}

fn unquoted(raw: &RawValue) -> &str {
    raw.get().trim_matches('"')
}

fn bytes<'a>(text: &'a Option<Text<'_>>) -> &'a [u8] {
    text.as_ref().map_or(&[], |text| &text.0)
}

/// OTLP writes ids in hex. Any other spelling is kept as it is, since ids are only compared.
fn id<'a>(text: &'a Option<Text<'_>>) -> Cow<'a, [u8]> {
    let text = bytes(text);
    let digit = |byte: Option<&u8>| char::from(*byte?).to_digit(16);
    let decoded = text.chunks(2).map(|pair| Some((digit(pair.first())? << 4 | digit(pair.get(1))?) as u8));
    decoded.collect::<Option<Vec<u8>>>().map_or(Cow::Borrowed(text), Cow::Owned)
}
