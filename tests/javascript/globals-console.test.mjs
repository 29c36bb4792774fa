// What `console` prints.
import assert from "node:assert/strict";
import { test } from "node:test";
import { run } from "./globals-oracle.mjs";

for (const [values, printed] of [
  ["", ""],
  ['"a", 1, -0, 2n, null, undefined, Symbol("s")', "a 1 -0 2n null undefined Symbol(s)"],
  ['{ a: 1, "b-c": ["x\\n", "it\'s"], d: {}, e: [] }', `{ a: 1, 'b-c': [ 'x\\n', "it's" ], d: {}, e: [] }`],
  ['new Map([["k", new Set([1])]])', "Map(1) { 'k' => Set(1) { 1 } }"],
  ["new Date(0), new Date(NaN), /a/g, Object(1)", "1970-01-01T00:00:00.000Z Invalid Date /a/g [Number: 1]"],
  ["new Uint8Array([1, 2]), new ArrayBuffer(3)", "Uint8Array(2) [ 1, 2 ] ArrayBuffer { byteLength: 3 }"],
  ["new (class Point { x = 1 })(), Object.create(null)", "Point { x: 1 } [Object: null prototype] {}"],
  ["function f() {}, class A {}, () => 1", "[Function: f] [class A] [Function (anonymous)]"],
  ['new TypeError("bad")', "TypeError: bad"],
  ['Object.assign(new Error("a", { cause: 1 }), { code: "E" })', "Error: a { code: 'E', cause: 1 }"],
  ["Promise.resolve(1)", "Promise { <await it to get its value> }"],
  [
    'new URL("https://a.example"), new URLSearchParams("a=1")',
    "URL { href: 'https://a.example/' } URLSearchParams(1) { 'a' => '1' }",
  ],
  ['{ get a() { console.log("called") } }, [1, , 3]', "{ a: [Getter] } [ 1, <empty>, 3 ]"],
  ["((a) => (a.self = a))({})", "{ self: [Circular] }"],
  ["((a) => [a, a])({})", "[ {}, {} ]"],
  ["[[[[[[[[1]]]]]]]]", "[ [ [ [ [ [ [ [Array] ] ] ] ] ] ] ]"],
  ["[new Proxy({}, { ownKeys() { throw 1 } })]", "[ [Uninspectable] ]"],
  [
    '"%s|%d|%i|%f|%o|%O|%j|%c|%%", "a", "1.5", 2.9, "3.5x", [1], "q", { a: 1 }, "css", 7',
    `a|1.5|2|3.5|[ 1 ]|'q'|{"a":1}||% 7`,
  ],
  ['"%s and %s, 5%", 1', "1 and %s, 5%"],
  ['{ a: "x".repeat(110), b: 1, c: [2, 3] }', `{\n  a: '${"x".repeat(110)}',\n  b: 1, c: [ 2, 3 ]\n}`],
]) {
  test(`console.log(${values})`, async () => {
    assert.equal((await run(`console.log(${values});`)).stdout, `${printed}\n`);
  });
}

test("huge values are cut, with a count of what is left out", async () => {
  assert.match((await run("console.log(new Array(1e9));")).stdout, /\.\.\. 999999900 more items\n\]\n$/);
  assert.match((await run('console.log(["x".repeat(10_005)]);')).stdout, /x'\.\.\. 5 more characters/);
  const wide = "let a = 1; for (let i = 0; i < 7; i++) a = Array(100).fill(a); console.log(a); return 1;";
  assert.equal((await run(wide)).result, 1);
});

test("the other methods print to the same output", async () => {
  const { stdout } = await run(`
    for (const level of ["info", "warn", "error", "debug"]) console[level](level);
    console.group("g"); console.log("a\\nb"); console.groupEnd();
    console.assert(true, "unseen"); console.assert(false, "%d left", 2);
    console.count(); console.count(); console.countReset(); console.count();
    console.trace("t"); console.dir("s");
    console.table([{ a: 1 }, { b: "x" }, 3]);
    console.time("t"); console.timeEnd("t"); console.timeLog("t");`);
  assert.deepEqual(stdout.replace(/\d+ms/, "0ms").split("\n"), [
    ...["info", "warn", "error", "debug", "g", "  a", "  b", "Assertion failed: 2 left"],
    ...["default: 1", "default: 2", "default: 1", "Trace: t", "'s'"],
    ...[
      "| (index) | a | b | Values |",
      "| --- | --- | --- | --- |",
      "| 0 | 1 |  |  |",
      "| 1 |  | 'x' |  |",
      "| 2 |  |  | 3 |",
    ],
    ...["t: 0ms", "t: no such timer", ""],
  ]);
});
