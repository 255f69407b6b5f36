//! Compares our protobuf decoder with `opentelemetry-proto`. `fuzz/` uses it too.

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{DataPointFlags, Metric, metric::Data, number_data_point};
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;
use spawnmeter::otlp::{self, Attribute, Encoding, Event, Point, Signal, Sink, Span, Temporality, Value};

/// One field of a record. A double is kept as its bits, so that NaN equals itself.
#[derive(Debug, PartialEq)]
enum Item {
    Starts(&'static str),
    Bytes(Vec<u8>),
    Number(u64),
    Temporality(Temporality),
}

/// The records of a request, written out field by field.
#[derive(Default)]
struct Transcript(Vec<Item>, Repeats);

/// The last record's attributes as they were sent, and how many of them the next is said to begin with.
#[derive(Default)]
struct Repeats(Vec<(Vec<u8>, Vec<u8>)>, usize);

impl Repeats {
    fn check(&mut self, attributes: &[Attribute]) {
        let sent: Vec<_> = attributes.iter().map(|found| (found.key.to_vec(), found.encoded().to_vec())).collect();
        assert_eq!(self.0[..self.1], sent[..self.1]);
        *self = Self(sent, usize::MAX);
    }
}

type Pairs<'a> = Vec<(&'a [u8], Value<'a>)>;

impl Transcript {
    fn record(&mut self, kind: &'static str, texts: &[&[u8]], numbers: &[u64], attributes: Pairs) {
        self.0.push(Item::Starts(kind));
        self.0.extend(texts.iter().map(|text| Item::Bytes(text.to_vec())));
        self.0.extend(numbers.iter().copied().map(Item::Number));
        // One more than the limit is enough to reject a record, and all that the decoder keeps.
        for (key, value) in attributes.into_iter().take(otlp::MAX_ATTRIBUTES + 1) {
            self.0.push(Item::Bytes(key.into()));
            self.value(&value);
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Empty => self.0.push(Item::Starts("empty")),
            Value::Other => self.0.push(Item::Starts("other")),
            Value::Text(text) => self.0.push(Item::Bytes(text.to_vec())),
            Value::Bool(flag) => self.0.extend([Item::Starts("bool"), Item::Number((*flag).into())]),
            Value::Int(number) => self.0.extend([Item::Starts("int"), Item::Number(*number as u64)]),
            Value::Double(number) => self.0.extend([Item::Starts("double"), Item::Number(number.to_bits())]),
        }
    }

    fn their_resource(&mut self, resource: &Option<Resource>) {
        self.record("resource", &[], &[], resource.as_ref().map_or_else(Vec::new, |found| theirs(&found.attributes)));
    }

    fn their_metric(&mut self, metric: &Metric) {
        let (points, temporality, distributions) = match &metric.data {
            Some(Data::Sum(sum)) => (&sum.data_points[..], sum.aggregation_temporality, 0),
            Some(Data::Gauge(gauge)) => (&gauge.data_points[..], 0, 0),
            Some(Data::Histogram(data)) => (&[][..], 0, data.data_points.len()),
            Some(Data::ExponentialHistogram(data)) => (&[][..], 0, data.data_points.len()),
            Some(Data::Summary(data)) => (&[][..], 0, data.data_points.len()),
            None => return,
        };
        (0..distributions).for_each(|_| self.malformed(""));
        for point in points {
            if point.flags & DataPointFlags::NoRecordedValueMask as u32 != 0 {
                self.skipped(1);
                continue;
            }
            let times = [point.start_time_unix_nano, point.time_unix_nano];
            self.record("point", &[metric.name.as_bytes()], &times, theirs(&point.attributes));
            self.value(&match point.value {
                Some(number_data_point::Value::AsDouble(number)) => Value::Double(number),
                Some(number_data_point::Value::AsInt(number)) => Value::Int(number),
                None => Value::Empty,
            });
            self.0.push(Item::Temporality(match temporality {
                1 => Temporality::Delta,
                2 => Temporality::Cumulative,
                _ => Temporality::Unknown,
            }));
        }
    }

