//! Small exports in OTLP JSON. Attributes are given as a JSON object, where `null` removes a default.

use serde_json::{Value, json};
use spawnmeter::otlp::Signal;

/// Times are seconds after this, which is in December 2026.
pub const EPOCH_MS: i64 = 1_798_000_000_000;

#[derive(Clone, Debug)]
pub struct Export {
    pub signal: Signal,
    pub body: Vec<u8>,
    pub is_json: bool,
}

impl Export {
    pub fn content_type(&self) -> &'static str {
        if self.is_json { "application/json" } else { "application/x-protobuf" }
    }

    /// One request with the records of several of one signal and encoding, as a relay would merge them.
    pub fn merged(exports: &[Self]) -> Self {
        let first = &exports[0];
        if !first.is_json {
            return Self { body: exports.iter().flat_map(|export| export.body.clone()).collect(), ..first.clone() };
        }
        let mut requests = exports.iter().map(|export| serde_json::from_slice::<Value>(&export.body).unwrap());
        let mut merged = requests.next().unwrap();
        let (key, groups) = merged.as_object_mut().unwrap().iter_mut().next().unwrap();
        requests.for_each(|mut request| groups.as_array_mut().unwrap().append(request[key].as_array_mut().unwrap()));
        Self { body: merged.to_string().into(), ..first.clone() }
    }
}

fn nanos(seconds: f64) -> String {
    ((EPOCH_MS + (seconds * 1000.0).round() as i64) * 1_000_000).to_string()
}

fn pairs(layers: [Value; 2]) -> Value {
    let mut all = json!({ "session.id": "s", "user.id": "u", "service.version": "2.1.358" });
    for layer in layers {
        all.as_object_mut().unwrap().extend(layer.as_object().unwrap().clone());
    }
    let pair = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::Null => return None,
            Value::String(_) => json!({ "stringValue": value }),
            Value::Bool(_) => json!({ "boolValue": value }),
            Value::Number(number) if number.is_f64() => json!({ "doubleValue": value }),
            Value::Number(_) => json!({ "intValue": value }),
            // Already an `AnyValue`.
            _ => value.clone(),
        };
        Some(json!({ "key": key, "value": value }))
    };
    all.as_object().unwrap().iter().filter_map(pair).collect()
}

fn envelope(signal: Signal, record: Value) -> Export {
    let body = match signal {
        Signal::Metrics => json!({ "resourceMetrics": [{ "scopeMetrics": [{ "metrics": [record] }] }] }),
        Signal::Logs => json!({ "resourceLogs": [{ "scopeLogs": [{ "logRecords": [record] }] }] }),
        Signal::Traces => json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": [record] }] }] }),
    };
    Export { signal, body: body.to_string().into(), is_json: true }
}

/// `name` is without its `claude_code.`. An attribute `span` becomes the record's span id.
pub fn event(at: f64, name: &str, attributes: Value) -> Export {
    let body = json!({ "stringValue": format!("claude_code.{name}") });
    let (span, attributes) = (attributes["span"].clone(), pairs([attributes, json!({ "span": null })]));
    envelope(Signal::Logs, json!({ "timeUnixNano": nanos(at), "body": body, "spanId": span, "attributes": attributes }))
}

/// An `api_request`: a subagent's if it has an `agent_id`, else the main thread's.
pub fn request(at: f64, cost: impl Into<Value>, attributes: Value) -> Export {
    let mut all = match attributes["agent_id"].is_null() {
        true => json!({ "query_source": "repl_main_thread" }),
        false => json!({ "query_source": "agent:builtin:Explore", "agent.name": "Explore" }),
    };
    (all["model"], all["cost_usd"], all["request_id"]) = ("claude-opus-5".into(), cost.into(), format!("r{at}").into());
    all.as_object_mut().unwrap().extend(attributes.as_object().unwrap().clone());
    event(at, "api_request", all)
}

/// A point of `claude_code.cost.usage`, or of the metric that an attribute `metric` names.
pub fn point(start: f64, end: f64, value: impl Into<Value>, cumulative: bool, attributes: Value) -> Export {
    let name = format!("claude_code.{}", attributes["metric"].as_str().unwrap_or("cost.usage"));
    let attributes = pairs([json!({ "model": "claude-opus-5", "query_source": "main" }), attributes]);
    let point = json!({ "startTimeUnixNano": nanos(start), "timeUnixNano": nanos(end), "asDouble": value.into(), "attributes": attributes });
    let sum = json!({ "aggregationTemporality": 1 + u8::from(cumulative), "isMonotonic": true, "dataPoints": [point] });
    envelope(Signal::Metrics, json!({ "name": name, "sum": sum }))
}

/// An `llm_request` span inside the span `parent`.
pub fn span(start: f64, end: f64, id: &str, parent: &str, attributes: Value) -> Export {
    let (start, end, attributes) = (nanos(start), nanos(end), pairs([attributes, json!({})]));
    let record = json!({
        "name": "claude_code.llm_request", "traceId": "01", "spanId": id, "parentSpanId": parent,
        "startTimeUnixNano": start, "endTimeUnixNano": end, "attributes": attributes,
    });
    envelope(Signal::Traces, record)
}
