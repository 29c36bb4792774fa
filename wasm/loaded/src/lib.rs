//! The API of `loaded.bin`: one sandbox, in the Worker that Cloudflare's Worker Loader makes around a module.
#![cfg(target_arch = "wasm32")]

use belljar_sandbox::Pages;
use belljar_web::machine::WebMachine;
use belljar_web::stepper;
use js_sys::WebAssembly;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub struct Stepper(stepper::Stepper<WebMachine>);

#[wasm_bindgen]
impl Stepper {
    /// `module` has been admitted.
    #[wasm_bindgen(constructor)]
    pub fn new(module: &WebAssembly::Module, initial: u32, maximum: u32) -> Self {
        Self(stepper::Stepper::new(WebMachine::new(module, Pages { initial, maximum })))
    }

    pub fn step(&mut self, event: &[u8], fuel: f64) -> Result<JsValue, JsValue> {
        self.0.step(event, fuel)
    }
}
