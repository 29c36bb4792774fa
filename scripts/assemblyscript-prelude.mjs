// Gives hosts/compiler/ its AssemblyScript sources as modules, so that it needs no file system.
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";

const compilerPackage = dirname(createRequire(import.meta.url).resolve("assemblyscript/package.json"));

const folders = {
  "belljar:assemblyscript-prelude": fileURLToPath(new URL("../prelude/assemblyscript", import.meta.url)),
  // `assemblyscript/asc` holds the same files, but it also loads Node's modules and reads `process.argv`.
  "belljar:assemblyscript-stdlib": join(compilerPackage, "std", "assembly"),
};

/** The text of each source in one of the modules above, by its path without `.ts`, in a fixed order. */
export function readSources(moduleName) {
  const folder = folders[moduleName];
  const paths = readdirSync(folder, { recursive: true })
    .filter((path) => path.endsWith(".ts") && !path.endsWith(".d.ts"))
    .map((path) => path.replaceAll(sep, "/"))
    .sort();
  return Object.fromEntries(
    paths.map((path) => [path.slice(0, -".ts".length), readFileSync(join(folder, path), "utf8")]),
  );
}

/** @type {import("esbuild").Plugin} */
export const assemblyScriptPrelude = {
  name: "assemblyscript-prelude",
  setup(build) {
    const namespace = "assemblyscript-sources";
    build.onResolve({ filter: /^belljar:assemblyscript-(prelude|stdlib)$/ }, ({ path }) => ({ path, namespace }));
    build.onLoad({ filter: /./, namespace }, ({ path }) => ({
      contents: `export default ${JSON.stringify(readSources(path))};`,
    }));
  },
};
