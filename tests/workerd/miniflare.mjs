// The server for Miniflare, which has no proxy of wrangler's in front of it.
import { unstable_readConfig } from "wrangler";
import { inCheckout } from "../support/paths.mjs";

const config = unstable_readConfig({ config: inCheckout("wrangler.toml") }, { hideWarnings: true });

export const serverOptions = (bindings) => ({
  cf: false,
  handleRuntimeStdio: (...streams) => streams.map((stream) => stream.resume()),
  host: "127.0.0.1",
  modules: [
    { type: "ESModule", path: config.main },
    { type: "Data", path: inCheckout("dist/loaded.bin") },
    ...["core", "interpreter", "javascript", "javascript-full"].map((name) => ({
      type: "CompiledWasm",
      path: inCheckout(`dist/${name}.wasm`),
    })),
  ],
  modulesRoot: inCheckout("dist"),
  compatibilityDate: config.compatibility_date,
  compatibilityFlags: config.compatibility_flags,
  durableObjects: { STORE: { className: "BelljarStore", useSQLite: true } },
  bindings,
});
