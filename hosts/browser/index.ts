// The package's entry in a page. Bundlers find the other files by the literal `new URL` and `new Worker` below.
import type { Host, WorkerKind } from "#core";
import { assemble } from "../shared/belljar.js";
import { once } from "../shared/once.js";
import type { Belljar, Options } from "../shared/types.js";

const loadCore = once(() => load(new URL("./core.wasm", import.meta.url)));
const javascript = once(() => load(new URL("./javascript.wasm", import.meta.url)));

const WORKERS: Record<WorkerKind, () => Worker> = {
  sandbox: () => new Worker(new URL("./browser-sandbox-worker.js", import.meta.url), { type: "module" }),
  compiler: () => new Worker(new URL("./browser-compiler-worker.js", import.meta.url), { type: "module" }),
};

async function load(url: URL): Promise<WebAssembly.Module> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`belljar could not load ${url}: HTTP ${response.status}`);
  // Streaming needs the right media type, which not every static host sends.
  if (response.headers.get("content-type") === "application/wasm") return WebAssembly.compileStreaming(response);
  return WebAssembly.compile(await response.arrayBuffer());
}

function spawner(core: WebAssembly.Module): Host["spawn"] {
  return (kind, onMessage, onExit) => {
    const worker = WORKERS[kind]();
    worker.onmessage = (event) => onMessage(event.data);
    worker.onerror = (event) => onExit(event.message ?? `the page could not load its ${kind} Worker`);
    if (kind === "sandbox") worker.postMessage(core);
    return {
      post: (message, transfer) => worker.postMessage(message, transfer),
      terminate() {
        worker.onmessage = worker.onerror = null;
        worker.terminate();
      },
    };
  };
}

export async function createBelljar(options: Options = {}): Promise<Belljar> {
  const core = await loadCore();
  return assemble({ core, javascript, spawn: spawner(core) }, options);
}
