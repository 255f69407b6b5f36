//! Takes gRPC, HTTP/protobuf and HTTP/JSON on one port, told apart by their content type.

use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response};
use tokio::sync::Semaphore;

use super::body::{Lease, discard, gunzip};
use super::{Encoding, Refusal, Rejected, Signal, grpc, response};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Applies to a body as sent, and again once it is unzipped.
    pub body_bytes: usize,
    pub bytes_in_flight: usize,
    pub body_time: Duration,
}

/// What a receiver hands its exports to.
pub trait Consumer: Sync {
    /// What is left of an export once it is decoded.
    type Decoded: Send;

    /// Decides on a request before its body is read.
    fn admit(&self, head: &Parts) -> Result<(), Refusal>;
    fn decode(&self, signal: Signal, encoding: Encoding, body: &[u8]) -> Result<Self::Decoded, Refusal>;
    /// Returns once the export is safe. A sender that will not retry is `patient`: it is better kept waiting.
    fn store(&self, export: Self::Decoded, patient: bool) -> impl Future<Output = Result<Rejected, Refusal>> + Send;
    fn refused(&self, refusal: &Refusal);
}

pub type Body = Either<Full<Bytes>, tonic::body::Body>;

/// Above this, decoding takes long enough to hold up the other connections of its thread.
const LARGE_BODY: usize = 1 << 20;
/// Decoding can take several times a body's size in memory, which the bytes in flight do not count.
const LARGE_DECODES: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Grpc,
    Http(Encoding),
    Unknown,
}

impl Protocol {
    fn of(head: &Parts) -> Self {
        let header = head.headers.get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
        let media_type = header.split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii();
        let is = |name: &str| media_type.eq_ignore_ascii_case(name.as_bytes());
        if is(Encoding::Protobuf.content_type()) {
            Self::Http(Encoding::Protobuf)
        } else if is(Encoding::Json.content_type()) {
            Self::Http(Encoding::Json)
        } else if is("application/grpc") || is("application/grpc+proto") {
            Self::Grpc
        } else {
            Self::Unknown
        }
    }
}

pub struct Receiver<C> {
    consumer: C,
    limits: Limits,
    in_flight: AtomicUsize,
    large_decodes: Semaphore,
}

impl<C: Consumer> Receiver<C> {
    pub fn new(consumer: C, limits: Limits) -> Self {
        Self { consumer, limits, in_flight: AtomicUsize::new(0), large_decodes: Semaphore::new(LARGE_DECODES) }
    }

    /// `crowded` says that the request came on a connection past the limit.
    pub async fn answer(&self, request: Request<Incoming>, crowded: bool) -> Response<Body> {
        let (head, mut body) = request.into_parts();
        let protocol = Protocol::of(&head);
        let answer = match crowded {
            true => Err(Refusal::Overloaded("too many connections are open")),
            false => self.receive(protocol, head, &mut body).await,
        };
        answer.unwrap_or_else(|refusal| {
            self.consumer.refused(&refusal);
            discard(body);
            match protocol {
                Protocol::Grpc => refusal.to_grpc().into_http().map(Either::Right),
                Protocol::Http(encoding) => refusal.to_http(encoding).map(whole),
                Protocol::Unknown => refusal.to_http(Encoding::Json).map(whole),
            }
        })
    }

    async fn receive(&self, protocol: Protocol, head: Parts, body: &mut Incoming) -> Result<Response<Body>, Refusal> {
        self.consumer.admit(&head)?;
        let path = if protocol == Protocol::Grpc { Signal::grpc_path } else { Signal::http_path };
        let signal =
            Signal::ALL.into_iter().find(|&signal| path(signal) == head.uri.path()).ok_or(Refusal::NotFound)?;
        if head.method != Method::POST {
            return Err(Refusal::WrongMethod);
        }
        let mut lease = Lease::new(&self.in_flight, &self.limits);
        match protocol {
            Protocol::Unknown => Err(Refusal::Unsupported(
                "Content-Type must be application/x-protobuf, application/json or application/grpc",
            )),
            Protocol::Http(encoding) => {
                let zipped = is_zipped(&head)?;
                // Both share the connection's read buffer, which can be reused once they are gone.
                drop(head);
                let mut body = lease.read(body).await?;
                if zipped {
                    body = gunzip(&body, self.limits.body_bytes)?;
                    lease.cover(body.len())?;
                }
                Ok(response::http(encoding, self.export(signal, encoding, body, false).await?).map(whole))
            }
            Protocol::Grpc => {
                let frames = lease.read(body).await?;
                let export = |message: Bytes| {
                    let covered = lease.cover(message.len());
                    async move {
                        covered?;
                        self.export(signal, Encoding::Protobuf, message, true).await
                    }
                };
                let call = grpc::unary(head, frames, self.limits.body_bytes, export);
                // Boxed, to keep tonic's large state out of every HTTP request.
                Ok(Box::pin(call).await?.map(Either::Right))
            }
        }
    }

    async fn export(&self, signal: Signal, encoding: Encoding, body: Bytes, patient: bool) -> Result<Bytes, Refusal> {
        let is_large = body.len() > LARGE_BODY;
        let decode = move || self.consumer.decode(signal, encoding, &body);
        let export = if is_large {
            let _turn = self.large_decodes.acquire().await;
            tokio::task::block_in_place(decode)
        } else {
            decode()
        }?;
        Ok(response::accepted(signal, encoding, self.consumer.store(export, patient).await?))
    }
}

fn whole(body: Bytes) -> Body {
    Either::Left(Full::new(body))
}

fn is_zipped(head: &Parts) -> Result<bool, Refusal> {
    match head.headers.get(CONTENT_ENCODING).map(|value| value.as_bytes()) {
        None | Some(b"" | b"identity" | b"none") => Ok(false),
        Some(name) if name.eq_ignore_ascii_case(b"gzip") => Ok(true),
        Some(_) => Err(Refusal::Unsupported("the only Content-Encoding is gzip")),
    }
}
