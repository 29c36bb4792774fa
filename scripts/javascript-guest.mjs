// Builds the JavaScript guest: QuickJS with its runtime already evaluated, admitted and metered.
import { readFileSync } from "node:fs";
import { root, ScriptError } from "./lib/run.mjs";

async function bundleRuntime() {
  const { build } = await import("esbuild");
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: ["prelude/javascript/runtime/main.ts"],
    bundle: true,
    write: false,
    format: "iife",
    globalName: "hooks",
    target: "es2023",
    // Names stay, because programs see those of classes and functions.
    minifyWhitespace: true,
    minifySyntax: true,
  });
  return Buffer.from(`(hostNatives) => { "use strict"; ${outputFiles[0].text} return hooks; }`);
}

/** `bundleGuest` is the core's. */
export async function buildJavaScriptGuest(wasmPath, bundleGuest) {
  const [wasm, runtime] = [readFileSync(wasmPath), await bundleRuntime()];
  const guest = (await WebAssembly.instantiate(wasm)).instance.exports;
  const address = guest.belljar_v1_alloc(runtime.length);
  new Uint8Array(guest.memory.buffer).set(runtime, address);
  try {
    guest.belljar_initialise(address, runtime.length);
  } catch (trap) {
    const [outbox, length] = new Uint32Array(guest.memory.buffer, guest.belljar_v1_outbox(), 2);
    throw new ScriptError(
      `The JavaScript runtime failed to load (${trap}): ${Buffer.from(guest.memory.buffer, outbox, length)}`,
    );
  }
  return bundleGuest(wasm, new Uint8Array(guest.memory.buffer));
}
