//! How fast a session is spending. All times are on the client's clock, so late delivery is not fast spending.

use std::collections::VecDeque;

use super::Session;
use crate::facts::{MINUTE, Millis, SECOND, usd};

const WINDOW: Millis = 2 * MINUTE;
/// Metrics come once a minute by default, so their window ends where the last export does, if that is this recent.
const METRICS_LAG: Millis = 70 * SECOND;

/// The end, length and cost of what one record reports.
type Report = (Millis, u64, u64);

/// The recent cost points.
#[derive(Clone, Default)]
pub struct Metered(VecDeque<Report>);

impl Metered {
    pub fn add(&mut self, report: Report, latest: Millis) {
        let (reports, needed_since) = (&mut self.0, latest - WINDOW - METRICS_LAG);
        while reports.pop_front_if(|(at, ..)| *at <= needed_since).is_some() {}
        if report.0 > needed_since {
            if reports.len() == reports.capacity() {
                reports.reserve_exact(4 + reports.len() / 2);
            }
            reports.push_back(report);
        }
    }
}

impl Session {
    /// `now` is journal time.
    pub(in crate::ledger) fn burn_usd_per_minute(&self, now: Millis) -> f64 {
        let (now, metered) = (self.client_time(now), self.metered.0.iter().copied());
        let answered = self.requests.after(now - WINDOW).map(|turn| (turn.at, 0, turn.cost));
        let last_metered = metered.clone().map(|(at, ..)| at).filter(|at| *at <= now).max().unwrap_or(now);
        let spent = within(answered, now).max(within(metered, last_metered.max(now - METRICS_LAG)));
        usd(spent) * MINUTE as f64 / WINDOW as f64
    }
}

/// The cost inside the window that ends at `end`, each report being spread evenly over the time that it covers.
fn within(reports: impl Iterator<Item = Report>, end: Millis) -> i128 {
    let share = |(at, covers, cost): Report| match i128::from(at - (end - WINDOW)) {
        // Before the window, or dated in the future.
        ..=0 => 0,
        _ if at > end + WINDOW => 0,
        inside if inside >= covers.into() => cost.into(),
        inside => i128::from(cost) * inside / i128::from(covers),
    };
    reports.map(share).sum()
}
