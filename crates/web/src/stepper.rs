//! One sandbox that JavaScript steps, for Cloudflare.

use super::step_message::StepMessage;
use belljar_sandbox::{Machine, Sandbox, Step, Stop};
use wasm_bindgen::JsValue;

pub struct Stepper<M>(Result<Sandbox<M>, Stop>);

impl<M: Machine> Stepper<M> {
    /// If there is no machine, each step says why.
    pub fn new(machine: Result<M, Stop>) -> Self {
        Self(machine.map(Sandbox::new))
    }

    pub fn step(&mut self, event: &[u8], fuel: f64) -> Result<JsValue, JsValue> {
        StepMessage::write(self.0.as_mut().map_or_else(|stop| Step::from(stop.clone()), |it| it.step(event, fuel)))
    }
}
