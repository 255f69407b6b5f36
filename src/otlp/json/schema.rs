//! The fields of OTLP JSON that we read. All others are skipped, as the specification asks.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, Visitor};
use serde_json::value::RawValue;

/// JSON allows `null` for any field.
pub type List<T> = Option<Vec<T>>;
pub type Lazy<'a> = Option<&'a RawValue>;

/// A resource, and the records of each of its scopes.
pub type Group<'a, R> = (Option<Resource<'a>>, Vec<Vec<R>>);

/// The signals differ in the names of their envelope. Aliases would not do: another signal's name must be ignored.
macro_rules! envelope {
    ($signal:ident, $resources:literal, $scopes:literal, $records:literal, $record:ident) => {
        pub mod $signal {
            use super::*;

            #[derive(Deserialize)]
            pub struct Request<'a> {
                #[serde(borrow, rename = $resources)]
                groups: List<ResourceGroup<'a>>,
            }

            #[derive(Deserialize)]
            struct ResourceGroup<'a> {
                #[serde(borrow)]
                resource: Option<Resource<'a>>,
                #[serde(borrow, rename = $scopes)]
                scopes: List<ScopeGroup<'a>>,
            }

            #[derive(Deserialize)]
            struct ScopeGroup<'a> {
                #[serde(borrow, rename = $records)]
                records: List<$record<'a>>,
            }

            impl<'a> Request<'a> {
                pub fn groups(self) -> impl Iterator<Item = Group<'a, $record<'a>>> {
                    self.groups.into_iter().flatten().map(|ResourceGroup { resource, scopes }| {
                        (resource, scopes.into_iter().flatten().filter_map(|scope| scope.records).collect())
                    })
                }
            }
        }
    };
}

envelope!(metrics, "resourceMetrics", "scopeMetrics", "metrics", Metric);
envelope!(logs, "resourceLogs", "scopeLogs", "logRecords", LogRecord);
envelope!(traces, "resourceSpans", "scopeSpans", "spans", SpanRecord);

#[derive(Deserialize)]
pub struct Resource<'a> {
    #[serde(borrow)]
    pub attributes: List<Pair<'a>>,
}

#[derive(Deserialize)]
pub struct Pair<'a> {
    #[serde(borrow)]
    pub key: Option<Text<'a>>,
    #[serde(borrow)]
    pub value: Lazy<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Metric<'a> {
    pub name: Option<Text<'a>>,
    pub sum: Option<Numbers<'a>>,
    pub gauge: Option<Numbers<'a>>,
    pub histogram: Option<Distributions>,
    pub exponential_histogram: Option<Distributions>,
    pub summary: Option<Distributions>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Numbers<'a> {
    pub aggregation_temporality: Lazy<'a>,
    pub data_points: List<NumberPoint<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Distributions {
    pub data_points: List<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct NumberPoint<'a> {
    pub attributes: List<Pair<'a>>,
    pub start_time_unix_nano: Lazy<'a>,
    pub time_unix_nano: Lazy<'a>,
    pub as_double: Lazy<'a>,
    pub as_int: Lazy<'a>,
    pub flags: Lazy<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct LogRecord<'a> {
    pub attributes: List<Pair<'a>>,
    pub time_unix_nano: Lazy<'a>,
    pub observed_time_unix_nano: Lazy<'a>,
    pub body: Lazy<'a>,
    pub event_name: Option<Text<'a>>,
    pub span_id: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct SpanRecord<'a> {
    pub attributes: List<Pair<'a>>,
    pub name: Option<Text<'a>>,
    pub trace_id: Option<Text<'a>>,
    pub span_id: Option<Text<'a>>,
    pub parent_span_id: Option<Text<'a>>,
    pub start_time_unix_nano: Lazy<'a>,
    pub end_time_unix_nano: Lazy<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct AnyValue<'a> {
    pub string_value: Option<Text<'a>>,
    pub bool_value: Option<bool>,
    pub int_value: Lazy<'a>,
    pub double_value: Lazy<'a>,
    pub array_value: Option<IgnoredAny>,
    pub kvlist_value: Option<IgnoredAny>,
    pub bytes_value: Option<IgnoredAny>,
}

/// A JSON string read as bytes, which `serde_json` allows to hold a lone surrogate.
pub struct Text<'a>(pub Cow<'a, [u8]>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl<'de> Visitor<'de> for Bytes {
            type Value = Cow<'de, [u8]>;
            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }
            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(Cow::Borrowed(bytes))
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(Cow::Owned(bytes.to_vec()))
            }
        }
        deserializer.deserialize_bytes(Bytes).map(Text)
    }
}
