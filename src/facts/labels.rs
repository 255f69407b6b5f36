//! Several labels packed into one text. The separators cannot occur in a value: intake replaces control characters.

const BETWEEN_LABELS: char = '\u{1e}';
/// Separates the parts of a key, one of which may be packed labels.
pub const BETWEEN_PARTS: char = '\u{1f}';

/// The label that a directory of users fills.
pub const TEAM: &str = "team_id";

pub fn pack(packed: &mut String, name: &str, value: &str) {
    if !packed.is_empty() {
        packed.push(BETWEEN_LABELS);
    }
    packed.push_str(name);
    packed.push('=');
    packed.push_str(value);
}

pub fn unpack(packed: &str) -> impl Iterator<Item = (&str, &str)> {
    packed.split(BETWEEN_LABELS).filter_map(|label| label.split_once('='))
}

pub fn value<'a>(packed: &'a str, name: &str) -> Option<&'a str> {
    unpack(packed).find_map(|(label, value)| (label == name).then_some(value))
}

/// The same labels, all with one value.
pub fn filled(packed: &str, value: &str) -> String {
    let mut filled = String::new();
    unpack(packed).for_each(|(name, _)| pack(&mut filled, name, value));
    filled
}

pub fn join(key: &mut String, parts: &[&str]) {
    key.clear();
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            key.push(BETWEEN_PARTS);
        }
        key.push_str(part);
    }
}

pub fn split<const N: usize>(key: &str) -> [&str; N] {
    let mut parts = key.split(BETWEEN_PARTS);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}
