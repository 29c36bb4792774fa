//! What one call of the API may bring besides its data: a signal and callbacks.

use super::clock::aborted;
use crate::ports::Task;
use crate::server::{Caller, Outlet, Server};
use futures_util::future::{FutureExt, Shared};
use js_sys::Function;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use web_sys::AbortSignal;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export interface Controls {
  signal?: AbortSignal;
  /** Is given JSON: a run's events, or what the server sends before a reply. */
  listener?(json: string): void;
  record?: boolean;
}
"#;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Controls")]
    pub type Controls;
    #[wasm_bindgen(method, getter)]
    fn signal(this: &Controls) -> Option<AbortSignal>;
    #[wasm_bindgen(method, getter)]
    fn listener(this: &Controls) -> Option<Function>;
    #[wasm_bindgen(method, getter)]
    fn record(this: &Controls) -> Option<bool>;
}

fn tell(listener: &Function, json: &str) {
    let _ = listener.call1(&JsValue::UNDEFINED, &json.into());
}

impl Controls {
    pub fn cancellation(&self) -> Task<'static, ()> {
        Box::pin(aborted(self.signal()))
    }

    pub fn caller(&self, server: &Server) -> Caller {
        let mut caller = server.own_caller();
        caller.wants_journal = self.record() == Some(true);
        if let Some(listener) = self.listener() {
            caller.watcher = Some(Rc::new(move |event| tell(&listener, &event.to_string())));
        }
        caller
    }

    pub fn outlet(&self) -> Option<(Outlet, Shared<Task<'static, ()>>)> {
        let listener = self.listener()?;
        Some((Rc::new(move |message| tell(&listener, &message)), self.cancellation().shared()))
    }
}
