//! Imports are a third ledger, used only where live data is absent. They are folded into a copy of the session
//! that is made for reading, so no counter ever sees them.

mod totals;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::fold::Fallback;
use super::joins::Item;
use super::{Owner, Session};
use crate::facts::{Actor, Amounts, Claim, Ending, Id, ImportedItem, Measure, Millis, Request, Role, SECOND};
use totals::Dated;

/// A transcript and an event time the same thing within this of each other.
const SAME_MOMENT: Millis = 2 * SECOND;

/// The live requests that no imported one has matched yet.
#[derive(Default)]
struct Unmatched {
    /// `None` where a gateway gave several requests one id.
    by_id: HashMap<Id, Option<u32>>,
    /// Where ids do not help, the three prompt counts are nearly as good. Keyed with no id, it holds all requests.
    by_size: HashMap<(Amounts, Option<Option<Id>>), Vec<u32>>,
    taken: Vec<bool>,
}

fn size(mut amounts: Amounts) -> Amounts {
    (amounts[Measure::Cost], amounts[Measure::Output]) = (0, 0);
    amounts
}

impl Unmatched {
    fn of(session: &Session) -> Self {
        let mut unmatched = Self { taken: vec![false; session.requests.len() as usize], ..Self::default() };
        let mut latest_first: Vec<_> = session.requests.iter().collect();
        latest_first.sort_unstable_by_key(|(_, turn)| std::cmp::Reverse((turn.at, turn.amounts())));
        for (index, turn) in latest_first {
            if let Some(id) = turn.id {
                unmatched.by_id.entry(id).and_modify(|only| *only = None).or_insert(Some(index));
            }
            for id in [None, Some(turn.id)] {
                unmatched.by_size.entry((size(turn.amounts()), id)).or_default().push(index);
            }
        }
        unmatched
    }

    fn take(&mut self, request: &Request, id_is_unique: bool) -> Option<u32> {
        let id = request.link.request;
        let mut claim = |index: &u32| !std::mem::replace(&mut self.taken[*index as usize], true);
        let same_id = id.filter(|_| id_is_unique).and_then(|id| *self.by_id.get(&id)?);
        same_id.filter(&mut claim).or_else(|| {
            let keys = if id.is_some() { [Some(id), Some(None)] } else { [None, None] };
            keys.into_iter().find_map(|key| {
                let candidates = self.by_size.get_mut(&(size(request.amounts), key))?;
                std::iter::from_fn(|| candidates.pop()).find(&mut claim)
            })
        })
    }
}

