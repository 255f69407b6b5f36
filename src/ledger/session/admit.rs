//! The way in for a new fact: repeats stop here, and cumulative points become rises.

use super::Session;
use crate::facts::{Amounts, Fact, Kind, Measure, Millis, Name, Point, Policy, Series};
use crate::ledger::Tally;
use crate::ledger::fleet::{Family, Fleet};

impl Session {
    /// Takes a batch's facts, whose names are places in `names`. Returns whether any was news.
    pub(in crate::ledger) fn admit(
        &mut self,
        facts: Vec<Fact>,
        names: &[&str],
        now: Millis,
        fleet: &mut Fleet,
        policy: &Policy,
        tally: &mut Tally,
    ) -> bool {
        let text = |name: Name| name.position().and_then(|position| names.get(position)).copied().unwrap_or_default();
        let mut renamed = vec![Name::NONE; names.len()];
        let mut any_news = false;
        for mut fact in facts {
            if self.is_repeat(&fact) {
                *match fact.kind {
                    Kind::Point(_) => &mut tally.repeated_points,
                    Kind::Span(_) => &mut tally.repeated_spans,
                    _ => &mut tally.repeated_events,
                } += 1;
                continue;
            }
            self.changed = true;
            self.head.touched = Some(now);
            self.head.newest_record = self.head.newest_record.max(fact.at.min(now));
            if !self.reduce_to_rise(&mut fact) {
                continue;
            }
            any_news = true;
            if let Kind::Point(Point { series: Series::Activity { activity, labels, detail }, value, .. }) = fact.kind {
                let rise = Amounts::of(Measure::Cost, value);
                fleet.post(Family::Activity(activity), text(labels), [text(detail), "", ""], rise, now, policy);
                fact.kind = Kind::Seen;
            }
            fact.kind.rename(&mut |name| match name.position().and_then(|position| renamed.get_mut(position)) {
                Some(ours) if ours.is_some() => *ours,
                Some(ours) => {
                    *ours = self.names.intern(text(name));
                    *ours
                }
                None => Name::NONE,
            });
            self.note_arrival(&fact, now);
            self.keep(fact);
        }
        tally.unplaced += self.tree.take_unplaced();
        any_news
    }

    /// Stores and folds a fact that is known to be new.
    pub(super) fn keep(&mut self, fact: Fact) {
        if fact.key.is_some() || fact.kind != Kind::Seen {
            self.changed = true;
            self.unsaved.push(&fact);
            self.fold(fact);
        }
    }

    fn is_repeat(&self, fact: &Fact) -> bool {
        let Some(key) = fact.key else { return false };
        if let Kind::Point(point @ Point { cumulative: true, .. }) = &fact.kind {
            return self.head.streams.get(&key).is_some_and(|&(highest, at)| point.value <= highest && fact.at <= at);
        }
        // The keys of expired detail are gone, so anything as old as that detail is taken to be part of it.
        if self.head.remains.as_ref().is_some_and(|remains| fact.at <= remains.horizon) {
            return true;
        }
        match &fact.kind {
            Kind::Imported(new) => self.imports.get(&key).is_some_and(|(_, old)| new.revision <= old.revision),
            _ => self.keys.contains(&key),
        }
    }

    /// Turns a cumulative point into the delta since its stream was last heard. Returns whether a fact is left.
    fn reduce_to_rise(&mut self, fact: &mut Fact) -> bool {
        let Kind::Point(point @ Point { cumulative: true, .. }) = &mut fact.kind else { return true };
        let Some(key) = fact.key.take() else { return true };
        point.cumulative = false;
        if let Some((highest, heard)) = self.head.streams.get_mut(&key) {
            point.covers = point.covers.min(fact.at.saturating_sub(*heard).max(0) as u64);
            point.value = point.value.saturating_sub(*highest);
            (*highest, *heard) = (*highest + point.value, fact.at.max(*heard));
            return point.value > 0;
        }
        self.head.streams.insert(key, (point.value, fact.at));
        true
    }

    fn note_arrival(&mut self, fact: &Fact, now: Millis) {
        let head = &mut self.head;
        let was_live = head.signals.metrics || head.signals.events || head.signals.traces;
        let seen = match fact.kind {
            Kind::Seen | Kind::Carried(_) => return,
            Kind::Imported(_) => {
                head.signals.imported = true;
                fact.at.clamp(1, now.max(1))
            }
            _ => {
                *match fact.kind {
                    Kind::Point(_) => &mut head.signals.metrics,
                    Kind::Span(_) => &mut head.signals.traces,
                    _ => &mut head.signals.events,
                } = true;
                // Runs that ended while it was idle are counted now.
                self.stale |= !std::mem::replace(&mut head.active, true);
                // A record with no time of its own says nothing of the client's clock.
                let is_timed = fact.key.is_some() || matches!(fact.kind, Kind::Point(_));
                if is_timed || head.clock.record == 0 {
                    head.clock.observe(fact.at, now);
                }
                now
            }
        };
        head.first_seen = if head.first_seen == 0 { seen } else { head.first_seen.min(seen) };
        head.last_seen = match fact.kind {
            // An import must not keep a live session active.
            Kind::Imported(_) if was_live => head.last_seen,
            Kind::Imported(_) => head.last_seen.max(seen),
            _ => seen,
        };
    }
}
