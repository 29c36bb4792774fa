// How steps reach Workers and come back, and what becomes of Workers that have no work.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { openJar, readOnly } from "../support/jars.mjs";
import { seeded } from "../support/seeded.mjs";

const tools = { echo: readOnly((args) => args), text: readOnly(({ length }) => "x".repeat(length)) };

test("events and outboxes on either side of a mailbox's size arrive whole", async (t) => {
  const jar = await openJar(t, { tools });
  const code = `const lengths = [];
    for (const length of input) lengths.push((await codemode.echo([await codemode.text({ length })]))[0].length);
    return lengths;`;
  const input = [16 << 10, 256 << 10, 2 << 20].flatMap((edge) => [edge - 200, 1, edge - 60, edge - 36, edge, 1]);
  assert.deepEqual(await jar.execute({ code, input }), { stdout: "", result: input });
});

test("a clock that an application's tests have stopped holds no run up", async (t) => {
  const jar = await openJar(t, { tools });
  t.mock.method(performance, "now", () => 1);
  for (const length of [1, 1, 1 << 20]) {
    const { result } = await jar.execute({
      code: "return 'x'.repeat((await codemode.echo(input)).length)",
      input: { length },
    });
    assert.equal(result.length, length);
  }
});

test("runs that share Workers, and some that are cancelled, get only their own replies", async (t) => {
  const [jar, { below, pick }] = [await openJar(t, { tools }), seeded(1)];
  const code = `let wrong = 0;
    for (let n = 0; n < input.calls; n++) {
      for (let turn = 0; turn < input.work * (n % 3); turn++);
      wrong += (await codemode.echo({ n, id: input.id })).id !== input.id;
    }
    return [input.id, wrong];`;
  async function client(first, count) {
    for (let id = first; id < first + count; id++) {
      const input = { id, calls: below(60), work: pick(0, 0, 200, 20_000) };
      const signal = below(5) === 0 ? AbortSignal.timeout(below(3)) : undefined;
      const { result, errorDetails } = await jar.execute({ code, input }, { signal });
      if (!signal || result) assert.deepEqual(result ?? errorDetails, [id, 0]);
      else assert.equal(errorDetails.error, "cancelled");
    }
  }
  await client(0, 30);
  await Promise.all([1, 2, 3].map((n) => client(100 * n, 20)));
});

test("a run whose tools answer at once leaves the event loop its turns", async (t) => {
  let [turn, next] = [0, undefined];
  const countTurn = () => {
    [turn, next] = [turn + 1, setImmediate(countTurn)];
  };
  const turnsWithCalls = new Set();
  const jar = await openJar(t, { tools: { note: readOnly(() => void turnsWithCalls.add(turn)) } });
  countTurn();
  const outcome = await jar.execute({ code: "for (let n = 0; n < 640; n++) await codemode.note(); return 1" });
  clearImmediate(next);
  assert.equal(outcome.result, 1);
  assert.ok(turnsWithCalls.size >= 10, `640 calls took ${turnsWithCalls.size} turns`);
});

test("a Worker that has been idle is replaced, which frees its memory", async (t) => {
  // Workers don't keep the process alive, and neither do mocked timers.
  const awake = setInterval(() => {}, 1_000);
  t.after(() => clearInterval(awake));
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const starting = once(process, "worker");
  const jar = await openJar(t, {});
  assert.equal((await jar.execute({ code: "return new Uint8Array(30e6).length" })).result, 30e6);
  const [[used], now] = [await starting, performance.now.bind(performance)];
  const replaced = Promise.all([once(used, "exit"), once(process, "worker")]);
  t.mock.method(performance, "now", () => now() + 90_000);
  t.mock.timers.tick(90_000);
  t.mock.timers.reset();
  await replaced;
  assert.equal((await jar.execute({ code: "return 1" })).result, 1);
});

test("a run after a larger one burns and takes the same as it does first, and meets the same limit", async (t) => {
  const jar = await openJar(t, { limits: { memoryPages: 160 } });
  const code = "const rows = []; while (rows.length < input) rows.push('x'.repeat(10_000) + 1); return rows.length";
  async function usage(input) {
    const { result, errorDetails } = await jar.execute({ code, input });
    const [{ fuel, memoryPages }] = await jar.runs();
    return [result ?? errorDetails.error, fuel, memoryPages];
  }
  const first = [await usage(1), await usage(300), await usage(5_000)];
  assert.deepEqual([first[1][0], first[2][0]], [300, "out_of_memory"]);
  assert.deepEqual([await usage(1), await usage(300), await usage(5_000)], first);
});
