//! Answers, as the OTLP specification has them.

use std::time::Duration;

use bytes::Bytes;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{Response, StatusCode};
use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsPartialSuccess, ExportLogsServiceResponse};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsPartialSuccess, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTracePartialSuccess, ExportTraceServiceResponse};
use prost::Message;
use serde_json::json;
use tonic::Code;
use tonic::metadata::MetadataValue;

use super::{DecodeError, Encoding, Signal};

/// The records of an accepted request that did not count.
#[derive(Debug, Default)]
pub struct Rejected {
    pub records: i64,
    pub message: String,
}

/// Why a whole request did not count.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Undecodable(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("no such path: OTLP is at /v1/metrics, /v1/logs and /v1/traces; pages and /metrics are on the web port")]
    NotFound,
    #[error("OTLP exports use POST")]
    WrongMethod,
    #[error("the body did not arrive within {0:?}")]
    TooSlow(Duration),
    #[error("{0}; try again")]
    Overloaded(&'static str),
    #[error("the export could not be stored; try again")]
    NotStored,
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::TooLarge(_) => Self::TooLarge(error.to_string()),
            _ => Self::Undecodable(error.to_string()),
        }
    }
}

/// `google.rpc.Status`, without its details.
#[derive(Message)]
pub struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    pub message: String,
}

impl Refusal {
    pub const REASONS: [&str; 10] = [
        "undecodable",
        "too_large",
        "unsupported",
        "unauthenticated",
        "forbidden",
        "not_found",
        "wrong_method",
        "too_slow",
        "overloaded",
        "not_stored",
    ];

    fn codes(&self) -> (&'static str, StatusCode, Code) {
        let (reason, http, grpc) = match self {
            Self::Undecodable(_) => (0, StatusCode::BAD_REQUEST, Code::InvalidArgument),
            Self::TooLarge(_) => (1, StatusCode::PAYLOAD_TOO_LARGE, Code::ResourceExhausted),
            Self::Unsupported(_) => (2, StatusCode::UNSUPPORTED_MEDIA_TYPE, Code::Unimplemented),
            Self::Unauthenticated(_) => (3, StatusCode::UNAUTHORIZED, Code::Unauthenticated),
            Self::Forbidden(_) => (4, StatusCode::FORBIDDEN, Code::PermissionDenied),
            Self::NotFound => (5, StatusCode::NOT_FOUND, Code::Unimplemented),
            Self::WrongMethod => (6, StatusCode::METHOD_NOT_ALLOWED, Code::Unimplemented),
            // Not 408, which an exporter must not retry.
            Self::TooSlow(_) => (7, StatusCode::SERVICE_UNAVAILABLE, Code::DeadlineExceeded),
            Self::Overloaded(_) => (8, StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable),
            Self::NotStored => (9, StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable),
        };
        (Self::REASONS[reason], http, grpc)
    }

    pub fn reason(&self) -> &'static str {
        self.codes().0
    }

    pub(super) fn to_grpc(&self) -> tonic::Status {
        let mut status = tonic::Status::new(self.codes().2, self.to_string());
        // gRPC has a server that refuses a compression say which it takes.
        status.metadata_mut().insert("grpc-accept-encoding", MetadataValue::from_static("gzip,identity"));
        status
    }

    pub(super) fn to_http(&self, encoding: Encoding) -> Response<Bytes> {
        let (_, status, code) = self.codes();
        let (code, message) = (code as i32, self.to_string());
        let body = match encoding {
            Encoding::Protobuf => RpcStatus { code, message }.encode_to_vec(),
            Encoding::Json => json!({ "code": code, "message": message }).to_string().into_bytes(),
        };
        let mut response = http(encoding, body.into());
        *response.status_mut() = status;
        let (header, value) = match status {
            // The client gives up on a batch if it is told to wait longer than it has left.
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::METHOD_NOT_ALLOWED => (ALLOW, "POST"),
            _ => return response,
        };
        response.headers_mut().insert(header, HeaderValue::from_static(value));
        response
    }
}

pub(super) fn http(encoding: Encoding, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(encoding.content_type()));
    response
}

/// The export response: empty on full success.
pub(super) fn accepted(signal: Signal, encoding: Encoding, rejected: Rejected) -> Bytes {
    let Rejected { records, message: error_message } = rejected;
    match (encoding, signal) {
        (Encoding::Protobuf, _) if records == 0 => Bytes::new(),
        (Encoding::Json, _) if records == 0 => Bytes::from_static(b"{}"),
        (Encoding::Protobuf, Signal::Metrics) => {
            let partial_success = Some(ExportMetricsPartialSuccess { rejected_data_points: records, error_message });
            ExportMetricsServiceResponse { partial_success }.encode_to_vec().into()
        }
        (Encoding::Protobuf, Signal::Logs) => {
            let partial_success = Some(ExportLogsPartialSuccess { rejected_log_records: records, error_message });
            ExportLogsServiceResponse { partial_success }.encode_to_vec().into()
        }
        (Encoding::Protobuf, Signal::Traces) => {
            let partial_success = Some(ExportTracePartialSuccess { rejected_spans: records, error_message });
            ExportTraceServiceResponse { partial_success }.encode_to_vec().into()
        }
        (Encoding::Json, _) => {
            let field = match signal {
                Signal::Metrics => "rejectedDataPoints",
                Signal::Logs => "rejectedLogRecords",
                Signal::Traces => "rejectedSpans",
            };
            json!({ "partialSuccess": { field: records.to_string(), "errorMessage": error_message } })
                .to_string()
                .into()
        }
    }
}
