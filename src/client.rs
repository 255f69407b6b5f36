//! How the other commands reach a running collector.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsPartialSuccess, ExportLogsServiceResponse};
use prost::Message;
use serde::de::DeserializeOwned;
use ureq::RequestBuilder;
use ureq::http::StatusCode;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use crate::net::Tokens;
use crate::otlp::Signal;

/// The collector's web address, for commands that read.
#[derive(Args, Clone, Debug)]
pub struct WebOptions {
    /// The collector's web address
    #[arg(long, env = "SPAWNMETER_URL", value_name = "URL", default_value = "http://127.0.0.1:9417")]
    pub url: String,
    /// A file whose first token may read
    #[arg(long, env = "SPAWNMETER_READ_TOKEN_FILE", value_name = "FILE")]
    pub read_token_file: Option<PathBuf>,
    /// PEM certificates to trust instead of the system's
    #[arg(long, env = "SPAWNMETER_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

/// The first token of a token file.
pub fn read_token(file: &Path) -> Result<String, String> {
    let token = std::fs::read(file)
        .map_err(|error| error.to_string())
        .and_then(|bytes| Ok(Tokens::lines(&bytes)?[0].to_owned()));
    token.map_err(|cause| format!("{}: {cause}", file.display()))
}

/// An HTTP client that hands back error statuses as answers, and follows no redirect, which could take a token elsewhere.
pub fn agent(ca_file: Option<&Path>, patience: Duration) -> Result<ureq::Agent, String> {
    let roots = ca_file.map(|file| {
        let pem = std::fs::read(file).map_err(|error| format!("{}: {error}", file.display()))?;
        let certificate =
            |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
        let certificates: Vec<_> = ureq::tls::parse_pem(&pem).filter_map(certificate).collect();
        if certificates.is_empty() {
            Err(format!("{} holds no PEM certificate", file.display()))
        } else {
            Ok(RootCerts::new_with_certs(&certificates))
        }
    });
    let tls = TlsConfig::builder()
        .root_certs(roots.transpose()?.unwrap_or(RootCerts::PlatformVerifier))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let config =
        ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).timeout_global(Some(patience));
    Ok(config.tls_config(tls.build()).build().into())
}

/// The collector's OTLP address, for commands that send.
#[derive(Args, Clone, Debug)]
pub struct IngestOptions {
    /// The collector's OTLP address
    #[arg(long, env = "SPAWNMETER_ENDPOINT", value_name = "URL", default_value = "http://127.0.0.1:4318")]
    pub endpoint: String,
    /// A file whose first token may send
    #[arg(long, env = "SPAWNMETER_INGEST_TOKEN_FILE", value_name = "FILE")]
    pub ingest_token_file: Option<PathBuf>,
    /// PEM certificates to trust instead of the system's
    #[arg(long, env = "SPAWNMETER_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

impl WebOptions {
    pub fn connect(&self) -> Result<Connection, String> {
        Connection::new(
            &self.url,
            self.read_token_file.as_deref(),
            self.ca_file.as_deref(),
            ["--url", "--read-token-file"],
        )
    }
}

impl IngestOptions {
    pub fn connect(&self) -> Result<Connection, String> {
        let flags = ["--endpoint", "--ingest-token-file"];
        Connection::new(&self.endpoint, self.ingest_token_file.as_deref(), self.ca_file.as_deref(), flags)
    }
}

/// One port of a collector.
pub struct Connection {
    agent: ureq::Agent,
    address: String,
    authorization: Option<String>,
    /// Those that set the address and the token, for errors to name.
    flags: [&'static str; 2],
}

impl Connection {
    const PATIENCE: Duration = Duration::from_secs(60);
    /// With pauses that double from a second, about half a minute.
    const RETRIES: u32 = 5;

    fn new(
        address: &str,
        token: Option<&Path>,
        ca_file: Option<&Path>,
        flags: [&'static str; 2],
    ) -> Result<Self, String> {
        if !address.starts_with("http://") && !address.starts_with("https://") {
            return Err(format!("{} must start with http:// or https://", flags[0]));
        }
        let authorization = token.map(read_token).transpose()?.map(|token| format!("Bearer {token}"));
        Ok(Self {
            agent: agent(ca_file, Self::PATIENCE)?,
            address: address.trim_end_matches('/').into(),
            authorization,
            flags,
        })
    }

    fn authorized<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        self.authorization.iter().fold(request, |request, value| request.header("authorization", value))
    }

