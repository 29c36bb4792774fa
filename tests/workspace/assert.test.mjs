// The sandbox's `node:assert`, against Node's own.
import loose from "node:assert";
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFailure } from "../support/jars.mjs";
import { openWorkspace } from "./sessions.mjs";

const { jar, begin } = await openWorkspace();

/** Runs here and in the sandbox. Each value is made twice, and compared with every other. */
function comparisons(assert) {
  const symbol = Symbol("s");
  class Point {
    x = 1;
  }
  const circle = (x) => {
    const value = { x };
    return Object.assign(value, { value });
  };
  const holed = () => Object.assign([], { 1: 1 });
  const values = () => [
    ...[undefined, null, 0, -0, 1, "1", "", true, false, Number.NaN, 1n, symbol, Point],
    ...[[], [1], ["1"], [[1]], [undefined, 1], holed(), Object.assign([1], { x: 1 }), [Number.NaN], [0], [-0]],
    ...[{}, { x: 1 }, { x: "1" }, { x: undefined }, { y: undefined }, { x: 1, y: 2 }, { y: 2, x: 1 }, { 0: 1 }],
    ...[new Point(), Object.assign(Object.create(null), { x: 1 }), { [symbol]: 1 }, { [symbol]: 2 }],
    ...[Object.defineProperty({ y: 2 }, "x", { value: 1 }), circle(1), circle(2)],
    ...[new Date(0), new Date(1), /a/, /a/g, /b/, Object.assign(/a/g, { lastIndex: 1 })],
    ...[new Error("a"), new Error("b"), new TypeError("a"), Object.assign(new Error("a"), { code: 1 })],
    ...[new Set(), new Set([1, 2]), new Set([2, 1]), new Set(["1", 2]), new Set([{}, {}]), new Set([{}, { x: 1 }])],
    ...[
      new Map(),
      new Map([[1, {}]]),
      new Map([["1", {}]]),
      new Map([[1, []]]),
      new Map([[{}, 1]]),
      new Map([[{}, 2]]),
    ],
    ...[Uint8Array.of(1), Uint8Array.of(2), Int8Array.of(1), Uint8Array.of(1).buffer, Uint8Array.of(2).buffer],
    ...[new DataView(Uint8Array.of(1).buffer), new DataView(Uint8Array.of(2).buffer)],
    ...[Object(1), Object(2), Object("1"), Object(true), Object(1n), Object(symbol)],
    ...[new URL("https://a.example/"), new URL("https://b.example/")],
  ];
  const [left, right] = [values(), values()];
  const holds = (method, a, b) => {
    try {
      assert[method](a, b, "a message saves the time to word one");
      return true;
    } catch {
      return false;
    }
  };
  const rows = (method) => left.map((a, at) => `${at}: ${right.flatMap((b, to) => (holds(method, a, b) ? [to] : []))}`);
  return Object.fromEntries(["equal", "deepEqual", "notDeepEqual"].map((method) => [method, rows(method)]));
}

const THROWER = `() => { throw Object.assign(new TypeError("bad input"), { code: 7, list: [1] }) }`;
const EXPECTED = [
  ...["", "TypeError", "Error", "RangeError", "/bad/", "/^TypeError: bad/", "/good/", `"a message"`, "{}", "null"],
  ...["{ code: 7 }", `{ code: "7" }`, "{ message: /input/ }", `{ name: "TypeError", list: [1] }`, "{ no: undefined }"],
  ...[`new TypeError("bad input")`, `new Error("bad input")`, "(e) => e.code === 7", "(e) => e.code", "() => false"],
];
const CALLS = [
  ...["1", "0", `""`, "[]", "", `0, new RangeError("own")`].flatMap((args) => [
    `assert(${args})`,
    `assert.ok(${args})`,
  ]),
  ...EXPECTED.flatMap((it) => [`assert.throws(${THROWER}, ${it})`, `assert.rejects(async ${THROWER}, ${it})`]),
  ...["", "TypeError", "RangeError", "/bad/"].flatMap((it) => [
    `assert.doesNotThrow(${THROWER}, ${it})`,
    `assert.doesNotReject(async ${THROWER}, ${it})`,
  ]),
  ...["throws", "doesNotThrow", "rejects", "doesNotReject"].flatMap((name) =>
    ["() => {}", "async () => {}", "Promise.resolve()", "5"].map((work) => `assert.${name}(${work})`),
  ),
  ...[`"ab", /b/`, `"ab", /c/`, "1, /1/"].flatMap((args) => [`assert.match(${args})`, `assert.doesNotMatch(${args})`]),
  ...["null", "undefined", "0", "new Error()"].map((value) => `assert.ifError(${value})`),
  ...["notEqual", "strictEqual", "notStrictEqual", "deepStrictEqual", "notDeepStrictEqual", "strict.equal"].flatMap(
    (name) => ["1, 1", `1, "1"`, "[1], [1]", "NaN, NaN"].map((args) => `assert.${name}(${args})`),
  ),
  `assert.rejects(${THROWER})`,
  "assert.throws(() => { throw undefined })",
  `assert.throws(() => { throw "text" }, /text/)`,
  `assert.throws(() => { throw "text" }, { length: 4 })`,
  "assert.fail()",
  `assert.fail(new RangeError("own"))`,
  "assert.throws(() => assert.deepEqual([1], [2], 'why'), { message: /^why/, actual: [1], expected: [2], code: 'ERR_ASSERTION' })",
  "assert.throws(() => assert(0), assert.AssertionError)",
];
const VERDICTS = `const verdicts = {};
  for (const [text, call] of [${CALLS.map((call) => `[${JSON.stringify(call)}, async () => ${call}]`)}]) {
    verdicts[text] = await call().then(() => "passes", (error) => error.name);
  }
  return verdicts;`;
const AsyncFunction = (async () => {}).constructor;

for (const [specifier, own] of Object.entries({ "node:assert/strict": assert, "node:assert": loose })) {
  const inSandbox = async (code) => {
    const outcome = await jar.execute({ code: `import assert from "${specifier}";\n${code}` });
    assert.equal(outcome.error, undefined);
    return outcome.result;
  };

  test(`${specifier} compares values as Node does`, async () => {
    assert.deepEqual(await inSandbox(`return (${comparisons})(assert)`), comparisons(own));
  });

  test(`${specifier} passes and fails as Node does`, async () => {
    assert.deepEqual(await inSandbox(VERDICTS), await new AsyncFunction("assert", VERDICTS)(own));
  });
}

test("named imports are strict or loose by their module, and a failure shows both values", async () => {
  const code = `import { equal as loose, strict } from "assert"; import { equal } from "assert/strict";
    loose(1, "1"); strict.equal(1, 1); equal({ a: 1 }, "1")`;
  assertFailure(await jar.execute({ code }), "exception", /AssertionError: Expected { a: 1 } to equal "1"/);
});

test("an update accepts every export that Node has too", async () => {
  const session = await begin();
  const names = (await session.run(`Object.keys(await import("node:assert"))`)).filter((name) => name !== "loose");
  assert.deepEqual(
    names.filter((name) => !(name in loose)),
    ["default"],
  );
  await session.commit({ "all.ts": `export { ${names} } from "node:assert"` });
});

test("large sets in another order are compared within the time limit", async () => {
  const code = `import assert from "node:assert/strict"; const all = Array.from({ length: 20000 }, (_, n) => n);
    assert.deepEqual(new Set(all), new Set(all.toReversed())); return "equal"`;
  assert.equal((await jar.execute({ code })).result, "equal");
});
