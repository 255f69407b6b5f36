//! The protobuf wire format, read in place. Generated code would copy or count references for text that we ignore.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("a field runs past the end of its message")]
    Truncated,
    #[error("a number is longer than 64 bits")]
    LongVarint,
    #[error("a field has an invalid tag")]
    BadTag,
    #[error("a field has the wrong wire type for this signal")]
    WrongType,
}

#[derive(Clone, Copy, Debug)]
pub enum Field<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(&'a [u8]),
    /// A 32-bit number or a group, which no field that we read can be.
    Skipped,
}

impl<'a> Field<'a> {
    #[inline]
    pub fn bytes(self) -> Result<&'a [u8], Malformed> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(Malformed::WrongType) }
    }

    #[inline]
    pub fn varint(self) -> Result<u64, Malformed> {
        if let Self::Varint(number) = self { Ok(number) } else { Err(Malformed::WrongType) }
    }

    #[inline]
    pub fn fixed64(self) -> Result<u64, Malformed> {
        if let Self::Fixed64(number) = self { Ok(number) } else { Err(Malformed::WrongType) }
    }
}

const START_GROUP: u64 = 3;
const END_GROUP: u64 = 4;

/// Calls `visit` with the number and content of each field of a message.
#[inline]
pub fn each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u64, Field<'a>) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    while !message.is_empty() {
        let (number, field) = next_field(&mut message)?;
        visit(number, field)?;
    }
    Ok(())
}

/// Takes the first field off a message, and returns its number and content.
#[inline(always)]
pub fn next_field<'a>(message: &mut &'a [u8]) -> Result<(u64, Field<'a>), Malformed> {
    let tag = tag(message)?;
    Ok((tag >> 3, if tag & 7 == START_GROUP { skip_group(message)? } else { content(tag, message)? }))
}

/// Calls `visit` with each occurrence of the embedded message that has this field number.
#[inline]
pub fn each_message<'a>(
    message: &'a [u8],
    number: u64,
    mut visit: impl FnMut(&'a [u8]) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    each_field(message, |found, field| if found == number { visit(field.bytes()?) } else { Ok(()) })
}

/// The content of a message's first field and what follows it, if it has this number and under 128 bytes.
/// Nearly every key and value is of this shape, which needs no loop.
#[inline(always)]
pub fn short_field(message: &[u8], number: u8) -> Option<(&[u8], &[u8])> {
    match message {
        [tag, length @ 0..0x80, rest @ ..] if *tag == number << 3 | 2 => rest.split_at_checked((*length).into()),
        _ => None,
    }
}

#[inline(always)]
fn tag(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let tag = varint(bytes)?;
    if (8..=u32::MAX.into()).contains(&tag) { Ok(tag) } else { Err(Malformed::BadTag) }
}

#[inline(always)]
fn content<'a>(tag: u64, bytes: &mut &'a [u8]) -> Result<Field<'a>, Malformed> {
    if tag & 7 == 2 {
        return length_delimited(bytes).map(Field::Bytes);
    }
    match tag & 7 {
        0 => varint(bytes).map(Field::Varint),
        1 => {
            let (number, rest) = bytes.split_first_chunk().ok_or(Malformed::Truncated)?;
            *bytes = rest;
            Ok(Field::Fixed64(u64::from_le_bytes(*number)))
        }
        5 => bytes.split_off(..4).map(|_| Field::Skipped).ok_or(Malformed::Truncated),
        _ => Err(Malformed::BadTag),
    }
}

#[inline(always)]
pub fn length_delimited<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = usize::try_from(varint(bytes)?).map_err(|_| Malformed::Truncated)?;
    bytes.split_off(..length).ok_or(Malformed::Truncated)
}

#[cold]
fn skip_group<'a>(bytes: &mut &'a [u8]) -> Result<Field<'a>, Malformed> {
    let mut open = 1_usize;
    while open > 0 {
        match tag(bytes)? {
            tag if tag & 7 == START_GROUP => open += 1,
            tag if tag & 7 == END_GROUP => open -= 1,
            tag => drop(content(tag, bytes)?),
        }
    }
    Ok(Field::Skipped)
}

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let (number, length) = match **bytes {
        [first @ 0..0x80, ..] => (first.into(), 1),
        [low, high @ 0..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
        _ => long_varint(bytes)?,
    };
    *bytes = &bytes[length..];
    Ok(number)
}

fn long_varint(bytes: &[u8]) -> Result<(u64, usize), Malformed> {
    let mut number = 0;
    for (index, &byte) in bytes.iter().enumerate() {
        if index == 9 && byte > 1 {
            return Err(Malformed::LongVarint);
        }
        number |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Ok((number, index + 1));
        }
    }
    Err(Malformed::Truncated)
}
