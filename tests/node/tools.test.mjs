// Calls from a program to the `tools` and `call` options.
import assert from "node:assert/strict";
import { test } from "node:test";
import shop from "../../examples/tools.mjs";
import { assertAborts, assertFailure, heldTool, openJar, readOnly } from "../support/jars.mjs";
import { callOnce, failWith, finish, guest, HELLO, HELLO_OUTCOME, query } from "../support/modules.mjs";
import { compileAll, RELAY } from "../support/programs.mjs";

const [relay] = await compileAll(RELAY);
const replies = async (jar, ...input) => (await jar.execute({ code: relay, input })).result;
const circular = {};
circular.self = circular;
const circularMap = new Map();
circularMap.set("self", circularMap);

test("JSON passes to a tool and back unchanged", async (t) => {
  const seen = [];
  const jar = await openJar(t, { tools: { echo: readOnly((args) => seen.push(args) && args) } });
  const args = {
    text: 'é😀\u2028"\\\n\0',
    loneSurrogate: "\ud800",
    numbers: [0.1, 1e21, -1e-7, Number.MAX_SAFE_INTEGER, 0.12345678901234568],
    big: [12345678901234567890n, -9007199254740993n],
    digitsAsText: " 12345678901234567890",
    empty: [{}, [], "", null, false],
    ...JSON.parse('{ "__proto__": { "own": true } }'),
  };
  assert.deepEqual(await replies(jar, { name: "echo", args }), [{ value: args }]);
  assert.deepEqual(seen, [args]);
});

for (const [name, execute, expected] of [
  ["returns nothing", () => {}, null],
  ["throws", () => assert.fail("no luck"), /no luck/],
  ["rejects with text", () => Promise.reject("no luck"), /no luck/],
  ["rejects with nothing", () => Promise.reject(), /./],
  ["returns a circular value", () => circular, /circular/],
  ["returns a circular Map", () => circularMap, /circular/],
  ["forgets an await", () => ({ left: Promise.resolve(1) }), /`await` is missing/],
]) {
  test(`a program hears of a tool that ${name}`, async (t) => {
    const [reply] = await replies(await openJar(t, { tools: { odd: readOnly(execute) } }), { name: "odd" });
    if (expected instanceof RegExp) assert.match(reply.error, expected);
    else assert.deepEqual(reply, { value: expected });
  });
}

test("a tool's Map, Set and the like take the forms that a program's do", async (t) => {
  const values = () => [
    { deep: [new Map([["a", new Set([1, 2n ** 64n])]])] },
    new Map([[1, new Date(0)]]),
    new Uint8Array([1, 2]),
    new Uint8Array([3]).buffer,
    [4].values(),
    /a/g,
    Object.assign(new RangeError("far"), { code: 7 }),
    { toJSON: () => new Set([5]).size },
  ];
  const jar = await openJar(t, { tools: { value: readOnly(({ at }) => values()[at]) } });
  const code = `const own = (${values})(); return [own, own.map((_, at) => codemode.value({ at }))]`;
  const [own, given] = (await jar.execute({ code })).result;
  assert.deepEqual(given, own);
  assert.deepEqual(given[0], { deep: [{ a: [1, 2n ** 64n] }] });
});

test("a large integer keeps its digits beside a string of millions of escapes", async (t) => {
  const jar = await openJar(t, { limits: { memoryPages: 4096, timeoutMs: 60_000, replyBytes: 1 << 25 } });
  const code = String.raw`return ["\n".repeat(9e6), '\\', '\\" 12345678901234567890', 2n ** 64n]`;
  const [long, ...rest] = (await jar.execute({ code })).result;
  assert.deepEqual([long.length, ...rest], [9e6, "\\", '\\" 12345678901234567890', 2n ** 64n]);
});

test("a failed run names the tool and the calls that were made", async (t) => {
  const jar = await openJar(t, { tools: shop });
  const code = guest([query(1, "products")], [query(2, "stock", { sku: "gin" })], [failWith(2)]);
  const outcome = await jar.execute({ code });
  assertFailure(outcome, "tool_error", /does not sell gin/);
  assert.equal(outcome.errorDetails.toolName, "stock");
  assert.deepEqual(outcome.calls, [
    { name: "products", status: "ok" },
    { name: "stock", status: "failed" },
  ]);
});

