//! The checks of `fuzz/`, on the recordings and on seeded damage to them. `SAFETY_CASES` asks for more cases.

mod fold;
mod reference;

use fastrand::Rng;
use spawnmeter::otlp::{Encoding, Signal};

use crate::support::{Export, Recording};
use crate::tools::{field, setting};

fn recorded(is_json: bool) -> Vec<Export> {
    let exports = Recording::all().into_iter().flat_map(|recording| recording.exports);
    exports.filter(|export| export.is_json == is_json).collect()
}

/// A whole field, and its content if it has a length.
type Field<'a> = (&'a [u8], Option<&'a [u8]>);

fn fields(mut message: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut found = Vec::new();
    while let [tag, rest @ ..] = message {
        let mut rest = rest;
        let length = match tag & 0x87 {
            0 => rest.iter().position(|&byte| byte < 0x80)? + 1,
            1 => 8,
            2 => prost::decode_length_delimiter(&mut rest).ok()?,
            5 => 4,
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        found.push((&message[..message.len() - rest.len()], (tag & 7 == 2).then_some(content)));
        message = rest;
    }
    Some(found)
}

/// Changes one field at some depth and mends the lengths around it, which changing bytes would seldom do.
fn rearrange(message: &[u8], random: &mut Rng) -> Vec<u8> {
    let Some(fields) = fields(message).filter(|fields| !fields.is_empty()) else { return message.into() };
    let mut parts: Vec<Vec<u8>> = fields.iter().map(|(whole, _)| whole.to_vec()).collect();
    let (place, other) = (random.usize(..parts.len()), random.usize(..parts.len()));
    match (fields[place], random.u8(..20)) {
        ((whole, Some(content)), 5..) => parts[place] = field(whole[0] >> 3, &rearrange(content, random)),
        (_, choice) => match choice % 5 {
            0 => drop(parts.remove(place)),
            1 => parts.swap(place, other),
            2 => parts.insert(other, parts[place].clone()),
            3 => parts[place][0] = parts[place][0] & 7 | random.u8(1..16) << 3,
            _ => *parts[place].last_mut().unwrap() ^= 1 << random.u8(..8),
        },
    }
    parts.concat()
}

#[test]
fn protobuf_decodes_as_the_reference_does() {
    let (mut exports, mut random) = (recorded(false), Rng::with_seed(setting("SAFETY_SEED", 1)));
    exports.retain(|export| export.body.len() < 50_000);
    assert!(exports.iter().all(|export| reference::assert_agrees(export.signal, &export.body)));

    exports.retain(|export| export.body.len() < 10_000);
    let (cases, mut compared, mut folded) = (setting("SAFETY_CASES", 600), 0, 0);
    for _ in 0..cases {
        let export = random.choice(&exports).unwrap();
        let body = (0..random.u8(1..8)).fold(export.body.clone(), |body, _| rearrange(&body, &mut random));
        let signal = if random.u8(..10) == 0 { random.choice(Signal::ALL).unwrap() } else { export.signal };
        compared += u64::from(reference::assert_agrees(signal, &body));
        folded += u64::from(fold::assert_folds(signal, Encoding::Protobuf, &body) > 0);
    }
    assert!(compared > cases / 4 && folded > cases / 10, "only {compared} were compared and {folded} folded");
}

#[test]
fn any_json_is_refused_or_can_be_folded() {
    let (mut exports, mut random) = (recorded(true), Rng::with_seed(setting("SAFETY_SEED", 1)));
    exports.retain(|export| export.body.len() < 40_000);
    let odd = [r#""""#, r#""\ud800""#, r#""NaN""#, "-1", "1e999", "18446744073709551615", "null", "true", "[]", "{}"];
    let (cases, mut folded) = (setting("SAFETY_CASES", 300), 0);
    for _ in 0..cases {
        let export = random.choice(&exports).unwrap();
        let mut body = export.body.clone();
        for _ in 0..random.u8(1..8) {
            // From a colon to the next comma or bracket is a whole value, unless it opens another.
            let start = random.choice(memchr::memchr_iter(b':', &body).collect::<Vec<_>>()).unwrap() + 1;
            let length = body[start..].iter().position(|byte| b",]}[{".contains(byte)).unwrap_or(0);
            if length > 0 {
                body.splice(start..start + length, random.choice(odd).unwrap().bytes());
            }
        }
        folded += u64::from(fold::assert_folds(export.signal, Encoding::Json, &body) > 0);
    }
    assert!(folded > cases / 10, "only {folded} were folded");
}
