//! What replies repeat: the keys of their objects, and short strings. Each table has one slot for a hash, which the
//! newest entry takes.

use super::text::Text;
use crate::engine::{Key, Shape, Value};

const SLOTS: usize = 64;
/// For strings of more than a word, such as dates and the names of states.
const PHRASE_SLOTS: usize = 2_048;
const PHRASE_BYTES: usize = 32;
/// A run that has had fewer would not earn back their table.
const PHRASES_BEFORE_TABLE: u32 = 8_192;
const WORD_BYTES: usize = size_of::<u64>();

/// A string of the JSON that is being read, with its first bytes as a number.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub text: Text<'a>,
    head: u64,
}

impl<'a> Name<'a> {
    /// The string that `rest` goes on with, after its opening quote.
    #[inline(always)]
    pub fn at(rest: &'a [u8]) -> Self {
        let text = Text::at(rest);
        let length = text.bytes.len().min(WORD_BYTES);
        let head = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word) & u64::MAX.unbounded_shr(8 * (WORD_BYTES - length) as u32),
            None => text.bytes.iter().rev().fold(0, |head, byte| head << 8 | u64::from(*byte)),
        };
        Self { text, head }
    }

    /// JSON has no byte 0, so the head of a short name is all of it.
    fn tail(&self) -> &'a [u8] {
        self.text.bytes.get(WORD_BYTES..).unwrap_or_default()
    }
}

/// A [`Name`] that outlives its reply.
struct Known {
    head: u64,
    tail: Box<[u8]>,
}

impl Known {
    fn of(name: &Name) -> Self {
        Self { head: name.head, tail: name.tail().into() }
    }

    #[inline]
    fn is(&self, name: &Name) -> bool {
        let tail = name.tail();
        self.head == name.head && self.tail.len() == tail.len() && (tail.is_empty() || *self.tail == *tail)
    }
}

fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn slot_of(hash: u64) -> usize {
    (hash >> (u64::BITS - SLOTS.ilog2())) as usize
}

fn hash_of(names: &[Name]) -> u64 {
    names.iter().fold(0, |hash, name| mix(hash, name.head.wrapping_add(name.text.bytes.len() as u64)))
}

/// A string is kept only when it comes twice, so that unique ones push out no others.
#[derive(Default)]
struct PhraseSlot {
    kept: Option<(Known, Value)>,
    missed: u32,
}

pub struct Memo {
    strings: [(u64, Value); SLOTS],
    phrases: Vec<PhraseSlot>,
    phrase_count: u32,
    keys: [Option<(Known, Key)>; SLOTS],
    layouts: [Option<(Box<[Known]>, Shape)>; SLOTS],
    /// The hash of the last object that found no layout. One is kept only for keys that come twice.
    missed: [u64; SLOTS],
}

impl Memo {
    pub const fn new() -> Self {
        Self {
            strings: [const { (u64::MAX, Value::UNDEFINED) }; SLOTS],
            phrases: Vec::new(),
            phrase_count: 0,
            keys: [const { None }; SLOTS],
            layouts: [const { None }; SLOTS],
            missed: [0; SLOTS],
        }
    }

    #[inline]
    pub fn string(&mut self, name: Name) -> Value {
        if name.text.bytes.len() > WORD_BYTES {
            return self.phrase(name);
        }
        let slot = &mut self.strings[slot_of(mix(0, name.head))];
        if slot.0 != name.head {
            *slot = (name.head, name.text.value());
        }
        slot.1.duplicate()
    }

    fn phrase(&mut self, name: Name) -> Value {
        let bytes = name.text.bytes;
        let Some(last) = bytes.last_chunk().filter(|_| bytes.len() <= PHRASE_BYTES) else { return name.text.value() };
        let hash = (mix(mix(0, name.head), u64::from_le_bytes(*last)) >> u32::BITS) as u32;
        let Some(slot) = self.phrases.get_mut((hash >> (u32::BITS - PHRASE_SLOTS.ilog2())) as usize) else {
            self.phrase_count += 1;
            if self.phrase_count == PHRASES_BEFORE_TABLE {
                self.phrases.resize_with(PHRASE_SLOTS, PhraseSlot::default);
            }
            return name.text.value();
        };
        if let Some((_, value)) = slot.kept.as_ref().filter(|(known, _)| known.is(&name)) {
            return value.duplicate();
        }
        let value = name.text.value();
        if std::mem::replace(&mut slot.missed, hash) == hash {
            slot.kept = Some((Known::of(&name), value.duplicate()));
        }
        value
    }

    pub fn key(&mut self, name: &Name) -> Key {
        let slot = &mut self.keys[slot_of(hash_of(std::slice::from_ref(name)))];
        slot.take_if(|(known, _)| !known.is(name));
        slot.get_or_insert_with(|| (Known::of(name), Key::of(&name.text.value()))).1.clone()
    }

    /// An object of `names` and as many of the last `values`, which it takes out.
    #[inline]
    pub fn object(&mut self, names: &[Name], values: &mut Vec<Value>) -> Value {
        let hash = hash_of(names);
        match &self.layouts[slot_of(hash)] {
            Some((known, shape)) if known.len() == names.len() && known.iter().zip(names).all(|(a, b)| a.is(b)) => {
                shape.object(values)
            }
            _ => self.unfamiliar_object(hash, names, values),
        }
    }

    #[inline(never)]
    fn unfamiliar_object(&mut self, hash: u64, names: &[Name], values: &mut Vec<Value>) -> Value {
        let values = values.drain(values.len() - names.len()..);
        let (shape, object) = Shape::with_object(names.iter().map(|name| self.key(name)).zip(values));
        if std::mem::replace(&mut self.missed[slot_of(hash)], hash) == hash {
            self.layouts[slot_of(hash)] = shape.map(|shape| (names.iter().map(Known::of).collect(), shape));
        }
        object
    }
}
