//! The active sessions, riskiest first. Imports are left out: history fires no alert.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;

use super::rollup::sum_by;
use super::{Cap, CapRow, Limits, WorkflowRow};
use crate::claude_code::caps::WORKFLOW_AGENTS;
use crate::claude_code::vocabulary::WORKFLOW_AGENT;
use crate::facts::{Amounts, MINUTE, Millis, OVERFLOW, UNKNOWN, usd};
use crate::ledger::Ledger;
use crate::ledger::session::{Runs, Session, depth_label};

/// For each session, which keeps the whole scrape bounded. The cheapest sources share one row.
const MAX_SOURCES: usize = 16;
const MAX_WORKFLOWS: usize = 8;
const MAX_VERSIONS: usize = 50;
/// A signal is missing once it has had this long to arrive: metrics come only once a minute.
const SIGNAL_GRACE: Millis = 2 * MINUTE;

pub struct SessionGauges {
    pub session_id: Arc<str>,
    pub user: CompactString,
    /// Packed.
    pub labels: CompactString,
    /// 1 is at a cap, a budget or the burn limit.
    pub risk: f64,
    pub cost_usd: f64,
    pub burn_usd_per_minute: f64,
    /// Source, agent name, amounts. Empty for a bucket, which has no caps or budgets.
    pub by_source: Vec<(CompactString, CompactString, Amounts)>,
    pub by_depth: Vec<(CompactString, f64)>,
    pub caps: Vec<CapRow>,
    pub refused_spawns: Option<u32>,
    pub workflows: Vec<WorkflowRow>,
}

/// Of all active sessions, not only those that have gauges.
#[derive(Default)]
pub struct Census {
    pub active: usize,
    pub by_version: BTreeMap<CompactString, usize>,
    pub without_metrics: usize,
    pub without_events: usize,
    pub without_tree: usize,
    pub cost_usd: f64,
    pub unknown_depth_usd: f64,
    pub metrics_ahead_usd: f64,
    pub events_ahead_usd: f64,
    pub riskiest: Vec<SessionGauges>,
}

impl Ledger {
    pub fn census(&self, limits: &Limits, most: usize) -> Census {
        let (now, mut census) = (self.now(), Census::default());
        let (mut ranked, mut versions) = (Vec::new(), BTreeMap::<&str, usize>::new());
        let [mut cost, mut unknown, mut metrics_ahead, mut events_ahead] = [0_i128; 4];
        for session in self.residents().filter(|session| session.is_active()) {
            let (head, total, gaps) = (&session.head, session.head.spend.total().cost(), session.gaps());
            *versions.entry(&head.identity.profile.version).or_default() += 1;
            if now - head.first_seen >= SIGNAL_GRACE {
                census.without_metrics += usize::from(!head.signals.metrics);
                census.without_events += usize::from(!head.signals.events);
                census.without_tree += usize::from(!session.has_tree());
            }
            cost += i128::from(total);
            unknown += i128::from(session.unknown_depth_cost());
            metrics_ahead += i128::from(gaps.0);
            events_ahead += i128::from(gaps.1);
            ranked.push((session.risk(total, now, limits), session));
        }
        (census.cost_usd, census.unknown_depth_usd) = (usd(cost), usd(unknown));
        (census.metrics_ahead_usd, census.events_ahead_usd) = (usd(metrics_ahead), usd(events_ahead));

        let mut versions: Vec<_> = versions.into_iter().collect();
        versions.sort_by_key(|(_, sessions)| std::cmp::Reverse(*sessions));
        for (rank, (version, sessions)) in versions.into_iter().enumerate() {
            let label = if rank >= MAX_VERSIONS {
                OVERFLOW
            } else if version.is_empty() {
                UNKNOWN
            } else {
                version
            };
            *census.by_version.entry(label.into()).or_default() += sessions;
        }

        census.active = ranked.len();
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.number().cmp(&b.1.number())));
        census.riskiest =
            ranked.into_iter().take(most).map(|(risk, session)| session.gauges(risk, now, limits)).collect();
        census
    }
}

