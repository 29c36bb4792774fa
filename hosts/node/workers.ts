// Starts Node's worker threads.
import { Worker } from "node:worker_threads";
import type { Host } from "#core";

/** A program that makes the compiler eat memory then costs its Worker, and not the process. */
const COMPILER_HEAP_MB = 1024;

export function spawner(core: WebAssembly.Module): Host["spawn"] {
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
