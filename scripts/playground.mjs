// Builds the playground into dist/www/, a static site that needs nothing outside that folder.
import { copyFileSync, mkdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { root } from "./lib/run.mjs";

const STATIC_FILES = ["index.html", "icon.svg", "_headers"];
const RUNTIME_FILES = [
  "core.wasm",
  "javascript.wasm",
  "agent.wasm",
  "browser-sandbox-worker.js",
  "browser-compiler-worker.js",
];

export async function buildPlayground(dist) {
  const site = join(dist, "www");
  rmSync(site, { recursive: true, force: true });
  mkdirSync(site);
  for (const name of STATIC_FILES) copyFileSync(join(root, "www", name), join(site, name));
  for (const name of RUNTIME_FILES) copyFileSync(join(dist, name), join(site, name));
  await (await import("esbuild")).build({
    absWorkingDir: root,
    entryPoints: { app: "www/main.tsx" },
    outdir: site,
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    target: "es2022",
    define: { COMPILER_BYTES: String(statSync(join(dist, "browser-compiler-worker.js")).size) },
    logLevel: "warning",
  });
}
