//! Requests and endings, as a session keeps them in memory.

use std::ops::{Index, IndexMut};

use super::{Owner, Spent, fold, push_frugally};
use crate::facts::{Amounts, Costing, Day, Ending, Id, Link, Millis, Role};

/// Requests are most of a collector's memory. In blocks of one size they are never copied, and leave no holes.
const BLOCK: usize = 16;

/// An answered request.
#[derive(Clone)]
pub struct Turn {
    pub at: Millis,
    pub(super) cost: u64,
    pub(super) tokens: [u32; 4],
    pub(super) id: Option<Id>,
    pub duration: u32,
    pub owner: Owner,
    pub account: u16,
    pub day: Day,
    pub role: Role,
    pub(super) costing: Costing,
    pub output_known: bool,
    /// Whose it is if no span says. An agent here was named by the event, which no span overrules.
    pub(super) fallback: fold::Fallback,
}

impl Turn {
    pub fn amounts(&self) -> Amounts {
        let [input, output, cache_read, cache_creation] = self.tokens.map(u64::from);
        Amounts([self.cost, input, output, cache_read, cache_creation])
    }

    pub fn spent(&self) -> Spent {
        Spent {
            amounts: self.amounts(),
            requests: u32::from(self.role != Role::Remainder),
            unpriced: u32::from(self.costing == Costing::Unknown),
            blind: u32::from(!self.output_known),
            estimated: if self.costing == Costing::Estimated { self.cost } else { 0 },
        }
    }

    pub fn start(&self) -> Millis {
        self.at - Millis::from(self.duration)
    }
}

#[derive(Clone)]
struct Block {
    latest: Millis,
    turns: Vec<Turn>,
}

/// A session's requests, in order of arrival.
#[derive(Clone, Default)]
pub struct Turns {
    blocks: Vec<Block>,
    len: u32,
    /// The span that each is inside, up to the last that has one. With traces off, none has.
    spans: Vec<Option<Id>>,
}

impl Turns {
    pub fn len(&self) -> u32 {
        self.len
    }

    /// Returns its place.
    pub(super) fn push(&mut self, turn: Turn, span: Option<Id>) -> u32 {
        let place = self.len as usize;
        if place.is_multiple_of(BLOCK) {
            push_frugally(&mut self.blocks, Block { latest: turn.at, turns: Vec::with_capacity(BLOCK) });
        }
        let block = &mut self.blocks[place / BLOCK];
        block.latest = block.latest.max(turn.at);
        block.turns.push(turn);
        if span.is_some() {
            self.spans.resize(place, None);
            self.spans.push(span);
        }
        self.len += 1;
        place as u32
    }

    pub(super) fn link(&self, place: u32) -> Link {
        Link { request: self[place].id, span: self.spans.get(place as usize).copied().flatten() }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Turn)> {
        (0..).zip(self.blocks.iter().flat_map(|block| &block.turns))
    }

    pub fn after(&self, time: Millis) -> impl Iterator<Item = &Turn> {
        let blocks = self.blocks.iter().filter(move |block| block.latest > time);
        blocks.flat_map(|block| &block.turns).filter(move |turn| turn.at > time)
    }
}

impl Index<u32> for Turns {
    type Output = Turn;
    fn index(&self, place: u32) -> &Turn {
        &self.blocks[place as usize / BLOCK].turns[place as usize % BLOCK]
    }
}

impl IndexMut<u32> for Turns {
    fn index_mut(&mut self, place: u32) -> &mut Turn {
        &mut self.blocks[place as usize / BLOCK].turns[place as usize % BLOCK]
    }
}

#[derive(Clone)]
pub struct End {
    pub at: Millis,
    pub owner: Owner,
    pub fact: Ending,
}

impl End {
    pub fn start(&self) -> Millis {
        self.at - Millis::from(self.fact.duration)
    }
}
