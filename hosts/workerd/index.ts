// The package's entry in a Cloudflare Worker.
import { waitUntil } from "cloudflare:workers";
import { assemble } from "../shared/belljar.js";
import type { Belljar, CloudflareBindings, Options } from "../shared/types.js";
import core from "./core.wasm";
import { edge } from "./edge.js";
import guest from "./javascript.wasm";
import { seenThrough } from "./lifetime.js";
import { durableStore } from "./store.js";

export type * from "../shared/types.js";
export { BelljarStore } from "./durable-object.js";

function spawn(): never {
  throw new Error("Cloudflare has no Workers to spawn");
}

export async function createBelljar({
  compiler,
  loader,
  store,
  ...options
}: Options & CloudflareBindings = {}): Promise<Belljar> {
  const javascript = async () => guest;
  const jar = assemble(
    {
      core,
      javascript,
      spawn,
      keepAlive: waitUntil,
      edge: edge({ compiler, loader }),
      store: store && durableStore(store),
    },
    options,
  );
  return {
    ...jar,
    fetch: (request, context) =>
      typeof context?.waitUntil === "function" ? seenThrough(jar.fetch(request), context) : jar.fetch(request),
  };
}
