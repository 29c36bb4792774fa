// Keeps a core alive. A panic in one is a bug that spoils its memory, so its work fails and a fresh core follows.
import { type Core, createBindings, type Host, type WorkerHandle } from "#core";
import { messageOf } from "./tools.js";

export class CoreCrash extends Error {
  constructor(cause: unknown) {
    super(`belljar's core crashed and was restarted. This is a bug: please report it. (${messageOf(cause)})`);
  }
}

/** One instance of the core, with all that it has started. */
class Generation {
  readonly core: Core;
  crashed = false;
  readonly #workers = new Set<WorkerHandle>();
  readonly #pending = new Set<(crash: CoreCrash) => void>();

  constructor(module: WebAssembly.Module, options: string, host: Host) {
    // Every task of the core is polled in one of these microtasks, so its traps all surface here.
    const bindings = createBindings((poll) => queueMicrotask(() => this.#poll(poll)));
    bindings.initSync({ module });
    this.core = new bindings.Core(options, { ...host, spawn: (...args) => this.#track(host.spawn(...args)) });
  }

  #poll(poll: () => void): void {
    try {
      if (!this.crashed) poll();
    } catch (cause) {
      this.#crash(cause);
    }
  }

  #crash(cause: unknown): void {
    const crash = new CoreCrash(cause);
    this.crashed = true;
    for (const reject of this.#pending) reject(crash);
    this.#terminateWorkers();
  }

  #track(worker: WorkerHandle): WorkerHandle {
    this.#workers.add(worker);
    return {
      post: (message, transfer) => worker.post(message, transfer),
      terminate: () => this.#workers.delete(worker) && worker.terminate(),
    };
  }

  #terminateWorkers(): void {
    for (const worker of this.#workers) worker.terminate();
    this.#workers.clear();
  }

  use<T>(work: (core: Core) => T | Promise<T>): Promise<T> {
    let fail: (reason: unknown) => void;
    return new Promise<T>((resolve, reject) => {
      fail = reject;
      this.#pending.add(fail);
      try {
        Promise.resolve(work(this.core)).then(resolve, reject);
      } catch (thrown) {
        if (thrown instanceof WebAssembly.RuntimeError || thrown instanceof RangeError) this.#crash(thrown);
        reject(thrown);
      }
    }).finally(() => this.#pending.delete(fail));
  }

  async close(): Promise<void> {
    if (!this.crashed) this.core.close();
    // A turn for the runs to end as cancelled, and to tell their tools.
    await new Promise((resolve) => setTimeout(resolve));
    this.#terminateWorkers();
  }
}

export class Supervisor {
  readonly #start: () => Generation;
  #generation: Generation | undefined;

  constructor(module: WebAssembly.Module, options: string, host: Host) {
    this.#start = () => new Generation(module, options, host);
    this.#generation = this.#start();
  }

  /** Rejects with a `CoreCrash` if the core crashes before `work` is done. */
  use<T>(work: (core: Core) => T | Promise<T>): Promise<T> {
    if (!this.#generation) return Promise.reject(new Error("This belljar is closed."));
    if (this.#generation.crashed) this.#generation = this.#start();
    return this.#generation.use(work);
  }

  async close(): Promise<void> {
    const generation = this.#generation;
    this.#generation = undefined;
    await generation?.close();
  }
}
