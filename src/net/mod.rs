//! Listening, TLS, and who may do what.

mod access;
mod connections;
mod listen;
mod tls;
mod watched;

pub use access::{Denial, Gate, Tokens};
pub use connections::{Handler, Phase, Port};
pub use listen::{Listeners, bind};
pub use tls::server_config;
pub use watched::{Watched, Watcher};
