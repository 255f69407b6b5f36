//! A session's total broken down for reports, and what is left of it when its detail has expired.

use compact_str::{CompactString, ToCompactString};
use serde::{Deserialize, Serialize};

use super::booking::depth_label;
use super::spend::{Account, Depth, Spend};
use super::{Session, Spent};
use crate::facts::{Amounts, Day, HOUR, Millis, Names, Outcome, Profile, codec, labels};
use crate::ledger::totals::{RowKey, Sums, Table, Totals};

/// A bucket never ends, so once it has this many records its detail goes whenever it has been idle this long.
const BUCKET_RECORDS: usize = 20_000;
const BUCKET_IDLE: Millis = 6 * HOUR;
/// No process lives this long, so a bucket's stream that has been quiet for it will not come back.
const BUCKET_STREAM_LIFE: Millis = 180 * 24 * HOUR;

/// A part of a session's total. The shares of a session add up to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub labels: CompactString,
    pub source: CompactString,
    pub agent_name: CompactString,
    pub model: CompactString,
    pub day: Day,
    pub depth: Depth,
    pub spent: Spent,
    /// The part of its cost that only one of two ledgers has.
    pub disputed: u64,
}

/// Agents of one name and model that started on one day and took as many turns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct AgentShare {
    day: Day,
    agent_name: CompactString,
    model: CompactString,
    turns: u32,
    /// By [`crate::ledger::totals::AgentColumn`].
    sums: [u64; 8],
}

/// What expired detail came to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Remains {
    /// The latest record time among it.
    pub horizon: Millis,
    pub shares: Vec<Share>,
    agents: Vec<AgentShare>,
    pub spawned: u32,
    pub refused: u32,
    pub peak: u32,
    pub searches: u32,
    pub max_depth: Option<u32>,
    pub metrics_cost: u64,
    pub events_cost: u64,
}

/// What a session adds to the report totals.
#[derive(Default, Serialize, Deserialize)]
struct Contribution {
    person: u64,
    repository: CompactString,
    provider: CompactString,
    shares: Vec<Share>,
    agents: Vec<AgentShare>,
}

impl Contribution {
    /// Removes from both much of what they have in common, which is most of it. What is missed cancels in the sums.
    fn cancel_against(&mut self, other: &mut Self) {
        const NEARBY: usize = 8;
        if self.agents == other.agents {
            (self.agents, other.agents) = Default::default();
        }
        if (self.person, &self.repository, &self.provider) == (other.person, &other.repository, &other.provider) {
            let mut theirs = std::mem::take(&mut other.shares).into_iter();
            self.shares.retain(|share| {
                let same = theirs.as_slice().iter().take(NEARBY).position(|found| found == share);
                other.shares.extend(theirs.by_ref().take(same.unwrap_or(0)));
                same.and_then(|_| theirs.next()).is_none()
            });
            other.shares.extend(theirs);
        }
    }

    fn replace(mut self, mut stored: Self, totals: &mut Totals) {
        self.cancel_against(&mut stored);
        stored.add_to(totals, -1);
        self.add_to(totals, 1);
    }

    fn add_to(&self, totals: &mut Totals, sign: i8) {
        let mut key = RowKey { table: Table::Daily, period: Day(0), person: 0, context: String::new() };
        let mut cell = String::new();
        for share in &self.shares {
            let Spent { amounts: Amounts([cost, input, output, read, creation]), estimated, unpriced, blind, .. } =
                share.spent;
            let sums = Sums::signed(
                &[cost, input, output, read, creation, share.disputed, estimated, unpriced.into(), blind.into()],
                sign,
            );
            labels::join(&mut key.context, &[&share.labels, &self.repository, &self.provider]);
            labels::join(&mut cell, &[&share.source, &share.agent_name, &share.model, &depth_label(share.depth)]);
            for place in [(Table::Daily, share.day, 0), (Table::Monthly, share.day.month(), self.person)] {
                (key.table, key.period, key.person) = place;
                totals.add(&key, &cell, &sums);
            }
        }
        for share in &self.agents {
            (key.table, key.period, key.person) = (Table::Agents, share.day, 0);
            labels::join(&mut key.context, &[&share.agent_name, &share.model]);
            totals.add(&key, &share.turns.to_compact_string(), &Sums::signed(&share.sums, sign));
        }
    }
}

