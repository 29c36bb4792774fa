//! What the core sends to a sandbox or helper Worker.

use belljar_sandbox::{Allowance, Edition, Pages};
use js_sys::Uint8Array;
use serde::{Deserialize, Serialize};
use serde_wasm_bindgen::preserve;
use wasm_bindgen::JsValue;

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct StepRequest {
    /// Of the instance, which is made if the Worker does not have it.
    pub id: u32,
    pub edition: Option<Edition>,
    pub pages: Pages,
    pub allowance: Allowance,
    /// Whether there are cores to spare for the Worker to poll for the next request.
    pub may_spin: bool,
}

#[derive(Deserialize, Serialize)]
pub enum WorkerRequest {
    Step {
        request: StepRequest,
        /// The `WebAssembly.Module`, with the first event, unless the Worker has it already.
        #[serde(with = "preserve")]
        module: JsValue,
        #[serde(with = "preserve")]
        event: Uint8Array,
    },
    /// For an instance whose last step did not end it. Not answered.
    Forget { id: u32 },
    /// The word by which the scheduler holds a guest still. Not answered.
    Gate(#[serde(with = "preserve")] js_sys::Int32Array),
    /// Their memory. Not answered.
    Mailboxes(#[serde(with = "preserve")] js_sys::SharedArrayBuffer),
    Job {
        name: String,
        job: String,
        #[serde(with = "preserve")]
        input: Uint8Array,
    },
}
