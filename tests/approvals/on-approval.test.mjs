// A person who is asked while the run waits.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertFailure } from "../support/jars.mjs";
import { namesIn, openShop, REFUND, REJECTED, THREE_REFUNDS, TWO_PAUSES } from "./shop.mjs";

/** A shop whose `onApproval` is `decide`, with each question in `asked`. */
async function attended(t, decide, options) {
  const asked = [];
  const onApproval = (calls) => {
    asked.push(calls);
    return decide(calls);
  };
  return { asked, ...(await openShop(t, { onApproval, ...options })) };
}

test("calls made together are one question, answered per call, and a rejection can be caught", async (t) => {
  const { jar, sent, asked } = await attended(t, () => [true, false, true]);
  assert.deepEqual(await jar.execute({ code: THREE_REFUNDS }), { stdout: "", result: [1, REJECTED, 3] });
  assert.deepEqual(asked, [[1, 2, 3].map((n) => ({ id: String(n), name: "refund", args: { n } }))]);
  assert.deepEqual(sent, [
    ["refund", { n: 1 }],
    ["refund", { n: 3 }],
  ]);
});

test("a call that follows a read still under way joins the question", async (t) => {
  const { jar, asked } = await attended(t, () => true);
  await jar.execute({
    code: "await Promise.all([codemode.reserve(), codemode.stock().then(() => codemode.refund())])",
  });
  assert.deepEqual(
    asked.map((calls) => calls.map(({ name }) => name)),
    [["reserve", "refund"]],
  );
});

test("a rejection that is not caught fails the run, awaited or not", async (t) => {
  const { jar, sent } = await attended(t, () => false);
  for (const code of [REFUND, "codemode.refund(); return 1"]) {
    const outcome = await jar.execute({ code });
    assertFailure(outcome, "permission_denied", /Module does not allow refund/);
    assert.equal(outcome.errorDetails.reason, REJECTED);
    assert.deepEqual(outcome.calls, [{ name: "refund", status: "refused" }]);
  }
  assert.deepEqual(sent, []);
});

test("no one is asked about a call that is allowed, denied, unknown or malformed", async (t) => {
  const tools = { typed: { inputSchema: { type: "object", required: ["n"] }, execute: () => 1 } };
  const { jar, asked } = await attended(t, () => true, { tools, allow: ["notify"], deny: ["refund"], ask: ["refund"] });
  const code = 'return Promise.all(input.map((name) => codemode.callTool(name, {}).then(() => "ok", (it) => it.code)))';
  const { result } = await jar.execute({ code, input: ["stock", "notify", "refund", "nothing", "typed"] });
  assert.deepEqual(result, ["ok", "ok", "permission_denied", "unknown_tool", "invalid_arguments"]);
  assert.deepEqual(asked, []);
});

test("an onApproval that throws or gives anything but booleans rejects", async (t) => {
  let decide;
  const { jar, sent } = await attended(t, () => decide());
  const failing = [() => assert.fail("no dialog"), () => Promise.reject(new Error("no dialog"))];
  const malformed = [undefined, null, "yes", 1, {}, [], [true], [true, true, true, true], [true, 1, true]];
  for (decide of [...failing, ...malformed.map((value) => () => value)]) {
    const { result } = await jar.execute({ code: THREE_REFUNDS });
    assert.equal(result.length, 3);
    for (const reason of result) assert.match(reason, /^onApproval failed: .*(no dialog|boolean)/);
  }
  assert.deepEqual(sent, []);
});

test("what is sent is what was shown, whatever the program or onApproval changes afterwards", async (t) => {
  const { jar, sent } = await attended(t, ([call]) => {
    assert.deepEqual(call.args, { cents: 9007199254740993n });
    call.args.cents = 0;
    return true;
  });
  await jar.execute({
    code: "const it = { cents: 2n ** 53n + 1n }, call = codemode.refund(it); it.cents = 1; await call",
  });
  assert.deepEqual(sent, [["refund", { cents: 9007199254740993n }]]);
});

test("waiting for a person uses none of the time limits", async (t) => {
  const limits = { timeoutMs: 2000, runTimeoutMs: 2000 };
  const { jar, sent } = await attended(t, () => sleep(2200, true), { limits, isolation: "inline" });
  assert.deepEqual(await jar.execute({ code: TWO_PAUSES }), { stdout: "", result: "ok" });
  assert.deepEqual(namesIn(sent), ["reserve", "refund"]);
  assert.ok((await jar.runs())[0].ms < 2000);
});

test("the program's own timers stand still too, and its clock does not", async (t) => {
  const { jar } = await attended(t, () => sleep(1700, true), { isolation: "inline" });
  const code = `
    const after = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
    const [start, limit] = [Date.now(), after(1500, "late")];
    const work = async () => (await codemode.refund(), await after(1), await codemode.stock(), "done");
    return [await Promise.race([work(), limit]), Date.now() - start > 1600, await limit];`;
  const { journal, ...outcome } = await jar.execute({ code }, { record: true });
  assert.deepEqual(outcome, { stdout: "", result: ["done", true, "late"] });
  assert.deepEqual(await jar.replay(journal), outcome);
});

test("a question that is not answered within pauseTimeoutMs is rejected", async (t) => {
  const { jar, sent } = await attended(t, () => new Promise(() => {}), { limits: { pauseTimeoutMs: 50 } });
  const outcome = await jar.execute({ code: REFUND });
  assertFailure(outcome, "permission_denied", /refund/);
  assert.match(outcome.errorDetails.reason, /pauseTimeoutMs \(50\)/);
  assert.deepEqual(sent, []);
});

test("a waiting run holds up no other, and once it is cancelled a yes sends nothing", async (t) => {
  const controller = new AbortController();
  let other;
  const { jar, sent } = await attended(t, async () => {
    other = await jar.execute({ code: "return 1" });
    controller.abort();
    return true;
  });
  const outcome = await jar.execute({ code: REFUND }, { signal: controller.signal });
  assertFailure(outcome, "cancelled", /cancelled/);
  assert.deepEqual(outcome.calls, [{ name: "refund", status: "not_sent" }]);
  await jar.execute({ code: "await codemode.stock()" });
  assert.deepEqual([other.result, namesIn(sent)], [1, ["stock"]]);
});
