//! What the TypeScript side provides.

use js_sys::{Array, Function, Promise};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export type WorkerKind = "sandbox" | "compiler";
export interface WorkerHandle {
  post(message: unknown, transfer: ArrayBuffer[]): void;
  /** No callback may follow. */
  terminate(): void;
}
/** `text` is the value as JSON, or the error's message. `data` is the error's structured part, as JSON. */
export type Settle = (id: number, isOk: boolean, text: string, data?: string) => void;
export interface ToolBridge {
  /** Never settles before it returns. `key` is set for a name that only the catch-all serves. */
  call(id: number, name: string, argumentsJson: string, key: "params" | "input" | undefined): void;
  /** The call must not be settled afterwards. */
  abort(id: number): void;
  abortAll(): void;
}
export interface Host {
  /** The Worker's first message says that it is ready. After that it answers each message with one. */
  spawn(kind: WorkerKind, onMessage: (message: unknown) => void, onExit: (cause: string) => void): WorkerHandle;
  /** The bundled JavaScript guest. */
  javascript(): Promise<WebAssembly.Module>;
  connectTools(settle: Settle): ToolBridge;
}
"#;

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    #[wasm_bindgen(typescript_type = "Host")]
    pub type Host;
    #[wasm_bindgen(method, catch)]
    pub fn spawn(this: &Host, kind: &str, on_message: &Function, on_exit: &Function) -> Result<WorkerHandle, JsValue>;
    #[wasm_bindgen(method)]
    pub fn javascript(this: &Host) -> Promise;
    #[wasm_bindgen(method, js_name = connectTools)]
    pub fn connect_tools(this: &Host, settle: &Function) -> ToolBridge;

    pub type WorkerHandle;
    #[wasm_bindgen(method, catch)]
    pub fn post(this: &WorkerHandle, message: &JsValue, transfer: &Array) -> Result<(), JsValue>;
    #[wasm_bindgen(method)]
    pub fn terminate(this: &WorkerHandle);

    pub type ToolBridge;
    #[wasm_bindgen(method)]
    pub fn call(this: &ToolBridge, id: u32, name: &str, arguments: &str, key: Option<&str>);
    #[wasm_bindgen(method)]
    pub fn abort(this: &ToolBridge, id: u32);
}
