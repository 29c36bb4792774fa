// A runaway holds up and harms no other run. These never time out, so whatever ends before they are cancelled
// has not waited for them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertFailure, heldTool, openJar, readOnly } from "../support/jars.mjs";
import { ENDLESS_LOOP, guest, HELLO, HELLO_OUTCOME } from "../support/modules.mjs";
import { compileAll, withMain } from "../support/programs.mjs";

const PATIENT = { timeoutMs: 600_000, runTimeoutMs: 600_000 };
const OPTIONS = { timeout: 60_000 };
const IDS = [1, 2, 3, 4];
const RUNAWAY = guest([ENDLESS_LOOP]);

// Its memory and its output hold what happened before the wait, which a replay must restore and not repeat.
const [waiter] = await compileAll(
  withMain(`
  print(run.start ? "start" : run.id);
  if (run.start) run.query("noted", "note", run.input);
  else if (run.id == "noted") {
    run.state = run.output;
    run.query("waited", "wait", run.input);
  } else run.finish([run.state, Json.number(run.output.length)]);`),
);

/** Leaves four runs waiting on a tool. The function that it gives answers them, and checks how they end. */
async function parkRuns(t, options) {
  const noted = [];
  const held = heldTool();
  const note = readOnly((id) => noted.push(id) && id * 10);
  const jar = await openJar(t, { tools: { note, wait: held.tool }, ...options });
  const runs = IDS.map((input) => jar.execute({ code: waiter, input }));
  await held.called(IDS.length);
  const assertUnharmed = async () => {
    for (const { answer } of held.calls) answer("x".repeat(2000));
    const expected = IDS.map((id) => ({ stdout: "start\nnoted\nwaited\n", result: [id * 10, 2000] }));
    assert.deepEqual(await Promise.all(runs), expected);
    assert.deepEqual(noted.toSorted(), IDS);
    assert.equal(held.calls.length, IDS.length);
  };
  return { jar, assertUnharmed };
}

/** Occupies both of the Workers that a pool starts with. The function that it gives cancels the runaways. */
async function startRunaways(jar) {
  const controller = new AbortController();
  const runaways = [1, 2].map(() => jar.execute({ code: RUNAWAY }, { signal: controller.signal }));
  // A guest can't say that it has entered its loop. This run queues behind them, so by its end they have.
  await sleep(20);
  assert.deepEqual(await jar.execute({ code: HELLO }), HELLO_OUTCOME);
  return async () => {
    controller.abort();
    for (const outcome of await Promise.all(runaways)) assertFailure(outcome, "cancelled", /./);
  };
}

for (const [journal, limits] of [
  ["with room in the journal", {}],
  ["when the reply outgrows the journal", { journalBytes: 1000 }],
  ["with no journal", { journalBytes: 1 }],
]) {
  test(`waiting runs end while runaways hold their Workers, ${journal}`, OPTIONS, async (t) => {
    const { jar, assertUnharmed } = await parkRuns(t, { limits: { ...PATIENT, ...limits } });
    const cancelRunaways = await startRunaways(jar);
    await assertUnharmed();
    await cancelRunaways();
  });

  test(`waiting runs outlive the runaways' Workers, ${journal}`, OPTIONS, async (t) => {
    const { jar, assertUnharmed } = await parkRuns(t, { limits: { ...PATIENT, ...limits } });
    const cancelRunaways = await startRunaways(jar);
    await cancelRunaways();
    // A cancelled runaway has a moment to stop before its Worker is terminated.
    await sleep(500);
    await assertUnharmed();
  });
}

for (const isolation of ["worker", "inline"]) {
  test(`waiting runs outlive a runaway that times out (${isolation})`, OPTIONS, async (t) => {
    const { jar, assertUnharmed } = await parkRuns(t, { isolation, limits: { timeoutMs: 200 } });
    assertFailure(await jar.execute({ code: RUNAWAY }), "timeout", /^WASM_TIMEOUT/);
    await assertUnharmed();
  });
}
