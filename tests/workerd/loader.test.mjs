import assert from "node:assert/strict";
import { after, test } from "node:test";
import { withMain } from "../support/programs.mjs";
import { startWorkerd, startWrangler } from "../support/workerd.mjs";
import { caller } from "./client.mjs";
import { testPrograms } from "./programs.mjs";

const BELLJAR_CONFIG = JSON.stringify({ limits: { timeoutMs: 200 } });
// This one gets its token from the environment.
const worker = await startWrangler({ BELLJAR_CONFIG }, { loader: true, env: { BELLJAR_TOKEN: "sesame" } });
after(() => worker.stop());

testPrograms(worker.url, "sesame");

// About 100 million instructions, where the interpreter has fuel for 20 million.
const code = withMain("let n = 0; for (let i = 0; i < 10_000_000; i++) n += i & 1; run.finish(Json.number(n));");

test("a module gets V8's fuel, not the interpreter's", async () => {
  assert.deepEqual(await caller(worker.url, "sesame").run({ code }), { stdout: "", result: 5_000_000 });
});

test('BELLJAR_USE_LOADER="false" ignores the Loader', async (t) => {
  const variables = { BELLJAR_CONFIG, BELLJAR_TOKEN: "sesame", BELLJAR_USE_LOADER: "false" };
  const { url, stop } = await startWorkerd(variables, { loader: true });
  t.after(stop);
  assert.match((await caller(url, "sesame").run({ code })).error, /^WASM_TIMEOUT/);
});
