//! Export requests, and the parts that all three signals share.

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::metrics::v1::{Metric, ResourceMetrics, ScopeMetrics};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message as _;

use super::client::Client;
use super::json;
use crate::facts::Millis;
use crate::otlp::{Encoding, Signal};

pub enum Message {
    Metrics(ExportMetricsServiceRequest),
    Logs(ExportLogsServiceRequest),
    Traces(ExportTraceServiceRequest),
}

impl Message {
    pub fn signal(&self) -> Signal {
        match self {
            Self::Metrics(_) => Signal::Metrics,
            Self::Logs(_) => Signal::Logs,
            Self::Traces(_) => Signal::Traces,
        }
    }

    pub fn encode(&self, encoding: Encoding) -> Vec<u8> {
        match (encoding, self) {
            (Encoding::Json, _) => json::encode(self).into_bytes(),
            (Encoding::Protobuf, Self::Metrics(request)) => request.encode_to_vec(),
            (Encoding::Protobuf, Self::Logs(request)) => request.encode_to_vec(),
            (Encoding::Protobuf, Self::Traces(request)) => request.encode_to_vec(),
        }
    }

    pub(super) fn metrics(client: &Client, metrics: Vec<Metric>) -> Self {
        let (resource, scope) = origin(client, "com.anthropic.claude_code", client.setup.version);
        let scope_metrics = vec![ScopeMetrics { scope, metrics, ..Default::default() }];
        let resource_metrics = vec![ResourceMetrics { resource, scope_metrics, ..Default::default() }];
        Self::Metrics(ExportMetricsServiceRequest { resource_metrics })
    }

    pub(super) fn logs(client: &Client, log_records: Vec<LogRecord>) -> Self {
        let (resource, scope) = origin(client, "com.anthropic.claude_code.events", client.setup.version);
        let scope_logs = vec![ScopeLogs { scope, log_records, ..Default::default() }];
        let resource_logs = vec![ResourceLogs { resource, scope_logs, ..Default::default() }];
        Self::Logs(ExportLogsServiceRequest { resource_logs })
    }

    pub(super) fn traces(client: &Client, spans: Vec<Span>) -> Self {
        let (resource, scope) = origin(client, "com.anthropic.claude_code.tracing", "1.0.0");
        let scope_spans = vec![ScopeSpans { scope, spans, ..Default::default() }];
        let resource_spans = vec![ResourceSpans { resource, scope_spans, ..Default::default() }];
        Self::Traces(ExportTraceServiceRequest { resource_spans })
    }
}

fn origin(client: &Client, name: &str, version: &str) -> (Option<Resource>, Option<InstrumentationScope>) {
    (
        Some(Resource { attributes: client.resource(), ..Default::default() }),
        Some(InstrumentationScope { name: name.into(), version: version.into(), ..Default::default() }),
    )
}

pub fn nanos(at: Millis) -> u64 {
    at as u64 * 1_000_000
}

/// What an attribute can hold. `None` leaves the attribute out.
pub trait Scalar {
    fn any_value(self) -> Option<AnyValue>;
}

macro_rules! scalars {
    ($($type:ty => $convert:expr,)*) => {$(
        impl Scalar for $type {
            fn any_value(self) -> Option<AnyValue> {
                Some(AnyValue { value: Some($convert(self)) })
            }
        }
    )*};
}

scalars! {
    &str => |text: &str| Value::StringValue(text.into()),
    String => Value::StringValue,
    bool => Value::BoolValue,
    f64 => Value::DoubleValue,
    i64 => Value::IntValue,
    u64 => |count| Value::IntValue(count as i64),
}

impl<T: Scalar> Scalar for Option<T> {
    fn any_value(self) -> Option<AnyValue> {
        self?.any_value()
    }
}

pub fn pair(key: &str, value: impl Scalar) -> Option<KeyValue> {
    Some(KeyValue { value: Some(value.any_value()?), key: key.into(), ..Default::default() })
}

macro_rules! attributes {
    ($($key:expr => $value:expr),* $(,)?) => {
        [$($crate::simulation::message::pair($key, $value)),*].into_iter().flatten().collect::<Vec<_>>()
    };
}
pub(super) use attributes;
