//! Shortens JSON so that it stays valid and says what is missing.

use super::text;
use crate::text::head;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::fmt;

/// Room for the longest note of what is missing, with its punctuation.
const NOTE_CHARS: usize = 32;
/// A value that gets less than this would be little more than its note.
const USEFUL_CHARS: usize = 64;

/// `json` in at most `budget` characters, where `budget` is at least 4.
pub fn prune(json: &str, budget: usize) -> String {
    if head(json, budget).len() == json.len() {
        return json.to_owned();
    }
    let room = budget.checked_sub(NOTE_CHARS + 2);
    room.and_then(|room| match json.as_bytes().first()? {
        b'"' => Some(prune_string(json, room)),
        b'[' => Some(prune_array(&serde_json::from_str::<Vec<&RawValue>>(json).ok()?, room)),
        b'{' => Some(prune_object(&serde_json::from_str::<Entries>(json).ok()?.0, room)),
        _ => None,
    })
    .unwrap_or_else(|| text(&"…"))
}

fn chars(text: &str) -> usize {
    text.chars().count()
}

/// Works on the escaped text, because Rust's strings can't hold the lone surrogates that JSON's can.
fn prune_string(json: &str, room: usize) -> String {
    let body = json.get(1..json.len() - 1).unwrap_or_default();
    let (mut rest, mut kept, mut used, mut missing) = (body, 0, 0, 0usize);
    while let Some(first) = rest.chars().next() {
        let (bytes, width) = match rest.as_bytes() {
            [b'\\', b'u', b'd' | b'D', b'8'..=b'9' | b'a'..=b'b' | b'A'..=b'B', _, _, b'\\', b'u', ..] => (12, 12),
            [b'\\', b'u', ..] => (6, 6),
            [b'\\', ..] => (2, 2),
            _ => (first.len_utf8(), 1),
        };
        rest = rest.get(bytes..).unwrap_or_default();
        used += width;
        if used <= room {
            kept += bytes;
        } else {
            missing += 1;
        }
    }
    format!("\"{}… {missing} more characters\"", body.get(..kept).unwrap_or_default())
}

fn prune_array(items: &[&RawValue], mut room: usize) -> String {
    let mut kept = Vec::new();
    for item in items {
        let size = chars(item.get()) + 1;
        if size <= room {
            room -= size;
            kept.push(item.get().to_owned());
            continue;
        }
        // Whole items serve better than a cut one, unless that leaves little to see.
        if room > USEFUL_CHARS && kept.len() < 3 {
            kept.push(prune(item.get(), room - 1));
        }
        break;
    }
    if kept.len() < items.len() {
        kept.push(text(&format!("… {} more items", items.len() - kept.len())));
    }
    format!("[{}]", kept.join(","))
}

/// Small values stay whole, wherever they stand, and the large ones share what is left.
fn prune_object(entries: &[(&RawValue, &RawValue)], mut room: usize) -> String {
    let mut sizes = Vec::new();
    let mut promised = 0;
    for (key, value) in entries {
        let (key_size, size) = (chars(key.get()) + 2, chars(value.get()));
        if promised + key_size + size.min(USEFUL_CHARS) > room {
            break;
        }
        room -= key_size;
        promised += size.min(USEFUL_CHARS);
        sizes.push((size, sizes.len()));
    }
    sizes.sort_unstable();
    let mut kept = vec![String::new(); sizes.len()];
    for (done, &(_, index)) in sizes.iter().enumerate() {
        let (key, value) = entries[index];
        let share = (room / (sizes.len() - done)).max(USEFUL_CHARS);
        let value = prune(value.get(), share);
        room = room.saturating_sub(chars(&value));
        kept[index] = format!("{key}:{value}");
    }
    if kept.len() < entries.len() {
        kept.push(format!("\"…\":\"{} more keys\"", entries.len() - kept.len()));
    }
    format!("{{{}}}", kept.join(","))
}

/// An object's members, with keys and values as they were written.
pub struct Entries<'a>(pub Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for Entries<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Entries<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn keeps_small_neighbours_and_counts_what_is_missing() {
        let bins: Vec<_> = (0..3000).map(|i| json!({ "i": i })).collect();
        let pruned: Value = serde_json::from_str(&prune(&text(&json!({ "bins": bins, "next": "p2" })), 2000)).unwrap();
        let bins = pruned["bins"].as_array().unwrap();
        assert_eq!(pruned["next"], "p2");
        assert!(bins.len() > 150);
        assert_eq!(bins[bins.len() - 1], format!("… {} more items", 3001 - bins.len()));
    }

    #[test]
    fn never_cuts_an_escape() {
        let json = format!("\"{}\"", r"\ud83d\ude00\n".repeat(50));
        for budget in 40..100 {
            let pruned: String = serde_json::from_str(&prune(&json, budget)).unwrap();
            assert!(pruned.ends_with("more characters"), "{pruned}");
        }
    }

    fn generate(random: &mut fastrand::Rng, depth: u32) -> Value {
        let length = random.usize(..12);
        match random.u8(..if depth == 0 { 2 } else { 4 }) {
            0 => json!(random.i64(..)),
            1 => json!("é\"😀a".repeat(length * length)),
            2 => (0..length).map(|_| generate(random, depth - 1)).collect(),
            _ => (0..length).map(|i| (format!("{}{i}", "k".repeat(length)), generate(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn any_value_comes_out_valid_and_within_its_budget() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (json, budget) = (text(&generate(&mut random, 3)), random.usize(4..1500));
            let pruned = prune(&json, budget);
            assert!(chars(&pruned) <= budget, "{pruned} is longer than {budget}");
            serde_json::from_str::<Value>(&pruned).unwrap();
            assert!(pruned == json || pruned.contains('…'));
        }
    }
}
