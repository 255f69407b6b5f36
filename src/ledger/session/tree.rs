//! A session's agents, their parents and their depths.

use std::cmp::Reverse;
use std::ops::Index;

use super::joins::Item;
use super::runs::SILENCE;
use super::spend::Depth;
use super::{OrderedMap, Turns, push_frugally};
use crate::facts::{Claim, Life, Millis, Name, Names};

/// Spend of agents past this many in one session counts with an unknown depth.
pub const MAX_AGENTS: usize = 250_000;

/// The main thread, an agent, or unknown. An enum would be twice the size, in every request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Owner(u32);

impl Owner {
    pub const MAIN: Self = Self(u32::MAX - 1);
    pub const UNKNOWN: Self = Self(u32::MAX);

    pub fn of(agent: u32) -> Self {
        Self(agent)
    }

    pub fn agent(self) -> Option<u32> {
        (self.0 < Self::MAIN.0).then_some(self.0)
    }
}

#[derive(Clone, Default)]
pub struct Agent {
    /// The best word so far on its parent. An agent that is only known as a parent has none.
    pub claim: Option<Claim<Name>>,
    pub parent: Option<u32>,
    pub depth: Option<u32>,
    /// The depth that its requests' spend is posted under.
    pub posted: Depth,
    pub children: Vec<u32>,
    /// In order of time.
    pub requests: Vec<u32>,
    pub endings: Vec<u32>,
    pub workflow: Name,
    /// Its real name, where only a transcript has it.
    pub imported_name: Name,
    /// From its first to its last record in this session.
    pub seen: Option<(Millis, Millis)>,
    pub elsewhere: Option<Box<Elsewhere>>,
    has_news: bool,
}

/// What the other sessions of an agent know.
#[derive(Clone, Default)]
pub struct Elsewhere {
    pub sessions: Vec<Name>,
    pub life: Option<Life>,
}

impl Agent {
    pub fn life_elsewhere(&self) -> Option<Life> {
        self.elsewhere.as_ref()?.life
    }
}

#[derive(Clone, Default)]
pub struct Tree {
    agents: OrderedMap<Name, Agent>,
    /// Agents from here on have not been looked for in other sessions.
    announced: u32,
    /// Agents that other sessions have too, and that have changed.
    news: Vec<u32>,
    unplaced: u64,
}

impl Index<u32> for Tree {
    type Output = Agent;
    fn index(&self, agent: u32) -> &Agent {
        &self.agents[agent as usize]
    }
}

impl Tree {
    pub fn is_empty(&self) -> bool {
        self.agents.is_empty()
    }

    pub fn len(&self) -> usize {
        self.agents.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Agent)> {
        (0..).zip(self.agents.values())
    }

    pub fn id(&self, agent: u32) -> Name {
        self.agents.get_index(agent as usize).map_or(Name::NONE, |(id, _)| *id)
    }

    pub fn find(&self, id: Name) -> Option<u32> {
        self.agents.get_index_of(&id).map(|agent| agent as u32)
    }

    pub fn get_mut(&mut self, agent: u32) -> &mut Agent {
        &mut self.agents[agent as usize]
    }

    pub fn mention(&mut self, id: Name) -> Option<u32> {
        if !id.is_some() {
            return None;
        }
        self.find(id).or_else(|| {
            if self.agents.len() >= MAX_AGENTS {
                self.unplaced += 1;
                return None;
            }
            if self.agents.len() == self.agents.capacity() {
                self.agents.reserve_exact(1 + self.agents.len() / 4);
            }
            Some(self.agents.insert_full(id, Agent::default()).0 as u32)
        })
    }

    pub fn posted_depth(&self, owner: Owner) -> Depth {
        owner.agent().map_or((owner == Owner::MAIN).then_some(0), |agent| self[agent].posted)
    }

    /// Returns whether this only adds to the end of the life of an agent that is not a workflow's.
    pub fn extend_life(&mut self, index: u32, workflow: Name, from: Millis, to: Millis) -> bool {
        let agent = self.changing(index);
        let at_the_end = agent.seen.is_some_and(|(first, last)| first <= from && (last..last + SILENCE).contains(&to));
        agent.seen = Some(agent.seen.map_or((from, to), |(first, last)| (first.min(from), last.max(to))));
        if !agent.workflow.is_some() {
            agent.workflow = workflow;
        }
        at_the_end && !agent.workflow.is_some()
    }