impl Session {
    /// The session as it is to be read at journal time `now`.
    pub(in crate::ledger) fn with_imports(&self, now: Millis) -> Cow<'_, Self> {
        if self.imports.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut view = Self { past: None, ..self.clone() };
        let mut imports: Vec<_> = std::mem::take(&mut view.imports).into_iter().collect();
        imports.sort_unstable_by_key(|(key, (at, _))| (*at, *key));
        // A transcript can date a request a little after the expired event that it would have matched.
        let horizon = self.head.remains.as_ref().filter(|_| self.has_live_spend()).map(|remains| remains.horizon);
        imports.retain(|(_, (at, _))| horizon.is_none_or(|horizon| *at > horizon + SAME_MOMENT));
        let (mut requests, mut totals, mut endings) = (Vec::new(), Vec::new(), Vec::new());
        for (_, (at, imported)) in imports {
            match imported.item {
                ImportedItem::Request(total) if total.role == Role::Remainder => totals.push((at, total)),
                ImportedItem::Request(request) => requests.push((at, request)),
                ImportedItem::Ending(ending) => endings.push((at, ending)),
            }
        }
        let remainders = self.share_out(&mut requests, totals);
        view.fill_in_requests(requests);
        // Live data has the side requests that a remainder stands for.
        for (at, remainder) in remainders.iter().filter(|_| !self.has_live_spend()) {
            view.fold_request(*at, remainder);
        }
        view.fill_in_endings(endings);
        view.derive(now);
        Cow::Owned(view)
    }

    fn has_live_spend(&self) -> bool {
        self.head.signals.events || self.head.signals.metrics
    }

    /// Brings the requests' costs to the client's totals, and returns what those hold besides.
    fn share_out(&self, requests: &mut [Dated], totals: Vec<Dated>) -> Vec<Dated> {
        let mut by_model = BTreeMap::<&str, (Vec<&mut Dated>, Vec<Dated>)>::new();
        for (at, mut total) in totals {
            let model = self.names.get(total.tag.model);
            let expired = self.expired_shares().iter().filter(|share| share.model == model);
            total.amounts -= expired.map(|share| share.spent.amounts).sum();
            by_model.entry(model).or_default().1.push((at, total));
        }
        for request in requests {
            if let Some((requests, _)) = by_model.get_mut(self.names.get(request.1.tag.model)) {
                requests.push(request);
            }
        }
        by_model.into_values().flat_map(|(mut requests, totals)| totals::share_out(&mut requests, totals)).collect()
    }

    fn fill_in_requests(&mut self, imported: Vec<Dated>) {
        let mut uses = HashMap::<Id, u32>::default();
        imported
            .iter()
            .filter_map(|(_, request)| request.link.request)
            .for_each(|id| *uses.entry(id).or_default() += 1);
        let (mut live, mut missing) = (Unmatched::of(self), Vec::new());
        // The spans have said all they can; what they left open is now the transcript's to say.
        self.joins = None;
        for (at, request) in imported {
            let id_is_unique = request.link.request.and_then(|id| uses.get(&id)) == Some(&1);
            if let Some(index) = live.take(&request, id_is_unique) {
                self.explain(index, &request);
            } else {
                missing.push((at, request));
            }
        }
        self.defer_to_metrics(&mut missing);
        for (at, request) in missing {
            self.fold_request(at, &request);
            self.name_agent(&request);
        }
        self.names_agents = true;
    }

    /// Gives a live request the agent, parent and name that it lacked.
    fn explain(&mut self, index: u32, request: &Request) {
        let turn = &self.requests[index];
        let is_open = turn.fallback != Fallback::Named && turn.owner.agent().is_none();
        let (start, at) = (turn.start(), turn.at);
        if let Some(agent) = self.fill_in_agent(request.actor).filter(|_| is_open) {
            self.tree.extend_life(agent, request.actor.workflow, start, at);
            self.assign(Item::Request(index), Owner::of(agent));
        }
        self.name_agent(request);
    }

    /// Its claim is dated last, so that any live one stands.
    fn fill_in_agent(&mut self, actor: Actor) -> Option<u32> {
        let agent = self.tree.mention(actor.agent)?;
        self.claim(agent, Claim { parent: actor.parent, from_span: false, at: Millis::MAX });
        Some(agent)
    }

    fn name_agent(&mut self, request: &Request) {
        if let Some(agent) = self.tree.find(request.actor.agent) {
            self.tree.get_mut(agent).imported_name = request.tag.agent_name;
        }
    }

    /// Where live metrics cover the imported requests, the metrics' cost stands, and the estimates only divide it.
    fn defer_to_metrics(&self, missing: &mut [Dated]) {
        let (metered, imported) =
            (self.head.spend.excess(), missing.iter().map(|(_, request)| request.amounts).sum::<Amounts>());
        let is_covered = metered.cost() > 0 && metered.prompt() >= imported.prompt();
        if !is_covered || (metered.prompt() > imported.prompt() && imported.cost() <= metered.cost()) {
            return;
        }
        let mut requests: Vec<_> = missing.iter_mut().map(|(_, request)| request).collect();
        totals::divide(metered.cost(), &mut requests, |request| request.amounts.cost());
    }

    fn fill_in_endings(&mut self, imported: Vec<(Millis, Ending)>) {
        let nameless = (0..).zip(&self.endings).filter(|(_, end)| end.owner == Owner::UNKNOWN);
        let mut nameless: BTreeSet<(Millis, u32)> = nameless.map(|(index, end)| (end.at, index)).collect();
        for (at, ending) in imported {
            let Some(agent) = self.fill_in_agent(ending.actor).filter(|&agent| self.tree[agent].endings.is_empty())
            else {
                continue;
            };
            // The transcript's clock can be a little ahead of the event that the same answer led to.
            let at = self.life(&self.tree[agent]).map_or(at, |life| at.max(life.last_turn.unwrap_or(at)));
            let near = nameless.range((at, 0)..=(at + SAME_MOMENT, u32::MAX));
            match near.take(64).find(|(_, index)| self.endings[*index as usize].fact.outcome == ending.outcome).copied()
            {
                Some(live) => {
                    nameless.remove(&live);
                    self.assign(Item::Ending(live.1), Owner::of(agent));
                }
                None => {
                    self.tree.extend_life(agent, ending.actor.workflow, at, at);
                    let index = self.endings.len() as u32;
                    self.endings.push(super::End { at, owner: Owner::UNKNOWN, fact: ending });
                    self.assign(Item::Ending(index), Owner::of(agent));
                }
            }
        }
    }
}