test("an unknown name gets the nearest ones, even one that every object has", async (t) => {
  const jar = await openJar(t, { tools: shop, allow: ["*"] });
  const calling = (name) => jar.execute({ code: guest([query(1, name)], [failWith(1)]) });
  assert.ok((await calling("stok")).errorDetails.alternatives.includes("stock"));
  for (const name of ["stok", "constructor", "__proto__"])
    assertFailure(await calling(name), "unknown_tool", /no tool/);
});

test("`call` serves the other names, with params for a query and input for a call", async (t) => {
  const jar = await openJar(t, { tools: shop, allow: ["*"], call: (name, request) => ({ name, request }) });
  const calls = [{ name: "a.b", args: [1] }, { name: "a.c", args: 2, style: "call" }, { name: "products" }];
  assert.deepEqual(await replies(jar, ...calls), [
    { value: { name: "a.b", request: { params: [1] } } },
    { value: { name: "a.c", request: { input: 2 } } },
    { value: ["tea", "coffee", "cocoa"] },
  ]);
});

for (const [rules, expected] of [
  [{}, ["read"]],
  [{ allow: ["write", "other.*"] }, ["read", "write", "other.name"]],
  [{ allow: ["*"], deny: ["read", "other.*"] }, ["write", "destroy"]],
  [{ unmatched: "deny" }, []],
  [{ unmatched: "deny", allow: ["write"] }, ["write"]],
]) {
  test(`under ${JSON.stringify(rules)}, only [${expected}] are reached`, async (t) => {
    const reached = [];
    const tool = (name, annotations) => [name, { annotations, execute: () => reached.push(name) }];
    const tools = Object.fromEntries([
      tool("read", { readOnlyHint: true }),
      tool("write"),
      tool("destroy", { readOnlyHint: true, destructiveHint: true }),
    ]);
    const jar = await openJar(t, { ...rules, tools, call: (name) => reached.push(name) });
    const names = [...Object.keys(tools), "other.name"];
    const answers = await replies(jar, ...names.map((name) => ({ name })));
    assert.deepEqual(reached, expected);
    const refusal = (name) => (expected.includes(name) ? undefined : `Module does not allow ${name}`);
    assert.deepEqual(
      answers.map(({ error }) => error),
      names.map(refusal),
    );
  });
}

test("a refusal gives the annotation at fault as its reason", async (t) => {
  const jar = await openJar(t, { tools: shop });
  const outcome = await jar.execute({ code: guest([query(1, "restock")], [failWith(1)]) });
  assertFailure(outcome, "permission_denied", /^Module does not allow restock$/);
  assert.match(outcome.errorDetails.reason, /readOnlyHint/);
});

test("calls are out together, and each reply finds its call", async (t) => {
  const held = heldTool();
  const jar = await openJar(t, { tools: { wait: held.tool } });
  const running = replies(jar, ...[1, 2, 3].map((args) => ({ name: "wait", args })));
  await held.called(3);
  for (const { args, answer } of held.calls.toReversed()) answer(args * 10);
  assert.deepEqual(await running, [{ value: 10 }, { value: 20 }, { value: 30 }]);
  assert.ok(held.calls.every(({ signal }) => !signal.aborted));
});

test("at finish, a read is cancelled and a write is awaited", async (t) => {
  const [read, write] = [heldTool(), heldTool()];
  const tools = { read: read.tool, write: { execute: write.tool.execute }, quick: readOnly(() => 1) };
  const jar = await openJar(t, { tools, allow: ["write"] });
  const running = jar.execute({ code: guest([query(1, "read"), query(2, "write"), query(3, "quick")], [finish(1)]) });
  await assertAborts((await read.called()).signal);
  assert.equal(await Promise.race([running, jar.execute({ code: HELLO }).then(() => "waiting")]), "waiting");
  write.calls[0].answer();
  assert.deepEqual(await running, { stdout: "", result: 1 });
  assert.ok(!write.calls[0].signal.aborted);
});

test("a tool may use the jar that called it", async (t) => {
  const jar = await openJar(t, { tools: { inner: readOnly(() => jar.execute({ code: HELLO })) } });
  assert.deepEqual(await replies(jar, { name: "inner" }), [{ value: HELLO_OUTCOME }]);
});

test("a tool may be an object with state of its own", async (t) => {
  const counter = {
    annotations: { readOnlyHint: true },
    count: 0,
    execute() {
      this.count++;
    },
  };
  await (await openJar(t, { tools: { counter } })).execute({ code: callOnce("counter") });
  assert.equal(counter.count, 1);
});
