// Checks formatting, lints and types. It changes no tracked file.
import { join } from "node:path";
import { build } from "./build.mjs";
import { root, run, runAsScript } from "./lib/run.mjs";
import { ensureLinters, WASM_TARGET } from "./lib/rust-tools.mjs";
import { runSteps } from "./lib/steps.mjs";
import { setUp } from "./setup.mjs";

await runAsScript(import.meta.url, async () => {
  const env = await setUp();
  ensureLinters(env);
  // The TypeScript imports the core's generated bindings.
  await build(env);
  const clippy = (...args) =>
    run("cargo", ["clippy", "--workspace", "--all-targets", "--locked", ...args, "--", "-D", "warnings"], { env });
  const npmTool = (path, ...args) => run(process.execPath, [join(root, "node_modules", path), ...args], { env });
  await runSteps({
    rustfmt: () => run("cargo", ["fmt", "--all", "--check"], { env }),
    clippy: () => clippy(),
    "clippy for wasm": () => clippy("--target", WASM_TARGET, "--all-features"),
    biome: () => npmTool("@biomejs/biome/bin/biome", "check", "--error-on-warnings", "."),
    tsc: () => npmTool("typescript/bin/tsc", "-p", "tsconfig.json"),
    "tsc for the JavaScript guest": () => npmTool("typescript/bin/tsc", "-p", "prelude/javascript"),
  });
});
