// Sets up, builds and runs the tests: all of them, or one part. See docs/development.md.
import { spawn } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { availableParallelism, constants, setPriority } from "node:os";
import { join, sep } from "node:path";
import { build, buildGuest, WITH_BROWSER_TEST, wasmBuild } from "./build.mjs";
import { chromiumFlags } from "./lib/chromium.mjs";
import { toolsFolder } from "./lib/install.mjs";
import { root, runAsScript, ScriptError, start, succeeded } from "./lib/run.mjs";
import { runRustTests } from "./lib/rust-tests.mjs";
import { WASM_TARGET } from "./lib/rust-tools.mjs";
import { runSteps } from "./lib/steps.mjs";
import { CLIPPY_FOR_WASM, lintSteps } from "./lint.mjs";
import { setUp } from "./setup.mjs";

const PARTS = { rust: testNatively, browser: testInBrowser, node: testOnNode, release: testRelease };

/** The files spend much of their time waiting, so it takes more of them than cores to keep the cores busy. */
const FILES_AT_ONCE = Math.min(availableParallelism() + 2, 8);

const EXAMPLE_GUESTS = wasmBuild("guest", "-p", "belljar-guest", "-p", "belljar-example-agent", "--lib", "--examples");

/** What is about the Node host, and so runs on Node 24 too. */
const NODE_HOST = /^tests\/(node\/|(hosts|crashes)\/node\.|mcp\/(stdio|shutdown)\.)/;

const NATIVE = ["test", "--workspace", "--no-fail-fast"];

/** Has clippy compile the workspace's own crates, which lints them in the same pass. */
const WITH_CLIPPY = { RUSTC_WORKSPACE_WRAPPER: "clippy-driver", CLIPPY_ARGS: "--deny=warnings" };

/** Compiles for later steps at the lowest priority, and so while a core is idle. They report any failure themselves. */
async function compileAhead(commands, signal) {
  for (const [args, env] of commands) {
    if (signal.aborted) return;
    const child = spawn("cargo", args, { env, cwd: root, stdio: "ignore" });
    if (child.pid) setPriority(child.pid, constants.priority.PRIORITY_LOW);
    await succeeded("cargo", args, child).catch(() => {});
  }
}

function testNatively(env, filter) {
  return runRustTests("cargo", [...NATIVE, ...(filter ? [filter] : [])], env);
}

function testInBrowser(env, filter) {
  const capabilities = join(toolsFolder, "webdriver.json");
  mkdirSync(toolsFolder, { recursive: true });
  writeFileSync(capabilities, JSON.stringify({ "goog:chromeOptions": { binary: env.CHROMIUM, args: chromiumFlags } }));
  // wasm-pack names the runner by its full path, which cargo would split at any space.
  const runner = `target.${WASM_TARGET}.runner="wasm-bindgen-test-runner"`;
  const args = [
    ...["test", "--headless", "--chrome", "--chromedriver", env.CHROMEDRIVER, "--mode", "no-install"],
    ...[".", "--profile", "quick", ...WITH_BROWSER_TEST, "--test", "browser", "--config", runner],
    ...(filter ? ["--", filter] : []),
  ];
  // The runner's own limit, 20 s for all the tests together, is too short for a busy machine.
  const settings = { WASM_BINDGEN_TEST_TIMEOUT: "300", ...env, WASM_BINDGEN_TEST_WEBDRIVER_JSON: capabilities };
  return runRustTests("wasm-pack", args, settings);
}

function testRelease(env, filter) {
  return testOnNode({ ...env, BELLJAR_IS_RELEASE: "1" }, filter);
}

async function testOnNode(env, filter = "") {
  const files = readdirSync(join(root, "tests"), { recursive: true })
    .map((path) => `tests/${path.replaceAll(sep, "/")}`)
    .filter((path) => path.endsWith(".test.mjs") && !path.includes("/node_modules/") && path.includes(filter))
    .sort();
  if (files.length === 0) throw new ScriptError(`No tests/**/*.test.mjs file has "${filter}" in its path.`);
  await start("cargo", EXAMPLE_GUESTS, { env });
  const flags = ["--test", `--test-concurrency=${FILES_AT_ONCE}`, "--test-reporter=spec"];
  const preload = JSON.stringify(join(root, "tests/support/v8-flags.cjs"));
  // A release, and Node 24, are tested on V8's own settings.
  const first = env.BELLJAR_IS_RELEASE
    ? env
    : { ...env, NODE_OPTIONS: `${env.NODE_OPTIONS ?? ""} --require ${preload}` };
  const again = env.NODE_24 ? files.filter((file) => NODE_HOST.test(file)) : [];
  await runSteps([
    {
      [`Node ${process.version}`]: () => start(process.execPath, [...flags, ...files], { env: first }),
      ...(again.length > 0 && { "Node 24": () => start(env.NODE_24, [...flags, ...again], { env }) }),
    },
  ]);
}

async function testAll(withLints) {
  const [env, ended] = [await setUp({ testing: true }), new AbortController()];
  const native = withLints ? { ...env, ...WITH_CLIPPY } : env;
  const later = [[[...NATIVE, "--no-run"], native], ...(withLints ? [[CLIPPY_FOR_WASM, env]] : [])];
  const ahead = compileAhead(later, ended.signal);
  try {
    await build(env, { testing: true });
    const { clippy: _, ...otherLints } = lintSteps(env);
    // The Node tests go first, so that the others are compiled while they wait.
    await runSteps(
      [{ "node tests": () => testOnNode(env) }],
      [
        { "rust tests": () => testNatively(native), "browser tests": () => testInBrowser(env) },
        withLints ? otherLints : {},
      ],
    );
  } finally {
    ended.abort();
    await ahead;
  }
}

await runAsScript(import.meta.url, async ([part, filter, ...extra]) => {
  if (part === undefined || (part === "--lint" && filter === undefined)) return testAll(part === "--lint");
  if (!Object.hasOwn(PARTS, part) || extra.length > 0) {
    throw new ScriptError("Usage: npm test [-- --lint | rust [NAME] | browser [NAME] | node [FILE] | release [FILE]]");
  }
  const env = await setUp({ testing: part !== "rust" });
  await (part === "rust" ? buildGuest(env) : build(env, { testing: true, release: part === "release" }));
  await runSteps([{ [`${part} tests`]: () => PARTS[part](env, filter) }]);
});
