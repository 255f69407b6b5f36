//! A record's attributes, as typed values.

use std::borrow::Cow;

use super::{Key, Label, MAX_TEXT_BYTES, Reason, Rejection};
use crate::facts::NANOS_PER_USD;
use crate::otlp::{Attribute, Value};

/// Where each known key is in a list, counted from 1.
type Places = [u16; Key::ALL.len()];

/// What a resource says, decoded once however many records it has.
pub struct Resource {
    places: Places,
    values: Vec<Value<'static>>,
    /// One for each of the operator's labels.
    labels: Vec<Value<'static>>,
}

impl Resource {
    pub fn new(attributes: &[Attribute], labels: &[Label]) -> Self {
        let owned = |value| match value {
            // One byte more than may be kept is enough to reject it.
            Value::Text(text) => Value::Text(text[..text.len().min(MAX_TEXT_BYTES + 1)].to_vec().into()),
            Value::Empty => Value::Empty,
            Value::Bool(flag) => Value::Bool(flag),
            Value::Int(number) => Value::Int(number),
            Value::Double(number) => Value::Double(number),
            Value::Other => Value::Other,
        };
        let (mut places, mut values) = ([0; Key::ALL.len()], Vec::with_capacity(8));
        for (key, attribute) in attributes.iter().filter_map(|attribute| Some((Key::find(attribute.key)?, attribute))) {
            let value = attribute.value();
            if is_present(&value) {
                values.push(owned(value));
                places[key as usize] = values.len() as u16;
            }
        }
        Self { places, values, labels: labels.iter().map(|label| owned(named(attributes, label))).collect() }
    }
}

fn named<'a>(attributes: &[Attribute<'a>], label: &Label) -> Value<'a> {
    attributes.iter().rfind(|found| found.key == label.attribute.as_bytes()).map_or(Value::Empty, Attribute::value)
}

fn borrowed<'a>(value: Option<&'a Value<'static>>) -> Value<'a> {
    match value {
        Some(Value::Text(text)) => Value::Text(Cow::Borrowed(text)),
        other => other.cloned().unwrap_or(Value::Empty),
    }
}

/// The attributes of a record, and behind them those of its resource.
pub struct Attributes<'a> {
    pub own: &'a [Attribute<'a>],
    places: Places,
    resource: &'a Resource,
}

impl<'a> Attributes<'a> {
    /// `sender` is filled with those that describe the sender, as they were sent: a cheap way to see a change of sender.
    pub fn new(own: &'a [Attribute<'a>], resource: &'a Resource, labels: &[Label], sender: &mut Vec<u8>) -> Self {
        let mut places = [0; Key::ALL.len()];
        sender.clear();
        for (place, attribute) in (1..).zip(own) {
            let key = Key::find(attribute.key);
            if let Some(key) = key {
                places[key as usize] = place;
            }
            let label = || labels.iter().position(|label| attribute.key == label.attribute.as_bytes());
            if let Some(which) =
                key.filter(|key| key.is_of_sender()).map(|key| key as usize).or_else(|| Some(Key::ALL.len() + label()?))
            {
                sender.extend_from_slice(&((which as u64) << 32 | attribute.encoded().len() as u64).to_le_bytes());
                sender.extend_from_slice(attribute.encoded());
            }
        }
        Self { own, places, resource }
    }

    #[inline]
    pub fn value(&self, key: Key) -> Value<'a> {
        let place = |places: &Places| usize::from(places[key as usize]).wrapping_sub(1);
        let own = self.own.get(place(&self.places)).map(Attribute::value).filter(is_present);
        own.unwrap_or_else(|| borrowed(self.resource.values.get(place(&self.resource.places))))
    }

    /// The resource's value, if the record has none of its own.
    pub fn inherited(&self, key: Key) -> Option<Value<'a>> {
        (self.places[key as usize] == 0 && self.resource.places[key as usize] != 0).then(|| self.value(key))
    }

    /// The value of the operator's label at `place` in their list.
    pub fn label(&self, place: usize, label: &Label) -> Value<'a> {
        Some(named(self.own, label)).filter(is_present).unwrap_or_else(|| borrowed(self.resource.labels.get(place)))
    }

    pub fn is(&self, key: Key, text: &str) -> bool {
        matches!(self.value(key), Value::Text(found) if *found == *text.as_bytes())
    }

    pub fn text(&self, key: Key) -> Result<Cow<'a, str>, Rejection> {
        text(self.value(key)).map_err(|reason| reason.at(key.name()))
    }

    pub fn flag(&self, key: Key) -> Result<Option<bool>, Rejection> {
        match self.value(key) {
            Value::Empty => Ok(None),
            Value::Bool(flag) => Ok(Some(flag)),
            Value::Text(text) if matches!(&*text, b"true" | b"false") => Ok(Some(*text == *b"true")),
            _ => Err(Reason::WrongType.at(key.name())),
        }
    }

    pub fn count(&self, key: Key, most: f64) -> Result<Option<u64>, Rejection> {
        scaled(&self.value(key), 1.0, most).map_err(|reason| reason.at(key.name()))
    }

    pub fn nanodollars(&self, key: Key, most_usd: f64) -> Result<Option<u64>, Rejection> {
        scaled(&self.value(key), NANOS_PER_USD, most_usd).map_err(|reason| reason.at(key.name()))
    }

    /// A duration is never worth losing a record's spend for: a laptop's clock can step backwards.
    pub fn duration(&self) -> u32 {
        self.count(Key::DurationMs, u32::MAX.into()).ok().flatten().unwrap_or(0) as u32
    }
}

fn is_present(value: &Value) -> bool {
    !matches!(value, Value::Empty) && !matches!(value, Value::Text(text) if text.is_empty())
}

/// A number in any of the client's encodings, times `scale` and rounded.
pub fn scaled(value: &Value, scale: f64, most: f64) -> Result<Option<u64>, Reason> {
    let number = match value {
        Value::Empty => return Ok(None),
        Value::Int(number) => *number as f64,
        Value::Double(number) => *number,
        Value::Text(text) => str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(Reason::WrongType)?,
        Value::Bool(_) | Value::Other => return Err(Reason::WrongType),
    };
    match number {
        _ if number.is_nan() => Err(Reason::NotANumber),
        _ if number < 0.0 => Err(Reason::Negative),
        _ if number > most => Err(Reason::TooLarge),
        _ => Ok(Some((number * scale).round() as u64)),
    }
}

/// A value as text that is safe to keep: control characters, which could steer a terminal or split a key, are replaced.
pub fn text(value: Value<'_>) -> Result<Cow<'_, str>, Reason> {
    let bytes = match value {
        Value::Text(bytes) if bytes.len() > MAX_TEXT_BYTES => return Err(Reason::TooLong),
        Value::Text(bytes) => bytes,
        Value::Empty => return Ok(Cow::Borrowed("")),
        Value::Int(number) => return Ok(number.to_string().into()),
        Value::Double(number) => return Ok(number.to_string().into()),
        Value::Bool(flag) => return Ok(flag.to_string().into()),
        Value::Other => return Err(Reason::WrongType),
    };
    if let Cow::Borrowed(bytes) = bytes
        && bytes.iter().fold(true, |plain, byte| plain & (b' '..=b'~').contains(byte))
        && let Ok(text) = str::from_utf8(bytes)
    {
        return Ok(Cow::Borrowed(text));
    }
    let is_control = |found: char| found.is_control() && !matches!(found, '\n' | '\t');
    Ok(String::from_utf8_lossy(&bytes).replace(is_control, "\u{fffd}").into())
}
