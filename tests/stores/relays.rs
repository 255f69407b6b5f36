//! What stands between the parts in a deployment: a network that can fail, and a load balancer.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::spawn;

use parking_lot::Mutex;

fn serve(each: impl Fn(TcpStream) -> std::io::Result<()> + Send + Sync + 'static) -> SocketAddr {
    let (listener, each) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(each));
    let address = listener.local_addr().unwrap();
    spawn(move || {
        for (client, each) in listener.incoming().flatten().zip(std::iter::repeat(each)) {
            spawn(move || each(client));
        }
    });
    address
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// Connections stay open and nothing passes, as with a frozen server.
    Silence,
    /// The next request that holds this text is passed on, and its connection is cut when the answer comes.
    LoseAnswerTo(&'static str),
}

pub struct Network {
    pub address: SocketAddr,
    pub fault: Arc<Mutex<Fault>>,
}

/// Copies until either side closes, or `passes` returns `None`.
fn pump(mut from: &TcpStream, mut to: &TcpStream, mut passes: impl FnMut(&[u8]) -> Option<bool>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(read @ 1..) = from.read(&mut buffer)
        && let Some(passes) = passes(&buffer[..read])
        && (!passes || to.write_all(&buffer[..read]).is_ok())
    {}
    for stream in [from, to] {
        stream.shutdown(Shutdown::Both).ok();
    }
}

impl Network {
    pub fn to(server: SocketAddr) -> Self {
        let shared = Arc::<Mutex<Fault>>::default();
        let fault = shared.clone();
        let address = serve(move |client| {
            let (server, is_doomed) = (TcpStream::connect(server)?, Mutex::new(false));
            [&client, &server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
            std::thread::scope(|scope| {
                scope.spawn(|| pump(&server, &client, |_| (!*is_doomed.lock()).then_some(true)));
                pump(&client, &server, |request| {
                    let mut fault = fault.lock();
                    if matches!(*fault, Fault::LoseAnswerTo(text) if String::from_utf8_lossy(request).contains(text)) {
                        (*fault, *is_doomed.lock()) = (Fault::None, true);
                    }
                    Some(*fault != Fault::Silence)
                });
            });
            Ok(())
        });
        Self { address, fault: shared }
    }
}

/// Sends each GET to the next of these servers that takes a connection.
pub fn round_robin(servers: Vec<String>) -> SocketAddr {
    let turn = AtomicUsize::new(0);
    serve(move |mut client| {
        let lines = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: String = lines.map(|line| line + "\r\n").collect();
        let order = servers.iter().cycle().skip(turn.fetch_add(1, SeqCst) % servers.len());
        let server = order.take(servers.len()).find_map(|server| TcpStream::connect(server).ok());
        let mut server = server.ok_or(std::io::ErrorKind::NotConnected)?;
        server.write_all(format!("{head}Connection: close\r\n\r\n").as_bytes())?;
        std::io::copy(&mut server, &mut client).map(drop)
    })
}
