//! The small typed facts that telemetry is reduced to, and the journal entries that carry them.
//!
//! These types are stored with postcard, which writes no field names: any change to a field, or to
//! the order of variants, is a new store format (`docs/store-format.md`).

mod amounts;
mod calendar;
pub mod codec;
mod entry;
mod fact;
pub mod labels;
mod names;

pub use amounts::{Amounts, Measure, NANOS_PER_USD, usd};
pub use calendar::{Calendar, DAY, Day, HOUR, MINUTE, Millis, SECOND, now, rfc3339};
pub use entry::{Batch, Commit, Entry, Policy, Profile};
pub use fact::*;
pub use names::{Id, Name, Names};

/// The label value for what the signals cannot show.
pub const UNKNOWN: &str = "unknown";
/// The label value that takes whatever is past a limit on series.
pub const OVERFLOW: &str = "other";
/// The `query_source` of the main thread, whose depth is always 0.
pub const MAIN: &str = "main";