    fn of_reference(signal: Signal, body: &[u8]) -> Result<Self, prost::DecodeError> {
        let mut all = Self::default();
        match signal {
            Signal::Metrics => {
                for group in ExportMetricsServiceRequest::decode(body)?.resource_metrics {
                    all.their_resource(&group.resource);
                    group.scope_metrics.iter().flat_map(|scope| &scope.metrics).for_each(|one| all.their_metric(one));
                }
            }
            Signal::Logs => {
                for group in ExportLogsServiceRequest::decode(body)?.resource_logs {
                    all.their_resource(&group.resource);
                    for record in group.scope_logs.iter().flat_map(|scope| &scope.log_records) {
                        let body = their_value(&record.body);
                        let name = match &body {
                            Value::Text(text) if !text.is_empty() => text,
                            _ => record.event_name.as_bytes(),
                        };
                        let times = [record.time_unix_nano, record.observed_time_unix_nano];
                        all.record("event", &[name, &record.span_id], &times, theirs(&record.attributes));
                    }
                }
            }
            Signal::Traces => {
                for group in ExportTraceServiceRequest::decode(body)?.resource_spans {
                    all.their_resource(&group.resource);
                    for span in group.scope_spans.iter().flat_map(|scope| &scope.spans) {
                        let texts = [span.name.as_bytes(), &span.trace_id, &span.span_id, &span.parent_span_id];
                        let times = [span.start_time_unix_nano, span.end_time_unix_nano];
                        all.record("span", &texts, &times, theirs(&span.attributes));
                    }
                }
            }
        }
        Ok(all)
    }
}

fn ours<'a>(attributes: &[Attribute<'a>]) -> Pairs<'a> {
    attributes.iter().map(|attribute| (attribute.key, attribute.value())).collect()
}

fn theirs(attributes: &[KeyValue]) -> Pairs<'_> {
    attributes.iter().map(|pair| (pair.key.as_bytes(), their_value(&pair.value))).collect()
}

fn their_value(any: &Option<AnyValue>) -> Value<'_> {
    match any.as_ref().and_then(|any| any.value.as_ref()) {
        None | Some(any_value::Value::StringValueStrindex(_)) => Value::Empty,
        Some(any_value::Value::StringValue(text)) => Value::Text(text.as_bytes().into()),
        Some(any_value::Value::BoolValue(flag)) => Value::Bool(*flag),
        Some(any_value::Value::IntValue(number)) => Value::Int(*number),
        Some(any_value::Value::DoubleValue(number)) => Value::Double(*number),
        Some(_) => Value::Other,
    }
}

impl Sink for Transcript {
    fn wants(&mut self, _: &[u8]) -> bool {
        true
    }

    fn skipped(&mut self, records: u64) {
        self.record("skipped", &[], &[records], Vec::new());
    }

    fn resource(&mut self, attributes: &[Attribute]) {
        self.record("resource", &[], &[], ours(attributes));
    }

    fn next_record(&mut self, repeated: usize) {
        self.1.1 = self.1.1.min(repeated);
    }

    fn point(&mut self, _: &[Attribute], point: &Point) {
        self.1.check(point.attributes);
        self.record("point", &[point.name], &[point.start, point.time], ours(point.attributes));
        self.value(&point.value);
        self.0.push(Item::Temporality(point.temporality));
    }

    fn event(&mut self, _: &[Attribute], event: &Event) {
        self.1.check(event.attributes);
        self.record("event", &[event.name, event.span_id], &[event.time, event.observed], ours(event.attributes));
    }

    fn span(&mut self, _: &[Attribute], span: &Span) {
        self.1.check(span.attributes);
        let texts = [span.name, span.trace_id, span.span_id, span.parent_span_id];
        self.record("span", &texts, &[span.start, span.end], ours(span.attributes));
    }

    fn malformed(&mut self, _: &'static str) {
        self.0.push(Item::Starts("malformed"));
    }
}

/// Whatever the reference decodes, we must decode to the same records. We may accept more: damage inside a part that
/// we skip, or text that is not UTF-8. Returns whether the reference decoded it.
pub fn assert_agrees(signal: Signal, body: &[u8]) -> bool {
    let mut got = Transcript::default();
    let decoded = otlp::decode(signal, Encoding::Protobuf, body, &mut got);
    let Ok(want) = Transcript::of_reference(signal, body) else { return false };
    assert!(decoded.is_ok(), "only the reference decodes these {signal:?}: {decoded:?}");
    let same = got.0.iter().zip(&want.0).take_while(|(got, want)| got == want).count();
    assert_eq!(got.0.get(same), want.0.get(same), "field {same} of these {signal:?}");
    true
}
