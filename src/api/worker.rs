//! What `core.wasm` does in a Worker: it steps guests, and runs these jobs.

use crate::server;
use belljar_gateway::{self as gateway, mcp_reply, openapi};
use belljar_runtime::{program, reuse, run, values};
use belljar_tools::policy;
use wasm_bindgen::prelude::*;

belljar_web::export_sandbox_worker! {
    gateway::ParamHeaders: str,
    gateway::ReadPage: str,
    gateway::ReadServerMessage: str,
    gateway::ReadTask: str,
    gateway::redaction::Redact: str,
    mcp_reply::ReadReply: str,
    openapi::BuildRequest: str,
    openapi::ReadResponse: [u8],
    belljar_tools::catalog::PrepareArguments<'static>: str,
    policy::CheckArguments<'static>: str,
    program::Admit: str,
    program::Hash: str,
    program::ReadProgram: str,
    reuse::ReadReplies: str,
    run::FitResult: str,
    run::ReadCheckpoint: str,
    run::ReadJournal: str,
    run::ReadRunResult: str,
    run::ReadStoredJournal: str,
    server::LayOut: str,
    server::ReadDirectCall: str,
    server::ReadDirectReply: str,
    server::ReadMessages: str,
    server::Relabel: str,
    values::ReadValueRequest: str,
}

#[wasm_bindgen]
impl SandboxWorker {
    #[wasm_bindgen(js_name = warmUp)]
    pub fn warm_up(&mut self, guest: js_sys::WebAssembly::Module) {
        self.0.warm_up(guest);
    }
}
