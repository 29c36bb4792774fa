// Sets up, builds and runs the tests: all of them, or one part. See docs/development.md.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, sep } from "node:path";
import { build, wasmBuild } from "./build.mjs";
import { chromiumFlags } from "./lib/chromium.mjs";
import { toolsFolder } from "./lib/install.mjs";
import { root, runAsScript, ScriptError, start } from "./lib/run.mjs";
import { runRustTests } from "./lib/rust-tests.mjs";
import { WASM_TARGET } from "./lib/rust-tools.mjs";
import { runSteps } from "./lib/steps.mjs";
import { setUp } from "./setup.mjs";

/** The first two leave a core idle, which CI gives to the lints. */
const PARTS = { rust: testNatively, browser: testInBrowser, node: testOnNode };

/** The files spend much of their time waiting, so it takes more of them than cores to keep the cores busy. */
const FILES_AT_ONCE = Math.min(availableParallelism() + 2, 8);

export const EXAMPLE_GUESTS = [
  wasmBuild("guest", "-p", "belljar-guest", "--example", "stock"),
  wasmBuild("guest", "-p", "belljar-example-agent"),
];

export function testSteps(env, parts = Object.keys(PARTS), filter = undefined) {
  return Object.fromEntries(parts.map((name) => [`${name} tests`, () => PARTS[name](env, filter)]));
}

function testNatively(env, filter) {
  return runRustTests("cargo", ["test", "--workspace", "--no-fail-fast", ...(filter ? [filter] : [])], env);
}

function testInBrowser(env, filter) {
  const capabilities = join(toolsFolder, "webdriver.json");
  mkdirSync(toolsFolder, { recursive: true });
  writeFileSync(capabilities, JSON.stringify({ "goog:chromeOptions": { binary: env.CHROMIUM, args: chromiumFlags } }));
  // wasm-pack names the runner by its full path, which cargo would split at any space.
  const runner = `target.${WASM_TARGET}.runner="wasm-bindgen-test-runner"`;
  const args = [
    ...["test", "--headless", "--chrome", "--chromedriver", env.CHROMEDRIVER, "--mode", "no-install"],
    ...[".", "--test", "browser", "--config", runner, ...(filter ? ["--", filter] : [])],
  ];
  // The runner's own limit, 20 s for all the tests together, is too short for a busy machine.
  const settings = { WASM_BINDGEN_TEST_TIMEOUT: "300", ...env, WASM_BINDGEN_TEST_WEBDRIVER_JSON: capabilities };
  return runRustTests("wasm-pack", args, settings);
}

async function testOnNode(env, filter = "") {
  const files = readdirSync(join(root, "tests"), { recursive: true })
    .map((path) => `tests/${path.replaceAll(sep, "/")}`)
    .filter((path) => path.endsWith(".test.mjs") && !path.includes("/node_modules/") && path.includes(filter))
    .sort();
  if (files.length === 0) throw new ScriptError(`No tests/**/*.test.mjs file has "${filter}" in its path.`);
  for (const args of EXAMPLE_GUESTS) await start("cargo", args, { env });
  const flags = ["--test", `--test-concurrency=${FILES_AT_ONCE}`, "--test-reporter=spec"];
  await start(process.execPath, [...flags, ...files], { env });
}

await runAsScript(import.meta.url, async ([part, filter, ...extra]) => {
  if ((part !== undefined && !Object.hasOwn(PARTS, part)) || extra.length > 0) {
    throw new ScriptError("Usage: npm test [-- rust [NAME] | browser [NAME] | node [FILE]]");
  }
  const env = await setUp({ testing: true });
  await build(env);
  await runSteps(testSteps(env, part && [part], filter));
});
