//! How fast a session is spending. All times are on the client's clock, so late delivery is not fast spending.

use std::collections::VecDeque;

use crate::facts::{MINUTE, Millis, SECOND, usd};

const WINDOW: Millis = 2 * MINUTE;
/// Metrics come once a minute by default, so their window ends where the last export does, if that is this recent.
const METRICS_LAG: Millis = 70 * SECOND;

#[derive(Clone, Default)]
pub struct Burn {
    /// The end, length and cost of each recent report, by ledger.
    answered: VecDeque<(Millis, u64, u64)>,
    metered: VecDeque<(Millis, u64, u64)>,
}

impl Burn {
    pub fn add_answered(&mut self, at: Millis, cost: u64, latest: Millis) {
        add(&mut self.answered, (at, 0, cost), latest - WINDOW);
    }

    pub fn add_metered(&mut self, at: Millis, covers: u64, cost: u64, latest: Millis) {
        add(&mut self.metered, (at, covers, cost), latest - WINDOW - METRICS_LAG);
    }

    pub fn usd_per_minute(&self, now: Millis) -> f64 {
        let last_metered = self.metered.iter().map(|(at, ..)| *at).filter(|at| *at <= now).max().unwrap_or(now);
        let spent = within(&self.answered, now).max(within(&self.metered, last_metered.max(now - METRICS_LAG)));
        usd(spent) * MINUTE as f64 / WINDOW as f64
    }
}

fn add(reports: &mut VecDeque<(Millis, u64, u64)>, report: (Millis, u64, u64), needed_since: Millis) {
    while reports.front().is_some_and(|(at, ..)| *at <= needed_since) {
        reports.pop_front();
    }
    if report.0 > needed_since {
        if reports.len() == reports.capacity() {
            reports.reserve_exact(4 + reports.len() / 2);
        }
        reports.push_back(report);
    }
}

/// The cost inside the window that ends at `end`, each report being spread evenly over the time that it covers.
fn within(reports: &VecDeque<(Millis, u64, u64)>, end: Millis) -> i128 {
    let share = |&(at, covers, cost): &(Millis, u64, u64)| match i128::from(at - (end - WINDOW)) {
        // Before the window, or dated in the future.
        ..=0 => 0,
        _ if at > end + WINDOW => 0,
        inside if inside >= covers.into() => cost.into(),
        inside => i128::from(cost) * inside / i128::from(covers),
    };
    reports.iter().map(share).sum()
}
