// Every runaway ends with the right code and its output so far, and leaves the jar fit for the next run.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFailure } from "../support/jars.mjs";
import { ISOLATIONS, sharedJar, titleOf } from "./table.mjs";

const TIMEOUTS = [
  "let page = 1; while (page !== 10) page += 2",
  "await codemode.count(); let page = 1; while (page !== 10) page += 2",
  "for (;;) try { for (;;); } catch {}",
  "for (;;) await null",
  "const spin = () => { Promise.resolve().then(spin) }; spin(); return 1",
  "/^(a+)+$/.test('a'.repeat(60) + '!')",
  "return { toJSON() { for (;;); } }",
];
const OTHERS = [
  ["const all = []; for (;;) all.push({ n: all.length })", "out_of_memory"],
  ["const all = []; for (;;) all.push(new Uint8Array(1 << 20))", "out_of_memory"],
  ["new ArrayBuffer(1 << 30)", "out_of_memory"],
  ["let text = 'x'; for (;;) text += text", "out_of_memory"],
  ["const chain = () => Promise.resolve().then(chain); await chain()", "out_of_memory"],
  ["const down = () => 1 + down(); down()", "trap"],
  ["const a = { get b() { return [1].map(() => a.b) } }; await codemode.count(); a.b", "trap"],
  ["JSON.parse('['.repeat(200000))", "trap"],
  ["let a = []; for (let i = 0; i < 30000; i++) a = [a]; JSON.stringify(a).length", "trap"],
  ["let a = []; for (let i = 0; i < 200; i++) a = [a]; return a", "limit_exceeded"],
];
const MESSAGES = {
  timeout: /^WASM_TIMEOUT/,
  out_of_memory: /^WASM_TRAP/,
  trap: /^WASM_TRAP: call stack exhausted.*deep nesting/,
  limit_exceeded: /exceeds/,
};

async function assertEnds(jar, code, error, stdout) {
  const outcome = await jar.execute({ code });
  assertFailure(outcome, error, MESSAGES[error]);
  assert.equal(outcome.stdout, stdout);
  assert.deepEqual(await jar.execute({ code: "codemode.count()" }), { stdout: "", result: 3 });
}

const jars = {};
for (const isolation of ISOLATIONS) {
  jars[isolation] = {
    hasty: await sharedJar({ isolation, limits: { timeoutMs: 200 } }),
    cramped: await sharedJar({ isolation, limits: { memoryPages: 128, timeoutMs: 20_000 } }),
    brief: await sharedJar({ isolation, limits: { runTimeoutMs: 500 } }),
  };
}

for (const [isolation, { hasty, cramped, brief }] of Object.entries(jars)) {
  for (const [jar, code, error] of [
    ...TIMEOUTS.map((code) => [hasty, code, "timeout"]),
    ...OTHERS.map((row) => [cramped, ...row]),
    [brief, "for (;;) await new Promise((done) => setTimeout(done, 5))", "timeout"],
  ]) {
    test(`${error} (${isolation}): ${titleOf(code)}`, () =>
      assertEnds(jar, `console.log("so far"); ${code}`, error, "so far\n"));
  }
  for (const [open, close] of ["()", "[]", ["{a:", "}"]]) {
    test(`trap (${isolation}): source nested in ${open}`, () =>
      assertEnds(hasty, `return ${open.repeat(50_000)}1${close.repeat(50_000)}`, "trap", ""));
  }
}
