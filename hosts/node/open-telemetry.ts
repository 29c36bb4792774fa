// The optional peer `@opentelemetry/api`. Many projects have it and don't use it, so it is loaded only once they do.
import type { HostTracer } from "#core";
import { tracerOf } from "../shared/tracer.js";

/** Where every 1.x release of the API keeps what an SDK has registered. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

/** `null` if it is not installed. */
let loaded: HostTracer | null | undefined;

function load(): HostTracer | null {
  try {
    const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);
    return tracerOf(require("@opentelemetry/api")) ?? null;
  } catch {
    return null;
  }
}

export const installedTracer: HostTracer = {
  isActive() {
    if (loaded === undefined && REGISTRY in globalThis) loaded = load();
    return Boolean(loaded);
  },
  start: (span) => loaded?.start(span),
};
