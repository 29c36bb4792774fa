//! Copies bytes between the core and JavaScript. Many go a piece in each turn.

use belljar_base::Clock;
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

pub const PIECE_BYTES: usize = 2 << 20;

#[wasm_bindgen]
extern "C" {
    /// A `Uint8Array` that is written to straight from the core's memory.
    pub type Bytes;
    #[wasm_bindgen(method, js_name = set)]
    pub fn write(this: &Bytes, source: &[u8], address: u32);
}

impl Bytes {
    pub fn of(array: &Uint8Array) -> &Self {
        array.unchecked_ref()
    }
}

pub async fn copy_in(array: &Uint8Array, clock: &dyn Clock) -> Vec<u8> {
    let length = array.length() as usize;
    if length <= PIECE_BYTES {
        return array.to_vec();
    }
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        clock.next_turn().await;
        let (start, end) = (bytes.len(), length.min(bytes.len() + PIECE_BYTES));
        bytes.resize(end, 0);
        array.subarray(start as u32, end as u32).copy_to(&mut bytes[start..]);
    }
    bytes
}

pub async fn copy_out(bytes: &[u8], clock: &dyn Clock) -> Uint8Array {
    if bytes.len() <= PIECE_BYTES {
        return bytes.into();
    }
    let array = Uint8Array::new_with_length(bytes.len() as u32);
    for (piece, start) in bytes.chunks(PIECE_BYTES).zip((0..).step_by(PIECE_BYTES)) {
        clock.next_turn().await;
        array.subarray(start, start + piece.len() as u32).copy_from(piece);
    }
    array
}
