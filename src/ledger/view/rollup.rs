//! Everything known of one session.

use std::collections::BTreeMap;

use super::agents::Placed;
use super::{Coverage, DepthRow, Limits, Rollup, SourceRow, Tokens, WorkflowRow, findings};
use crate::claude_code::vocabulary::WORKFLOW_AGENT;
use crate::facts::{Amounts, Millis, UNKNOWN, labels, rfc3339, usd};
use crate::ledger::session::{DEEPEST, Runs, Session, Share, Spent};

pub(super) fn present(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

pub(super) fn label_map(packed: &str) -> BTreeMap<String, String> {
    labels::unpack(packed).map(|(name, value)| (name.into(), value.into())).collect()
}

pub(super) fn cost_usd(spent: &Spent) -> Option<f64> {
    spent.cost().map(usd)
}

pub(super) fn tokens(spent: &Spent) -> Tokens {
    let Amounts([_, input, output, cache_read, cache_creation]) = spent.amounts;
    Tokens { input, output: (spent.blind == 0).then_some(output), cache_read, cache_creation }
}

pub(super) fn sum_by<'s, K: Ord>(
    shares: impl IntoIterator<Item = &'s Share>,
    key: impl Fn(&'s Share) -> K,
) -> BTreeMap<K, Spent> {
    let mut sums = BTreeMap::<K, Spent>::new();
    shares.into_iter().for_each(|share| *sums.entry(key(share)).or_default() += share.spent);
    sums
}

impl Session {
    /// `now` is journal time.
    pub fn rollup(&self, now: Millis, limits: &Limits) -> Rollup {
        let view = self.with_imports(now);
        let (runs, current) = (view.runs_at(now), view.current_shares());
        let shares = || current.iter().chain(view.expired_shares());
        let mut total = sum_by(shares(), |_| ()).remove(&()).unwrap_or_default();
        // An import that lacks each request's output may still have the session's.
        total.blind *= u32::from(total.amounts.tokens() == total.amounts.prompt());

        let agents = if view.has_requests() { view.placed_agents(&runs) } else { Vec::new() };
        let (counts, profile) = (view.counts(&runs), &self.head.identity.profile);
        let with_events = |count: u32| view.has_requests().then_some(count);
        let source_row = |((source, agent_name), spent): ((&str, &str), Spent)| SourceRow {
            query_source: source.into(),
            agent_name: agent_name.into(),
            cost_usd: cost_usd(&spent),
            tokens: tokens(&spent),
        };
        Rollup {
            session_id: self.id().to_string(),
            user: self.user().into(),
            client_version: present(&profile.version),
            entrypoint: present(&profile.entrypoint),
            host: present(&profile.host),
            repository: present(&profile.repository),
            provider: present(&profile.provider),
            organization: present(&profile.organization),
            labels: label_map(&profile.labels),
            first_seen: rfc3339(self.head.first_seen),
            last_seen: rfc3339(self.head.last_seen),
            active: self.is_active(),
            detail_expired: self.head.remains.is_some(),
            cost_usd: cost_usd(&total).filter(|_| self.has_spend()),
            estimated_cost_usd: usd(total.estimated),
            unpriced_requests: total.unpriced,
            burn_usd_per_minute: self.burn_usd_per_minute(now),
            tokens: self.has_spend().then(|| tokens(&total)),
            requests: with_events(total.requests),
            spawned: with_events(counts.spawned),
            running: with_events(runs.running),
            peak_concurrent: with_events(counts.peak),
            refused_spawns: self.head.signals.events.then_some(counts.refused),
            web_searches: self.head.signals.events.then_some(counts.searches),
            max_depth: counts.max_depth,
            by_source: sum_by(shares(), |share| (&*share.source, &*share.agent_name))
                .into_iter()
                .map(source_row)
                .collect(),
            by_depth: view.depth_rows(&current, &agents),
            workflows: view.workflow_rows(&runs, &current),
            caps: if self.is_bucket() { Vec::new() } else { view.cap_rows(&runs, now, limits).into() },
            coverage: self.coverage(),
            findings: findings::find(&agents, runs.nameless_failures),
            agents: agents.into_iter().map(|placed| placed.row).collect(),
        }
    }

    fn depth_rows(&self, current: &[Share], agents: &[Placed]) -> Vec<DepthRow> {
        // Shares lump the deepest levels together; the agents have each one.
        let shares = current.iter().filter(|share| share.depth != Some(DEEPEST)).chain(self.expired_shares());
        let order = |depth: Option<u32>| (depth.is_none(), depth);
        let mut rows = sum_by(shares, |share| order(share.depth.map(u32::from)));
        let mut counts = BTreeMap::<_, u32>::new();
        for agent in agents {
            *counts.entry(agent.row.depth).or_default() += 1;
            let row = rows.entry(order(agent.row.depth)).or_default();
            if agent.row.depth >= Some(DEEPEST.into()) {
                *row += agent.spent;
            }
        }
        let agents_known = self.has_tree() && self.head.remains.is_none();
        let row = |((_, depth), spent): ((bool, Option<u32>), Spent)| DepthRow {
            depth,
            agents: counts.get(&depth).copied().or((depth == Some(0) || depth.is_some() && agents_known).then_some(0)),
            requests: self.has_requests().then_some(spent.requests),
            cost_usd: cost_usd(&spent),
            tokens: tokens(&spent),
        };
        rows.into_iter().map(row).collect()
    }

    /// The dearest first.
    pub(super) fn workflow_rows(&self, runs: &Runs, shares: &[Share]) -> Vec<WorkflowRow> {
        let row = |(&run, &cost): (_, &u64)| WorkflowRow {
            workflow_run_id: self.names.get(run).into(),
            agents: self.has_tree().then(|| runs.workflow_agents.get(&run).map_or(0, |agents| *agents)),
            cost_usd: usd(cost),
        };
        let mut rows: Vec<_> = self.workflows.iter().map(row).collect();
        let unplaced = self.workflow_cost(shares).saturating_sub(self.workflows.values().sum());
        if unplaced > 0 {
            rows.push(WorkflowRow { workflow_run_id: UNKNOWN.into(), agents: None, cost_usd: usd(unplaced) });
        }
        rows.sort_by(|a, b| b.cost_usd.total_cmp(&a.cost_usd).then_with(|| a.workflow_run_id.cmp(&b.workflow_run_id)));
        rows
    }

    fn workflow_cost(&self, shares: &[Share]) -> u64 {
        let in_workflows = shares.iter().filter(|share| share.agent_name == WORKFLOW_AGENT);
        in_workflows.map(|share| share.spent.amounts).sum::<Amounts>().cost()
    }

    fn coverage(&self) -> Coverage {
        let (signals, expired) = (self.head.signals, self.head.remains.as_deref());
        let names = [
            ("metrics", signals.metrics),
            ("events", signals.events),
            ("traces", signals.traces),
            ("import", signals.imported),
        ];
        let metrics =
            self.head.spend.metrics().cost().saturating_add(expired.map_or(0, |remains| remains.metrics_cost));
        let events = self.head.spend.events().cost().saturating_add(expired.map_or(0, |remains| remains.events_cost));
        Coverage {
            signals: names.into_iter().filter(|(_, heard)| *heard).map(|(name, _)| name.into()).collect(),
            metrics_cost_usd: signals.metrics.then(|| usd(metrics)),
            events_cost_usd: signals.events.then(|| usd(events)),
        }
    }
}