    /// Returns whether it soon follows the latest request of an agent that is not a workflow's.
    pub fn add_request(&mut self, index: u32, request: u32, turns: &Turns) -> bool {
        let order = |&request: &u32| (turns[request].at, turns[request].amounts().prompt(), turns[request].amounts());
        let agent = self.changing(index);
        let last = push_frugally(&mut agent.requests, request);
        let requests = &mut agent.requests;
        if last > 0 && order(&requests[last - 1]) > order(&request) {
            let place = requests[..last].partition_point(|other| order(other) <= order(&request));
            requests[place..].rotate_right(1);
            return false;
        }
        let at = |place: usize| turns[requests[place]].at;
        last > 0 && at(last) < at(last - 1) + SILENCE && !agent.workflow.is_some()
    }

    pub fn add_ending(&mut self, agent: u32, ending: u32) {
        push_frugally(&mut self.changing(agent).endings, ending);
    }

    pub fn remove(&mut self, agent: u32, item: Item) {
        let agent = self.changing(agent);
        match item {
            Item::Request(index) => agent.requests.retain(|&request| request != index),
            Item::Ending(index) => agent.endings.retain(|&ending| ending != index),
        }
    }

    /// Keeps the claim if it is the best so far: a span's, then the earliest. If that changes the parent, it
    /// returns the agents whose depth or children may have changed.
    pub fn claim(&mut self, agent: u32, claim: Claim<Name>, names: &Names) -> Option<Vec<u32>> {
        let rank = |claim: Claim<Name>| (claim.from_span, Reverse(claim.at));
        let previous = self[agent].claim;
        if previous.is_some_and(|best| {
            rank(best).cmp(&rank(claim)).then_with(|| names.get(best.parent).cmp(names.get(claim.parent))).is_ge()
        }) {
            return None;
        }
        self.changing(agent).claim = Some(claim);
        if previous.is_some_and(|best| best.parent == claim.parent) {
            return None;
        }

        let parent = self.mention(claim.parent);
        let former = std::mem::replace(&mut self.get_mut(agent).parent, parent);
        if let Some(former) = former {
            self.get_mut(former).children.retain(|&child| child != agent);
        }
        // The subtree loses its depths first, so that a parent inside it (a cycle) gives it none back.
        let mut moved = self.set_depth(agent, None);
        let depth = match parent {
            Some(parent) => {
                push_frugally(&mut self.get_mut(parent).children, agent);
                self[parent].depth.map(|depth| depth + 1)
            }
            None => (!claim.parent.is_some()).then_some(1),
        };
        moved.extend(self.set_depth(agent, depth).into_iter().chain([agent]).chain(former).chain(parent));
        Some(moved)
    }

    fn set_depth(&mut self, root: u32, depth: Option<u32>) -> Vec<u32> {
        let (mut moved, mut stack) = (Vec::new(), vec![(root, depth)]);
        while let Some((index, depth)) = stack.pop() {
            let agent = self.get_mut(index);
            if std::mem::replace(&mut agent.depth, depth) != depth {
                stack.extend(agent.children.iter().map(|&child| (child, depth.map(|depth| depth + 1))));
                moved.push(index);
            }
        }
        moved
    }

    /// Combines the value of each of these agents, which are in order, into its parent's, children first. The members
    /// of a cycle pass nothing on.
    pub fn roll_up<T: Copy>(&self, agents: &[u32], values: &mut [T], combine: impl Fn(T, T) -> T) {
        let parents: Vec<_> = agents.iter().map(|&agent| agents.binary_search(&self[agent].parent?).ok()).collect();
        let mut waiting = vec![0_u32; agents.len()];
        parents.iter().flatten().for_each(|&parent| waiting[parent] += 1);
        let mut ready: Vec<usize> = (0..waiting.len()).filter(|&place| waiting[place] == 0).collect();
        while let Some(place) = ready.pop() {
            let Some(parent) = parents[place] else { continue };
            values[parent] = combine(values[parent], values[place]);
            waiting[parent] -= 1;
            if waiting[parent] == 0 {
                ready.push(parent);
            }
        }
    }

    fn changing(&mut self, index: u32) -> &mut Agent {
        let agent = &mut self.agents[index as usize];
        if agent.elsewhere.is_some() && !std::mem::replace(&mut agent.has_news, true) {
            self.news.push(index);
        }
        agent
    }

    /// The next agent to tell other sessions of, and whether it is new to this one.
    pub fn next_news(&mut self) -> Option<(u32, bool)> {
        if (self.announced as usize) < self.agents.len() {
            self.announced += 1;
            return Some((self.announced - 1, true));
        }
        let agent = self.news.pop()?;
        self.get_mut(agent).has_news = false;
        Some((agent, false))
    }

    pub fn take_unplaced(&mut self) -> u64 {
        std::mem::take(&mut self.unplaced)
    }
}
