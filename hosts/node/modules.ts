// The package's wasm files, each compiled once for the process.
import { createBindings } from "#core";
import { once } from "../shared/once.js";

/** Reading in the background would take several times as long, at a moment when there is nothing else to do. */
const load = async (url: URL) => WebAssembly.compile(process.getBuiltinModule("node:fs").readFileSync(url));

export const loadCore = once(() => load(new URL("./core.wasm", import.meta.url)));
const small = once(() => load(new URL("./javascript.wasm", import.meta.url)));
const full = once(() => load(new URL("./javascript-full.wasm", import.meta.url)));
export const javascript = (isFull: boolean): Promise<WebAssembly.Module> => (isFull ? full() : small());
export const loadAgent = once(() => load(new URL("./agent.wasm", import.meta.url)));

/** The core's functions that need no jar. */
export const coreFunctions = once(async () => {
  const bindings = createBindings();
  bindings.initSync({ module: await loadCore() });
  return bindings;
});
