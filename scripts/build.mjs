// Sets up, then builds the package into dist/. With --release it is fully optimised, which takes longer.
import { chmodSync, copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { buildCompilers } from "./compiler.mjs";
import { buildJavaScriptGuest } from "./javascript-guest.mjs";
import { digestOf, unlessUnchanged } from "./lib/fresh.mjs";
import { binFolder } from "./lib/install.mjs";
import { root, runAsScript, ScriptError, say, start, together } from "./lib/run.mjs";
import { WASM_TARGET } from "./lib/rust-tools.mjs";
import { writeNotices } from "./notices.mjs";
import { buildPlayground } from "./playground.mjs";
import { setUp } from "./setup.mjs";
import { declareTypes } from "./types.mjs";

const dist = join(root, "dist");
const target = join(root, "target");
const bindingsOf = (name) => join(target, "bindings", name);

/** It comes with the AssemblyScript compiler. */
const WASM_OPT = join(root, "node_modules", "binaryen", "bin", "wasm-opt");

const ADAPTERS = ["ai-sdk", "openai-agents", "langchain", "webmcp"];

const FULL_CRATES = ["core", "agent", "interpreter", "loaded"];
const HOST_CRATES = [...FULL_CRATES, "starter"];
const packages = (names) => names.flatMap((name) => ["-p", `${name}-wasm`]);

/** Cargo shares compiled crates only between commands that name the same packages, since those decide the features. */
export const WITH_BROWSER_TEST = [...packages(HOST_CRATES), "-p", "belljar"];

const GUEST_SOURCES = ["prelude/javascript", "wasm", "crates/abi", "crates/sandbox", "scripts/javascript-guest.mjs"];
const GUEST_STAMP = join(dist, ".built-guest");

/** The arguments with which cargo builds for wasm32. */
export function wasmBuild(profile, ...args) {
  return ["build", "--locked", "--target", WASM_TARGET, "--target-dir", target, "--profile", profile, ...args];
}

/**
 * Similar functions have similar names, and side by side they compress better, by 3%. Inlining would make the download
 * larger. This drops the names too.
 */
function shrink(env, wasm) {
  const flags = [
    "-O1",
    "-s",
    "2",
    "--skip-pass=inlining-optimizing",
    "--zero-filled-memory",
    "--gufa",
    "-O2",
    "--reorder-functions-by-name",
    ...(env.BELLJAR_KEEP_NAMES ? ["--debuginfo"] : []),
  ];
  return start(process.execPath, [WASM_OPT, ...flags, wasm, "-o", wasm], { env });
}

/** wasm-bindgen's glue holds one instance in module state. Inside a function, it can make any number. */
async function bind(env, name, wasm, isSmallest) {
  const bindings = bindingsOf(name);
  const { transform } = await import("esbuild");
  mkdirSync(bindings, { recursive: true });
  await unlessUnchanged(join(bindings, ".built"), digestOf([wasm]) + (env.BELLJAR_KEEP_NAMES ?? ""), async () => {
    await start(join(binFolder, "bind"), [wasm, bindings], {
      env: isSmallest ? { ...env, BELLJAR_KEEP_NAMES: "1" } : env,
    });
    if (isSmallest) await shrink(env, join(bindings, "belljar_bg.wasm"));
  });
  const glue = await transform(readFileSync(join(bindings, "belljar.js")), { format: "iife", globalName: "bindings" });
  const factory = `export function createBindings({ queueMicrotask, setTimeout, clearTimeout } = globalThis) {\n${glue.code}\nreturn bindings;\n}\n`;
  copyFileSync(join(bindings, "belljar_bg.wasm"), join(dist, `${name}.wasm`));
  writeFileSync(join(bindings, "factory.js"), factory);
  writeFileSync(
    join(bindings, "factory.d.ts"),
    `export type * from "./belljar.js";
export function createBindings(scheduler?: {
  queueMicrotask(poll: () => void): void;
  setTimeout(wake: () => void, ms: number, isBackground: boolean): unknown;
  clearTimeout(timer: never): void;
}): typeof import("./belljar.js");\n`,
  );
}

export async function loadCore() {
  const core = (await import(pathToFileURL(join(bindingsOf("core"), "factory.js")))).createBindings();
  core.initSync({ module: readFileSync(join(dist, "core.wasm")) });
  return core;
}

async function bundleHosts() {
  // This needs the packages that set-up installs.
  const esbuild = await import("esbuild");
  const bundle = (entryPoints, options) =>
    esbuild.build({
      absWorkingDir: root,
      entryPoints,
      outdir: dist,
      bundle: true,
      format: "esm",
      target: "es2022",
      logLevel: "warning",
      ...options,
    });
  // Any other package is bundled, as far as it is used.
  const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const node = { platform: "node", external: Object.keys({ ...dependencies, ...peerDependencies }) };
  const workerd = { external: ["*.wasm", "*.bin", "cloudflare:workers"] };
  const source = (await bundle(["hosts/workerd/loaded.ts"], { ...workerd, write: false })).outputFiles[0].text;
  const hash = digestOf(["dist/core.wasm", "dist/loaded.bin", "hosts/workerd/loaded.ts"]).slice(0, 16);
  await Promise.all([
    bundle(
      {
        node: "hosts/node/index.ts",
        "node-agent": "hosts/node/agent.ts",
        cli: "hosts/cli/main.ts",
        "node-sandbox-worker": "hosts/node/sandbox-worker.ts",
        "node-compiler-process": "hosts/node/compiler-process.ts",
        "node-compiler-worker": "hosts/node/compiler-worker.ts",
        "node-store-worker": "hosts/node/store-worker.ts",
      },
      node,
    ),
    bundle({
      browser: "hosts/browser/index.ts",
      "browser-lite": "hosts/browser/lite.ts",
      "browser-agent": "hosts/browser/agent.ts",
    }),
    // These import "belljar" by name, so that they get their host's entry.
    bundle(Object.fromEntries(ADAPTERS.map((name) => [name, `hosts/adapters/${name}.ts`])), {
      packages: "external",
      external: ["belljar"],
    }),
    bundle({ "browser-sandbox-worker": "hosts/browser/sandbox-worker.ts" }, { minify: true }),
    bundle(
      {
        workerd: "hosts/workerd/index.ts",
        "workerd-agent": "hosts/workerd/agent.ts",
        "workerd-server": "hosts/workerd/server.ts",
      },
      { ...workerd, define: { LOADED_WORKER: JSON.stringify({ source, hash }) } },
    ),
  ]);
  chmodSync(join(dist, "cli.js"), 0o755);
}

/** Builds the crates of these names in wasm/, and gives their files. */
async function link(env, profile, names, targets = packages(names)) {
  await start("cargo", wasmBuild(profile, ...targets), { env });
  return names.map((name) => join(target, WASM_TARGET, profile, `${name.replaceAll("-", "_")}_wasm.wasm`));
}

/** The native tests need only the JavaScript guests, and so no build while their sources are as they were. */
export function buildGuest(env) {
  return unlessUnchanged(GUEST_STAMP, digestOf(GUEST_SOURCES), () => build(env));
}

/** With `testing`, it compiles the browser test too, so that the two share their crates. */
export async function build(env, { release = false, testing = false } = {}) {
  const [linked, small, guests] = await together([
    release
      ? link(env, "release", FULL_CRATES)
      : link(env, "quick", HOST_CRATES, testing ? [...WITH_BROWSER_TEST, "--lib", "--tests"] : undefined),
    release ? link(env, "smallest", ["starter"]) : [],
    link(env, "guest", ["javascript", "javascript-full"]),
  ]);
  const [core, agent, interpreter, loaded, starter] = [...linked, ...small];
  const inputs = [
    core,
    agent,
    interpreter,
    loaded,
    starter,
    ...guests,
    "README.md",
    "docs",
    "hosts",
    "prelude",
    "scripts",
    "www",
    "package.json",
    "package-lock.json",
    "tsconfig.json",
  ];
  await unlessUnchanged(join(dist, ".built"), digestOf(inputs) + (env.BELLJAR_KEEP_NAMES ?? ""), async () => {
    say("Building dist/");
    // What an earlier build left would be packed too.
    rmSync(dist, { recursive: true, force: true });
    mkdirSync(dist);
    await together(
      Object.entries({ core, agent, interpreter, loaded, starter }).map(([name, wasm]) =>
        bind(env, name, wasm, small.includes(wasm)),
      ),
    );
    // The Worker Loader takes bytes, and importing a .wasm file gives a compiled module.
    renameSync(join(dist, "loaded.wasm"), join(dist, "loaded.bin"));
    const { bundleGuest } = await loadCore();
    writeFileSync(join(dist, "javascript.wasm"), await buildJavaScriptGuest(guests[0], "runtime", bundleGuest));
    writeFileSync(join(dist, "javascript-full.wasm"), await buildJavaScriptGuest(guests[1], "stdlib", bundleGuest));
    await together([bundleHosts(), buildCompilers(dist)]);
    await buildPlayground(dist, join(bindingsOf("starter"), "factory.js"));
    await declareTypes(dist);
    writeNotices(env, dist);
  });
  writeFileSync(GUEST_STAMP, digestOf(GUEST_SOURCES));
}

await runAsScript(import.meta.url, async (args) => {
  if (args.some((arg) => arg !== "--release")) throw new ScriptError("Usage: npm run build [-- --release]");
  await build(await setUp(), { release: args.length > 0 });
});
