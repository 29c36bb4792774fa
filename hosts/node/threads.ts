// Starts Node's worker threads.
import { Worker } from "node:worker_threads";
import type { WorkerKind } from "#core";

/** A program that makes the compiler eat memory then costs its Worker, and not the process. */
const COMPILER_HEAP_MB = 1024;

export function startThread(kind: WorkerKind): Worker {
  return new Worker(new URL(`./node-${kind}-worker.js`, import.meta.url), {
    // The embedder's flags and secrets are no business of a Worker's.
    execArgv: [],
    env: {},
    resourceLimits: kind === "compiler" ? { maxOldGenerationSizeMb: COMPILER_HEAP_MB } : {},
  });
}
