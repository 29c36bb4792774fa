// Runs that are stored until a person answers.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertFailure, heldTool, openJar } from "../support/jars.mjs";
import { finish, guest, print, query } from "../support/modules.mjs";
import { scratchFolder } from "../support/paths.mjs";
import { withMain } from "../support/programs.mjs";
import { answer, namesIn, openShop, pauseOf, REFUND, REJECTED, THREE_REFUNDS, TWO_PAUSES } from "./shop.mjs";

const ask = ["reserve", "refund"];

/** Each call opens a new jar on one state folder, and closes the one before. */
function restarts(t) {
  const [state, sent] = [scratchFolder(), []];
  let jar;
  const restart = async (options) => {
    await jar?.close();
    ({ jar } = await openShop(t, { state, sent, ...options }));
    return jar;
  };
  return { state, sent, restart };
}

const PROGRAMS = {
  javascript: 'await codemode.notify(); console.log("before"); await codemode.refund({ n: 1 }); return "done"',
  assemblyscript: withMain(`
    if (run.start) run.query("a", "notify", Json.object());
    else if (run.id == "b") run.finish(Json.string("done"));
    else { print("before"); run.query("b", "refund", Json.parse('{"n":1}')); }`),
  wasm: guest([query(1, "notify")], [print("before\n"), query(2, "refund", { n: 1 })], [finish("done")]),
};

for (const [language, code] of Object.entries(PROGRAMS)) {
  test(`a run in ${language} goes on after a restart, and repeats no call`, async (t) => {
    const { sent, restart } = restarts(t);
    const paused = await (await restart({ ask, allow: ["notify"] })).execute({ code, language });
    const { runId, pauseId } = pauseOf(paused);
    const calls = [{ id: "2", name: "refund", args: { n: 1 } }];
    assert.deepEqual(paused, { stdout: "before\n", paused: { runId, pauseId, calls } });
    const jar = await restart();
    assert.deepEqual(await jar.execute({ resume: runId }), paused);
    assert.deepEqual(namesIn(sent), ["notify"]);
    const outcome = { stdout: "before\n", result: "done" };
    assert.deepEqual(await answer(jar, paused), outcome);
    assert.deepEqual(await (await restart()).execute({ resume: runId }), outcome);
    assert.deepEqual(namesIn(sent), ["notify", "refund"]);
  });
}

test("time and randomness are sent as the person saw them, and time then moves on", async (t) => {
  const { sent, restart } = restarts(t);
  const code = `const args = { at: Date.now(), r: Math.random(), id: crypto.randomUUID() };
    await codemode.refund(args); return [args, Date.now() > args.at]`;
  const paused = await (await restart({ ask })).execute({ code });
  const [{ args }] = pauseOf(paused).calls;
  assert.deepEqual((await answer(await restart(), paused)).result, [args, true]);
  assert.deepEqual(sent, [["refund", args]]);
});

test("a program's timers stand still during a pause", async (t) => {
  const { jar } = await openShop(t, { ask, isolation: "inline" });
  const code = `const limit = new Promise((resolve) => setTimeout(resolve, 1500, "late"));
    return Promise.race([limit, (async () => { ${TWO_PAUSES} })()])`;
  const paused = await jar.execute({ code });
  await sleep(1600);
  assert.equal((await answer(jar, await answer(jar, paused))).result, "ok");
});

test("an answer is per call, and one that does not fit changes nothing", async (t) => {
  const { jar, sent } = await openShop(t, { ask });
  const paused = await jar.execute({ code: THREE_REFUNDS });
  for (const decision of [[true], [], "true", 1, null, [true, true, 1]]) {
    await assert.rejects(answer(jar, paused, decision), { code: "invalid", message: /boolean/ });
  }
  await assert.rejects(jar.approve(paused.paused.runId, { decision: true }), { code: "invalid", message: /pauseId/ });
  await assert.rejects(jar.approve(paused.paused.runId), { code: "invalid" });
  for (const runId of ["abc", "", "../open", undefined]) {
    await assert.rejects(jar.approve(runId, { pauseId: "", decision: true }), { code: "not_found" });
    assertFailure(await jar.execute({ resume: String(runId) }), "invalid_arguments", /no run with that id/);
  }
  assert.deepEqual((await answer(jar, paused, [false, true, false])).result, [REJECTED, 2, REJECTED]);
  assert.deepEqual(sent, [["refund", { n: 2 }]]);
});

test("an approval is for one pause of one run, once", async (t) => {
  const { jar, sent } = await openShop(t, { ask });
  const [first, other] = [await jar.execute({ code: TWO_PAUSES }), await jar.execute({ code: TWO_PAUSES })];
  await assert.rejects(answer(jar, { paused: { ...first.paused, runId: other.paused.runId } }), { code: "stale" });
  const second = await answer(jar, first);
  assert.equal(pauseOf(second).runId, first.paused.runId);
  await assert.rejects(answer(jar, first), { code: "stale", message: /another pause/ });
  assert.equal((await answer(jar, second)).result, "ok");
  await assert.rejects(answer(jar, second), { code: "stale" });
  assert.deepEqual(namesIn(sent), ["reserve", "refund"]);
});

test("racing approvals and resumptions, in two jars, send the call once", async (t) => {
  const options = { ask, state: scratchFolder(), sent: [], isolation: "inline" };
  const jars = [(await openShop(t, options)).jar, (await openShop(t, options)).jar];
  for (let round = 1; round <= 5; round++) {
    const paused = await jars[0].execute({ code: REFUND });
    const racing = Promise.allSettled([...jars, ...jars].map((jar) => answer(jar, paused)));
    await Promise.all(jars.map((jar) => jar.execute({ resume: paused.paused.runId })));
    const ends = (await racing).map(({ value, reason }) => value?.result.order ?? reason.code);
    assert.deepEqual(ends.sort(), [7, "stale", "stale", "stale"]);
    assert.equal(options.sent.length, round);
  }
});