impl Spend {
    /// The events as they are, and the metrics' excess under the labels and days where the metrics are ahead.
    fn shares(&self, names: &Names, compare: bool) -> Vec<Share> {
        let text = |account: &Account| {
            [account.tag.labels, account.tag.source, account.tag.agent_name, account.tag.model]
                .map(|name| names.get(name))
        };
        // In the order of their names, since the order of arrival must not decide who gets the excess.
        let mut accounts: Vec<_> = self.accounts.iter().map(|account| (text(account), account)).collect();
        accounts.sort_unstable_by_key(|(text, _)| *text);

        let (mut excess, mut shortfall) = (self.excess(), if compare { self.shortfall() } else { Amounts::ZERO });
        let mut shares = Vec::with_capacity(accounts.len() + 2);
        for (text, account) in accounts {
            let share = |day, depth, spent, disputed| {
                let [labels, source, agent_name, model] = text.map(CompactString::from);
                Share { labels, source, agent_name, model, day, depth, spent, disputed }
            };
            let mut cells: Vec<_> = account.cells.iter().filter(|(.., spent)| *spent != Spent::default()).collect();
            cells.sort_unstable_by_key(|(day, depth, _)| std::cmp::Reverse((*day, *depth)));
            let mut unmetered = shortfall.take(account.events - account.metrics(self.is_bucket));
            shares.extend(
                cells
                    .iter()
                    .map(|(day, depth, spent)| share(*day, *depth, *spent, unmetered.take(spent.amounts).cost())),
            );

            let mut ahead = excess.take(account.metrics(self.is_bucket) - account.events);
            let mut days: Vec<_> = account.metered.iter().filter(|_| !ahead.is_zero()).collect();
            days.sort_unstable_by_key(|(day, _)| std::cmp::Reverse(*day));
            for &(day, metered) in days {
                let answered = cells.iter().filter(|cell| cell.0 == day).map(|(.., spent)| spent.amounts).sum();
                let amounts = ahead.take(metered - answered);
                if !amounts.is_zero() {
                    let disputed = if compare { amounts.cost() } else { 0 };
                    shares.push(share(day, account.metered_depth(), Spent { amounts, ..Spent::default() }, disputed));
                }
            }
        }
        shares
    }
}

impl Session {
    /// Those of the detail that it still has.
    pub(in crate::ledger) fn current_shares(&self) -> Vec<Share> {
        let signals = self.head.signals;
        self.head.spend.shares(&self.names, signals.metrics && signals.events)
    }

    pub(in crate::ledger) fn expired_shares(&self) -> &[Share] {
        self.head.remains.as_ref().map_or(&[], |remains| &remains.shares)
    }

    fn agent_shares(&self, now: Millis) -> Vec<AgentShare> {
        let mut shares = self.head.remains.as_ref().map_or_else(Vec::new, |remains| remains.agents.clone());
        let runs = self.runs_at(now);
        for (index, agent) in self.tree.iter() {
            let work = self.work_of(agent);
            let (Some(first), Some(life)) = (work.first_turn, self.life(agent)) else { continue };
            // One that crosses `/clear` counts once, where it started; its cost counts in both places.
            let born = u64::from(agent.life_elsewhere().is_none_or(|other| other.first >= life.first));
            let ended = |outcome| {
                born * u64::from(
                    runs.outcomes[index as usize] == Some(outcome)
                        && !(outcome == Outcome::Silent && agent.workflow.is_some()),
                )
            };
            let (consumed, returned) = work.returned.map_or((0, 0), |returned| (work.consumed, returned));
            let sums = [
                born,
                ended(Outcome::Failed),
                ended(Outcome::Silent),
                work.spent.amounts.cost(),
                born * first.amounts().cost(),
                consumed,
                if consumed > 0 { returned } else { 0 },
                born * u64::from(work.spent.unpriced == work.spent.requests),
            ];
            let (agent_name, model) = (work.name.into(), work.model.into());
            shares.push(AgentShare { day: first.day, agent_name, model, turns: work.turns, sums });
        }
        shares.sort_unstable_by(|a, b| {
            (a.day, &a.agent_name, &a.model, a.turns).cmp(&(b.day, &b.agent_name, &b.model, b.turns))
        });
        shares.dedup_by(|next, kept| {
            let same = (next.day, &next.agent_name, &next.model, next.turns)
                == (kept.day, &kept.agent_name, &kept.model, kept.turns);
            if same {
                kept.sums.iter_mut().zip(next.sums).for_each(|(sum, more)| *sum = sum.saturating_add(more));
            }
            same
        });
        shares
    }

