//! Long strings from JavaScript. wasm-bindgen copies one a character at a time, which is several times slower.

use js_sys::JsString;
use wasm_bindgen::prelude::*;

/// Below this, a call of the host's encoder costs more than it saves.
const LONG_UNITS: u32 = 128;
/// The most UTF-8 that one UTF-16 unit gives.
const UNIT_BYTES: usize = 3;

#[wasm_bindgen]
extern "C" {
    type TextEncoder;
    #[wasm_bindgen(constructor)]
    fn new() -> TextEncoder;
    #[wasm_bindgen(method, js_name = encodeInto)]
    fn encode_into(this: &TextEncoder, text: &JsString, bytes: &mut [u8]) -> Progress;

    type Progress;
    #[wasm_bindgen(method, getter)]
    fn read(this: &Progress) -> u32;
    #[wasm_bindgen(method, getter)]
    fn written(this: &Progress) -> usize;
}

thread_local!(static ENCODER: TextEncoder = TextEncoder::new());

pub fn string_of(text: &JsString) -> String {
    let units = text.length();
    if units < LONG_UNITS {
        return text.into();
    }
    // Most text is nearly all ASCII.
    let mut bytes = vec![0; units as usize];
    let first = ENCODER.with(|encoder| encoder.encode_into(text, &mut bytes));
    let (read, mut written) = (first.read(), first.written());
    if read < units {
        bytes.resize(written + (units - read) as usize * UNIT_BYTES, 0);
        written +=
            ENCODER.with(|encoder| encoder.encode_into(&text.slice(read, units), &mut bytes[written..])).written();
    }
    bytes.truncate(written);
    String::from_utf8(bytes).unwrap_or_else(|_| text.into())
}
