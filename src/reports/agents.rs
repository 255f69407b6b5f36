//! The fleet's agents by type and model.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::scan;
use crate::engine::{Reading, Unavailable};
use crate::facts::{Day, UNKNOWN, labels, usd};
use crate::ledger::Ledger;
use crate::ledger::totals::{AgentColumn, Sums, Table};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentTypeRow {
    pub agent_name: String,
    pub model: String,
    pub runs: u64,
    pub cost_usd: Option<f64>,
    pub cost_per_run_usd: Option<f64>,
    pub median_turns: Option<u32>,
    /// The first requests' share of the cost.
    pub startup_share: Option<f64>,
    pub compression_ratio: Option<f64>,
    /// The share that failed or went silent.
    pub failure_rate: Option<f64>,
}

/// The dearest first. It covers the sessions that have a tree.
pub fn agent_types(reading: &Reading, days: &RangeInclusive<Day>) -> Result<Vec<AgentTypeRow>, Unavailable> {
    let mut types = BTreeMap::<String, BTreeMap<u32, Sums>>::new();
    // Active sessions' agents are in no checkpoint, so one that is stored in between means starting again.
    loop {
        let unsaved = reading.ledger(Ledger::unsaved_agents)?;
        let is_current = reading.store().snapshot(|snapshot| {
            if snapshot.seq()? > unsaved.seq {
                return Ok(false);
            }
            scan(snapshot, &unsaved, (Table::Agents, days), true, |_, _, context, cells| {
                let by_turns = types.entry(context.into()).or_default();
                cells.for_each(|(turns, sums)| by_turns.entry(turns.parse().unwrap_or(0)).or_default().add(sums));
            })
            .map(|()| true)
        })?;
        if is_current {
            break;
        }
        std::thread::yield_now();
    }
    let mut rows: Vec<_> = types.iter().filter_map(|(context, by_turns)| row(context, by_turns)).collect();
    rows.sort_by(|a, b| b.cost_usd.unwrap_or(0.0).total_cmp(&a.cost_usd.unwrap_or(0.0)));
    Ok(rows)
}

fn row(context: &str, by_turns: &BTreeMap<u32, Sums>) -> Option<AgentTypeRow> {
    let sum = |column: AgentColumn| {
        let column = column as usize;
        by_turns.values().map(|sums| sums.0[column]).sum::<i128>()
    };
    let ratio = |part: i128, whole: i128| (whole > 0).then(|| part as f64 / whole as f64);
    let (runs, cost, priced) =
        (sum(AgentColumn::Agents), sum(AgentColumn::Cost), sum(AgentColumn::Agents) - sum(AgentColumn::Unpriced));
    let mut counted = 0;
    let median = by_turns.iter().find(|(_, sums)| {
        counted += sums.0[AgentColumn::Agents as usize];
        counted > 0 && 2 * counted >= runs
    });
    let [agent_name, model] =
        labels::split(context).map(|text| if text.is_empty() { UNKNOWN } else { text }.to_owned());
    (runs > 0 || cost > 0).then(|| AgentTypeRow {
        agent_name,
        model,
        runs: runs.try_into().unwrap_or(0),
        cost_usd: (priced > 0 || cost > 0).then(|| usd(cost)),
        cost_per_run_usd: (priced > 0).then(|| usd(cost / priced)),
        median_turns: median.map(|(turns, _)| *turns),
        startup_share: ratio(sum(AgentColumn::StartupCost), cost),
        compression_ratio: ratio(sum(AgentColumn::Returned), sum(AgentColumn::Consumed)),
        failure_rate: ratio(sum(AgentColumn::Failed) + sum(AgentColumn::Silent), runs),
    })
}
