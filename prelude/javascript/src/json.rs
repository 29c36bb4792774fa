//! Builds values straight from the host's JSON, which is valid and of bounded depth.
//!
//! QuickJS's own parser would round a large integer; here it becomes a BigInt. This one is also quicker, because it
//! interns each key once for a whole reply.

use crate::engine::{Key, Value};

const KEY_SLOTS: usize = 128;
/// `Number.MAX_SAFE_INTEGER`.
const SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

struct Reader<'a> {
    rest: &'a [u8],
    to_bigint: &'a Value,
    /// The items of the arrays that are open.
    items: Vec<Value>,
    /// Keys by a hash of their text; a newer one takes the slot.
    keys: Vec<Option<(&'a [u8], Key)>>,
}

/// `to_bigint` is the `BigInt` function.
pub fn parse(json: &[u8], to_bigint: &Value) -> Value {
    let slots = (json.len() / 8).next_power_of_two().min(KEY_SLOTS);
    let keys = std::iter::repeat_with(|| None).take(slots).collect();
    Reader { rest: json, to_bigint, items: Vec::new(), keys }.value()
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// The first byte of the next value, key or closing bracket. In valid JSON, separators say nothing new.
    fn peek(&mut self) -> u8 {
        while let [b' ' | b'\t' | b'\n' | b'\r' | b',' | b':', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.first().copied().unwrap_or(b']')
    }

    fn value(&mut self) -> Value {
        let (length, value) = match self.peek() {
            b'"' => return self.string().map_or_else(|text| Value::string(&unescape(text)), Value::string),
            b'[' => (1, self.array()),
            b'{' => (1, self.object()),
            b't' => (4, true.into()),
            b'f' => (5, false.into()),
            b'n' => (4, Value::NULL),
            _ => return self.number(),
        };
        self.take(length);
        value
    }

    fn array(&mut self) -> Value {
        self.take(1);
        let start = self.items.len();
        while self.peek() != b']' {
            let item = self.value();
            self.items.push(item);
        }
        Value::array(&mut self.items, start)
    }

    fn object(&mut self) -> Value {
        self.take(1);
        let object = Value::object();
        while self.peek() == b'"' {
            let (Ok(name) | Err(name)) = self.string();
            let value = self.value();
            let hash = name.iter().fold(0usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(usize::from(*byte)));
            let position = hash & (self.keys.len() - 1);
            let slot = &mut self.keys[position];
            slot.take_if(|(known, _)| *known != name);
            object.define(&slot.get_or_insert_with(|| (name, Key::new(&unescape(name)))).1, value);
        }
        object
    }

    /// The text between the quotes; `Err` if it has escapes.
    fn string(&mut self) -> Result<&'a [u8], &'a [u8]> {
        self.take(1);
        let (mut length, mut is_plain) = (0, true);
        loop {
            match self.rest.get(length) {
                Some(b'"') | None => break,
                Some(b'\\') => (length, is_plain) = (length + 2, false),
                Some(_) => length += 1,
            }
        }
        let text = self.take(length);
        self.take(1);
        if is_plain { Ok(text) } else { Err(text) }
    }

    fn number(&mut self) -> Value {
        let is_part = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let text = self.take(self.rest.iter().take_while(|byte| is_part(byte)).count().max(1));
        let is_integer = text.iter().skip(1).all(u8::is_ascii_digit);
        if is_integer && text.len() < 10 && text.first().is_some_and(u8::is_ascii_digit) {
            return text.iter().fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0')).into();
        }
        let number: f64 = str::from_utf8(text).ok().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN);
        if is_integer && number.abs() > SAFE_INTEGER {
            // One too long even for a BigInt keeps its digits as a string.
            return self.to_bigint.call(&[Value::string(text)]).unwrap_or_else(|_| Value::string(text));
        }
        number.into()
    }
}

/// Each half of a surrogate pair is encoded by itself, which QuickJS reads back as the pair.
fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(rest.len());
    loop {
        rest = match rest {
            [b'\\', b'u', a, b, c, d, tail @ ..] => {
                let digit = |byte: &u8| char::from(*byte).to_digit(16).unwrap_or(0);
                let unit = [a, b, c, d].into_iter().fold(0, |unit, byte| unit * 16 + digit(byte));
                match char::from_u32(unit) {
                    Some(c) => text.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
                    None => text.extend([0xed, 0x80 | (unit >> 6 & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8]),
                }
                tail
            }
            [b'\\', escape, tail @ ..] => {
                text.push(b"bfnrt".iter().position(|it| it == escape).map_or(*escape, |at| b"\x08\x0c\n\r\t"[at]));
                tail
            }
            [byte, tail @ ..] => {
                text.push(*byte);
                tail
            }
            [] => return text,
        };
    }
}
