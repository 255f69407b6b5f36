//! gRPC framing by tonic, with messages left as bytes for the one decoder that HTTP uses too.

use bytes::{Buf, BufMut, Bytes};
use http_body_util::Full;
use hyper::http::request::Parts;
use hyper::{Request, Response};
use tonic::body::Body;
use tonic::codec::{BufferSettings, Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::{Code, Status};

use super::Refusal;
use super::body::gunzip;

#[derive(Clone, Copy)]
struct RawCodec;

impl Codec for RawCodec {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for RawCodec {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }

    /// An answer is nearly always empty.
    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(64, 32 * 1024)
    }
}

impl Decoder for RawCodec {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}

/// Answers a unary call with what `export` makes of its message.
pub async fn unary<F: Future<Output = Result<Bytes, Refusal>>>(
    head: Parts,
    body: Bytes,
    max_message_bytes: usize,
    mut export: impl FnMut(Bytes) -> F,
) -> Result<Response<Body>, Refusal> {
    // tonic would acknowledge the call, and drop all but its first message.
    if let Some(([_, length @ ..], rest)) = body.split_first_chunk::<5>()
        && rest.len() > u32::from_be_bytes(*length) as usize
    {
        return Err(Refusal::Undecodable("not a valid gRPC call: an export is one message".into()));
    }
    // It would also drop all but the first member of a gzip stream, so it is told that the message is plain.
    let zipped = body.starts_with(&[1]) && head.headers.get("grpc-encoding").is_some_and(|name| name == "gzip");
    let body = if zipped { Bytes::from([&[0][..], &body[1..]].concat()) } else { body };
    let refused = parking_lot::Mutex::new(None);
    let service = tower::service_fn(|request: tonic::Request<Bytes>| {
        let message = if zipped { gunzip(request.get_ref(), max_message_bytes) } else { Ok(request.into_inner()) };
        let (exported, refused) = (message.map(&mut export), &refused);
        async move {
            let answer = match exported {
                Ok(exported) => exported.await,
                Err(refusal) => Err(refusal),
            };
            answer.map(tonic::Response::new).map_err(|refusal| refused.lock().insert(refusal).to_grpc())
        }
    });
    let response = tonic::server::Grpc::new(RawCodec)
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(max_message_bytes)
        .unary(service, Request::from_parts(head, Full::new(body)))
        .await;
    if let Some(refusal) = refused.into_inner() {
        return Err(refusal);
    }
    // tonic calls an oversize frame OUT_OF_RANGE and a broken one INTERNAL; OTLP has other codes for them.
    match Status::from_header_map(response.headers()) {
        None => Ok(response),
        Some(status) => Err(match status.code() {
            Code::OutOfRange | Code::ResourceExhausted => Refusal::TooLarge(status.message().into()),
            Code::Unimplemented => Refusal::Unsupported("the only compression is gzip"),
            _ => Refusal::Undecodable(format!("not a valid gRPC message: {}", status.message())),
        }),
    }
}
