// Installs whatever the build, or with --testing the tests, would miss. See docs/development.md.
import { delimiter } from "node:path";
import { ensureCCompiler } from "./lib/c-compiler.mjs";
import { ensureChromium } from "./lib/chromium.mjs";
import { binFolder } from "./lib/install.mjs";
import { ensureNpmPackages } from "./lib/npm-packages.mjs";
import { runAsScript, ScriptError, say } from "./lib/run.mjs";
import { ensureLinters, ensureWasmBindgen, ensureWasmPack, ensureWasmTarget } from "./lib/rust-tools.mjs";

/** Installs what is missing, and returns the environment to run the tools in. */
export async function setUp({ testing = false } = {}) {
  // Windows spells it `Path`, and a copy of the environment is case-sensitive.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.toUpperCase() !== "PATH"));
  env.PATH = [binFolder, process.env.PATH].join(delimiter);

  // Whatever may need the user's help comes before the slow installs.
  ensureWasmTarget(env);
  if (testing) Object.assign(env, ensureChromium(env));
  Object.assign(env, ensureCCompiler(env));
  ensureNpmPackages(env);
  ensureWasmBindgen(env);
  if (testing) {
    ensureLinters(env);
    ensureWasmPack(env);
  }
  return env;
}

await runAsScript(import.meta.url, async (args) => {
  if (args.some((arg) => arg !== "--testing")) throw new ScriptError("Usage: npm run setup [-- --testing]");
  await setUp({ testing: args.length > 0 });
  say("everything is set up");
});
