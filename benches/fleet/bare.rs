//! The yardstick: an axum handler that reads the body and answers 200, in a process of its own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use axum::extract::DefaultBodyLimit;
use axum::serve::ListenerExt;

use crate::link::Endpoint;

pub const FLAG: &str = "--serve-bare";

pub struct Bare {
    pub process: Child,
    pub endpoint: Endpoint,
}

impl Bare {
    pub fn start() -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let mut process = command.arg(FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let address = BufReader::new(process.stdout.take().unwrap()).lines().next().expect("its address").unwrap();
        Self { process, endpoint: address.parse().unwrap() }
    }
}

impl Drop for Bare {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.process.wait().ok();
    }
}

/// Serves until standard input closes, so that it cannot outlive the benchmark.
pub fn serve() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    println!("{}", listener.local_addr().unwrap());
    let router = axum::Router::new().fallback(async |_: bytes::Bytes| ()).layer(DefaultBodyLimit::disable());
    runtime.spawn(axum::serve(listener.tap_io(|stream| stream.set_nodelay(true).unwrap()), router).into_future());
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).ok();
}
