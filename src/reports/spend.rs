//! Spend over a period, grouped.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::scan;
use crate::claude_code::{Directory, Intake, Label};
use crate::engine::{Reading, Unavailable};
use crate::facts::{Day, UNKNOWN, labels, usd};
use crate::ledger::totals::{SpendColumn, Sums, Table};
use crate::ledger::{Archive, Ledger, Unsaved, display_name};
use crate::store::{Snapshot, StoreError};

#[derive(Clone, Debug, PartialEq)]
pub enum Dimension {
    Day,
    Month,
    User,
    Repository,
    Provider,
    Model,
    Source,
    AgentName,
    Depth,
    Label(String),
}

impl Dimension {
    pub fn all(labels: &[Label]) -> Vec<Self> {
        use Dimension::*;
        let fixed = [Day, Month, User, Repository, Provider, Model, Source, AgentName, Depth];
        fixed.into_iter().chain(labels.iter().map(|label| Label(label.name.clone()))).collect()
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Day => "day",
            Self::Month => "month",
            Self::User => "user",
            Self::Repository => "repository",
            Self::Provider => "provider",
            Self::Model => "model",
            Self::Source => "query_source",
            Self::AgentName => "agent_name",
            Self::Depth => "depth",
            Self::Label(name) => name,
        }
    }

    /// Its place in a cell's key, if it is not the same for a whole row.
    fn in_cell(&self) -> Option<usize> {
        [Self::Source, Self::AgentName, Self::Model, Self::Depth].iter().position(|dimension| dimension == self)
    }
}

#[derive(Clone, Debug)]
pub struct SpendQuery {
    days: RangeInclusive<Day>,
    group_by: Vec<Dimension>,
}

impl SpendQuery {
    /// Users are kept by month only, which is what keeps a year of them small and quick.
    pub fn new(days: RangeInclusive<Day>, group_by: Vec<Dimension>, today: Day) -> Result<Self, &'static str> {
        let (from, to) = (*days.start(), *days.end());
        let whole_months = from == from.month() && (to >= today || Day(to.0 + 1).month() > to);
        match group_by.contains(&Dimension::User) {
            _ if from > to => Err("from is after to"),
            true if group_by.contains(&Dimension::Day) => {
                Err("spend by user is kept by month, not by day: group by month")
            }
            true if !whole_months => Err("spend by user is kept by month: give from and to as months, such as 2026-12"),
            _ => Ok(Self { days, group_by }),
        }
    }

    pub fn group_by(&self) -> &[Dimension] {
        &self.group_by
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SpendRow {
    /// One for each dimension.
    pub keys: Vec<String>,
    pub sums: Sums,
}

impl SpendRow {
    /// Unknown if nothing in it has a price.
    pub fn cost_usd(&self) -> Option<f64> {
        let cost = self.get(SpendColumn::Cost);
        (cost > 0 || self.get(SpendColumn::Unpriced) == 0).then(|| usd(cost))
    }

    /// Unknown if all that there is of it is unknown.
    pub fn output_tokens(&self) -> Option<i128> {
        Some(self.get(SpendColumn::Output)).filter(|&output| output > 0 || self.get(SpendColumn::Blind) == 0)
    }

    pub fn get(&self, column: SpendColumn) -> i128 {
        self.sums.0[column as usize]
    }
}

/// Answers several queries from one moment. Rows come in the order of their keys.
pub fn spend(reading: &Reading, intake: &Intake, queries: &[SpendQuery]) -> Result<Vec<Vec<SpendRow>>, Unavailable> {
    let unsaved = reading.ledger(Ledger::unsaved_spend)?;
    let directory = intake.directory.read().clone();
    let answer = |snapshot: &mut Snapshot, query| {
        let groups = group(snapshot, &unsaved, query)?;
        label(snapshot, &unsaved, query, groups, directory.as_deref())
    };
    Ok(reading.store().snapshot(|snapshot| queries.iter().map(|query| answer(snapshot, query)).collect())?)
}

/// By period and person (each 0 if not asked for), and the other dimensions' values, joined.
type Groups = HashMap<(Day, u64), HashMap<String, Sums>>;

fn group(snapshot: &mut Snapshot, unsaved: &Unsaved, query: &SpendQuery) -> Result<Groups, StoreError> {
    let has = |dimension| query.group_by.contains(&dimension);
    let (by_day, by_month, by_user) = (has(Dimension::Day), has(Dimension::Month), has(Dimension::User));
    let places: Vec<_> = query.group_by.iter().map(Dimension::in_cell).collect();
    let (mut groups, mut key, mut month) = (Groups::default(), String::new(), (Day(0), Day(0)));
    let table = if by_user { Table::Monthly } else { Table::Daily };
    scan(
        snapshot,
        unsaved,
        (table, &query.days),
        places.iter().any(Option::is_some),
        |day, person, context, cells| {
            if by_month && month.0 != day {
                month = (day, day.month());
            }
            let groups = groups.entry((if by_day { day } else { month.1 }, person)).or_default();
            let [packed, repository, provider] = labels::split(context);
            for (cell, sums) in cells {
                let cell: [&str; 4] = labels::split(cell);
                key.clear();
                for (dimension, place) in query.group_by.iter().zip(&places) {
                    key.push_str(match dimension {
                        Dimension::Repository => repository,
                        Dimension::Provider => provider,
                        Dimension::Label(name) => labels::value(packed, name).unwrap_or_default(),
                        _ => place.map_or("", |place| cell[place]),
                    });
                    key.push(labels::BETWEEN_PARTS);
                }
                match groups.get_mut(&key) {
                    Some(sum) => sum.add(sums),
                    None => drop(groups.insert(key.clone(), *sums)),
                }
            }
        },
    )?;
    Ok(groups)
}

/// Gives the groups their names. Some merge here: the forgotten, and a user's months under several teams.
fn label(
    snapshot: &mut Snapshot,
    unsaved: &Unsaved,
    query: &SpendQuery,
    groups: Groups,
    directory: Option<&Directory>,
) -> Result<Vec<SpendRow>, StoreError> {
    let people: foldhash::HashSet<u64> =
        groups.keys().map(|(_, person)| *person).filter(|&person| person != 0).collect();
    let mut names: HashMap<u64, String> = snapshot.names(&Vec::from_iter(people))?.into_iter().collect();
    names.extend(unsaved.people.iter().cloned());

    let mut rows = BTreeMap::<Vec<String>, Sums>::new();
    for ((period, person), groups) in groups {
        let (user, date) = (names.get(&person).map_or("", String::as_str), period.date().to_string());
        for (key, sums) in groups {
            let text = |(dimension, value): (&Dimension, &str)| {
                String::from(match (dimension, directory) {
                    (Dimension::Day, _) => &date,
                    (Dimension::Month, _) => &date[..7],
                    (Dimension::User, _) => display_name(person, user),
                    (Dimension::Label(name), Some(directory)) if name == labels::TEAM => directory
                        .team(user)
                        .unwrap_or(if matches!(value, "" | UNKNOWN) { Directory::UNASSIGNED } else { value }),
                    // The main thread has no agent name, which is not the same as an unknown one.
                    (Dimension::AgentName, _) => value,
                    _ if value.is_empty() => UNKNOWN,
                    _ => value,
                })
            };
            rows.entry(query.group_by.iter().zip(key.split(labels::BETWEEN_PARTS)).map(text).collect())
                .or_default()
                .add(&sums);
        }
    }
    Ok(rows.into_iter().filter(|(_, sums)| !sums.is_zero()).map(|(keys, sums)| SpendRow { keys, sums }).collect())
}
