//! What the TypeScript side provides, and the tools port on top of it.

use super::message_of;
use crate::abi::Style;
use crate::error::{Code, Failure};
use crate::ports::{Task, Tools};
use js_sys::{Array, Function, Promise};
use serde_json::value::RawValue;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export type WorkerKind = "sandbox" | "compiler";
export interface WorkerHandle {
  post(message: unknown, transfer: ArrayBuffer[]): void;
  /** No callback may follow. */
  terminate(): void;
}
export interface ToolCall {
  /** The value as JSON. A rejection's `message`, and its `data` as JSON, reach the program. */
  reply: Promise<string>;
  abort(): void;
}
export interface Host {
  /** The Worker's first message says that it is ready. After that it answers each message with one. */
  spawn(kind: WorkerKind, onMessage: (message: unknown) => void, onExit: (cause: string) => void): WorkerHandle;
  /** `key` is set for a name that only the catch-all serves. */
  callTool(name: string, argumentsJson: string, key: "params" | "input" | undefined): ToolCall;
}
"#;

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    #[wasm_bindgen(typescript_type = "Host")]
    pub type Host;
    #[wasm_bindgen(method, catch)]
    pub fn spawn(this: &Host, kind: &str, on_message: &Function, on_exit: &Function) -> Result<WorkerHandle, JsValue>;
    #[wasm_bindgen(method, js_name = callTool)]
    fn call_tool(this: &Host, name: &str, arguments: &str, key: Option<&str>) -> ToolCall;

    pub type WorkerHandle;
    #[wasm_bindgen(method, catch)]
    pub fn post(this: &WorkerHandle, message: &JsValue, transfer: &Array) -> Result<(), JsValue>;
    #[wasm_bindgen(method)]
    pub fn terminate(this: &WorkerHandle);

    type ToolCall;
    #[wasm_bindgen(method, getter)]
    fn reply(this: &ToolCall) -> Promise;
    #[wasm_bindgen(method)]
    fn abort(this: &ToolCall);
}

/// Aborts the call unless it is disarmed first.
struct AbortOnDrop(Option<ToolCall>);

impl AbortOnDrop {
    fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(ToolCall::abort);
    }
}

impl Tools for Host {
    fn call(
        &self,
        name: &str,
        arguments: &RawValue,
        catch_all: Option<Style>,
    ) -> Task<'static, Result<String, Failure>> {
        let key = catch_all.map(|style| if style == Style::Query { "params" } else { "input" });
        let call = self.call_tool(name, arguments.get(), key);
        let reply = JsFuture::from(call.reply());
        let mut guard = AbortOnDrop(Some(call));
        Box::pin(async move {
            let reply = reply.await;
            guard.disarm();
            reply.map(|json| json.as_string().unwrap_or_else(|| "null".to_owned())).map_err(|thrown| {
                let data = js_sys::Reflect::get(&thrown, &"data".into()).ok().and_then(|data| data.as_string());
                Failure::new(Code::ToolError, message_of(&thrown))
                    .with_data(data.and_then(|it| RawValue::from_string(it).ok()))
            })
        })
    }
}
