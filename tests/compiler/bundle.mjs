import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";
import { assemblyScriptPrelude } from "../../scripts/assemblyscript-prelude.mjs";

const root = fileURLToPath(new URL("../..", import.meta.url));

/** Bundles hosts/compiler/compile.ts and imports it. Each result has a parsed library of its own. */
export async function loadCompiler(options = { platform: "node", packages: "external" }) {
  // Under the root, so that the bundle finds the `assemblyscript` package.
  const parent = join(root, "target");
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, "compiler-"));
  try {
    const outfile = join(folder, "compile.mjs");
    await build({
      entryPoints: [join(root, "hosts/compiler/compile.ts")],
      outfile,
      bundle: true,
      format: "esm",
      plugins: [assemblyScriptPrelude],
      ...options,
    });
    return await import(pathToFileURL(outfile));
  } finally {
    rmSync(folder, { recursive: true });
  }
}
