//! OTLP JSON of the fields that the simulation sets, in the client's order and spelling.

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::metrics::v1::{Metric, NumberDataPoint, metric, number_data_point};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::json;

use super::Message;

pub fn encode(message: &Message) -> String {
    let (kind, groups) = match message {
        Message::Metrics(request) => (
            "Metrics",
            list(&request.resource_metrics, |group| {
                let scopes = list(&group.scope_metrics, |all| scope(&all.scope, "metrics", list(&all.metrics, sum)));
                resource(&group.resource, "scopeMetrics", scopes)
            }),
        ),
        Message::Logs(request) => (
            "Logs",
            list(&request.resource_logs, |group| {
                let scopes =
                    list(&group.scope_logs, |all| scope(&all.scope, "logRecords", list(&all.log_records, log)));
                resource(&group.resource, "scopeLogs", scopes)
            }),
        ),
        Message::Traces(request) => (
            "Spans",
            list(&request.resource_spans, |group| {
                let scopes = list(&group.scope_spans, |all| scope(&all.scope, "spans", list(&all.spans, span)));
                resource(&group.resource, "scopeSpans", scopes)
            }),
        ),
    };
    format!(r#"{{"resource{kind}":{groups}}}"#)
}

fn list<T>(items: &[T], write: impl Fn(&T) -> String) -> String {
    format!("[{}]", items.iter().map(write).collect::<Vec<_>>().join(","))
}

fn resource(resource: &Option<Resource>, key: &str, scopes: String) -> String {
    let attributes = pairs(resource.as_ref().map_or(&[], |resource| &resource.attributes));
    format!(r#"{{"resource":{{"attributes":{attributes},"droppedAttributesCount":0}},"{key}":{scopes}}}"#)
}

fn scope(scope: &Option<InstrumentationScope>, key: &str, records: String) -> String {
    let scope = scope.as_ref().map(|scope| json!({ "name": scope.name, "version": scope.version }));
    format!(r#"{{"scope":{},"{key}":{records}}}"#, scope.unwrap_or_default())
}

fn pairs(attributes: &[KeyValue]) -> String {
    list(attributes, |pair| format!(r#"{{"key":{},"value":{}}}"#, json!(pair.key), value(&pair.value)))
}

fn value(value: &Option<AnyValue>) -> String {
    match value.as_ref().and_then(|any| any.value.as_ref()) {
        Some(Value::StringValue(text)) => format!(r#"{{"stringValue":{}}}"#, json!(text)),
        Some(Value::BoolValue(flag)) => format!(r#"{{"boolValue":{flag}}}"#),
        Some(Value::IntValue(number)) => format!(r#"{{"intValue":{number}}}"#),
        Some(Value::DoubleValue(number)) => format!(r#"{{"doubleValue":{number}}}"#),
        _ => "{}".into(),
    }
}

/// The field and a comma, or nothing for an absent id.
fn id(key: &str, bytes: &[u8]) -> String {
    let number = bytes.iter().fold(0, |number, &byte| number << 8 | u128::from(byte));
    if bytes.is_empty() { String::new() } else { format!(r#""{key}":"{number:0width$x}","#, width = 2 * bytes.len()) }
}

fn log(record: &LogRecord) -> String {
    format!(
        r#"{{"timeUnixNano":"{}","observedTimeUnixNano":"{}","body":{},"attributes":{},{}{}"droppedAttributesCount":0}}"#,
        record.time_unix_nano,
        record.observed_time_unix_nano,
        value(&record.body),
        pairs(&record.attributes),
        id("traceId", &record.trace_id),
        id("spanId", &record.span_id),
    )
}

fn span(span: &Span) -> String {
    format!(
        r#"{{{}{}{}"name":{},"kind":{},"startTimeUnixNano":"{}","endTimeUnixNano":"{}","attributes":{},"droppedAttributesCount":0,"events":[],"droppedEventsCount":0,"status":{{"code":0}},"links":[],"droppedLinksCount":0,"flags":{}}}"#,
        id("traceId", &span.trace_id),
        id("spanId", &span.span_id),
        id("parentSpanId", &span.parent_span_id),
        json!(span.name),
        span.kind,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        pairs(&span.attributes),
        span.flags,
    )
}

fn sum(metric: &Metric) -> String {
    let Some(metric::Data::Sum(sum)) = &metric.data else { return "{}".into() };
    format!(
        r#"{{"name":{},"description":{},"unit":{},"sum":{{"aggregationTemporality":{},"isMonotonic":true,"dataPoints":{}}}}}"#,
        json!(metric.name),
        json!(metric.description),
        json!(metric.unit),
        sum.aggregation_temporality,
        list(&sum.data_points, point),
    )
}

fn point(point: &NumberDataPoint) -> String {
    let Some(number_data_point::Value::AsDouble(value)) = point.value else { return "{}".into() };
    format!(
        r#"{{"attributes":{},"startTimeUnixNano":"{}","timeUnixNano":"{}","asDouble":{value}}}"#,
        pairs(&point.attributes),
        point.start_time_unix_nano,
        point.time_unix_nano,
    )
}