impl Session {
    fn unknown_depth_cost(&self) -> u64 {
        let spend = &self.head.spend;
        let (mut excess, mut unknown) = (spend.excess(), Amounts::ZERO);
        for account in &spend.accounts {
            let ahead = excess.take(account.metrics(spend.is_bucket) - account.events);
            unknown += account.depths.iter().filter(|row| row.depth.is_none()).map(|row| row.events).sum();
            if account.metered_depth().is_none() {
                unknown += ahead;
            }
        }
        unknown.cost()
    }

    fn risk(&self, cost: u64, now: Millis, limits: &Limits) -> f64 {
        let burn = self.burn_usd_per_minute(now) / limits.session_burn_usd_per_minute;
        if self.is_bucket() {
            return burn;
        }
        let runs: &Runs = &self.runs_at(now);
        // Reaching the depth limit is legal and common, so it must not crowd out the rest.
        let nearness = |row: CapRow| {
            let share = f64::from(row.used?) / f64::from(row.limit?.max(1));
            Some(if row.cap == Cap::Depth { share.min(1.0) / 2.0 } else { share })
        };
        let metered_workflows =
            self.head.spend.accounts.iter().filter(|account| self.names.get(account.tag.agent_name) == WORKFLOW_AGENT);
        let metered_workflows =
            metered_workflows.map(|account| account.metrics(false) - account.events).sum::<Amounts>().cost();
        let workflow = self.workflows.values().copied().max().unwrap_or(0).max(metered_workflows);
        let others = [
            burn,
            usd(cost) / limits.session_budget_usd,
            usd(workflow) / limits.workflow_budget_usd,
            f64::from(runs.workflow_agents.values().copied().max().unwrap_or(0)) / f64::from(WORKFLOW_AGENTS),
        ];
        self.cap_rows(runs, now, limits).into_iter().filter_map(nearness).chain(others).fold(0.0, f64::max)
    }

    fn gauges(&self, risk: f64, now: Millis, limits: &Limits) -> SessionGauges {
        let mut gauges = SessionGauges {
            session_id: self.id().clone(),
            user: self.user().into(),
            labels: self.head.identity.profile.labels.clone(),
            risk,
            cost_usd: usd(self.head.spend.total().cost()),
            burn_usd_per_minute: self.burn_usd_per_minute(now),
            by_source: Vec::new(),
            by_depth: Vec::new(),
            caps: Vec::new(),
            refused_spawns: None,
            workflows: Vec::new(),
        };
        if self.is_bucket() {
            return gauges;
        }
        let (runs, shares) = (self.runs_at(now), self.current_shares());
        let mut sources: Vec<_> = sum_by(&shares, |share| (&*share.source, &*share.agent_name)).into_iter().collect();
        sources.sort_by_key(|(key, spent)| (*key == (OVERFLOW, OVERFLOW), std::cmp::Reverse(spent.amounts)));
        if sources.len() > MAX_SOURCES {
            let rest = sources.drain(MAX_SOURCES - 1..).map(|(_, spent)| spent.amounts).sum();
            gauges.by_source.push((OVERFLOW.into(), OVERFLOW.into(), rest));
        }
        gauges
            .by_source
            .extend(sources.into_iter().map(|((source, agent), spent)| (source.into(), agent.into(), spent.amounts)));
        let depths = sum_by(&shares, |share| share.depth).into_iter();
        gauges.by_depth = depths.map(|(depth, spent)| (depth_label(depth), usd(spent.amounts.cost()))).collect();
        // With no events, only an import could have given these a value.
        if self.head.signals.events {
            gauges.caps = self.cap_rows(&runs, now, limits).into();
            gauges.refused_spawns = Some(runs.refused);
        }
        gauges.workflows = self.workflow_rows(&runs, &shares);
        gauges.workflows.truncate(MAX_WORKFLOWS);
        gauges
    }
}
