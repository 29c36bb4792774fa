// Request-time modules and the compiler, on Cloudflare's bindings.
import type { Edge, EdgeInstance } from "#core";
import { createBindings } from "#interpreter";
import type { CloudflareBindings } from "../shared/types.js";
import interpreter from "./interpreter.wasm";
import loaded from "./loaded.bin";

type StepStub = ((event: Uint8Array, fuel: number) => Promise<unknown>) & Record<symbol, () => void>;

interface Loader {
  get(id: string, code: () => object): { getEntrypoint(): { instantiate(...pages: number[]): Promise<StepStub> } };
}

const COMPATIBILITY_DATE = "2026-04-26";
const REFUSED = 422;

const interpret: Edge["instantiate"] = (module, _hash, initial, maximum) => {
  const bindings = createBindings();
  bindings.initSync({ module: interpreter });
  const stepper = new bindings.Stepper(module, initial, maximum);
  return { step: async (event, fuel) => stepper.step(event, fuel), dispose() {} };
};

function load(loader: Loader, ...[module, hash, initial, maximum]: Parameters<Edge["instantiate"]>): EdgeInstance {
  const worker = loader.get(`${LOADED_WORKER.hash}-${hash}`, () => ({
    compatibilityDate: COMPATIBILITY_DATE,
    mainModule: "main.js",
    modules: {
      "main.js": LOADED_WORKER.source,
      "guest.wasm": { wasm: module.slice().buffer },
      "loaded.wasm": { wasm: loaded.slice(0) },
    },
    globalOutbound: null,
  }));
  const stub = Promise.resolve(worker.getEntrypoint().instantiate(initial, maximum));
  const release = (step: StepStub) => step[(Symbol as unknown as { dispose: symbol }).dispose]();
  return {
    step: async (event, fuel) => (await stub)(event, fuel),
    dispose: () => void stub.then(release).catch(() => {}),
  };
}

export function edge({ compiler, loader }: CloudflareBindings): Edge {
  return {
    hasLoader: loader !== undefined,
    instantiate: loader ? (...args) => load(loader as Loader, ...args) : interpret,
    async compile(source) {
      if (!compiler) throw new Error("AssemblyScript needs the option `compiler`, a binding to belljar-compiler");
      // A Worker that the platform stops gives no response at all.
      const response = await compiler.fetch("http://compiler/", { method: "POST", body: source }).catch(() => {});
      if (response?.ok) return new Uint8Array(await response.arrayBuffer());
      return response?.status === REFUSED ? response.text() : null;
    },
  };
}
