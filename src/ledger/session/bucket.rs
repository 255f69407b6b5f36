//! Keeps metrics with no session id from counting the money that their installation's sessions report as events.

use super::Session;
use super::booking::{Counter, Postings};
use super::spend::Spend;
use crate::facts::{Amounts, Tag};

impl Spend {
    /// For a bucket that booked metrics before a session reported the same money as events. Returns the part of the
    /// session's posting that is still to be added to the counters.
    pub(super) fn absorb(&mut self, tag: Tag, counter: Counter, mut amounts: Amounts) -> Amounts {
        let in_bucket = self.is_bucket;
        if let Some(account) = self.accounts.iter_mut().find(|account| account.tag == tag) {
            let own = account.events + (account.metrics(in_bucket) - account.events);
            if counter == Counter::Spend {
                account.booked -= amounts.take(account.booked - own);
            } else {
                let mut counted = amounts.take(account.depths.iter().map(|row| row.booked).sum::<Amounts>() - own);
                account.depths.iter_mut().for_each(|row| row.booked -= counted.take(row.booked - row.events));
            }
        }
        // What it booked under other labels holds the total up, so the rest must wait for the total to rise.
        let is_spend = counter == Counter::Spend;
        let booked = if is_spend { self.booked() } else { self.booked_by_depth() };
        let put_off = amounts.take(booked - (self.total() + self.owed(is_spend)));
        match self.owed.iter_mut().find(|posting| (posting.0, posting.1) == (tag, counter)) {
            Some((.., owed)) => *owed += put_off,
            None if put_off.is_zero() => {}
            None => self.owed.push((tag, counter, put_off)),
        }
        amounts
    }

    fn owed(&self, is_spend: bool) -> Amounts {
        self.owed.iter().filter(|posting| (posting.1 == Counter::Spend) == is_spend).map(|posting| posting.2).sum()
    }

    /// Makes the postings that were put off, as far as the total allows, and returns the rise that is left.
    pub(super) fn pay_owed(&mut self, is_spend: bool, total: Amounts, postings: &mut Postings) -> Amounts {
        let mut rise = total + self.owed(is_spend) - if is_spend { self.booked() } else { self.booked_by_depth() };
        for (tag, counter, owed) in self.owed.iter_mut().filter(|posting| (posting.1 == Counter::Spend) == is_spend) {
            postings.extend(Some((*tag, *counter, owed.take(rise.take(*owed)))).filter(|posting| !posting.2.is_zero()));
        }
        self.owed.retain(|posting| !posting.2.is_zero());
        rise
    }
}

impl Session {
    /// Tells the installation's bucket how much event spend no metrics of this session match.
    pub(in crate::ledger) fn report_unmatched(&mut self, bucket: &mut Session) {
        let mut shortfall = self.head.spend.shortfall();
        for index in 0..self.head.spend.accounts.len() {
            let account = &mut self.head.spend.accounts[index];
            let unmatched = shortfall.take(account.events - account.metrics(false));
            let (tag, told) = (account.tag, std::mem::replace(&mut account.unmatched, unmatched));
            if told != unmatched {
                let tag = bucket.adopt(tag, self);
                let theirs = bucket.head.spend.account(tag, &mut bucket.names);
                let theirs = &mut bucket.head.spend.accounts[usize::from(theirs)].unmatched;
                *theirs = *theirs + unmatched - told;
                (self.changed, bucket.changed) = (true, true);
            }
        }
    }

    /// Another session's tag, in this one's names.
    pub(super) fn adopt(&mut self, tag: Tag, from: &Session) -> Tag {
        let [labels, source, agent_name, model] =
            [tag.labels, tag.source, tag.agent_name, tag.model].map(|name| self.names.intern(from.names.get(name)));
        Tag { labels, source, agent_name, model }
    }
}
