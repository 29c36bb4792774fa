// Checks formatting, lints and types. It changes no tracked file.
import { join } from "node:path";
import { build } from "./build.mjs";
import { pack } from "./lib/pack.mjs";
import { root, runAsScript, start } from "./lib/run.mjs";
import { ensureLinters, WASM_TARGET } from "./lib/rust-tools.mjs";
import { runSteps } from "./lib/steps.mjs";
import { setUp } from "./setup.mjs";

const clippy = (...args) => ["clippy", "--workspace", "--locked", ...args, "--", "-D", "warnings"];
/** The other tests are native. */
export const CLIPPY_FOR_WASM = clippy("--target", WASM_TARGET, "--lib", "--examples", "--test", "browser");

export function lintSteps(env) {
  const npmTool = (path, ...args) => start(process.execPath, [join(root, "node_modules", path), ...args], { env });
  return {
    async rustfmt() {
      for (const folder of [".", "fuzz/runner", "scripts/bindgen"]) {
        await start("cargo", ["fmt", "--all", "--check"], { env, cwd: join(root, folder) });
      }
    },
    biome: () => npmTool("@biomejs/biome/bin/biome", "check", "--error-on-warnings", "."),
    tsc: () => npmTool("typescript/bin/tsc", "-p", "tsconfig.json"),
    "tsc for the JavaScript guest": () => npmTool("typescript/bin/tsc", "-p", "prelude/javascript"),
    "tsc for the playground": () => npmTool("typescript/bin/tsc", "-p", "www"),
    async "publint and attw"() {
      const tarball = await pack(join(root, "target", "package"), env);
      await npmTool("publint/src/cli.js", "run", "--strict", tarball);
      await npmTool("@arethetypeswrong/cli/dist/index.js", "--profile", "esm-only", tarball);
    },
    clippy: () => start("cargo", clippy("--all-targets"), { env }),
    "clippy for wasm": () => start("cargo", CLIPPY_FOR_WASM, { env }),
  };
}

await runAsScript(import.meta.url, async () => {
  const env = await setUp();
  await ensureLinters(env);
  // The TypeScript imports the core's generated bindings.
  await build(env);
  await runSteps([lintSteps(env)]);
});
