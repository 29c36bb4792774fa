// Journals, replayed in a jar that has no tools.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createBelljar } from "belljar";
import { assertFailure, heldTool } from "../support/jars.mjs";
import { callOnce, guest, print, WITH_IMPORTS } from "../support/modules.mjs";
import { answer, openShop, pauseOf, REFUND, THREE_REFUNDS, TWO_PAUSES } from "./shop.mjs";

const bare = await createBelljar();
after(() => bare.close());
const record = true;

async function assertReplays({ journal, ...outcome }, note) {
  assert.deepEqual(await bare.replay(journal), outcome, note);
  return outcome;
}

const ENDINGS = {
  "time, randomness and exact numbers": [
    "console.log(Date.now()); return [Math.random(), await codemode.stock({ n: 2n ** 64n, s: '\\ud800' }), new Date()]",
  ],
  "a tool's error, caught": ["return codemode.broken().catch((error) => [error.message, error.data, error.code])"],
  "a tool's error": ["await codemode.broken()", "tool_error"],
  "a refusal": ["await codemode.refund()", "permission_denied"],
  "an unknown tool": ["await codemode.stok()", "unknown_tool"],
  "the catalog": ['return [codemode.listTools(), codemode.describeTools(["stock"])]'],
  "an exception": ['await codemode.stock(); throw new Error("no")', "exception"],
  "a syntax error": ["return (", "compile_error"],
  "a stall": ["await new Promise(() => {})", "stalled"],
  "too many calls": ["for (;;) await codemode.stock()", "limit_exceeded"],
  "no memory left": ["const all = []; for (;;) all.push(new Uint8Array(1 << 22))", "out_of_memory"],
  "a loop": ["console.log(await codemode.stock()); codemode.stock(); for (;;);", "timeout"],
  "a module": [callOnce("stock", { n: 1 })],
  "a trap": [guest([print("so far"), "unreachable"]), "trap"],
  "a module that is not admitted": [WITH_IMPORTS, "invalid_module"],
};

for (const isolation of ["worker", "inline"]) {
  test(`runs of every ending replay, recorded with isolation: ${isolation}`, async (t) => {
    for (const [name, [code, error]] of Object.entries(ENDINGS)) {
      const limits = { calls: 5, ...(error === "timeout" && { timeoutMs: 100 }) };
      const { jar } = await openShop(t, { isolation, limits });
      const outcome = await assertReplays(await jar.execute({ code }, { record }), name);
      assert.equal(outcome.errorDetails?.error, error, name);
      await jar.close();
    }
  });
}

test("so do runs that were cancelled, ran out of time in a call, or never started", async (t) => {
  const [slow, controller] = [heldTool(), new AbortController()];
  const { jar } = await openShop(t, {
    tools: { slow: slow.tool },
    limits: { runTimeoutMs: 1500 },
    isolation: "inline",
  });
  const [code, { signal }] = ['console.log("before"); await codemode.slow()', controller];
  const running = jar.execute({ code }, { record, signal });
  await slow.called();
  controller.abort();
  assertFailure(await assertReplays(await running), "cancelled", /cancelled/);
  assertFailure(await assertReplays(await jar.execute({ code }, { record, signal })), "cancelled", /cancelled/);
  assertFailure(await assertReplays(await jar.execute({ code }, { record })), "timeout", /runTimeoutMs/);
  const manifest = { name: "bad", calls: ["{a,b}"] };
  assertFailure(await assertReplays(await jar.execute({ code, manifest }, { record })), "invalid_arguments", /pattern/);
});

test("so do paused, resumed and dry runs, and a replay leaves no trace", async (t) => {
  const { jar, sent } = await openShop(t, { ask: ["re*"] });
  const first = await assertReplays(await jar.execute({ code: TWO_PAUSES }, { record }));
  const second = await assertReplays(await answer(jar, first, true, { record }));
  assert.deepEqual(await jar.replay(await jar.journal(pauseOf(second).runId)), second);
  assert.equal((await assertReplays(await answer(jar, second, true, { record }))).result, "ok");
  assert.equal(
    (await assertReplays(await jar.execute({ code: THREE_REFUNDS, dryRun: true }, { record }))).dryRun.calls.length,
    3,
  );
  assert.deepEqual([sent.length, await bare.runs()], [2, []]);
});

