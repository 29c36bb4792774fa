// What belljar uses of Cloudflare's runtime. Its full types clash with those of the DOM and Node.
declare module "*.wasm" {
  const module: WebAssembly.Module;
  export default module;
}

declare module "*.bin" {
  const bytes: ArrayBuffer;
  export default bytes;
}

declare module "cloudflare:workers" {
  export class DurableObject {
    protected ctx: {
      storage: {
        sql: { exec(sql: string, ...values: unknown[]): { toArray(): unknown[] } };
        transactionSync<T>(work: () => T): T;
        getAlarm(): Promise<number | null>;
        setAlarm(epochMs: number): Promise<void>;
        deleteAll(): Promise<void>;
      };
    };
  }
  export class WorkerEntrypoint {}
  export function waitUntil(work: Promise<unknown>): void;
}

/** Set by the build: the bundled text of `loaded.ts`, and a hash of all that a loaded Worker is made of. */
declare const LOADED_WORKER: { source: string; hash: string };
