//! `/`: where the fleet's money went, and which sessions need a look now.

use std::sync::Arc;

use askama::Template;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Deserialize;

use super::chart::{Chart, Series};
use super::format::{Number, share, short};
use super::link::Link;
use super::meter::Meter;
use super::period::Period;
use super::{Frame, Rendered, answer, render, setup};
use crate::claude_code::vocabulary::{CUSTOM_AGENT, SUBAGENT};
use crate::engine::{Reading, Unavailable};
use crate::facts::{Day, UNKNOWN, labels, now, usd};
use crate::ledger::totals::{SpendColumn, Sums};
use crate::ledger::view::{Census, SessionGauges};
use crate::reports::{self, AgentTypeRow, Dimension, SpendQuery, SpendRow};
use crate::store::SessionQuery;
use crate::web::{Error, Site};

const REFRESH_SECONDS: u32 = 20;
const RANKED: usize = 7;
const AGENT_TYPES: usize = 15;
const MOST_AT_RISK: usize = 6;
/// A session that has only reached the depth cap has exactly this risk.
const AT_RISK_ABOVE: f64 = 0.5;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    from: String,
    to: String,
}

#[derive(Template)]
#[template(path = "fleet.html")]
struct FleetPage {
    frame: Frame,
    period: Period,
    presets: [(&'static str, Period); 5],
    total: SpendRow,
    subagent_usd: Option<f64>,
    of_unknown_depth: SpendRow,
    /// A title, a chart and its data.
    charts: [(&'static str, Chart, Link); 2],
    rankings: Vec<Ranking>,
    agent_types: Vec<AgentTypeRow>,
    census: Census,
    at_risk: Vec<(SessionGauges, Meter)>,
}

/// The dearest few of one dimension.
struct Ranking {
    title: String,
    /// Says what it covers, or what would make it say more.
    note: Option<String>,
    rows: Vec<Ranked>,
    others: usize,
    csv: Link,
}

struct Ranked {
    name: String,
    cost_usd: Option<f64>,
    of_dearest: Option<f64>,
    sessions: Option<Link>,
}

impl Ranking {
    fn new(dimension: &Dimension, period: Period, mut rows: Vec<SpendRow>) -> Self {
        // The main thread has no agent name.
        rows.retain(|row| !row.keys[0].is_empty());
        rows.sort_by_key(|row| -row.get(SpendColumn::Cost));
        let has = |name: &str| rows.iter().take(RANKED).any(|row| row.keys[0] == name);
        let (title, note) = match dimension {
            Dimension::AgentName => (
                "agents",
                has(CUSTOM_AGENT).then(|| "OTEL_LOG_TOOL_DETAILS=1 gives “custom” agents their names.".into()),
            ),
            Dimension::User => ("users", Some(format!("Kept by whole months: {}.", period.describe("%b %Y")))),
            Dimension::Label(name) if name == labels::TEAM => (
                "teams",
                has(UNKNOWN).then(|| "Teams come from team.id in OTEL_RESOURCE_ATTRIBUTES, or --directory.".into()),
            ),
            Dimension::Model => ("models", None),
            other => (other.name(), None),
        };
        let dearest = rows.first().and_then(SpendRow::cost_usd);
        let ranked = |row: &SpendRow| Ranked {
            name: row.keys[0].clone(),
            cost_usd: row.cost_usd(),
            of_dearest: share(row.cost_usd(), dearest),
            sessions: match dimension {
                _ if row.keys[0] == UNKNOWN => None,
                Dimension::User => Some(period.dearest_sessions().with("user", &row.keys[0])),
                Dimension::Label(name) => Some(period.dearest_sessions().labelled(name, &row.keys[0])),
                _ => None,
            },
        };
        Self {
            title: format!("Top {title}"),
            note,
            rows: rows.iter().take(RANKED).map(ranked).collect(),
            others: rows.len().saturating_sub(RANKED),
            csv: period.spend_csv(dimension.name()),
        }
    }
}

pub async fn page(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    params: Result<Query<Params>, QueryRejection>,
) -> Response {
    let page = async {
        let (Query(params), today, shared) = (params?, site.intake.calendar.day(now()), site.clone());
        let period = Period::parse(&params.from, &params.to, today)?;
        site.engine.read(move |reading| Ok(read(&shared, reading, &headers, period, today))).await?
    };
    answer(&site, page.await)
}

fn read(site: &Site, reading: &Reading, headers: &HeaderMap, period: Period, today: Day) -> Rendered {
    if reports::sessions(reading, &SessionQuery::default(), 0, 1)?.sessions.is_empty() {
        return setup::waiting(site, headers);
    }
    let step = if period.is_daily() { Dimension::Day } else { Dimension::Month };
    let names = || site.intake.labels.iter().map(|label| &label.name);
    let team = names().find(|name| *name == labels::TEAM).or(names().next()).cloned().map(Dimension::Label);
    let ranked: Vec<_> = [Some(Dimension::AgentName), team, Some(Dimension::User), Some(Dimension::Model)]
        .into_iter()
        .flatten()
        .map(|dimension| (if dimension == Dimension::User { period.whole_months() } else { period }, dimension))
        .collect();
    let groupings = ranked.iter().map(|(period, dimension)| (*period, vec![dimension.clone()]));
    let queries: Result<Vec<_>, _> = groupings
        .chain([(period, vec![step.clone(), Dimension::Source, Dimension::Depth])])
        .map(|(period, group_by)| SpendQuery::new(period.days(), group_by, today))
        .collect();
    let queries = queries.map_err(|fault| Error::BadRequest(fault.into()))?;
    let mut answers = reports::spend(reading, &site.intake, &queries)?;
    let over_time = answers.pop().unwrap_or_default();

    let sum = |is_included: fn(&[String]) -> bool| {
        let mut sums = Sums::default();
        over_time.iter().filter(|row| is_included(&row.keys)).for_each(|row| sums.add(&row.sums));
        SpendRow { keys: Vec::new(), sums }
    };
    let chart = |title, dimension: Dimension, series: fn(&SpendRow) -> Series| {
        let csv = period.spend_csv(&format!("{},{}", step.name(), dimension.name()));
        (title, Chart::new(period, &over_time, series), csv)
    };
    let (in_subagents, unsourced) = (sum(|keys| keys[1] == SUBAGENT), sum(|keys| keys[1] == UNKNOWN));
    let (census, at_risk) = at_risk(site, reading)?;
    render(&FleetPage {
        frame: Frame::new(site, "/", (period.to >= today).then_some(REFRESH_SECONDS)),
        period,
        presets: Period::presets(today),
        total: sum(|_| true),
        subagent_usd: in_subagents.cost_usd().filter(|usd| *usd > 0.0 || unsourced.sums.is_zero()),
        of_unknown_depth: sum(|keys| keys[2] == UNKNOWN),
        charts: [
            chart("Spend by source", Dimension::Source, |row| Series::of_source(&row.keys[1])),
            chart("Spend by depth", Dimension::Depth, |row| Series::of_depth_label(&row.keys[2])),
        ],
        rankings: ranked.iter().zip(answers).map(|((period, by), rows)| Ranking::new(by, *period, rows)).collect(),
        agent_types: reports::agent_types(reading, &period.days())?,
        census,
        at_risk,
    })
}

fn at_risk(site: &Site, reading: &Reading) -> Result<(Census, Vec<(SessionGauges, Meter)>), Unavailable> {
    let mut census = reading.ledger(|ledger| ledger.census(&site.limits, MOST_AT_RISK))?;
    let risky = std::mem::take(&mut census.riskiest).into_iter().filter(|session| session.risk > AT_RISK_ABOVE);
    let with_meter = |session| Meter::fullest(&session, &site.limits).map(|meter| (session, meter));
    Ok((census, risky.filter_map(with_meter).collect()))
}

impl FleetPage {
    fn subagent_share(&self) -> Option<f64> {
        share(self.subagent_usd, self.total.cost_usd())
    }

    fn total_usd(&self, column: SpendColumn) -> f64 {
        usd(self.total.get(column))
    }

    fn tokens(&self) -> i128 {
        use SpendColumn::*;
        [Input, Output, CacheRead, CacheCreation].into_iter().map(|column| self.total.get(column)).sum()
    }

    fn cached_share(&self) -> Option<f64> {
        share(self.total.get(SpendColumn::CacheRead), self.tokens())
    }

    /// The commonest first.
    fn versions(&self) -> Vec<(&str, usize)> {
        let mut versions: Vec<_> = self.census.by_version.iter().map(|(name, count)| (&**name, *count)).collect();
        versions.sort_by_key(|(_, sessions)| std::cmp::Reverse(*sessions));
        versions
    }
}
