// The package's entry in a page. Bundlers find the other files by the literal `new URL` below.
import { assemble } from "../shared/belljar.js";
import { once } from "../shared/once.js";
import type { Belljar, Options } from "../shared/types.js";
import { indexedRecords } from "./records.js";
import { spawner } from "./workers.js";

const loadCore = once(() => load(new URL("./core.wasm", import.meta.url)));
const javascript = once(() => load(new URL("./javascript.wasm", import.meta.url)));

async function load(url: URL): Promise<WebAssembly.Module> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`belljar could not load ${url}: HTTP ${response.status}`);
  // Streaming needs the right media type, which not every static host sends.
  if (response.headers.get("content-type") === "application/wasm") return WebAssembly.compileStreaming(response);
  return WebAssembly.compile(await response.arrayBuffer());
}

export async function createBelljar({ state, ...options }: Options = {}): Promise<Belljar> {
  if (state !== undefined && (typeof state !== "string" || state === ""))
    throw new Error("Invalid options: state must name a database");
  const records = state === undefined ? undefined : indexedRecords(state);
  const core = await loadCore();
  return assemble({ core, javascript, records, spawn: spawner(core) }, options);
}
