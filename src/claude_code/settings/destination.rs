//! Where, and how, Claude Code would send one signal.

use hyper::Uri;
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;

use super::proxy::is_loopback;
use super::{InForce, Proxy, Remark};
use crate::claude_code::vocabulary::Version;
use crate::otlp::{Encoding, Signal};

pub(super) const OTLP: &str = "OTEL_EXPORTER_OTLP_";
/// Before it, a client with no protocol sends nothing and says nothing.
const HAS_DEFAULT_PROTOCOL: Version = Version(2, 1, 323);

pub struct Destination {
    pub signal: Signal,
    pub is_grpc: bool,
    pub encoding: Encoding,
    /// Where an HTTP export goes. With gRPC, where one would go on the same port.
    pub url: Uri,
    pub headers: HeaderMap,
    /// Whether its token comes from the headers for all signals.
    pub(super) shares_token: bool,
    pub proxy: Option<Proxy>,
}

/// The variable that lists a signal's exporters.
pub(super) fn selector(signal: Signal) -> String {
    format!("OTEL_{}_EXPORTER", signal.as_str().to_uppercase())
}

/// The variable for one signal, and the one for all of them.
fn variables(signal: Signal, kind: &str) -> [String; 2] {
    [format!("{OTLP}{}_{kind}", signal.as_str().to_uppercase()), format!("{OTLP}{kind}")]
}

impl Destination {
    /// The error is what keeps the client from sending at all; `remarks` takes the rest.
    pub(super) fn find(settings: &InForce, signal: Signal, remarks: &mut Vec<Remark>) -> Result<Self, Remark> {
        let (is_grpc, encoding) = protocol(settings, signal, remarks)?;
        let url = url(settings, signal, is_grpc, remarks)?;
        let [own, common] = variables(signal, "HEADERS").map(|name| headers(settings, &name, is_grpc));
        let (own, mut headers) = (own?, common?);
        let shares_token = headers.contains_key(AUTHORIZATION) && !own.contains_key(AUTHORIZATION);
        headers.extend(own);
        let proxy = Proxy::for_target(&url, |name| settings.get(name).map(String::from)).map_err(|name| {
            let text = format!("{} is not an http:// or https:// URL.", settings.cite(name));
            Remark::fault(text, "Write it as http://HOST:PORT.")
        })?;
        let destination = Self { signal, is_grpc, encoding, url, headers, shares_token, proxy };
        if destination.exposes_token() {
            remarks.push(Remark::warning("The token crosses the network unencrypted.", "Use an https endpoint."));
        }
        Ok(destination)
    }

    /// An endpoint as the client needs it for all signals, or what is wrong with it.
    pub fn check_endpoint(endpoint: &str) -> Result<Uri, &'static str> {
        let url = absolute(endpoint)?;
        match Signal::ALL.iter().any(|signal| url.path().trim_end_matches('/').ends_with(signal.http_path())) {
            true => Err("ends in a signal's path, which the client adds by itself"),
            false => Ok(url),
        }
    }

    /// Without any password in it.
    pub fn address(&self) -> String {
        origin(&self.url) + if self.is_grpc { "" } else { self.url.path() }
    }

    fn exposes_token(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION) && self.url.scheme_str() == Some("http") && !is_loopback(&self.url)
    }
}

/// The scheme, host and port, without any password.
pub(super) fn origin(url: &Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    format!("{}://{}", url.scheme_str().unwrap_or_default(), host.unwrap_or_default())
}

pub(super) fn absolute(endpoint: &str) -> Result<Uri, &'static str> {
    let url = endpoint.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")));
    url.ok_or("is not an http:// or https:// URL")
}

fn first_set<'s>(settings: &'s InForce, names: &'s [String; 2]) -> Option<(&'s str, &'s str)> {
    names.iter().find_map(|name| Some((name.as_str(), settings.get(name)?)))
}