test("resuming a run that is going on waits for its outcome", async (t) => {
  const refund = heldTool();
  const { jar } = await openShop(t, { ask, tools: { refund: refund.tool } });
  const paused = await jar.execute({ code: REFUND });
  const approving = answer(jar, paused);
  const call = await refund.called();
  const collecting = jar.execute({ resume: paused.paused.runId });
  assert.equal((await jar.inspect(paused.paused.runId)).status, "running");
  call.answer("paid");
  assert.deepEqual([(await approving).result, (await collecting).result, refund.calls.length], ["paid", "paid", 1]);
});

const PROBE = `await codemode.refund();
  return Promise.all(input.map((name) => codemode.callTool(name, {}).then(() => "ok", (error) => error.reason)))`;

test("a run keeps its manifests and its rules, and gains no allow rule", async (t) => {
  const { restart } = restarts(t);
  const tools = { extra: { execute: () => 1 } };
  const first = await restart({ tools, ask: ["refund"], allow: ["notify"], deny: ["reserve"] });
  const input = ["notify", "reserve", "extra", "stock", "broken"];
  const without = (name) => ({ name: `no-${name}`, calls: ["refund", ...input].filter((it) => it !== name) });
  const paused = await first.execute(
    { code: PROBE, input, manifest: without("stock") },
    { manifest: without("broken") },
  );
  const { result } = await answer(await restart({ tools, allow: ["extra", "reserve", "stock", "broken"] }), paused);
  [/^ok$/, /deny rule reserve/, /no allow rule/, /no-stock/, /no-broken/].forEach(
    (it, at) => void assert.match(result[at], it),
  );
});

test("the deny and ask rules of the jar that goes on apply too, even to the approved call", async (t) => {
  const { sent, restart } = restarts(t);
  const first = await restart({ ask, allow: ["*"] });
  const [probe, refund] = [
    await first.execute({ code: PROBE, input: ["notify", "stock"] }),
    await first.execute({ code: REFUND }),
  ];
  const denied = await answer(await restart({ deny: ["refund"] }), refund);
  assert.match(denied.errorDetails.reason, /deny rule refund/);
  const jar = await restart({ deny: ["notify"], ask: ["stock"] });
  assert.deepEqual((await answer(jar, await answer(jar, probe), false)).result, [
    "it matches the deny rule notify",
    REJECTED,
  ]);
  assert.deepEqual(sent, [["refund", {}]]);
});

test("a pause does not renew a run's limits", async (t) => {
  const { restart } = restarts(t);
  const code = "await codemode.stock(); await codemode.refund(); await codemode.stock()";
  const paused = await (await restart({ ask, limits: { calls: 2 } })).execute({ code });
  assertFailure(await answer(await restart(), paused), "limit_exceeded", /calls \(2\)/);
});

test("a jar without the tools stores the answer for one that has them", async (t) => {
  const { state, sent, restart } = restarts(t);
  const jar = await restart({ ask });
  const paused = await jar.execute({ code: REFUND });
  assert.deepEqual((await answer(await openJar(t, { state }), paused)).paused, { ...paused.paused, answered: true });
  assert.deepEqual(sent, []);
  const resuming = [1, 2].map(async () => (await jar.execute({ resume: paused.paused.runId })).result);
  assert.deepEqual(await Promise.all(resuming), [{ order: 7 }, { order: 7 }]);
  assert.equal(sent.length, 1);
});

for (const [place, state] of [
  ["memory", undefined],
  ["SQLite", scratchFolder()],
]) {
  test(`in ${place}, a pause expires, and pausedRuns bounds those that have not`, async (t) => {
    const limits = { pauseTimeoutMs: 1500, pausedRuns: 1 };
    const { jar, sent } = await openShop(t, { ask, state, limits, isolation: "inline" });
    const paused = await jar.execute({ code: REFUND });
    assertFailure(await jar.execute({ code: REFUND }), "limit_exceeded", /pausedRuns \(1\)/);
    await sleep(1600);
    await assert.rejects(answer(jar, paused), { code: "stale", message: /expired/ });
    const outcome = await jar.execute({ resume: paused.paused.runId });
    assertFailure(outcome, "interrupted", /pauseTimeoutMs/);
    assert.deepEqual(outcome.calls, [{ name: "refund", status: "not_sent" }]);
    assert.deepEqual(
      (await jar.runs()).map(({ status }) => status),
      ["failed", "expired"],
    );
    assert.deepEqual(sent, []);
    assert.equal((await answer(jar, await answer(jar, await jar.execute({ code: TWO_PAUSES })))).result, "ok");
  });
}

test("a dry run makes the reads, and lists the first other calls without asking anyone", async (t) => {
  const { jar, sent } = await openShop(t, { allow: ["notify"], deny: ["reserve"], onApproval: () => true });
  const code = `const it = await codemode.stock({ n: 1 }); console.log("read");
    await Promise.all([codemode.notify(it), codemode.reserve(), codemode.refund()]); await codemode.stock()`;
  const calls = [
    { id: "2", name: "notify", args: { n: 1 } },
    { id: "3", name: "reserve", args: {}, refused: "it matches the deny rule reserve" },
    { id: "4", name: "refund", args: {} },
  ];
  assert.deepEqual(await jar.execute({ code, dryRun: true }), { stdout: "read\n", dryRun: { calls } });
  assert.deepEqual(namesIn(sent), ["stock"]);
  assert.equal((await jar.runs())[0].status, "dry_run");
  assert.deepEqual((await jar.execute({ code: "return codemode.stock({ n: 2 })", dryRun: true })).result, { n: 2 });
});
