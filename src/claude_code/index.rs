//! Where the keys that we read are among a record's attributes.
//!
//! Most of a record's attributes are the last record's, so an index is carried over, with whatever it has hashed.

use super::{Key, Label};
use crate::facts::Id;
use crate::otlp::{Attribute, Value};

/// Where each known key is in a list, counted from 1.
pub type Places = [u16; Key::ALL.len()];

/// The keys that a point's [`crate::facts::Tag`] is read from, besides the sender's.
const OF_TAG: [Key; 4] = [Key::Model, Key::CanonicalModel, Key::QuerySource, Key::AgentName];

struct Entry {
    key: Option<Key>,
    /// The place that the key had before: a list can hold it twice.
    shadowed: u16,
    /// How much of the sender's description this attribute and those before it make.
    described: usize,
}

pub struct Index {
    pub places: Places,
    entries: Vec<Entry>,
    /// The running sum of the attributes' hashes, as far as it has been asked for.
    sums: Vec<u64>,
    /// The attributes that describe the sender, as they were sent: a cheap way to see a change of sender.
    description: Vec<u8>,
    tag_changed: bool,
}

/// How a record differs from the one that was indexed before it.
pub struct Changes {
    pub sender: bool,
    pub tag: bool,
}

impl Index {
    pub fn new() -> Self {
        let (entries, description) = (Vec::with_capacity(32), Vec::with_capacity(384));
        Self { places: [0; Key::ALL.len()], entries, sums: Vec::new(), description, tag_changed: false }
    }

    /// Forgets all but the first `kept` attributes.
    pub fn truncate(&mut self, kept: usize) {
        self.sums.truncate(kept);
        for entry in self.entries.drain(kept.min(self.entries.len())..).rev() {
            if let Some(key) = entry.key {
                self.places[key as usize] = entry.shadowed;
                self.tag_changed |= OF_TAG.contains(&key);
            }
        }
    }

    /// Takes in those of a record's attributes that it does not have yet.
    pub fn complete(&mut self, own: &[Attribute], labels: &[Label]) -> Changes {
        let (mut described, mut sender) = (self.entries.last().map_or(0, |entry| entry.described), false);
        for (place, attribute) in (1..).zip(own).skip(self.entries.len()) {
            let key = Key::find(attribute.key);
            let shadowed = key.map_or(0, |key| std::mem::replace(&mut self.places[key as usize], place));
            self.tag_changed |= key.is_some_and(|key| OF_TAG.contains(&key));
            let label = || labels.iter().position(|label| attribute.key == label.attribute.as_bytes());
            if let Some(which) =
                key.filter(|key| key.is_of_sender()).map(|key| key as usize).or_else(|| Some(Key::ALL.len() + label()?))
            {
                let heading = ((which as u64) << 32 | attribute.encoded().len() as u64).to_le_bytes();
                for part in [&heading, attribute.encoded()] {
                    if !self.description[described..].starts_with(part) {
                        self.description.truncate(described);
                        self.description.extend_from_slice(part);
                        sender = true;
                    }
                    described += part.len();
                }
            }
            self.entries.push(Entry { key, shadowed, described });
        }
        sender |= described < self.description.len();
        self.description.truncate(described);
        Changes { sender, tag: std::mem::take(&mut self.tag_changed) }
    }

    /// A hash of the attributes that depends neither on their order nor on the encoding.
    pub fn fingerprint(&mut self, own: &[Attribute]) -> u64 {
        let mut sum = self.sums.last().copied().unwrap_or(0);
        self.sums.reserve(own.len().max(16) - self.sums.len());
        for attribute in &own[self.sums.len()..] {
            sum = sum.wrapping_add(hash(attribute.key, attribute.value()));
            self.sums.push(sum);
        }
        sum
    }
}

/// One attribute's part of a fingerprint.
pub fn hash(key: &[u8], value: Value) -> u64 {
    let key = Id::seeded(0, key).bits();
    let number = match value {
        Value::Text(text) => return Id::seeded(key, &text).bits(),
        Value::Int(number) => (number as f64).to_bits(),
        Value::Double(number) => number.to_bits(),
        Value::Bool(flag) => 1 + u64::from(flag),
        Value::Empty | Value::Other => 0,
    };
    Id::of_parts([key, number]).bits()
}
