import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { failure, frame, Guest, reply } from "./guest.mjs";
import { compile, runMain, withMain } from "./programs.mjs";

test("a module imports nothing and exports only the ABI", async () => {
  const module = await compile(withMain("console.log(1); assert(run.ok);", "export function other(): void {}"));
  assert.deepEqual(WebAssembly.Module.imports(module), []);
  const names = WebAssembly.Module.exports(module).map(({ name }) => name);
  assert.deepEqual(names.sort(), ["belljar_v1_alloc", "belljar_v1_event", "belljar_v1_outbox", "memory"]);
});

test("Math.random stays an import, for admission to refuse", async () => {
  const module = await compile(withMain("run.finish(Math.random());"));
  assert.deepEqual(WebAssembly.Module.imports(module), [{ module: "env", name: "seed", kind: "function" }]);
});

test("main sees each reply under the program's id, and keeps its state", async () => {
  const body = `
    if (run.start) {
      assert(run.state.isNull);
      run.state = Json.array();
      run.query("a", "shop.stock", run.input);
      run.call("é", "shop.köp", Json.number(2));
      run.query("a", "shop.list");
      return;
    }
    run.state.push(Json.array().push(run.id).push(run.ok).push(run.output).push(run.error).push(run.input));
    if (run.state.length == 3) run.finish(run.state);`;
  const guest = new Guest(await compile(withMain(body)));
  const input = { sku: 7 };
  const { calls } = guest.start(input);
  assert.deepEqual(calls, [
    { kind: "query", id: 1, name: "shop.stock", args: input },
    { kind: "call", id: 2, name: "shop.köp", args: 2 },
    { kind: "query", id: 3, name: "shop.list", args: {} },
  ]);
  const message = "Module does not allow shop.köp";
  const unknownFrame = frame(99, 0, "ignored");
  assert.equal(guest.send(failure(calls[1], { code: "permission_denied", message }), unknownFrame).result, undefined);
  assert.deepEqual(guest.send(reply(calls[2], [1]), reply(calls[0], "x")).result, [
    ["é", false, null, message, input],
    ["a", true, [1], "", input],
    ["a", true, "x", "", input],
  ]);
});

test("the first finish ends the run", async () => {
  const body = `
    if (run.start) { run.query("1", "t"); run.query("2", "t"); return; }
    print(run.id); run.finish(run.id); run.finish("again"); run.call("3", "t");`;
  const guest = new Guest(await compile(withMain(body)));
  const { stdout, result, calls } = guest.send(...guest.start().calls.map((call) => reply(call, null)));
  assert.deepEqual({ stdout, result, calls }, { stdout: "1\n", result: "1", calls: [] });
});

test("print takes any value", async () => {
  const { stdout } = await runMain(`
    const missing: string | null = null;
    print("é😀\\"\\\\\\t"); print("\\ud800"); print(""); print(-3); print(2.0); print(0.1); print(-1 / 0.0); print(NaN);
    print(u64.MAX_VALUE); print(true); print(missing); print(Json.object().set("a", 1)); console.log(\`n=\${1}\`);`);
  const lines = [
    'é😀"\\\t',
    "\ufffd",
    "",
    -3,
    2,
    0.1,
    "-Infinity",
    "NaN",
    2n ** 64n - 1n,
    true,
    "null",
    '{"a":1}',
    "n=1",
  ];
  assert.equal(stdout, `${lines.join("\n")}\n`);
});

test("output stops at printBytes, between characters", async () => {
  const module = await compile(withMain('print("aé"); print("😀b"); print("c");'));
  const characters = [..."aé\n😀b\nc\n"];
  for (let printBytes = 0; printBytes <= 13; printBytes++) {
    const fitting = characters.filter((_, i) => Buffer.byteLength(characters.slice(0, i + 1).join("")) <= printBytes);
    assert.equal(new Guest(module).start(null, { printBytes }).stdout, fitting.join(""));
  }
});

test("a flood of output and garbage uses little memory", async () => {
  const body = 'for (let i = 0; i < 2000; i++) print("x".repeat(50000) + i.toString()); run.finish(true);';
  const guest = new Guest(await compile(withMain(body)));
  const { stdout, result } = guest.start(null, { printBytes: 70_000 });
  assert.equal(stdout.length, 70_000);
  assert.equal(result, true);
  assert.ok(guest.memoryBytes <= 4 << 20, `${guest.memoryBytes} bytes`);
});

