// What a jar must make of the runs in tests/fixtures/store-3.sql and indexeddb-1.json. Each holds the same kinds.
import assert from "node:assert/strict";
import { assertFailure } from "./jars.mjs";
import { REFUNDED } from "./refunds.mjs";

/** `jar` has the tools `stock` and `refund`, asks about the second, and `sent` gives what that has received. */
export async function assertStoredRunsWork(jar, sent) {
  const runs = (await jar.runs()).reverse();
  assert.deepEqual(
    runs.map(({ language, status }) => `${language} ${status}`),
    [
      "javascript succeeded",
      "javascript failed",
      "javascript succeeded",
      "javascript paused",
      "assemblyscript paused",
      "wasm paused",
      "javascript answered",
      "javascript interrupted",
    ],
  );
  const [read, failed, approved, ...rest] = runs;
  const [answered, writing] = rest.splice(-2);
  const resume = ({ runId }) => jar.execute({ resume: runId });

  const [{ name, decision, status }] = (await jar.inspect(read.runId)).calls;
  assert.deepEqual([name, decision, status, failed.error], ["stock", "allowed", "ok", "exception"]);
  assert.deepEqual(await resume(approved), REFUNDED);
  const lost = await resume(writing);
  assertFailure(lost, "interrupted", /no call will be sent again/);
  assert.deepEqual(lost.calls.at(-1), { name: "refund", status: "unknown" });
  assert.deepEqual(await sent(), []);

  for (const { runId, paused } of rest) {
    assert.deepEqual((await jar.replay(await jar.journal(runId))).paused, paused);
    assert.deepEqual(await jar.approve(runId, { pauseId: paused.pauseId, decision: true }), REFUNDED);
  }
  assert.deepEqual(await resume(answered), REFUNDED);
  const writes = await sent();
  assert.equal(writes.pop().order, "answered");
  assert.deepEqual(
    writes,
    rest.map(({ paused }) => paused.calls[0].args),
  );
}
