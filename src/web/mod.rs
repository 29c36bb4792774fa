//! The only folder that knows JavaScript: the exported API, and the ports on web APIs.

mod api;
mod bundled;
mod clock;
mod compiler;
mod engine;
mod fetch;
mod host;
mod machine;
mod pool;
mod recycle;
mod remote;
mod tools;
mod worker;

pub use api::Core;
pub use host::Host;
pub use remote::SandboxWorker;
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