    /// The body of a 200, or `None` for a 404. Empty parameters are left out.
    pub fn find(&self, path: &str, parameters: &[(&str, &str)]) -> Result<Option<Vec<u8>>, String> {
        let given = parameters.iter().copied().filter(|(_, value)| !value.is_empty());
        match answer(self.authorized(self.agent.get(format!("{}{path}", self.address))).query_pairs(given).call()) {
            Ok((StatusCode::OK, body)) => Ok(Some(body)),
            Ok((StatusCode::NOT_FOUND, _)) => Ok(None),
            other => Err(self.explain(other)),
        }
    }

    pub fn get(&self, path: &str, parameters: &[(&str, &str)]) -> Result<Vec<u8>, String> {
        self.find(path, parameters)?.ok_or_else(|| self.explain(Ok((StatusCode::NOT_FOUND, Vec::new()))))
    }

    pub fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, String> {
        serde_json::from_slice(body).map_err(|_| self.stranger())
    }

    /// Sends a protobuf export of logs, again while the collector is busy. Returns what it rejected, if anything.
    pub fn send_logs(&self, body: &[u8]) -> Result<Option<ExportLogsPartialSuccess>, String> {
        let mut retries = 0;
        loop {
            let request = self.authorized(self.agent.post(format!("{}{}", self.address, Signal::Logs.http_path())));
            match answer(request.content_type("application/x-protobuf").send(body)) {
                Ok((StatusCode::OK, body)) => {
                    let response = ExportLogsServiceResponse::decode(&*body).map_err(|_| self.stranger())?;
                    return Ok(response.partial_success.filter(|partial| partial.rejected_log_records > 0));
                }
                failed if retries < Self::RETRIES && may_pass(&failed) => {
                    std::thread::sleep(Duration::from_secs(1 << retries))
                }
                failed => return Err(self.explain(failed)),
            }
            retries += 1;
        }
    }

    fn stranger(&self) -> String {
        format!("{} does not answer as spawnmeter does; check {}", self.address, self.flags[0])
    }

    fn explain(&self, answer: Answer) -> String {
        let Self { address, flags: [address_flag, token_flag], .. } = self;
        let (status, body) = match answer {
            Ok(answer) => answer,
            Err(error) => {
                let advice = match &error {
                    ureq::Error::Protocol(_) => "if it uses TLS, write https://".into(),
                    _ if is_tls_fault(&error) => {
                        "write http:// if it has no TLS; else give --ca-file the CA that signed its certificate, \
                         which must be another certificate"
                            .into()
                    }
                    _ => format!("start the collector, or name it with {address_flag}"),
                };
                return format!("cannot reach {address} ({error}); {advice}");
            }
        };
        let from_json = serde_json::from_slice::<serde_json::Value>(&body)
            .ok()
            .and_then(|json| Some(json["error"].as_str()?.into()));
        let message =
            from_json.or_else(|| RpcStatus::decode(&*body).ok().map(|status| status.message)).unwrap_or_default();
        match status {
            StatusCode::UNAUTHORIZED => format!("{address} wants a token that it knows; give one with {token_flag}"),
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {
                format!("{address} answered {status}; the web port and the OTLP port differ, so check {address_flag}")
            }
            StatusCode::BAD_REQUEST if !message.is_empty() => message,
            _ => format!("{address} answered {status} {message}").trim_end().into(),
        }
    }
}

/// The part of `google.rpc.Status` that is for people.
#[derive(Message)]
struct RpcStatus {
    #[prost(string, tag = "2")]
    message: String,
}

type Answer = Result<(StatusCode, Vec<u8>), ureq::Error>;

fn answer(response: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Answer {
    let (head, body) = response?.into_parts();
    Ok((head.status, body.into_with_config().limit(1 << 30).read_to_vec()?))
}

/// The statuses are those that OTLP calls retryable. A refused connection is far more often a wrong address.
fn may_pass(answer: &Answer) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match answer {
        Ok((status, _)) => matches!(status.as_u16(), 429 | 502 | 503 | 504),
        Err(ureq::Error::Io(error)) => {
            matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
        }
        Err(_) => false,
    }
}

/// Text as one segment of a URL's path.
pub fn path_segment(text: &str) -> String {
    let byte = |byte: u8| match byte.is_ascii_alphanumeric() || byte == b'-' {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(byte).collect()
}

fn is_tls_fault(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(io) => io.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()),
        other => matches!(other, ureq::Error::Rustls(_) | ureq::Error::Tls(_)),
    }
}