test("top-level code runs once, and what it printed survives its failure", async () => {
  const guest = new Guest(
    await compile(withMain('if (run.start) run.query("1", "t"); print("main");', 'print("top");')),
  );
  const first = guest.start();
  assert.equal(first.stdout + guest.send(reply(first.calls[0], null)).stdout, "top\nmain\nmain\n");

  const { stdout, fail } = await runMain("", { topLevel: 'print("top");\nassert(false, "early");' });
  assert.deepEqual([stdout, fail], ["top\n", { code: "exception", message: "early", line: 5, column: 1 }]);
});

const FAILURES = [
  ['assert(!run.start, "no \\"luck\\"");', { code: "exception", message: 'no "luck"', line: 2, column: 18 }],
  ["assert(!run.start);", { code: "exception", message: "assertion failed", line: 2, column: 18 }],
  ['throw new Error("n=" + "1");', { code: "exception", message: "n=1", line: 2, column: 18 }],
  ['throw "text";', { code: "exception", message: "text", line: 2, column: 18 }],
  ['const e = new TypeError("kept"); throw e;', { code: "exception", message: "kept", line: 2, column: 51 }],
  ["print([1][3]);", { code: "exception", message: "Index out of range" }],
  ["heap.alloc(0x7fffffff);", { code: "out_of_memory", message: "Allocation too large" }],
  ["new ArrayBuffer(0x3ffffff0);", { code: "out_of_memory", message: "Allocation too large" }],
  ["descend('a');", { code: "trap", message: "stack overflow" }],
  ["run.state.set('k', 1);", { code: "exception", message: 'set("k") needs a Json object: start from Json.object()' }],
  ["run.state.push(1);", { code: "exception", message: "push needs a Json array: start from Json.array()" }],
  ["unreachable();", undefined],
];

for (const [statement, expected] of FAILURES) {
  test(`failure: ${statement}`, async () => {
    const topLevel = `function descend(a: string): string {
      const b = a, c = b, d = c, e = d, f = e, g = f, h = g;
      return descend(h) + a;
    }`;
    const { stdout, fail, trapped } = await runMain(`print("before"); ${statement}`, { topLevel });
    assert.deepEqual({ stdout, fail, trapped }, { stdout: "before\n", fail: expected, trapped: true });
  });
}

test("a long failure message is cut", async () => {
  const { fail } = await runMain('throw new Error("😀".repeat(100000));');
  assert.equal(fail.message, "😀".repeat(2048));
});

test("fields keep their meaning when their accessors are inlined", async () => {
  const topLevel = `
    interface Sized { size: i32; }
    class Base implements Sized { size: i32 = 1; tiny: i8 = 0; wide: f64 = 0; next: Base | null = null; late!: string; }
    class Derived extends Base { extra: u16 = 65535; }
    class Computed implements Sized { get size(): i32 { return 9; } set size(value: i32) {} }
    function churn(): i32 { __collect(); kept = new Base(); return 77; }
    let kept = new Base();`;
  const body = `
    const derived = new Derived();
    derived.tiny = 127; derived.tiny++; derived.extra += 2; derived.next = new Base();
    const assigned = (derived.wide = 2.5);
    const sized: Sized[] = [derived, new Computed()];
    sized[0].size = 4;
    new Base().size = churn();
    print([derived.tiny, derived.extra, sized[0].size, sized[1].size, derived.next!.size, kept.size] as i32[]);
    print(assigned + derived.wide);
    print(derived.late);`;
  const { stdout, fail } = await runMain(body, { topLevel });
  assert.equal(stdout, "-128,1,4,9,1,1\n5\n");
  assert.match(fail.message, /Unexpected 'null'/);
});

test("the manual's example works", async () => {
  const manual = readFileSync(new URL("../../docs/assemblyscript.md", import.meta.url), "utf8");
  const guest = new Guest(await compile(manual.match(/```ts\n(.*?)```/s)[1]));
  const { calls } = guest.start({ skus: ["a", "b"] });
  const { result } = guest.send(reply(calls[1], { count: 0 }), reply(calls[0], { count: 3 }));
  assert.deepEqual(result, { a: 3, b: 0 });
});
