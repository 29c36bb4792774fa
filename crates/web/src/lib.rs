//! The host traits on web APIs, and the Worker pool. Only this crate and the wasm files' own APIs know JavaScript.
#![cfg(target_arch = "wasm32")]

mod bytes;
pub mod clock;
mod compiler;
pub mod controls;
mod edge;
mod engine;
pub mod heap;
mod helper;
pub mod host;
pub mod library;
pub mod machine;
mod mailbox;
mod pool;
pub mod ports;
mod protocol;
pub mod recycle;
mod remote;
pub mod sandbox_worker;
mod scheduler;
pub mod services;
mod step_message;
pub mod stepper;
mod stopwatch;
mod system;
pub mod tasks;
pub mod text;
mod tools;
mod worker;

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn steady_ms() -> f64;
}

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
}

/// The words of something that JavaScript threw.
pub fn message_of(thrown: &JsValue) -> String {
    let message = js_sys::Reflect::get(thrown, &"message".into()).ok().and_then(|message| message.as_string());
    message.or_else(|| thrown.as_string()).unwrap_or_else(|| format!("{thrown:?}"))
}

pub fn host_error(thrown: JsValue) -> belljar_base::HostError {
    belljar_base::HostError(message_of(&thrown))
}

/// An `Error` with one more property.
pub fn error_with(message: &str, key: &str, value: &JsValue) -> JsValue {
    let error = js_sys::Error::new(message).into();
    js_sys::Reflect::set(&error, &key.into(), value).err().unwrap_or(error)
}
