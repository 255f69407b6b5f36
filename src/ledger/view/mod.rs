//! The read model: what the API, the pages, the commands and the gauges all present.

mod agents;
mod caps;
mod findings;
mod gauges;
mod list;
mod model;
mod rollup;

pub use super::session::Summary;
pub use caps::Limits;
pub use gauges::{Census, SessionGauges};
pub use model::*;
