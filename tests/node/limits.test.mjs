// Each key of `limits`, set through the library. `resultChars` and `journalBytes` show in other tests.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertAborts, assertFailure, heldTool, openJar, readOnly } from "../support/jars.mjs";
import { callOnce, ENDLESS_LOOP, failWith, finish, guest, HELLO, print, query } from "../support/modules.mjs";
import { STOCK } from "../support/programs.mjs";

const nested = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
const textOfSize = (bytes) => "x".repeat(bytes - 2);
const queries = (count, name) => Array.from({ length: count }, (_, index) => query(index + 1, name));
const tools = { echo: readOnly((args) => args), text: readOnly(textOfSize) };

// Each program uses exactly `size` of its limit.
for (const [limit, value, subject, program] of [
  ["requestBytes", 100, "the input", (size) => ({ code: HELLO, input: textOfSize(size) })],
  ["requestBytes", 100, "arguments", (size) => ({ code: callOnce("echo", textOfSize(size)) })],
  ["replyBytes", 100, "a result", (size) => ({ code: guest([finish(textOfSize(size))]) })],
  ["calls", 5, "calls", (size) => ({ code: guest(queries(size, "echo")) })],
  ["jsonDepth", 5, "the input", (size) => ({ code: HELLO, input: nested(size) })],
  ["jsonDepth", 5, "arguments", (size) => ({ code: callOnce("echo", nested(size)) })],
  ["jsonDepth", 5, "a result", (size) => ({ code: guest([finish(nested(size))]) })],
  [
    "moduleBytes",
    HELLO.length,
    "a module",
    (size) => ({ code: guest([print("x".repeat(size - HELLO.length + 3)), finish(42)]) }),
  ],
]) {
  test(`${limit} bounds ${subject} exactly`, async (t) => {
    const jar = await openJar(t, { tools, limits: { [limit]: value } });
    assert.equal((await jar.execute(program(value))).error, undefined);
    assertFailure(await jar.execute(program(value + 1)), "limit_exceeded", new RegExp(`exceeds.*${limit}.*${value}`));
  });
}

test("replyBytes fails the call whose reply is too large", async (t) => {
  const jar = await openJar(t, { tools, limits: { replyBytes: 100 } });
  const asking = (size) => jar.execute({ code: guest([query(1, "text", size)], [failWith(1)]) });
  assertFailure(await asking(100), "exception", /did not fail/);
  assertFailure(await asking(101), "limit_exceeded", /exceeds.*replyBytes.*100/);
});

test("sourceBytes counts bytes", async (t) => {
  const jar = await openJar(t, { limits: { sourceBytes: 100 } });
  const outcome = await jar.execute({ code: "é".repeat(51), language: "assemblyscript" });
  assertFailure(outcome, "limit_exceeded", /exceeds.*sourceBytes.*100/);
});

test("stdoutChars cuts to exactly its value, and the run goes on", async (t) => {
  const jar = await openJar(t, { tools, limits: { stdoutChars: 5 } });
  const printing = (last) => jar.execute({ code: guest([print("aéb"), query(1, "echo")], [print(last), finish(1)]) });
  assert.deepEqual(await printing("cé"), { stdout: "aébcé", result: 1 });
  assert.deepEqual(await printing("céd"), { stdout: "aébcé", result: 1, truncated: ["stdout"] });
});

test("memoryPages is where memory stops growing", async (t) => {
  const jar = await openJar(t, { limits: { memoryPages: 10 } });
  const growingTo = (pages) => {
    const grow = `(if (i32.lt_s (memory.grow (i32.const ${pages - 2})) (i32.const 0)) (then unreachable))`;
    return jar.execute({ code: guest([grow]) });
  };
  assert.deepEqual(await growingTo(10), { stdout: "", result: null });
  assertFailure(await growingTo(11), "out_of_memory", /^WASM_TRAP.*memoryPages \(10\)/);
});

test("concurrentCalls queues the further calls", async (t) => {
  let [out, most, made] = [0, 0, 0];
  const slow = readOnly(async () => {
    most = Math.max(most, ++out);
    await new Promise(setImmediate);
    out--;
    made++;
  });
  const jar = await openJar(t, { tools: { slow }, limits: { concurrentCalls: 3 } });
  assert.deepEqual(await jar.execute({ code: guest(queries(20, "slow")) }), { stdout: "", result: null });
  assert.deepEqual({ most, made }, { most: 3, made: 20 });
});

test("timeoutMs does not count the wait for a tool", async (t) => {
  const slow = readOnly(() => sleep(400));
  const jar = await openJar(t, { tools: { slow }, limits: { timeoutMs: 200 } });
  assert.equal((await jar.execute({ code: callOnce("slow") })).result, "done");
});

test("runTimeoutMs ends a run that waits, and aborts its tool", async (t) => {
  const held = heldTool();
  const jar = await openJar(t, { tools: { wait: held.tool }, isolation: "inline", limits: { runTimeoutMs: 500 } });
  const outcome = await jar.execute({ code: guest([print("so far"), query(1, "wait")]) });
  assertFailure(outcome, "timeout", /^WASM_TIMEOUT.*runTimeoutMs \(500\)/);
  assert.equal(outcome.stdout, "so far");
  await assertAborts(held.calls[0].signal);
});

for (const isolation of ["worker", "inline"]) {
  test(`runTimeoutMs ends a run that computes, with its output (${isolation})`, async (t) => {
    // The wait spends time and no fuel, so that the clock runs out first.
    const tools = { slow: readOnly(() => sleep(1700)) };
    const jar = await openJar(t, { tools, isolation, limits: { runTimeoutMs: 2000, timeoutMs: 600_000 } });
    await jar.execute({ code: HELLO });
    const outcome = await jar.execute({ code: guest([query(1, "slow")], [print("so far"), ENDLESS_LOOP]) });
    assertFailure(outcome, "timeout", /^WASM_TIMEOUT.*runTimeoutMs \(2000\)/);
    assert.equal(outcome.stdout, "so far");
  });
}

test("compileTimeoutMs ends a compile", async (t) => {
  const jar = await openJar(t, { limits: { compileTimeoutMs: 1 } });
  assertFailure(await jar.execute({ code: STOCK }), "compile_error", /compile ran longer than 1 ms/);
});
