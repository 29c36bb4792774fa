// The package's entry in a Cloudflare Worker.
import { assemble } from "../shared/belljar.js";
import type { Belljar, Options } from "../shared/types.js";
import core from "./core.wasm";
import guest from "./javascript.wasm";

function spawn(): never {
  throw new Error("Cloudflare has no Workers to spawn");
}

export async function createBelljar(options: Options = {}): Promise<Belljar> {
  return assemble({ core, javascript: async () => guest, spawn }, { isolation: "inline", ...options });
}
