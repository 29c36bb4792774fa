//! Builds values straight from the host's JSON, which is valid and of bounded depth.
//!
//! QuickJS's own parser would round a large integer; here it becomes a BigInt. This one is also quicker, because
//! objects with the same keys are made from one shape.

mod memo;
mod text;

use crate::engine::Value;
use memo::{Memo, Name};
use std::cell::RefCell;

/// `Number.MAX_SAFE_INTEGER`.
const SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
/// So many digits always fit an `i32`.
const SMALL_DIGITS: usize = 9;
/// An object with more keys than this is most likely a map. Holding them all until its end would only cost memory.
const MOST_FIELDS: usize = 256;

struct Reader<'a> {
    rest: &'a [u8],
    to_bigint: &'a Value,
    /// The values and keys so far of the arrays and objects that are open.
    values: Vec<Value>,
    names: Vec<Name<'a>>,
    memo: &'a mut Memo,
}

/// `to_bigint` is the `BigInt` function.
pub fn parse(json: &[u8], to_bigint: &Value) -> Value {
    thread_local!(static MEMO: RefCell<Memo> = const { RefCell::new(Memo::new()) });
    MEMO.with_borrow_mut(|memo| Reader { rest: json, to_bigint, values: Vec::new(), names: Vec::new(), memo }.value())
}

impl<'a> Reader<'a> {
    fn skip(&mut self, count: usize) {
        self.rest = self.rest.get(count..).unwrap_or_default();
    }

    /// The first byte of the next value, key or closing bracket. In valid JSON, separators say nothing new.
    #[inline]
    fn peek(&mut self) -> u8 {
        while let [..=b' ' | b',' | b':', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.first().copied().unwrap_or(b']')
    }

    #[inline(always)]
    fn value(&mut self) -> Value {
        let first = self.peek();
        if first == b'"' {
            let name = self.string();
            self.memo.string(name)
        } else if first <= b'9' {
            self.number()
        } else if first == b'{' {
            self.object()
        } else if first == b'[' {
            self.array()
        } else {
            self.skip(if first == b'f' { 5 } else { 4 });
            if first == b'n' { Value::NULL } else { (first == b't').into() }
        }
    }

    #[target_feature(enable = "simd128")]
    fn array(&mut self) -> Value {
        self.skip(1);
        let start = self.values.len();
        while self.peek() != b']' {
            let item = self.value();
            self.values.push(item);
        }
        self.skip(1);
        Value::array(&mut self.values, start)
    }

    #[target_feature(enable = "simd128")]
    fn object(&mut self) -> Value {
        self.skip(1);
        let start = self.names.len();
        while self.peek() == b'"' && self.names.len() < start + MOST_FIELDS {
            let name = self.string();
            self.names.push(name);
            let value = self.value();
            self.values.push(value);
        }
        let object = self.memo.object(&self.names[start..], &mut self.values);
        self.names.truncate(start);
        if self.peek() == b'"' {
            self.add_the_rest(&object);
        }
        self.skip(1);
        object
    }

    #[inline(never)]
    #[target_feature(enable = "simd128")]
    fn add_the_rest(&mut self, map: &Value) {
        while self.peek() == b'"' {
            let name = self.string();
            map.define(&self.memo.key(&name), self.value());
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Name<'a> {
        self.skip(1);
        let name = Name::at(self.rest);
        self.skip(name.text.bytes.len() + 1);
        name
    }

    #[inline]
    fn number(&mut self) -> Value {
        let (mut whole, mut length) = (0i32, 0);
        while let Some(digit @ b'0'..=b'9') = self.rest.get(length) {
            (whole, length) = (whole.wrapping_mul(10).wrapping_add(i32::from(digit - b'0')), length + 1);
        }
        if !(1..=SMALL_DIGITS).contains(&length) || matches!(self.rest.get(length), Some(b'.' | b'e' | b'E')) {
            return self.any_number();
        }
        self.skip(length);
        whole.into()
    }

    #[inline(never)]
    fn any_number(&mut self) -> Value {
        let is_part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let text = &self.rest[..self.rest.iter().take_while(is_part).count()];
        self.skip(text.len().max(1));
        let number: f64 = str::from_utf8(text).ok().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN);
        if number.abs() > SAFE_INTEGER && text.iter().skip(1).all(u8::is_ascii_digit) {
            // One too long even for a BigInt keeps its digits as a string.
            return self.to_bigint.call(&[Value::ascii(text)]).unwrap_or_else(|_| Value::ascii(text));
        }
        number.into()
    }
}
