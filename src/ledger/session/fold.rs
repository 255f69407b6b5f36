//! Folds one fact into a session's spend and tree. The result does not depend on the order of the facts.

use super::joins::{Item, Joins};
use super::spend::DEEPEST;
use super::{End, Owner, Session, Turn, push_frugally};
use crate::facts::{Actor, Amounts, Claim, Ending, Fact, Kind, Measure, Millis, Point, Request, Role, Series, Span};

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
                self.calls.add(at, &call);
                self.stale = true;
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
            self.burn.add_metered(at, point.covers, point.value, self.head.clock.record);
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
        let cost = request.amounts.cost();
        let turn = Turn {
            at,
            cost,
            tokens: Measure::TOKENS.map(|measure| request.amounts[measure].try_into().unwrap_or(u32::MAX)),
            link: request.link,
            duration: request.duration,
            owner: Owner::Unknown,
            account: self.head.spend.account(request.tag, &mut self.names),
            day: request.day,
            depth: None,
            role: request.role,
            costing: request.costing,
            output_known: request.output_known,
            fallback,
        };
        let owner = if fallback == Fallback::Main { Owner::Main } else { named };
        let turn = Turn { depth: self.depth_of(owner), owner, ..turn };
        self.head.spend.post(turn.account, turn.day, turn.depth, turn.spent());
        let index = push_frugally(&mut self.requests, turn) as u32;
        if let Owner::Agent(agent) = owner {
            self.tree.add_request(agent, index, &self.requests);
        }

        self.burn.add_answered(at, cost, self.head.clock.record);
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
            if request.role == Role::Agent {
                self.stale |= self.calls.add_nameless_activity(at, self.runs.derived_at);
            }
            self.join(Item::Request(index));
        }
    }

    pub(super) fn fold_ending(&mut self, at: Millis, fact: Ending) {
        let owner = self.sight(fact.actor, at, at, false);
        let is_named = fact.actor.agent.is_some();
        let index = push_frugally(&mut self.endings, End { at, owner: Owner::Unknown, fact }) as u32;
        self.stale = true;
        if is_named { self.assign(Item::Ending(index), owner) } else { self.join(Item::Ending(index)) }
    }

    fn fold_span(&mut self, at: Millis, span: &Span) {
        let owner = match span.actor.agent.is_some() {
            true => self.sight(span.actor, at - Millis::from(span.duration), at, true),
            false => Owner::Main,
        };
        if self.joins.is_none() {
            self.joins = Some(Box::default());
            let requests = (0..).zip(&self.requests).filter(|(_, turn)| turn.fallback != Fallback::Named);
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
        let Some(agent) = self.tree.mention(actor.agent) else { return Owner::Unknown };
        // More of the same from a running agent changes no run, which keeps a request's cost constant.
        let is_routine = self.tree.extend_life(agent, actor.workflow, from, to) && self.runs.is_running(agent);
        self.stale |= !is_routine;
        self.claim(agent, Claim { parent: actor.parent, from_span, at: to });
        Owner::Agent(agent)
    }

    pub(super) fn claim(&mut self, agent: u32, claim: Claim<crate::facts::Name>) {
        let Some(moved) = self.tree.claim(agent, claim, &self.names) else { return };
        self.stale = true;
        for agent in moved {
            for position in 0..self.tree[agent].requests.len() {
                self.repost(self.tree[agent].requests[position]);
            }
        }
    }

    fn link_of(&self, item: Item) -> crate::facts::Link {
        match item {
            Item::Request(index) => self.requests[index as usize].link,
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
            Item::Ending(_) => joined.filter(|&owner| owner != Owner::Main),
            Item::Request(index) => {
                let turn = &self.requests[index as usize];
                // Spans of clients before 2.1.139 name no agent, even for a subagent's request.
                let joined = joined.filter(|&owner| owner != Owner::Main || turn.role != Role::Agent);
                joined.or((turn.fallback == Fallback::Main).then_some(Owner::Main))
            }
        };
        self.assign(item, owner.unwrap_or(Owner::Unknown));
    }

    pub(super) fn assign(&mut self, item: Item, owner: Owner) {
        let previous = std::mem::replace(
            match item {
                Item::Request(index) => &mut self.requests[index as usize].owner,
                Item::Ending(index) => &mut self.endings[index as usize].owner,
            },
            owner,
        );
        if previous == owner {
            return;
        }
        if let Owner::Agent(agent) = previous {
            self.tree.remove(agent, item);
            self.stale = true;
        }
        match (item, owner) {
            (Item::Request(index), Owner::Agent(agent)) => {
                self.stale |= !(self.tree.add_request(agent, index, &self.requests) && self.runs.is_running(agent));
            }
            (Item::Ending(index), Owner::Agent(agent)) => {
                self.tree.add_ending(agent, index);
                self.stale = true;
            }
            _ => {}
        }
        if let Item::Request(index) = item {
            self.repost(index);
        }
    }

    fn depth_of(&self, owner: Owner) -> super::spend::Depth {
        self.tree.depth_of(owner).map(|depth| depth.min(DEEPEST.into()) as u8)
    }

    /// Moves a request's spend to the depth that its owner now has.
    fn repost(&mut self, index: u32) {
        let depth = self.depth_of(self.requests[index as usize].owner);
        let turn = &mut self.requests[index as usize];
        if turn.depth != depth {
            self.head.spend.unpost(turn.account, turn.day, turn.depth, turn.spent());
            turn.depth = depth;
            self.head.spend.post(turn.account, turn.day, depth, turn.spent());
        }
    }
}
