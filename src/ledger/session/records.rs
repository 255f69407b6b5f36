//! Requests and endings, as a session keeps them in memory.

use super::{Owner, Spent, fold, spend};
use crate::facts::{Amounts, Costing, Day, Ending, Link, Millis, Role};

/// An answered request.
#[derive(Clone)]
pub struct Turn {
    pub at: Millis,
    pub(super) cost: u64,
    pub(super) tokens: [u32; 4],
    pub(super) link: Link,
    pub duration: u32,
    pub owner: Owner,
    pub account: u16,
    pub day: Day,
    /// The depth that its spend is posted under.
    pub(super) depth: spend::Depth,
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
pub struct End {
    pub at: Millis,
    pub owner: Owner,
    pub fact: Ending,
}
