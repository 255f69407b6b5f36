//! Binds the ports, before anything slow, so that early requests wait in the kernel instead of being refused.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::{TcpListener, TcpSocket};

const OTLP_PORTS: [u16; 2] = [4317, 4318];
const WEB_PORT: u16 = 9417;
const BACKLOG: u32 = 4096;

pub struct Listeners {
    pub otlp: Vec<TcpListener>,
    pub web: Vec<TcpListener>,
}

/// Sockets from systemd come first, then the addresses given, then loopback. It needs a runtime's context.
pub fn bind(otlp: &[SocketAddr], web: Option<SocketAddr>) -> Result<Listeners, String> {
    let mut listeners = inherited().map_err(|error| format!("cannot use the sockets that systemd passed: {error}"))?;
    if listeners.otlp.is_empty() {
        listeners.otlp = bind_all("--otlp-listen", otlp, &OTLP_PORTS)?;
    }
    if listeners.web.is_empty() {
        listeners.web = bind_all("--web-listen", web.as_slice(), &[WEB_PORT])?;
    }
    Ok(listeners)
}

/// A socket whose `FileDescriptorName` is `web` is the web port; all others take OTLP.
fn inherited() -> io::Result<Listeners> {
    let names = std::env::var("LISTEN_FDNAMES").unwrap_or_default();
    let (mut sockets, mut listeners) =
        (listenfd::ListenFd::from_env(), Listeners { otlp: Vec::new(), web: Vec::new() });
    for index in 0..sockets.len() {
        if let Some(listener) = sockets.take_tcp_listener(index)? {
            listener.set_nonblocking(true)?;
            let port =
                if names.split(':').nth(index) == Some("web") { &mut listeners.web } else { &mut listeners.otlp };
            port.push(TcpListener::from_std(listener)?);
        }
    }
    Ok(listeners)
}

fn bind_all(flag: &str, given: &[SocketAddr], default_ports: &[u16]) -> Result<Vec<TcpListener>, String> {
    let loopback =
        |&port: &u16| [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), SocketAddr::from((Ipv6Addr::LOCALHOST, port))];
    let addresses = if given.is_empty() { default_ports.iter().flat_map(loopback).collect() } else { given.to_vec() };
    let bound = addresses.into_iter().filter_map(|address| match listen(address) {
        Ok(listener) => Some(Ok(listener)),
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            Some(Err(format!("{address} is in use by another program; stop it, or choose another address with {flag}")))
        }
        // Not every machine has IPv6.
        Err(_) if given.is_empty() && address.is_ipv6() => None,
        Err(error) => Some(Err(format!("cannot listen on {address}: {error}"))),
    });
    bound.collect()
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let a second program share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
