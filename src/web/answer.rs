//! A step as a JavaScript value, for an instance that lives outside the core.

use crate::sandbox::{Step, Stop};
use js_sys::Uint8Array;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsValue;

#[derive(Deserialize, Serialize)]
pub struct Answer {
    step: Step,
    #[serde(with = "serde_wasm_bindgen::preserve")]
    outbox: Uint8Array,
}

impl Answer {
    pub fn write(step: Step) -> Result<JsValue, JsValue> {
        Ok(serde_wasm_bindgen::to_value(&Self { outbox: step.outbox[..].into(), step })?)
    }

    pub fn read(answer: JsValue) -> Step {
        match serde_wasm_bindgen::from_value(answer) {
            Ok(Self { step, outbox }) => Step { outbox: outbox.to_vec(), ..step },
            Err(error) => Stop::Unavailable(error.to_string()).into(),
        }
    }
}
