//! The only folder that knows JavaScript: the exported API, and the ports on web APIs.

mod answer;
#[cfg(feature = "core")]
mod api;
#[cfg(feature = "core")]
mod bundled;
#[cfg(feature = "core")]
mod clock;
#[cfg(feature = "core")]
mod compiler;
#[cfg(feature = "core")]
mod controls;
#[cfg(feature = "core")]
mod edge;
#[cfg(feature = "core")]
mod engine;
#[cfg(feature = "core")]
mod fetch;
#[cfg(feature = "core")]
mod host;
mod machine;
#[cfg(feature = "core")]
mod pool;
#[cfg(feature = "core")]
mod ports;
#[cfg(feature = "core")]
mod recycle;
#[cfg(feature = "core")]
mod remote;
#[cfg(feature = "core")]
mod sandbox_worker;
#[cfg(feature = "core")]
mod services;
#[cfg(feature = "interpreter")]
mod stepper;
#[cfg(feature = "core")]
mod system;
#[cfg(feature = "core")]
mod tools;
#[cfg(feature = "core")]
mod worker;

#[cfg(feature = "core")]
pub use api::Core;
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
fn message_of(thrown: &JsValue) -> String {
    let message = js_sys::Reflect::get(thrown, &"message".into()).ok().and_then(|message| message.as_string());
    message.or_else(|| thrown.as_string()).unwrap_or_else(|| format!("{thrown:?}"))
}
