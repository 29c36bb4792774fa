// Gives the core its Workers.
import type { Worker } from "node:worker_threads";
import type { Host } from "#core";
import { canStartProcess, startCompilerProcess } from "./compiler.js";
import { startThread } from "./threads.js";

/** A sandbox Worker that no jar has asked for yet. It says nothing until it is sent a core, so any jar can take it. */
let early: Worker | undefined;

/** A thread takes as long to start as the core does to load, so the two go side by side. */
export function startEarlyWorker(): void {
  try {
    if (early) return;
    const worker = startThread("sandbox");
    const forget = () => {
      if (early === worker) early = undefined;
    };
    worker.on("error", forget).on("exit", forget).unref();
    early = worker;
  } catch {
    // The run that needs a Worker will start another, and report why it can't.
  }
}

/** So it compiles its part of a first run while this thread compiles the rest. */
export function warmUpEarlyWorker(core: WebAssembly.Module, guest: WebAssembly.Module | undefined): void {
  if (guest) early?.postMessage({ core, guest });
}

function takeEarlyWorker(): Worker | undefined {
  const worker = early;
  early = undefined;
  return worker;
}

/** Another jar that wanted it will start its own. */
export const stopEarlyWorker = (): void => void takeEarlyWorker()?.terminate();

export function spawner(core: WebAssembly.Module): Host["spawn"] {
  return (kind, onMessage, onExit) => {
    if (kind === "compiler" && canStartProcess()) return startCompilerProcess(onMessage, onExit);
    const worker = (kind === "sandbox" && takeEarlyWorker()) || startThread(kind);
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