async function edited(t) {
  const { jar } = await openShop(t);
  const code =
    'const { n } = await codemode.stock({ n: 1 }); console.log("got"); return (await codemode.stock({ n: n + 1 })).n';
  const { journal } = await jar.execute({ code }, { record });
  return (edit) => {
    const copy = JSON.parse(journal);
    edit(copy);
    return bare.replay(copy);
  };
}

test("a replay that diverges says where, and stops", async (t) => {
  const replay = await edited(t);
  const inCode =
    (from, to) =>
    ({ origin }) =>
      Object.assign(origin, { code: origin.code.replace(from, to) });
  for (const [edit, message] of [
    [
      inCode("n: 1", "n: 5"),
      /at step 1 of 3: the program gave call 1, stock\({"n":5}\), where the journal has call 1, stock\({"n":1}\)/,
    ],
    [({ steps }) => Object.assign(steps[1].told[0].reply, { value: { n: 8 } }), /at step 2 of 3: .*"n":9/],
    [({ steps }) => Object.assign(steps[1].told[0].reply, { id: 9 }), /at step 2 of 3: the program gave no call 9/],
    [inCode("console.log", "throw new Error"), /at step 2 of 3: the program gave the error/],
    [inCode("got", "had"), /at line 1 of its output: the program gave "had", where the journal has "got"/],
    [inCode("return", "return 1 +"), /at its end: the program gave the result 3, where the journal has the result 2/],
    [({ steps }) => steps.pop(), /at its end: the program gave a wait/],
    [({ steps }) => steps.push(steps[0]), /at step 4 of 4/],
  ]) {
    const outcome = await replay(edit);
    assertFailure(outcome, "interrupted", message);
    assert.equal(outcome.errorDetails.reason, "diverged");
  }
});

test("another build of the guest, other fuel and unknown keys are no divergence", async (t) => {
  const replay = await edited(t);
  const outcome = await replay((journal) => {
    Object.assign(journal, { belljar: "0.0.1", note: "from a bug report" }).origin.guest = "other";
    for (const step of journal.steps) step.fuel = 1;
  });
  assert.deepEqual(outcome, { stdout: "got\n", result: 2 });
});

test("a journal that can't be read says why", async (t) => {
  const replay = await edited(t);
  for (const [outcome, message] of [
    [await bare.replay("not JSON"), /journal/],
    [await bare.replay({}), /journal/],
    [await replay((journal) => Object.assign(journal, { version: 2 })), /version|newer/],
    [await replay((journal) => Object.assign(journal, { format: "other" })), /format/],
    [await replay(({ origin }) => Object.assign(origin, { seed: "é".repeat(32) })), /seed/],
    [await replay(({ origin }) => Object.assign(origin.limits, { jsonDepth: 0 })), /jsonDepth/],
  ]) {
    assertFailure(outcome, "invalid_arguments", message);
    assert.equal(outcome.errorDetails.reason, "unreadable");
  }
});

test("a journal gets the replaying jar's time, whatever it asks for", async (t) => {
  const { jar } = await openShop(t, { limits: { timeoutMs: 100 } });
  const journal = JSON.parse((await bare.execute({ code: "return 1" }, { record })).journal);
  Object.assign(journal.origin, { code: "for (;;);", limits: { timeoutMs: 1e9, runTimeoutMs: 1e9 } });
  assertFailure(await jar.replay(journal), "timeout", /100/);
});

test("past journalBytes a run goes on and can be asked live, but can't pause or be recorded", async (t) => {
  const code = `await codemode.stock({ text: "x".repeat(50_000) }); ${REFUND}`;
  const options = { limits: { journalBytes: 20_000 }, ask: ["refund"] };
  const attended = await openShop(t, { ...options, onApproval: () => true });
  const { result, journal, journalError } = await attended.jar.execute({ code }, { record });
  assert.deepEqual([result, journal], [{ order: 7 }, undefined]);
  assert.match(journalError, /journalBytes \(20000\)/);
  const outcome = await (await openShop(t, options)).jar.execute({ code });
  assertFailure(outcome, "limit_exceeded", /can't pause.*journalBytes \(20000\)/);
  assert.deepEqual(outcome.calls, [
    { name: "stock", status: "ok" },
    { name: "refund", status: "not_sent" },
  ]);
});
