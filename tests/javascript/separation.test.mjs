// A run depends on its own events, and on nothing that ran before it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertFailure, heldTool, openJar, readOnly } from "../support/jars.mjs";
import { ISOLATIONS, overMcp, SHOP } from "./table.mjs";

const POLLUTE = `globalThis.left = 1; sloppy = 1; Object.prototype.left = 1; Array.prototype.at = () => "mine";
  JSON.parse = console.log = null; /(secret)/.test("secret"); setTimeout(() => {}, 600000);
  globalThis.filler = new Uint8Array(100000).fill(7);`;
const PROBE = `console.log(await codemode.count());
  [typeof left, typeof sloppy, "left" in {}, [1].at(0), JSON.parse("2"), setTimeout(() => {}), new Uint8Array(100000).includes(7)]`;
const CLEAN = { stdout: "3\n", result: ["undefined", "undefined", false, 1, 2, 1, false] };
const ENDINGS = [
  ["return 1", undefined],
  ["throw 1", "exception"],
  ["(function down() { down() })()", "trap"],
  ["for (;;);", "timeout"],
  ["for (const all = []; ; ) all.push(new Uint8Array(1 << 20))", "out_of_memory"],
];

for (const isolation of ISOLATIONS) {
  test(`nothing carries over, however a run ends (${isolation})`, async (t) => {
    const jar = await openJar(t, { isolation, tools: SHOP, limits: { timeoutMs: 300, memoryPages: 128 } });
    const first = await overMcp(jar, PROBE);
    assert.deepEqual(JSON.parse(first.text), CLEAN);
    assert.ok(first.meta.fuel > 0);
    for (const [ending, error] of ENDINGS) {
      assert.equal((await jar.execute({ code: POLLUTE + ending })).errorDetails?.error, error, ending);
      const next = await overMcp(jar, PROBE);
      assert.deepEqual([JSON.parse(next.text), next.meta.fuel], [CLEAN, first.meta.fuel], ending);
    }
  });

  test(`each run has randomness of its own (${isolation})`, async (t) => {
    const jar = await openJar(t, { isolation });
    const code = "[Math.random(), crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(4)).join()]";
    const values = [];
    for (let run = 0; run < 5; run++) values.push(...(await jar.execute({ code })).result);
    assert.equal(new Set(values).size, 15);
  });
}

test("a run that is moved by replay makes each call once, and remembers what it sent", async (t) => {
  const noted = [];
  const held = heldTool();
  const tools = { note: readOnly((args) => noted.push(args)), wait: held.tool };
  const jar = await openJar(t, { tools, limits: { timeoutMs: 600_000, runTimeoutMs: 600_000 } });
  const code = `const sent = [];
    for (const tool of ["note", "note", "wait", "note"]) {
      await new Promise((done) => setTimeout(done, 1 + Math.random() * 10));
      sent.push({ input, at: Date.now(), r: Math.random(), id: crypto.randomUUID() });
      console.log(tool);
      await codemode[tool](sent.at(-1));
    }
    return sent`;
  const runs = [0, 1, 2, 3].map((input) => jar.execute({ code, input }));
  await held.called(runs.length);

  // Runaways take the Workers that hold the waiting runs. The third run queues behind them.
  const controller = new AbortController();
  const runaways = [1, 2].map(() => jar.execute({ code: "for (;;);" }, { signal: controller.signal }));
  await sleep(20);
  assert.equal((await jar.execute({ code: "1" })).result, 1);
  for (const { answer } of held.calls) answer(null);
  const outcomes = await Promise.all(runs);
  controller.abort();
  for (const outcome of await Promise.all(runaways)) assertFailure(outcome, "cancelled", /./);

  for (const [input, outcome] of outcomes.entries()) {
    const own = (args) => args.input === input;
    const result = noted.filter(own).toSpliced(2, 0, ...held.calls.map(({ args }) => args).filter(own));
    assert.deepEqual(outcome, { stdout: "note\nnote\nwait\nnote\n", result });
  }
});
