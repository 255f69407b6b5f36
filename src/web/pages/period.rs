//! The days that the fleet page covers.

use std::ops::RangeInclusive;

use super::link::Link;
use crate::facts::Day;
use crate::web::Error;
use crate::web::params::days;

const DEFAULT_DAYS: u16 = 30;
/// A longer period is drawn by month.
const MOST_DAILY_BARS: u16 = 92;

#[derive(Clone, Copy, PartialEq)]
pub struct Period {
    pub from: Day,
    pub to: Day,
}

impl Period {
    /// It ends today and is 30 days long, unless the parameters say otherwise.
    pub fn parse(from: &str, to: &str, today: Day) -> Result<Self, Error> {
        let given = days(from, to)?;
        let to = today.max(*given.start()).min(*given.end());
        Ok(if from.trim().is_empty() { Self::ending(to, DEFAULT_DAYS) } else { Self { from: *given.start(), to } })
    }

    fn ending(to: Day, days: u16) -> Self {
        Self { from: Day(to.0.saturating_sub(days - 1)), to }
    }

    pub fn presets(today: Day) -> [(&'static str, Self); 5] {
        let end_of_last = |day: Day| Day(day.month().0.saturating_sub(1));
        let year_ago = (0..11).fold(today, |day, _| end_of_last(day));
        [
            ("7 days", Self::ending(today, 7)),
            ("30 days", Self::ending(today, DEFAULT_DAYS)),
            ("This month", Self { from: today.month(), to: today }),
            ("Last month", Self { from: end_of_last(today).month(), to: end_of_last(today) }),
            ("12 months", Self { from: year_ago.month(), to: today }),
        ]
    }

    pub fn days(self) -> RangeInclusive<Day> {
        self.from..=self.to
    }

    pub fn whole_months(self) -> Self {
        Self { from: self.from.month(), to: Day::from_date(self.to.date().last_of_month()) }
    }

    pub fn is_daily(self) -> bool {
        self.to.0 - self.from.0 < MOST_DAILY_BARS
    }

    /// Each day or month of it: its key in a report, its name, and its days.
    pub fn steps(self) -> impl Iterator<Item = (String, String, Self)> {
        let starts = (self.from.0..=self.to.0).map(Day);
        starts.filter(move |day| self.is_daily() || *day == self.from || *day == day.month()).map(move |from| {
            let (day, text) = (Self { from, to: from }, |pattern: &str| from.date().strftime(pattern).to_string());
            match self.is_daily() {
                true => (text("%Y-%m-%d"), text("%-d %b"), day),
                false => (text("%Y-%m"), text("%b %Y"), Self { from, to: self.to.min(day.whole_months().to) }),
            }
        })
    }

    pub fn describe(self, pattern: &str) -> String {
        let [from, to] = [self.from, self.to].map(|day| day.date().strftime(pattern).to_string());
        if from == to { from } else { format!("{from} to {to}") }
    }

    pub fn link(self, path: &'static str) -> Link {
        Link::to(path).with("from", self.from.date()).with("to", self.to.date())
    }

    pub fn dearest_sessions(self) -> Link {
        self.link("/sessions").with("sort", "cost_usd")
    }

    pub fn spend_csv(self, group_by: &str) -> Link {
        self.link("/api/v1/spend").with("group_by", group_by).with("format", "csv")
    }
}
