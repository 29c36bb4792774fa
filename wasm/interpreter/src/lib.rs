//! The API of `interpreter.wasm`: one sandbox on wasmi, for Cloudflare. It is a file of its own, so that pages don't
//! download wasmi, and so that each run's memory goes when its instance of that file does.
#![cfg(target_arch = "wasm32")]

use belljar_sandbox::Pages;
use belljar_wasmi::WasmiMachine;
use belljar_web::stepper;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub struct Stepper(stepper::Stepper<WasmiMachine>);

#[wasm_bindgen]
impl Stepper {
    /// `module` has been admitted.
    #[wasm_bindgen(constructor)]
    pub fn new(module: &[u8], initial: u32, maximum: u32) -> Self {
        Self(stepper::Stepper::new(WasmiMachine::load(module, Pages { initial, maximum })))
    }

    pub fn step(&mut self, event: &[u8], fuel: f64) -> Result<JsValue, JsValue> {
        self.0.step(event, fuel)
    }
}
