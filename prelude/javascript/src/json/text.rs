//! Strings, as JSON writes them.

use crate::engine::Value;
use std::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_splat, v128_load, v128_or};

const BLOCK_BYTES: usize = 16;

/// What stands between two quotes.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    /// Whether it is ASCII with no escape.
    pub is_plain: bool,
}

impl<'a> Text<'a> {
    /// The string that `rest` goes on with, after its opening quote.
    #[inline(always)]
    pub fn at(rest: &'a [u8]) -> Self {
        let (mut length, mut is_plain) = (plain_length(rest), true);
        loop {
            match rest.get(length) {
                Some(b'"') | None => return Self { bytes: rest.get(..length).unwrap_or(rest), is_plain },
                Some(b'\\') => (length, is_plain) = (length + 2, false),
                Some(0x80..) => (length, is_plain) = (length + 1, false),
                Some(_) => length += 1 + plain_length(&rest[length + 1..]),
            }
        }
    }

    pub fn value(self) -> Value {
        match self {
            Self { bytes, is_plain: true } => Value::ascii(bytes),
            Self { bytes, .. } if bytes.contains(&b'\\') => Value::string(&unescape(bytes)),
            Self { bytes, .. } => Value::string(bytes),
        }
    }
}

/// How many bytes come before a quote, a backslash or one that is not ASCII. Near the end it may say fewer.
#[inline]
#[target_feature(enable = "simd128")]
fn plain_length(text: &[u8]) -> usize {
    let mut length = 0;
    while let Some(block) = text[length..].first_chunk::<BLOCK_BYTES>() {
        // SAFETY: the block is as long as a vector, which needs no alignment.
        let block = unsafe { v128_load(block.as_ptr().cast()) };
        let is = |byte| u8x16_eq(block, u8x16_splat(byte));
        let stops = u8x16_bitmask(v128_or(v128_or(is(b'"'), is(b'\\')), block));
        if stops != 0 {
            return length + stops.trailing_zeros() as usize;
        }
        length += BLOCK_BYTES;
    }
    length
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
