//! The tree as a picture: each agent is as wide as its subtree's cost, and sits under its parent.

use std::collections::{BTreeMap, BTreeSet};

use super::family::{Family, name_of};
use super::status_of;
use crate::ledger::view::{Rollup, Status};
use crate::web::pages::chart::Series;
use crate::web::pages::format::{Number, short};
use crate::web::pages::link::Link;

/// Narrower siblings are drawn as one block. With [`MOST_LEVELS`], this bounds the picture.
const NARROWEST: f64 = 0.012;
const MOST_LEVELS: usize = 10;

pub struct Block {
    pub level: usize,
    /// Shares of the picture's width.
    pub left: f64,
    pub width: f64,
    /// Its classes in the style sheet.
    pub look: String,
    pub name: String,
    pub amount: String,
    pub detail: String,
    pub link: Option<String>,
}

#[derive(Default)]
pub struct Picture {
    pub blocks: Vec<Block>,
    pub legend: BTreeSet<Series>,
    pub levels: usize,
    /// There are deeper agents than it shows.
    pub is_cut: bool,
    /// Some agents have no price, so widths are tokens.
    pub is_in_tokens: bool,
}

struct Painter<'p> {
    family: &'p Family<'p>,
    home: &'p Link,
    weights: Vec<f64>,
    whole: f64,
    picture: Picture,
}

impl Picture {
    pub fn new(session: &Rollup, family: &Family, top: Option<usize>, home: &Link) -> Self {
        let is_in_tokens = family.agents.iter().any(|agent| agent.cost_usd.is_none());
        let weight = |usd: Option<f64>, tokens: u64| if is_in_tokens { tokens as f64 } else { usd.unwrap_or(0.0) };
        let weights = family.subtree_sums(|agent| weight(agent.cost_usd, agent.tokens.total()));
        let of_session = weight(session.cost_usd, session.tokens.map_or(0, |tokens| tokens.total()));
        let whole = top.map_or(of_session, |agent| weights[agent]);
        let mut painter = Painter { family, home, weights, whole, picture: Self { is_in_tokens, ..Self::default() } };
        if whole > 0.0 {
            painter.paint(top, 0, 0.0);
        }
        painter.picture
    }

    pub fn has_dead(&self) -> bool {
        let is_dead =
            |block: &Block| [Status::Failed, Status::Silent].iter().any(|end| block.look.ends_with(end.as_str()));
        self.blocks.iter().any(is_dead)
    }
}

impl Painter<'_> {
    fn paint(&mut self, agent: Option<usize>, level: usize, start: f64) {
        let (row, weight) = agent.map_or((None, self.whole), |at| (Some(&self.family.agents[at]), self.weights[at]));
        let here = self.home.with("agent", row.map_or("", |row| &row.agent_id));
        let series = Series::of_depth(row.map_or(Some(0), |row| row.depth));
        let block = self.add(level, start, weight, Some(series), row.map_or("Session", name_of));
        if let Some(row) = row {
            block.look = format!("{} {}", series.colour, status_of(row));
            block.detail = format!("{}, {}", short(&row.agent_id), status_of(row));
        }
        block.link = (level > 0).then(|| here.to_string());

        let mut children = self.family.children(agent).to_vec();
        if children.is_empty() || level + 1 == MOST_LEVELS {
            self.picture.is_cut |= !children.is_empty();
            return;
        }
        children.sort_by(|&a, &b| self.weights[b].total_cmp(&self.weights[a]));
        let (wide, narrow) = children.split_at(children.partition_point(|&child| self.is_wide(self.weights[child])));
        let mut next = start;
        for &child in wide {
            self.paint(Some(child), level + 1, next);
            next += self.weights[child];
        }
        for (name, crowd) in self.crowds(narrow) {
            let (weight, first) = (self.weight_of(&crowd), &self.family.agents[crowd[0]]);
            let (series, name) = (Series::of_depth(first.depth), format!("{} × {name}", crowd.len().whole().plain()));
            let block = self.add(level + 1, next, weight, Some(series), &name);
            (block.look, block.detail) = (format!("{} crowd", series.colour), "with all below them".into());
            block.link = Some(format!("{}#agents", here.with("sort", "cost")));
            next += weight;
        }
        if self.is_wide(start + weight - next) {
            self.add(
                level + 1,
                next,
                start + weight - next,
                None,
                if row.is_some() { "own work" } else { "outside agents" },
            );
        }
    }

    fn is_wide(&self, weight: f64) -> bool {
        weight >= self.whole * NARROWEST
    }

    fn weight_of(&self, agents: &[usize]) -> f64 {
        agents.iter().map(|&agent| self.weights[agent]).sum()
    }

    /// Narrow siblings by name, and then whatever is still too narrow.
    fn crowds(&self, siblings: &[usize]) -> Vec<(String, Vec<usize>)> {
        let mut by_name = BTreeMap::<String, Vec<usize>>::new();
        for &agent in siblings {
            by_name.entry(name_of(&self.family.agents[agent]).into()).or_default().push(agent);
        }
        let is_alone = by_name.len() == 1;
        let (mut crowds, rest): (Vec<_>, Vec<_>) =
            by_name.into_iter().partition(|(_, crowd)| is_alone || self.is_wide(self.weight_of(crowd)));
        crowds.sort_by(|a, b| self.weight_of(&b.1).total_cmp(&self.weight_of(&a.1)));
        if !rest.is_empty() {
            crowds.push(("others".into(), rest.into_iter().flat_map(|(_, crowd)| crowd).collect()));
        }
        crowds
    }

    fn add(&mut self, level: usize, start: f64, weight: f64, series: Option<Series>, name: &str) -> &mut Block {
        let picture = &mut self.picture;
        picture.levels = picture.levels.max(level + 1);
        picture.legend.extend(series);
        picture.blocks.push_mut(Block {
            level,
            left: start / self.whole,
            width: weight / self.whole,
            look: series.map_or("own", |series| series.colour).into(),
            name: name.into(),
            amount: if picture.is_in_tokens { weight.compact().plain() + " tokens" } else { weight.usd().plain() },
            detail: String::new(),
            link: None,
        })
    }
}
