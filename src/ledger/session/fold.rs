//! Folds one fact into a session's spend and tree. The result does not depend on the order of the facts.

use super::joins::{Item, Joins};
use super::runs::Part;
use super::spend::{DEEPEST, Depth};
use super::{End, Owner, Session, Turn, push_frugally};
use crate::facts::{
    Actor, Amounts, Claim, Ending, Fact, Kind, Link, Measure, Millis, Name, Point, Request, Role, Series, Span,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Fallback {
    Main,
    Unknown,
    /// The owner is fixed.
    Named,
}

impl Session {
    pub(super) fn fold(&mut self, fact: Fact) {
        let Fact { key, at, kind } = fact;
        if let Kind::Imported(imported) = kind {
            self.imports.extend(key.map(|key| (key, (at, *imported))));
            return;
        }
        self.keys.extend(key);
        match kind {
            Kind::Request(request) => self.fold_request(at, &request),
            Kind::Ending(ending) => self.fold_ending(at, ending),
            Kind::Span(span) => self.fold_span(at, &span),
            Kind::Call(call) => {
                self.sight(call.actor, at, at, false);
                if let Some(call) = self.calls.add(at, &call) {
                    self.disturb(Part::Call(call));
                }
            }
            Kind::Point(point) => self.fold_point(at, &point),
            Kind::Carried(carried) => self.fold_carried(&carried),
            Kind::Imported(_) | Kind::Seen => {}
        }
    }

    fn fold_point(&mut self, at: Millis, point: &Point) {
        let Series::Spend(tag, measure) = point.series else { return };
        let account = self.head.spend.account(tag, &mut self.names);
        self.head.spend.meter(account, point.day, Amounts::of(measure, point.value));
        if measure == Measure::Cost {
            self.metered.add((at, point.covers, point.value), self.head.clock.record);
        }
    }

    pub(super) fn fold_request(&mut self, at: Millis, request: &Request) {
        let start = at - Millis::from(request.duration);
        let named = self.sight(request.actor, start, at, false);
        let fallback = match request.role {
            _ if request.actor.agent.is_some() => Fallback::Named,
            Role::Interactive | Role::Headless => Fallback::Main,
            Role::Search | Role::Auxiliary if request.names_agents => Fallback::Main,
            _ => Fallback::Unknown,
        };
        let (owner, cost) = (if fallback == Fallback::Main { Owner::MAIN } else { named }, request.amounts.cost());
        let turn = Turn {
            at,
            cost,
            tokens: Measure::TOKENS.map(|measure| request.amounts[measure].try_into().unwrap_or(u32::MAX)),
            id: request.link.request,
            duration: request.duration,
            owner,
            account: self.head.spend.account(request.tag, &mut self.names),
            day: request.day,
            role: request.role,
            costing: request.costing,
            output_known: request.output_known,
            fallback,
        };
        self.head.spend.post(turn.account, turn.day, self.tree.posted_depth(owner), turn.spent());
        let index = self.requests.push(turn, request.link.span.filter(|_| fallback != Fallback::Named));
        if let Some(agent) = owner.agent() {
            self.tree.add_request(agent, index, &self.requests);
        }

        self.names_agents |= request.names_agents;
        self.interactive |= request.role == Role::Interactive;
        if request.actor.workflow.is_some() {
            let spent = self.workflows.entry(request.actor.workflow).or_default();
            *spent = spent.saturating_add(cost);
        }
        if request.role == Role::Search {
            self.searches.push((at, request.prompt));
        }
        if fallback != Fallback::Named {
            if request.role == Role::Agent && self.calls.add_nameless_activity(at, self.runs.derived_at) {
                self.disturb(Part::Moment(at));
            }
            self.join(Item::Request(index));
        }
    }

    pub(super) fn fold_ending(&mut self, at: Millis, fact: Ending) {
        let owner = self.sight(fact.actor, at, at, false);
        let is_named = fact.actor.agent.is_some();
        let index = push_frugally(&mut self.endings, End { at, owner: Owner::UNKNOWN, fact }) as u32;
        self.disturb(Part::Ending(index));
        if is_named { self.assign(Item::Ending(index), owner) } else { self.join(Item::Ending(index)) }
    }

    fn fold_span(&mut self, at: Millis, span: &Span) {
        let owner = match span.actor.agent.is_some() {
            true => self.sight(span.actor, at - Millis::from(span.duration), at, true),
            false => Owner::MAIN,
        };
        if self.joins.is_none() {
            self.joins = Some(Box::default());
            let requests = self.requests.iter().filter(|(_, turn)| turn.fallback != Fallback::Named);
            let endings = (0..).zip(&self.endings).filter(|(_, end)| !end.fact.actor.agent.is_some());
            let items =
                requests.map(|(index, _)| Item::Request(index)).chain(endings.map(|(index, _)| Item::Ending(index)));
            items.collect::<Vec<_>>().into_iter().for_each(|item| self.join(item));
        }
        let affected = self.joins.as_mut().map(|joins| joins.add_span(span.link, owner));
        affected.into_iter().flatten().for_each(|item| self.resolve(item));
    }

    /// Notes a record that names an agent, and what it says of the agent's parent.
    pub(super) fn sight(&mut self, actor: Actor, from: Millis, to: Millis, from_span: bool) -> Owner {
        let Some(agent) = self.tree.mention(actor.agent) else { return Owner::UNKNOWN };
        // More of the same from a running agent changes no run, which keeps a request's cost constant.
        let is_routine = self.tree.extend_life(agent, actor.workflow, from, to) && self.runs.is_running(agent);
        if !is_routine {
            self.disturb(Part::Agent(agent));
        }
        self.claim(agent, Claim { parent: actor.parent, from_span, at: to });
        Owner::of(agent)
    }

    pub(super) fn claim(&mut self, agent: u32, claim: Claim<Name>) {
        for agent in self.tree.claim(agent, claim, &self.names).into_iter().flatten() {
            self.disturb(Part::Agent(agent));
            let depth = self.tree[agent].depth.map(|depth| depth.min(DEEPEST.into()) as u8);
            let posted = std::mem::replace(&mut self.tree.get_mut(agent).posted, depth);
            if posted != depth {
                for position in 0..self.tree[agent].requests.len() {
                    self.repost(self.tree[agent].requests[position], posted, depth);
                }
            }
        }
    }

    fn link_of(&self, item: Item) -> Link {
        match item {
            Item::Request(index) => self.requests.link(index),
            Item::Ending(index) => self.endings[index as usize].fact.link,
        }
    }

    /// Enters an event that names no agent among those that spans can explain.
    fn join(&mut self, item: Item) {
        let link = self.link_of(item);
        let Some(joins) = self.joins.as_deref_mut() else { return };
        let displaced = Joins::add_event(joins, item, link);
        [Some(item), displaced].into_iter().flatten().for_each(|item| self.resolve(item));
    }

    fn resolve(&mut self, item: Item) {
        let link = self.link_of(item);
        let joined = self.joins.as_mut().and_then(|joins| joins.owner(item, link));
        let owner = match item {
            Item::Ending(_) => joined.filter(|&owner| owner != Owner::MAIN),
            Item::Request(index) => {
                let turn = &self.requests[index];
                // Spans of clients before 2.1.139 name no agent, even for a subagent's request.
                let joined = joined.filter(|&owner| owner != Owner::MAIN || turn.role != Role::Agent);
                joined.or((turn.fallback == Fallback::Main).then_some(Owner::MAIN))
            }
        };
        self.assign(item, owner.unwrap_or(Owner::UNKNOWN));
    }

    pub(super) fn assign(&mut self, item: Item, owner: Owner) {
        let previous = std::mem::replace(
            match item {
                Item::Request(index) => &mut self.requests[index].owner,
                Item::Ending(index) => &mut self.endings[index as usize].owner,
            },
            owner,
        );
        if previous == owner {
            return;
        }
        if let Some(agent) = previous.agent() {
            self.tree.remove(agent, item);
            self.disturb(Part::Agent(agent));
        }
        if let Some(agent) = owner.agent() {
            let is_routine = match item {
                Item::Request(index) => self.tree.add_request(agent, index, &self.requests),
                Item::Ending(index) => {
                    self.tree.add_ending(agent, index);
                    false
                }
            };
            if !(is_routine && self.runs.is_running(agent)) {
                self.disturb(Part::Agent(agent));
            }
        }
        match item {
            Item::Request(index) => self.repost(index, self.tree.posted_depth(previous), self.tree.posted_depth(owner)),
            Item::Ending(index) => self.disturb(Part::Ending(index)),
        }
    }

    /// Moves a request's spend from one depth to another.
    fn repost(&mut self, index: u32, from: Depth, to: Depth) {
        let turn = &self.requests[index];
        if from != to {
            self.head.spend.unpost(turn.account, turn.day, from, turn.spent());
            self.head.spend.post(turn.account, turn.day, to, turn.spent());
        }
    }
}