    /// These are our own bytes, and empty for a session that has never been stored.
    fn stored_contribution(&self) -> Contribution {
        postcard::from_bytes(&self.head.reported).unwrap_or_default()
    }

    fn spend_contribution(&self) -> Contribution {
        let Profile { repository, provider, .. } = &self.head.identity.profile;
        let mut shares = self.current_shares();
        shares.extend_from_slice(self.expired_shares());
        let (person, repository, provider) = (self.person(), repository.clone(), provider.clone());
        Contribution { person, repository, provider, shares, agents: Vec::new() }
    }

    /// Adds to `totals` how its contribution has changed since it was last stored, and returns the new one, encoded.
    /// Call it on the session with its imports. Agents enter once it is idle: summing them takes a pass over its requests.
    pub(super) fn report(&self, now: Millis, totals: &mut Totals) -> Vec<u8> {
        let stored = self.stored_contribution();
        let agents = if self.is_active() { stored.agents.clone() } else { self.agent_shares(now) };
        let current = Contribution { agents, ..self.spend_contribution() };
        let encoded = codec::encode(&current);
        current.replace(stored, totals);
        encoded
    }

    pub(in crate::ledger) fn add_unreported_spend(&self, now: Millis, totals: &mut Totals) {
        let stored = Contribution { agents: Vec::new(), ..self.stored_contribution() };
        self.with_imports(now).spend_contribution().replace(stored, totals);
    }

    pub(in crate::ledger) fn add_unreported_agents(&self, now: Millis, totals: &mut Totals) {
        if !self.tree.is_empty() || !self.imports.is_empty() || self.head.remains.is_some() {
            let only = |agents| Contribution { agents, ..Contribution::default() };
            only(self.with_imports(now).agent_shares(now)).replace(only(self.stored_contribution().agents), totals);
        }
    }

    pub(in crate::ledger) fn is_overgrown(&self, now: Millis) -> bool {
        self.is_bucket()
            && !self.is_active()
            && self.keys.len() > BUCKET_RECORDS
            && now - self.last_seen() > BUCKET_IDLE
    }

    /// Drops its facts and keeps what they came to. Nothing in a counter or a report moves.
    pub(in crate::ledger) fn condense(&mut self, now: Millis) {
        let view = self.with_imports(now);
        let counts = view.counts(&view.runs_at(now));
        let before = self.head.remains.as_deref().cloned().unwrap_or_default();
        let remains = Remains {
            horizon: self.head.newest_record,
            shares: [view.current_shares(), before.shares].concat(),
            agents: view.agent_shares(now),
            spawned: counts.spawned,
            refused: counts.refused,
            peak: counts.peak,
            searches: counts.searches,
            max_depth: counts.max_depth,
            metrics_cost: before.metrics_cost.saturating_add(self.head.spend.metrics().cost()),
            events_cost: before.events_cost.saturating_add(self.head.spend.events().cost()),
        };
        let mut head = self.head.clone();
        if self.is_bucket() {
            head.streams.retain(|_, (_, heard)| *heard > self.head.clock.record - BUCKET_STREAM_LIFE);
        }
        (head.remains, head.spend, head.touched) = (Some(Box::new(remains)), Spend::new(self.is_bucket()), None);
        (head.runs_booked, head.disagreement_booked, head.chunks) = Default::default();
        *self = Self {
            changed: true,
            changed_seq: self.changed_seq,
            ..Self::without_facts(self.id.clone(), self.number, head)
        };
        self.unsaved.condensed = true;
    }
}
