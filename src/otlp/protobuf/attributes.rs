//! Attributes and their values. A record's attributes mostly begin as the last one's did, and those are not read again.

use std::borrow::Cow;

use super::Result;
use super::wire::{Field, each_field, each_message, length_delimited, next_field, short_field};
use crate::otlp::record::{Attribute, MAX_ATTRIBUTES, Raw, Value};

/// Those of the record that was read last.
pub struct Attributes<'a> {
    pub list: Vec<Attribute<'a>>,
    /// That record, from its first attribute on.
    encoded: &'a [u8],
    /// Where each attribute ends in `encoded`, up to the first field of another kind.
    ends: Vec<usize>,
}

impl<'a> Attributes<'a> {
    pub fn new() -> Self {
        Self { list: Vec::with_capacity(32), encoded: &[], ends: Vec::with_capacity(32) }
    }

    /// Reads a record's attributes, which have the number `field`, and calls `visit` with its other fields.
    /// Returns how many of the last record's attributes it begins with.
    #[inline]
    pub fn read(
        &mut self,
        record: &'a [u8],
        field: u8,
        mut visit: impl FnMut(u64, Field<'a>) -> Result,
    ) -> Result<usize> {
        let (mut rest, tag) = (record, field << 3 | 2);
        let mut other = |rest: &mut &'a [u8], list: &mut Vec<_>| match next_field(rest)? {
            (number, pair) if number == u64::from(field) => add(pair.bytes()?, list),
            (number, content) => visit(number, content),
        };
        // Empty, unless a tag is spelt with needless bytes.
        let mut early = Vec::new();
        while rest.first().is_some_and(|&next| next != tag) {
            other(&mut rest, &mut early)?;
        }

        let before = std::mem::replace(&mut self.encoded, rest);
        let same = if early.is_empty() { common_length(before, rest) } else { 0 };
        let repeated = self.ends.partition_point(|&end| end <= same);
        // As locals, their lengths can stay in registers.
        let (mut list, mut ends) = (std::mem::take(&mut self.list), std::mem::take(&mut self.ends));
        list.truncate(repeated);
        ends.truncate(repeated);
        rest = &rest[ends.last().copied().unwrap_or(0)..];
        while early.is_empty() && list.len() < MAX_ATTRIBUTES && rest.first() == Some(&tag) {
            rest = &rest[1..];
            add(length_delimited(&mut rest)?, &mut list)?;
            ends.push(self.encoded.len() - rest.len());
        }
        list.append(&mut early);
        while !rest.is_empty() {
            other(&mut rest, &mut list)?;
        }
        (self.list, self.ends) = (list, ends);
        Ok(repeated)
    }
}

/// How many bytes both begin with, or a few less.
#[inline]
fn common_length(a: &[u8], b: &[u8]) -> usize {
    fn in_steps<const STEP: usize>(a: &[u8], b: &[u8]) -> usize {
        STEP * a.as_chunks::<STEP>().0.iter().zip(b.as_chunks::<STEP>().0).take_while(|(a, b)| a == b).count()
    }
    let rough = in_steps::<32>(a, b);
    rough + in_steps::<8>(&a[rough..], &b[rough..])
}

#[inline(always)]
pub fn add<'a>(pair: &'a [u8], attributes: &mut Vec<Attribute<'a>>) -> Result {
    let plain = short_field(pair, 1).and_then(|(key, rest)| match short_field(rest, 2)? {
        (any, []) => Some(Attribute { key, raw: Raw::Protobuf(any) }),
        _ => None,
    });
    let attribute = match plain {
        Some(attribute) => attribute,
        None => unusual_attribute(pair)?,
    };
    if attributes.len() <= MAX_ATTRIBUTES {
        attributes.push(attribute);
    }
    Ok(())
}

#[inline(never)]
fn unusual_attribute(pair: &[u8]) -> Result<Attribute<'_>> {
    let mut key: &[u8] = &[];
    each_message(pair, 1, |found| {
        key = found;
        Ok(())
    })?;
    Ok(Attribute { key, raw: Raw::ProtobufPair(pair) })
}

#[inline]
pub fn any_value(any: &[u8]) -> Value<'_> {
    match short_field(any, 1) {
        Some((text, [])) => Value::Text(Cow::Borrowed(text)),
        _ => merged(|value| merge_value(any, value)),
    }
}

pub fn value_of_pair(pair: &[u8]) -> Value<'_> {
    merged(|value| each_message(pair, 2, |any| merge_value(any, value)))
}

#[inline(never)]
fn merged<'a>(merge: impl FnOnce(&mut Value<'a>) -> Result) -> Value<'a> {
    let mut value = Value::Empty;
    merge(&mut value).map_or(Value::Other, |()| value)
}

#[inline]
pub fn merge_value<'a>(any: &'a [u8], value: &mut Value<'a>) -> Result {
    each_field(any, |number, field| {
        *value = match number {
            1 => Value::Text(Cow::Borrowed(field.bytes()?)),
            2 => Value::Bool(field.varint()? != 0),
            3 => Value::Int(field.varint()? as i64),
            4 => Value::Double(f64::from_bits(field.fixed64()?)),
            5..=7 => Value::Other,
            // A place in a table that only profiles have; elsewhere it is to be read as absent.
            8 => Value::Empty,
            _ => return Ok(()),
        };
        Ok(())
    })
}
