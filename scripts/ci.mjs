// Runs every test and lint, with no core left idle. See docs/development.md.
import { spawn } from "node:child_process";
import { constants, setPriority } from "node:os";
import { build } from "./build.mjs";
import { root, runAsScript, succeeded } from "./lib/run.mjs";
import { WASM_TARGET } from "./lib/rust-tools.mjs";
import { runSteps } from "./lib/steps.mjs";
import { CLIPPY, CLIPPY_FOR_WASM, lintSteps } from "./lint.mjs";
import { setUp } from "./setup.mjs";
import { EXAMPLE_GUESTS, testSteps } from "./test.mjs";

/** What the later steps would compile. They then find it done, and report any failure themselves. */
const AHEAD = [
  ["test", "--workspace", "--no-run"],
  ...EXAMPLE_GUESTS,
  ["build", "--tests", "--target", WASM_TARGET],
  CLIPPY,
  CLIPPY_FOR_WASM,
];

/** Compiles at the lowest priority, and so only while the build or the tests leave a core idle. */
async function compileAhead(env, signal) {
  for (const args of AHEAD) {
    if (signal.aborted) return;
    const child = spawn("cargo", args, { env, cwd: root, stdio: "ignore" });
    if (child.pid) setPriority(child.pid, constants.priority.PRIORITY_LOW);
    await succeeded("cargo", args, child).catch(() => {});
  }
}

await runAsScript(import.meta.url, async () => {
  const env = await setUp({ testing: true });
  const ended = new AbortController();
  const ahead = compileAhead(env, ended.signal);
  try {
    await build(env);
    await runSteps(testSteps(env), lintSteps(env));
  } finally {
    ended.abort();
    await ahead;
  }
});
