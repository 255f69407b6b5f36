//! People are stored once, and everything else refers to them by number, so that one can be erased.

use foldhash::HashMap;

use super::{Archive, Ledger, Result, Session};

/// Stands for a person who was erased.
pub const FORGOTTEN: &str = "forgotten";

/// What no stored checkpoint holds yet, each with the commit that did it.
#[derive(Default)]
pub struct People {
    /// `None` hides a stored name that has been forgotten since.
    numbers: HashMap<String, (Option<u64>, u64)>,
    forgotten: Vec<(u64, u64)>,
}

impl People {
    pub fn censor(&self, session: &mut Session) {
        if self.forgotten.iter().any(|&(person, _)| person == session.person()) {
            session.forget_person();
        }
    }

    pub fn added_after(&self, seq: u64) -> Vec<(u64, String)> {
        let added = self.numbers.iter().filter(|(_, (_, at))| *at > seq);
        added.filter_map(|(name, (number, _))| Some(((*number)?, name.clone()))).collect()
    }

    pub fn forgotten_after(&self, seq: u64) -> Vec<u64> {
        self.forgotten.iter().filter(|(_, at)| *at > seq).map(|(person, _)| *person).collect()
    }

    pub fn stored(&mut self, seq: u64) {
        self.numbers.retain(|_, (_, at)| *at > seq);
        self.forgotten.retain(|(_, at)| *at > seq);
    }
}

impl Ledger {
    fn known_person(&self, name: &str, archive: &mut dyn Archive) -> Result<Option<u64>> {
        match self.people.numbers.get(name) {
            Some((number, _)) => Ok(*number),
            None => archive.person(name),
        }
    }

    /// Numbers start at 1 and are never used again.
    pub(super) fn person(&mut self, name: &str, archive: &mut dyn Archive) -> Result<u64> {
        if let Some(number) = self.known_person(name, archive)? {
            return Ok(number);
        }
        self.state.people_numbered += 1;
        self.people.numbers.insert(name.into(), (Some(self.state.people_numbered), self.seq));
        Ok(self.state.people_numbered)
    }

    pub(super) fn forget(&mut self, name: &str, archive: &mut dyn Archive) -> Result {
        let Some(person) = self.known_person(name, archive)? else { return Ok(()) };
        self.people.numbers.insert(name.into(), (None, self.seq));
        self.people.forgotten.push((person, self.seq));
        self.state.fleet.forget(person);
        for session in self.sessions.values_mut().filter(|session| session.person() == person) {
            session.forget_person();
        }
        Ok(())
    }
}
