// Workers for Miniflare. It starts in a third of wrangler's time, and has no proxy in front of the Worker.
import { readFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { build } from "esbuild";
import { parse } from "smol-toml";
import { inCheckout } from "./paths.mjs";

export const ON_LOOPBACK = { cf: false, host: "127.0.0.1" };

/** Bundles a Worker as wrangler would. */
export async function modulesOf(main) {
  const binaries = new Map();
  const keepBinary = ({ path, resolveDir }) => {
    const type = path.endsWith(".wasm") ? "CompiledWasm" : "Data";
    binaries.set(path, { type, path: `/${basename(path)}`, contents: readFileSync(resolve(resolveDir, path)) });
    return { path: `./${basename(path)}`, external: true };
  };
  const { outputFiles } = await build({
    entryPoints: [main],
    bundle: true,
    format: "esm",
    conditions: ["workerd"],
    external: ["cloudflare:*"],
    write: false,
    plugins: [{ name: "binaries", setup: ({ onResolve }) => onResolve({ filter: /\.(wasm|bin)$/ }, keepBinary) }],
  });
  const entry = { type: "ESModule", path: "/worker.js", contents: outputFiles[0].text };
  return { modulesRoot: "/", modules: [entry, ...binaries.values()] };
}

const byName = (list = [], entryOf) => Object.fromEntries(list.map(entryOf));

/** The Worker of a wrangler config, without its assets. `env` names one of the config's environments. */
export async function workerOf(path, env) {
  const whole = parse(readFileSync(inCheckout(path), "utf8"));
  const config = { ...whole, ...whole.env?.[env] };
  return {
    name: config.name,
    ...(await modulesOf(resolve(dirname(inCheckout(path)), config.main))),
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    serviceBindings: byName(config.services, ({ binding, service }) => [binding, service]),
    durableObjects: byName(config.durable_objects?.bindings, (it) => [
      it.name,
      { className: it.class_name, useSQLite: true },
    ]),
    kvNamespaces: (config.kv_namespaces ?? []).map(({ binding }) => binding),
    workerLoaders: byName(config.worker_loaders, ({ binding }) => [binding, {}]),
  };
}

/** The options of a quiet Miniflare that runs the server alone, with no sign-in. */
export const serverOptions = async (bindings) => ({
  ...ON_LOOPBACK,
  ...(await workerOf("wrangler.toml")),
  handleRuntimeStdio: (...streams) => streams.map((stream) => stream.resume()),
  serviceBindings: {},
  kvNamespaces: [],
  bindings,
});
