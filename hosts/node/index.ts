// The package's entry on Node.
import { Worker } from "node:worker_threads";
import type { Host } from "#core";
import { assemble } from "../shared/belljar.js";
import type { Belljar, Options } from "../shared/types.js";
import { keepFramesSmall } from "./frames.js";
import { local } from "./local.js";
import { mirrorFolder } from "./mirror.js";
import { javascript, loadCore } from "./modules.js";
import { sqliteStore } from "./store.js";

export type * from "../shared/types.js";

/** A program that makes the compiler eat memory then costs its Worker, and not the process. */
const COMPILER_HEAP_MB = 1024;
const MIRROR_POLL_MS = 1_000;

function spawner(core: WebAssembly.Module): Host["spawn"] {
  return (kind, onMessage, onExit) => {
    const worker = new Worker(new URL(`./node-${kind}-worker.js`, import.meta.url), {
      // The embedder's flags and secrets are no business of a Worker's.
      execArgv: [],
      env: {},
      resourceLimits: kind === "compiler" ? { maxOldGenerationSizeMb: COMPILER_HEAP_MB } : {},
    });
    const exited = (code: number) => onExit(`its Worker exited with code ${code}`);
    const failed = (error: Error) => onExit(error.message);
    worker.on("message", onMessage).on("error", failed).on("exit", exited);
    // Whoever waits for a Worker also has a timer running, which keeps the process alive.
    worker.unref();
    if (kind === "sandbox") worker.postMessage(core);
    return {
      post: (message, transfer) => worker.postMessage(message, transfer),
      terminate() {
        worker.off("message", onMessage).off("exit", exited).off("error", failed);
        void worker.on("error", () => {}).terminate();
      },
    };
  };
}

export async function createBelljar({ state, ...options }: Options = {}): Promise<Belljar> {
  if (state !== undefined && (typeof state !== "string" || state === ""))
    throw new Error("Invalid options: state must name a folder");
  if (options.isolation === "inline") keepFramesSmall();
  const core = await loadCore();
  const folder: unknown = Object(options.workspace).mirror;
  const mirror = typeof folder === "string" && folder !== "" ? mirrorFolder(folder) : undefined;
  const jar = assemble({ core, javascript, local, mirror, spawn: spawner(core), store: sqliteStore(state) }, options);
  return mirror ? following(jar) : jar;
}

/** Keeps the mirror up with what other processes land. */
async function following(jar: Belljar): Promise<Belljar> {
  await jar.workspace.sync();
  const timer = setInterval(() => jar.workspace.sync().catch(() => clearInterval(timer)), MIRROR_POLL_MS).unref();
  return jar;
}
