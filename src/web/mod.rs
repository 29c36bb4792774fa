//! The only folder that knows JavaScript: the exported API, and the ports on web APIs.
// interpreter.wasm exports none of the core's API, and so leaves out all that only that uses.
#![cfg_attr(not(feature = "core"), allow(dead_code))]

mod answer;
#[cfg(feature = "core")]
mod api;
mod bundled;
mod clock;
mod compiler;
#[cfg(feature = "core")]
mod controls;
mod edge;
mod engine;
mod fetch;
mod host;
mod machine;
mod pool;
mod ports;
mod recycle;
mod remote;
#[cfg(feature = "core")]
mod sandbox_worker;
mod services;
#[cfg(feature = "interpreter")]
mod stepper;
mod system;
mod tools;
mod worker;

#[cfg(feature = "core")]
pub use api::Core;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
}

/// The words of something that JavaScript threw.
fn message_of(thrown: &JsValue) -> String {
    let message = js_sys::Reflect::get(thrown, &"message".into()).ok().and_then(|message| message.as_string());
    message.or_else(|| thrown.as_string()).unwrap_or_else(|| format!("{thrown:?}"))
}
