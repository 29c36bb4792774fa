//! The guest that ships with belljar. It is admitted at build time, and carries its facts in a custom section.

use crate::limits::Limits;
use crate::module::{self, Facts};
use js_sys::{Uint8Array, WebAssembly};
use wasm_bindgen::prelude::*;
use wasm_encoder::{CustomSection, Section};

const SECTION: &str = "belljar";

/// For the build: admits `module`, made to start with `memory`.
///
/// # Errors
/// If it is refused, or its instances could not be wiped between runs.
#[cfg_attr(feature = "core", wasm_bindgen(js_name = bundleGuest))]
pub fn bundle_guest(module: &[u8], memory: &[u8]) -> Result<Vec<u8>, JsError> {
    let mut admitted = module::admit(&module::with_memory(module, memory)?, &Limits::default())?;
    if admitted.changes_segments {
        return Err(JsError::new("the guest changes its tables or segments, which wiping would not undo"));
    }
    let data = crate::json::text(&admitted.facts).into_bytes();
    CustomSection { name: SECTION.into(), data: data.into() }.append_to(&mut admitted.bytes);
    Ok(admitted.bytes)
}

pub fn facts_of(module: &WebAssembly::Module) -> Option<Facts> {
    let section = WebAssembly::Module::custom_sections(module, SECTION).get(0);
    serde_json::from_slice(&Uint8Array::new(&section).to_vec()).ok()
}
