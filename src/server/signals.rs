//! SIGTERM and Ctrl-C.

/// Listened for from the start, so that an early SIGTERM drains too.
pub struct Signals {
    #[cfg(unix)]
    kinds: [tokio::signal::unix::Signal; 2],
}

#[cfg(unix)]
impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { kinds: [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?] })
    }

    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.kinds;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(not(unix))]
impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self {})
    }

    pub async fn next(&mut self) {
        tokio::signal::ctrl_c().await.ok();
    }
}
