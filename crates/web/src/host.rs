//! What the TypeScript side provides.

use js_sys::{Array, Function, Promise, Uint8Array};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export type WorkerKind = "sandbox" | "compiler";
export interface WorkerHandle {
  post(message: unknown, transfer: ArrayBuffer[]): void;
  /** No callback may follow. */
  terminate(): void;
}
/** A run's id, its caller, and the number that stands for its context. */
export type RunArguments = [runId: string, caller: string | undefined, context: number];
/**
 * `kind` is 0 for a value, 1 for a throw, 2 for a value that is not JSON, and 3 for arguments that the tool's own schema
 * refused. `text` is the value as JSON, whole or in pieces, or the error's message. `data` is the error's structured part,
 * as JSON. It gives `false` if there is no room for the value yet.
 */
export type Settle = (id: number, kind: 0 | 1 | 2 | 3, text: string | string[], data?: string) => boolean;
/** Asks for room for a value whose JSON will be about this long. After `false`, the value waits for `settleAgain`. */
export type Reserve = (id: number, length: number) => boolean;

export interface ToolBridge {
  /**
   * Never settles before it returns. `how` is `review`, or for a name that only the catch-all serves, the key of its
   * arguments. `approved` is what a person was shown of them.
   */
  call(id: number, name: string, argumentsJson: string, how: "review" | "params" | "input" | undefined, approved: string | undefined, ...run: RunArguments): void;
  /** The call must not be settled afterwards. */
  abort(id: number): void;
  abortAll(): void;
  /** Offers a value again that there was no room for. Never settles before it returns. */
  settleAgain(id: number): void;
}
export interface EdgeInstance {
  /** Gives what `Stepper.step` gives. */
  step(event: Uint8Array, fuel: number): Promise<unknown>;
  dispose(): void;
}
export interface Edge {
  hasLoader: boolean;
  instantiate(admitted: Uint8Array, hash: string, initialPages: number, maximumPages: number): EdgeInstance;
  /** The module, the compiler's log, or `null` for a crash. */
  compile(source: string): Promise<Uint8Array | string | null>;
}
export interface HostRecords {
  /** From a query to pairs of key and value, both as JSON. */
  read(shard: string, query: string): Promise<string>;
  /** From a change to whether it was made, both as JSON. */
  change(shard: string, change: string): Promise<string>;
  close(): void;
}
export interface HostFolder {
  /** Gives JSON: the text, or `null`. */
  read(path: string): Promise<string>;
  /** Gives JSON: `null`. */
  replace(path: string, old?: string, text?: string): Promise<string>;
}
export interface HostStore {
  /** Whether its data outlives the process. */
  isDurable: boolean;
  /** Otherwise it is SQLite. */
  isPostgres?: boolean;
  /** Set for PostgreSQL: its time, in milliseconds since 1970. */
  now?(): number;
  /** From a transaction and each of its statements to the last one's rows, all as JSON. */
  transact(transaction: string, statements: string[], migrations: string[]): Promise<string>;
  close(): void | Promise<void>;
}
export interface ByteSource {
  /** `undefined` at the end. */
  read(): Promise<Uint8Array | undefined>;
  close(): void;
}
export interface Exchange extends ByteSource {
  /** As JSON: `[status, headers]`, or `null` for a redirect that a page is not shown. */
  head: Promise<string>;
}
export interface Child extends ByteSource {
  write(text: string): void;
  /** The last lines of its standard error, without the `secrets` of its settings. */
  errors(): string;
  ended: Promise<unknown>;
}
export interface Local {
  start(name: string, settings: string): Child;
  readFile(path: string): Promise<Uint8Array>;
  /** `path` starts from the folder of `document`, and must stay in it. */
  readFileBeside(document: string, path: string, mostBytes: number): Promise<Uint8Array>;
  /** The addresses, as JSON. */
  resolve(name: string): Promise<string>;
  hasProxy(): boolean;
  processName: string;
  hasEnded(processName: string): boolean;
}
export interface Host {
  /** Set on Node. */
  local?: Local;
  /** How many threads can run at once. */
  cores?: number;
  /** With `addresses`, it connects to one of those or to a proxy, and looks no name up. 0.0.0.0 leaves only the proxy. */
  exchange(method: string, url: string, headers: string, body: Uint8Array | undefined, addresses: string[]): Exchange;
  log(line: string): void;
  /** Set on Cloudflare. */
  edge?: Edge;
  store?: HostStore;
  /** Set in a browser, which has no SQL. */
  records?: HostRecords;
  mirror?: HostFolder;
  /** Work that goes on after its request has been answered. */
  keepAlive(work: Promise<unknown>): void;
  /** `onApproval` and `onEvent`, on JSON. */
  askApproval(calls: string, ...run: RunArguments): Promise<string>;
  tellEvent(event: string, ...run: RunArguments): void;
  /** As JSON: the claims, or a string that says why the token is invalid. Rejects if the keys can't be had. */
  verifyJwt(token: string, options: string): Promise<string>;
  /** From `{ key, header, claims }` as JSON to a JWT, as JSON. */
  signJwt(request: string): Promise<string>;
  /** The Worker's first message says that it is ready. After that it answers each message with one. */
  spawn(kind: WorkerKind, onMessage: (message: unknown) => void, onExit: (cause: string) => void): WorkerHandle;
  /** The JavaScript guest. The full one has the standard library. */
  javascript(isFull: boolean): Promise<WebAssembly.Module>;
  connectTools(settle: Settle, reserve: Reserve): ToolBridge;
}
"#;

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    #[wasm_bindgen(typescript_type = "Host")]
    pub type Host;
    #[wasm_bindgen(method, catch, js_name = spawn)]
    pub fn spawn_worker(
        this: &Host,
        kind: &str,
        on_message: &Function,
        on_exit: &Function,
    ) -> Result<WorkerHandle, JsValue>;
    #[wasm_bindgen(method)]
    pub fn javascript(this: &Host, is_full: bool) -> Promise;
    #[wasm_bindgen(method, js_name = connectTools)]
    pub fn connect_tools(this: &Host, settle: &Function, reserve: &Function) -> ToolBridge;

    #[wasm_bindgen(method, getter)]
    pub fn edge(this: &Host) -> Option<Edge>;
    #[wasm_bindgen(method, getter)]
    pub fn store(this: &Host) -> Option<HostStore>;
    #[wasm_bindgen(method, getter)]
    pub fn records(this: &Host) -> Option<HostRecords>;
    #[wasm_bindgen(method, getter)]
    pub fn mirror(this: &Host) -> Option<HostFolder>;
    #[wasm_bindgen(method, js_name = keepAlive)]
    pub fn keep_alive(this: &Host, work: &Promise);
    #[wasm_bindgen(method, js_name = askApproval)]
    pub fn ask_approval(this: &Host, calls: &str, run_id: &str, caller: Option<&str>, context: u32) -> Promise;
    #[wasm_bindgen(method, js_name = tellEvent)]
    pub fn tell_event(this: &Host, event: &str, run_id: &str, caller: Option<&str>, context: u32);
    #[wasm_bindgen(method, js_name = verifyJwt)]
    pub fn verify_jwt(this: &Host, token: &str, options: &str) -> Promise;
    #[wasm_bindgen(method, js_name = signJwt)]
    pub fn sign_claims(this: &Host, request: &str) -> Promise;

    #[wasm_bindgen(method, getter)]
    pub fn local(this: &Host) -> Option<Local>;
    #[wasm_bindgen(method)]
    pub fn exchange(
        this: &Host,
        method: &str,
        url: &str,
        headers: &str,
        body: Option<Uint8Array>,
        addresses: Vec<String>,
    ) -> Exchange;
    #[wasm_bindgen(method, getter)]
    pub fn cores(this: &Host) -> Option<usize>;
    #[wasm_bindgen(method, js_name = log)]
    pub fn write_log(this: &Host, line: &str);

    #[derive(Clone)]
    pub type ByteSource;
    #[wasm_bindgen(method)]
    pub fn read(this: &ByteSource) -> Promise;
    #[wasm_bindgen(method)]
    pub fn close(this: &ByteSource);

    #[wasm_bindgen(extends = ByteSource)]
    pub type Exchange;
    #[wasm_bindgen(method, getter)]
    pub fn head(this: &Exchange) -> Promise;

    #[derive(Clone)]
    #[wasm_bindgen(extends = ByteSource)]
    pub type Child;
    #[wasm_bindgen(method)]
    pub fn write(this: &Child, text: &str);
    #[wasm_bindgen(method)]
    pub fn errors(this: &Child) -> String;

    pub type Local;
    #[wasm_bindgen(method, catch)]
    pub fn start(this: &Local, name: &str, settings: &str) -> Result<Child, JsValue>;
    #[wasm_bindgen(method, js_name = readFile)]
    pub fn read_file(this: &Local, path: &str) -> Promise;
    #[wasm_bindgen(method, js_name = readFileBeside)]
    pub fn read_file_beside(this: &Local, document: &str, path: &str, most_bytes: usize) -> Promise;
    #[wasm_bindgen(method)]
    pub fn resolve(this: &Local, name: &str) -> Promise;
    #[wasm_bindgen(method, js_name = hasProxy)]
    pub fn has_proxy(this: &Local) -> bool;
    #[wasm_bindgen(method, getter, js_name = processName)]
    pub fn process_name(this: &Local) -> String;
    #[wasm_bindgen(method, js_name = hasEnded)]
    pub fn has_ended(this: &Local, process_name: &str) -> bool;

    #[derive(Clone)]
    pub type Edge;
    #[wasm_bindgen(method, getter, js_name = hasLoader)]
    pub fn has_loader(this: &Edge) -> bool;
    #[wasm_bindgen(method, catch)]
    pub fn instantiate(
        this: &Edge,
        admitted: &Uint8Array,
        hash: &str,
        initial: u32,
        maximum: u32,
    ) -> Result<EdgeInstance, JsValue>;
    #[wasm_bindgen(method, js_name = compile)]
    pub fn call_compiler(this: &Edge, source: &str) -> Promise;

    pub type EdgeInstance;
    #[wasm_bindgen(method)]
    pub fn step(this: &EdgeInstance, event: Uint8Array, fuel: f64) -> Promise;
    #[wasm_bindgen(method)]
    pub fn dispose(this: &EdgeInstance);

    pub type HostFolder;
    #[wasm_bindgen(method, js_name = read)]
    pub fn read_json(this: &HostFolder, path: &str) -> Promise;
    #[wasm_bindgen(method, js_name = replace)]
    pub fn replace_text(this: &HostFolder, path: &str, old: Option<String>, text: Option<String>) -> Promise;

    pub type HostRecords;
    #[wasm_bindgen(method, js_name = read)]
    pub fn read_json(this: &HostRecords, shard: &str, query: &str) -> Promise;
    #[wasm_bindgen(method, js_name = change)]
    pub fn change_json(this: &HostRecords, shard: &str, change: &str) -> Promise;

    pub type HostStore;
    #[wasm_bindgen(method, getter, js_name = isDurable)]
    pub fn is_durable(this: &HostStore) -> bool;
    #[wasm_bindgen(method, getter, js_name = isPostgres)]
    pub fn is_postgres(this: &HostStore) -> bool;
    #[wasm_bindgen(method)]
    pub fn now(this: &HostStore) -> f64;
    #[wasm_bindgen(method)]
    pub fn transact(this: &HostStore, transaction: &str, statements: &Array, migrations: Vec<String>) -> Promise;

    pub type WorkerHandle;
    #[wasm_bindgen(method, catch)]
    pub fn post(this: &WorkerHandle, message: &JsValue, transfer: &Array) -> Result<(), JsValue>;
    #[wasm_bindgen(method)]
    pub fn terminate(this: &WorkerHandle);

    pub type ToolBridge;
    #[wasm_bindgen(method)]
    pub fn call(
        this: &ToolBridge,
        id: u32,
        name: &str,
        arguments: &js_sys::JsString,
        how: Option<&str>,
        approved: Option<&str>,
        run_id: &str,
        caller: Option<&str>,
        context: u32,
    );
    #[wasm_bindgen(method)]
    pub fn abort(this: &ToolBridge, id: u32);
    #[wasm_bindgen(method, js_name = settleAgain)]
    pub fn settle_again(this: &ToolBridge, id: u32);
}
