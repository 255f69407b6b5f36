//! The environment variables that make Claude Code report to a collector.

use std::net::SocketAddr;

pub type Setting = (&'static str, String);

/// Events give the tree. HTTP is the only protocol that the client retries, and cumulative metrics make up for an outage.
pub fn recommended(endpoint: &str, ingest_token: Option<&str>) -> Vec<Setting> {
    let fixed = [
        ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
        ("OTEL_METRICS_EXPORTER", "otlp"),
        ("OTEL_LOGS_EXPORTER", "otlp"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "cumulative"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint),
    ];
    let header = ingest_token.map(|token| ("OTEL_EXPORTER_OTLP_HEADERS", format!("Authorization=Bearer {token}")));
    fixed.into_iter().map(|(name, value)| (name, value.into())).chain(header).collect()
}

/// The URL to give clients of a collector that listens on `addresses`. `host` stands in for an address such as 0.0.0.0.
pub fn endpoint(scheme: &str, addresses: &[SocketAddr], host: &str) -> String {
    match addresses.iter().find(|address| address.port() == 4318).or(addresses.first()) {
        Some(address) if !address.ip().is_unspecified() => format!("{scheme}://{address}"),
        other => format!("{scheme}://{host}:{}", other.map_or(4318, SocketAddr::port)),
    }
}

/// A line for a POSIX shell.
pub fn for_shell((name, value): &Setting) -> String {
    match value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/:._-=,".contains(&byte)) {
        true => format!("export {name}={value}"),
        false => format!("export {name}='{}'", value.replace('\'', r"'\''")),
    }
}