fn protocol(settings: &InForce, signal: Signal, remarks: &mut Vec<Remark>) -> Result<(bool, Encoding), Remark> {
    let (names, remedy) = (variables(signal, "PROTOCOL"), format!("Set {OTLP}PROTOCOL=http/protobuf."));
    match first_set(settings, &names) {
        Some((_, "http/protobuf")) => {}
        Some((_, "http/json")) => return Ok((false, Encoding::Json)),
        Some((name, "grpc")) => {
            let text = format!("{} is grpc, and the client never retries a gRPC export.", settings.cite(name));
            remarks.push(Remark::warning(text, &remedy));
            if settings.has_headers_helper() {
                remarks.push(Remark::fault("otelHeadersHelper has no effect over gRPC.", &remedy));
            }
            return Ok((true, Encoding::Protobuf));
        }
        Some((name, _)) => {
            let text = format!("{} is none of http/protobuf, http/json and grpc.", settings.cite(name));
            return Err(Remark::fault(text, &remedy));
        }
        None if settings.version < HAS_DEFAULT_PROTOCOL => {
            return Err(Remark::fault(
                "No protocol is set, so this client sends nothing, and does not say so.",
                &remedy,
            ));
        }
        None => remarks.push(Remark::warning("No protocol is set; clients before 2.1.323 then send nothing.", &remedy)),
    }
    Ok((false, Encoding::Protobuf))
}

fn url(settings: &InForce, signal: Signal, is_grpc: bool, remarks: &mut Vec<Remark>) -> Result<Uri, Remark> {
    let names = variables(signal, "ENDPOINT");
    let remedy = format!("Set only {OTLP}ENDPOINT, to the collector's OTLP address, such as https://HOST:4318.");
    let (name, endpoint) = first_set(settings, &names).unwrap_or_else(|| {
        remarks.push(Remark::warning("No endpoint is set, so the client sends to this machine.", &remedy));
        (&names[1], if is_grpc { "http://localhost:4317" } else { "http://localhost:4318" })
    });
    let under = |base: &str| absolute(&format!("{}{}", base.trim_end_matches('/'), signal.http_path()));
    let url = if is_grpc {
        // gRPC ignores a path, and takes a bare host and port for TLS.
        let (scheme, rest) = endpoint.split_once("://").unwrap_or(("https", endpoint));
        under(&format!("{scheme}://{}", rest.split('/').next().unwrap_or_default()))
    } else if name == names[0] {
        let has_path = |url: Uri| Some(url).filter(|url| url.path() != "/");
        absolute(endpoint).and_then(|url| has_path(url).ok_or("has no path, and the client adds none to it"))
    } else {
        Destination::check_endpoint(endpoint).and_then(|_| under(endpoint))
    };
    url.map_err(|fault| Remark::fault(format!("{} {fault}.", settings.cite(name)), &remedy))
}

fn headers(settings: &InForce, name: &str, is_grpc: bool) -> Result<HeaderMap, Remark> {
    let mut headers = HeaderMap::new();
    let fault = |fault| {
        let remedy = "Write it as Authorization=Bearer TOKEN, with an equals sign, a real space and no inner quotes.";
        Remark::fault(format!("{} {fault}.", settings.cite(name)), remedy)
    };
    for entry in settings.get(name).unwrap_or_default().split(',').filter(|entry| !entry.trim().is_empty()) {
        let (key, value) = entry.split_once('=').map_or(("", ""), |(key, value)| (key.trim(), value.trim()));
        if !is_grpc && value.starts_with("Bearer%20") {
            return Err(fault("is percent-encoded, which the client undoes only over gRPC"));
        }
        let value = if is_grpc { percent_decode_str(value).collect() } else { Vec::from(value) };
        let header = HeaderName::try_from(key).ok().zip(HeaderValue::try_from(value).ok());
        let (key, value) = header.ok_or_else(|| fault("is not a list of NAME=VALUE"))?;
        headers.insert(key, value);
    }
    Ok(headers)
}
