//! Accepts connections, speaks HTTP/1.1 and HTTP/2 on them, and ends those that are slow, idle or too many.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Once};
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::{Request, Response, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use prometheus::IntGauge;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Watched;

/// For a new connection's TLS handshake, and again for its first request's headers.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// For the requests under way on a connection that is being closed.
const LAST_REQUESTS: Duration = Duration::from_secs(10);
/// A connection that has just been made is about to send, and gets this long to do so when the collector stops.
const FRESH: Duration = Duration::from_millis(250);
/// Past the limit, this many more connections are told so; the rest are dropped.
const REFUSING: i64 = 128;

static FAILED_HANDSHAKE: Once = Once::new();

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Phase {
    Serving,
    /// Not ready, and asking clients to reconnect elsewhere, but still taking everything.
    Leaving,
    Closing,
}

pub trait Handler: Send + Sync + 'static {
    type Body: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static;

    /// `crowded` says that the request came on a connection past the limit.
    fn answer(&self, request: Request<Incoming>, crowded: bool) -> impl Future<Output = Response<Self::Body>> + Send;
}

pub struct Port<H> {
    pub handler: H,
    pub tls: Option<Watched<ServerConfig>>,
    pub max_connections: i64,
    /// A connection is closed once a whole period of this length has brought no request.
    pub idle: Duration,
    pub open: IntGauge,
    /// The collector has drained once every receiver is gone.
    pub phase: watch::Receiver<Phase>,
}

/// One connection's share of its port.
struct Guest<H> {
    port: Arc<Port<H>>,
    crowded: bool,
    heard: AtomicBool,
}

impl<H> Drop for Guest<H> {
    fn drop(&mut self) {
        self.port.open.dec();
    }
}

impl<H: Handler> Port<H> {
    pub async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            tokio::select! {
                // Whoever is waiting in the kernel's queue is served before the port closes.
                biased;
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => self.admit(stream),
                    // Most likely out of file descriptors, which trying again at once would not mend.
                    Err(_) => sleep(Duration::from_millis(20)).await,
                },
                () = self.closing() => return,
            }
        }
    }

    async fn closing(&self) {
        self.phase.clone().wait_for(|&phase| phase == Phase::Closing).await.ok();
    }

    fn admit(self: &Arc<Self>, stream: TcpStream) {
        let others = self.open.get();
        if others >= self.max_connections + REFUSING {
            return;
        }
        self.open.inc();
        stream.set_nodelay(true).ok();
        let guest = Arc::new(Guest {
            port: self.clone(),
            crowded: others >= self.max_connections,
            heard: AtomicBool::new(false),
        });
        match self.tls.as_ref().map(|config| tokio_rustls::TlsAcceptor::from(config.read().clone())) {
            None => tokio::spawn(guest.serve(stream)),
            Some(acceptor) => tokio::spawn(async move {
                match timeout(FIRST_REQUEST, acceptor.accept(stream)).await {
                    Ok(Ok(stream)) => guest.serve(stream).await,
                    // Not a health check that only connects: a client that says nothing of its own failure.
                    Ok(Err(error)) if error.kind() == ErrorKind::InvalidData => FAILED_HANDSHAKE.call_once(|| {
                        tracing::warn!("a TLS handshake failed: {error}; does the client use https, and trust the certificate? No more are logged");
                    }),
                    _ => {}
                }
            }),
        };
    }
}

impl<H: Handler> Guest<H> {
    async fn serve(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let guest = self.clone();
        // Boxed, so that an idle connection does not hold room for a request.
        let service = hyper::service::service_fn(move |request| Box::pin(guest.clone().answer(request)));
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(64 << 10).half_close(true);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        // In a task of its own, or each wake-up of the connection would poll its timer and channel too.
        let mut watchdog = tokio::spawn(self.until_done());
        tokio::select! {
            biased;
            _ = connection.as_mut() => watchdog.abort(),
            was_used = &mut watchdog => if was_used.unwrap_or(false) {
                connection.as_mut().graceful_shutdown();
                timeout(LAST_REQUESTS, connection).await.ok();
            },
        }
    }

    /// Waits until the connection should be closed, and says whether it may have a request under way.
    async fn until_done(self: Arc<Self>) -> bool {
        let (mut patience, mut was_used) = (if self.crowded { FIRST_REQUEST / 5 } else { FIRST_REQUEST }, false);
        sleep(FRESH).await;
        loop {
            let is_closing = timeout(patience, self.port.closing()).await.is_ok();
            let heard = self.heard.swap(false, Relaxed);
            was_used |= heard;
            if is_closing || !heard || self.crowded {
                return was_used;
            }
            patience = self.port.idle;
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<H::Body>, Infallible> {
        self.heard.store(true, Relaxed);
        let is_http1 = request.version() < Version::HTTP_2;
        let mut response = self.port.handler.answer(request, self.crowded).await;
        // Said in an answer, a close cannot race with the client's next request.
        if is_http1 && (self.crowded || *self.port.phase.borrow() != Phase::Serving) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}
