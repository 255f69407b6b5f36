//! When an export is sent again, and after how long, as OTLP has it.

use std::io::ErrorKind;
use std::time::Duration;

use jiff::Timestamp;
use ureq::http::Response;
use ureq::http::header::RETRY_AFTER;
use ureq::{Error, Timeout};

pub type Answer = Result<Response<Vec<u8>>, Error>;

/// With pauses that double from a second, about half a minute.
const RETRIES: u32 = 5;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// The most by which a pause is stretched, so that senders that failed together do not return together.
const JITTER: f64 = 0.25;

/// One for all the exports to a collector.
#[derive(Default)]
pub struct Retry {
    /// Until then, a refused connection is far more often a wrong address than a restart.
    has_connected: bool,
}

impl Retry {
    /// Takes every answer, good ones too. `None` if the export is not to be sent again.
    pub fn pause_after(&mut self, answer: &Answer, retries: u32) -> Option<Duration> {
        let (has_connected, may_pass) = match answer {
            Ok(response) => (true, matches!(response.status().as_u16(), 429 | 502 | 503 | 504)),
            Err(error) if is_cut_short(error) => (true, true),
            Err(error) => (false, self.has_connected && is_unreachable(error)),
        };
        self.has_connected |= has_connected;
        (may_pass && retries < RETRIES).then(|| {
            let asked = answer.as_ref().ok().and_then(retry_after).unwrap_or_default().min(LONGEST_RETRY_AFTER);
            asked.max(Duration::from_secs(1 << retries)).mul_f64(1.0 + JITTER * fastrand::f64())
        })
    }
}

fn is_cut_short(error: &Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error {
        Error::Io(io) => matches!(io.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof),
        Error::Timeout(stage) => !matches!(stage, Timeout::Resolve | Timeout::Connect),
        _ => false,
    }
}

fn is_unreachable(error: &Error) -> bool {
    use ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable, TimedOut};
    match error {
        Error::Io(io) => matches!(io.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable | TimedOut),
        other => matches!(other, Error::Timeout(_) | Error::ConnectionFailed | Error::ConnectProxyFailed(_)),
    }
}

/// It is seconds or a date.
fn retry_after(response: &Response<Vec<u8>>) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::parse(text).ok()?;
        date.timestamp().duration_since(Timestamp::now()).try_into().ok()
    })
}
