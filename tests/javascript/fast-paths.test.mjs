// What prelude/javascript/quickjs/c does in QuickJS's place. Node's own engine says what each program means.
import assert from "node:assert/strict";
import { test } from "node:test";
import { seeded } from "../support/seeded.mjs";
import { BY_FUEL, overMcp, sharedJar, titleOf } from "./table.mjs";

const AsyncFunction = (async () => {}).constructor;
const jar = await sharedJar(BY_FUEL);

async function assertAsOnNode(code) {
  assert.deepEqual(await jar.execute({ code }), { stdout: "", result: await AsyncFunction(code)() }, code);
}

const VALUES = `[0, -0, 1, -1, 2, 31, 32, 255, 256, 46341, -46341, 2147483647, 1 << 31, 2147483648, 0.5, -1.5, 2 ** 53 + 2,
  -(2 ** 40) - 3, 2 ** 63, 1e308,
  NaN, Infinity, "", "1", "a", true, false, null, undefined, 3n, [2], { valueOf: () => 4, length: 9 }]`;
const SHOW = `(x) => Object.is(x, -0) ? "-0" : typeof x + " " + String(x)`;

/** A loop's opcodes take the fast path from its second turn, up to its first call. So `body` comes before any. */
const forEachPair = (body) => `
  const values = ${VALUES}, show = ${SHOW}, seen = [];
  for (let turn = 0; turn < values.length ** 2; turn++) {
    const first = values[turn % values.length], second = values[Math.floor(turn / values.length)];
    try {
      for (let again = 0; again < 2; again++) {
        let a = first, b = second, r;
        ${body};
        if (again) seen.push([show(r), show(a)]);
      }
    } catch (error) { seen.push(error.name) }
  }
  return seen`;

const BINARY = "+ - * / % & | ^ << >> >>> < <= > >= == != === !==".split(" ");
const STATEMENTS = [
  ...BINARY.map((operator) => `r = a ${operator} b`),
  ...["<", ">=", "===", "!="].map((operator) => `if (a ${operator} b) r = 1; else r = 2`),
  ...["r = !a", "r = a ? 1 : 2", "r = a || b", "r = a && b", "r = a++", "r = a--", "r = ++a", "r = --a"],
  ...["var v = a; v++; r = v", "var v = a; v--; r = v", "var v = a, w = b; v += w; r = v", "[a, r] = [b, a]"],
  ...["r = a.length", "r = a[b]", "r = values[a]"],
];
for (const statement of STATEMENTS) test(`in a loop: ${statement}`, () => assertAsOnNode(forEachPair(statement)));

for (const type of ["Array", "Uint8Array", "Uint8ClampedArray", "Int32Array", "Uint32Array", "Float64Array"]) {
  test(`in a loop: an item of ${type} is set, changed and read`, () =>
    assertAsOnNode(`let items = new ${type}(3).fill(0);
      ${forEachPair("if (!again) items = new items.constructor(3).fill(0); items[turn % 4] = a; items[1] += b; r = items[turn % 4]")}`));
}

const twice = (before, body, result) =>
  `${before}; for (let i = 0; i < 3; i++) { try { ${body} } catch (error) { return [i, error.name] } } return ${result}`;

for (const code of [
  twice("const a = Object.freeze([1, 2, 3])", "a[i] = 9", "a"),
  twice("const a = [1, , 3], r = []; Object.setPrototypeOf(a, { 1: 'inherited' })", "r[i] = a[i]", "r"),
  twice("let n = 0, r = 0; const o = Object.create({ get x() { return ++n } })", "r += o.x", "r"),
  twice("let r = 0; const o = Object.create(new Proxy({}, { get: () => 5 }))", "r += o.x", "r"),
  twice("const a = [0]; a[0] = a", "a[0][0] = i ? a : a[0]", "a[0] === a"),
  twice("let r", "if (i === 2) r = late; let late = i", "r"),
  twice("let r", "if (i === 2) late = 1; let late", "r"),
  twice(
    "const b = new ArrayBuffer(4, { maxByteLength: 4 }), a = new Uint8Array(b), r = []",
    "r[i] = a[2] ?? 'gone'; a[2] = 7; b.resize(3 - i)",
    "r",
  ),
  twice("const o = { n: 0, self: 0 }; o.self = o", "o.n += i; o.self.self = o", "o.n"),
  twice("const o = Object.freeze({ n: 0 }), a = [1, 2, 3]", "o.n = i; a.length = 3 - i", "[o, a]"),
  twice("let n = 0; const o = { set x(value) { n += value } }", "o.x = i", "n"),
  "const a = [1, 2, 3, 4]; let n = 0; for (const x of a) { n = n * 10 + x; if (x === 2) a[3] = 9 } return n",
  "const a = [1, 2, 3, 4]; let n = 0; for (const x of a) { n += x; a.length = x === 2 ? 2 : 4 } return n",
  "let n = 0; for (const i of [5, 6, 7].keys()) n += i; for (const [i, x] of [5, 6, 7].entries()) n += i * x; return n",
  "let n = 0; for (const x of new Uint8Array([1, 2, 3])) n += x; for (const x of [1, , 3]) n += x ?? 10; return n",
  "const it = [1, 2, 3].values(); let n = 0; it.next = () => ({ value: 9, done: n > 20 }); for (const x of it) n += x; return n",
  "function f(a) { for (let i = 0; i < 3; i++) a += 2; return [a, arguments[0]] } return f(1)",
  "function* g() { let n = 0; do { n += 3; yield n } while (n < 9) } return [...g()]",
  "let n = 0; const read = () => n; while (n < 1e3) n += 7; return read()",
  "const f = [() => {}, async (a) => {}, function g(a, b) {}, class C { static name = 1 }]; f[0].x = 1; delete f[1].name; " +
    "return [...f, (c) => c].map((g) => [g.name, g.length, Object.keys(g), Object.hasOwn(g, 'name')])",
]) {
  test(titleOf(code), () => assertAsOnNode(code));
}

test("a chain of 800 `else if` compiles", () =>
  assertAsOnNode(`let a = 0; ${"if (a) a++; else ".repeat(800)} a = 2; return a`));

test("a loop frees what it lets go of", async () => {
  const { text, meta } = await overMcp(
    jar,
    `const kept = [0];
    for (let i = 0; i < 2000; i++) {
      let text = "x".repeat(1e4), row = { text: "y".repeat(1e4) };
      kept[0] = "z".repeat(1e4);
      for (let j = 0; j < 4; j++) { if (j === 1) text = null; if (j === 2) row.text = null; if (j === 3) kept[0] = j }
    }
    return kept[0]`,
  );
  assert.equal(JSON.parse(text).result, 3);
  assert.ok(meta.memoryPages < 40, String(meta.memoryPages));
});

const LEAVES = [
  ...["0", "-0", "-2147483648", "1.5e300", "NaN", "true", "null", "undefined", "() => 1", "Symbol()", "new Date(0)"],
  ...[
    '""',
    '"plain"',
    '"é\\u00ff"',
    '"\\"\\\\\\n\\u0001\\u007f"',
    '"日本\\ud83d\\ude00\\ud800"',
    '"ab".repeat(400) + "c".repeat(600)',
  ],
  ...["new Number(1)", "[, 1]", "Object.assign([1], { length: 3 })", "Object.assign([1], { toJSON: () => 2 })"],
  ...[
    "{ get a() { return 1 } }",
    "Object.create({ toJSON: () => 3 })",
    "new Proxy([1], {})",
    "{ __proto__: null, a: 1 }",
  ],
  'Object.defineProperty({ a: 1 }, "hidden", { value: 2 })',
  "((o) => (delete o.a, o.a = 3, o))({ a: 1, b: 2 })",
];
const KEYS = ["a", "b", '""', '"a\\"b"', '"é"', '"日"', "2", "1", "4294967294", '"01"', "[Symbol()]", "toJSON"];

test("JSON.stringify gives Node's text for generated values", async () => {
  const { pick, below, times } = seeded(7);
  const value = (depth) => {
    const parts = times(below(4), () => (depth > 0 && below(2) ? value(depth - 1) : pick(...LEAVES)));
    return below(2) ? `[${parts}]` : `{${parts.map((part) => `${pick(...KEYS)}: ${part}`)}}`;
  };
  await assertAsOnNode(`return [${times(1500, () => value(2))}].map((value) => JSON.stringify(value) ?? "nothing")`);
});

test("JSON.stringify sees depth, circles and a toJSON on a built-in prototype", async () => {
  await assertAsOnNode("let a = [1]; for (let i = 0; i < 60; i++) a = { a }; return JSON.stringify([a, a])");
  await assertAsOnNode(
    "const a = { b: [] }; a.b.push(a); try { JSON.stringify(a) } catch (error) { return error.name }",
  );
  for (const [change, result] of [
    ["Object.prototype.toJSON = () => 1", "1"],
    ["Array.prototype.toJSON = () => 2", '{"a":2}'],
    ["Object.setPrototypeOf(Array.prototype, { toJSON: () => 3 })", '{"a":3}'],
  ]) {
    const code = `${change}; return JSON.stringify({ a: [] })`;
    assert.deepEqual(await jar.execute({ code }), { stdout: "", result });
  }
});

test("records of one reply share nothing that a program can see", async () => {
  const code = `const rows = await codemode.shop.echo(Array.from({ length: 6 }, () => ({ a: "x", b: "y" })));
    rows[1].c = 1; delete rows[2].a; Object.freeze(rows[3]); rows[4].a += "z";
    const more = await codemode.shop.echo([{ a: "x", b: "y" }]);
    more[0].b = 2;
    return [...rows, ...more]`;
  const row = { a: "x", b: "y" };
  const result = [row, { ...row, c: 1 }, { b: "y" }, row, { a: "xz", b: "y" }, row, { a: "x", b: 2 }];
  assert.deepEqual(await jar.execute({ code }), { stdout: "", result });
});

test("maps keep every key, on either side of the size of the largest record", async () => {
  const map = (size) => Object.fromEntries(Array.from({ length: size }, (_, index) => [`key${index}`, { index }]));
  const input = [255, 256, 256, 256, 257, 257, 300, 256].map(map);
  assert.deepEqual(await jar.execute({ code: "return input", input }), { stdout: "", result: input });
});

/** From the third on, rows with the same keys have their properties inline. */
const ROWS = [1, 2, 6, 7, 20].flatMap((count) =>
  Array(4).fill(Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, n % 2 ? [n] : `text ${n}`]))),
);

for (const change of [
  "for (let n = 0; n < 30; n++) row['new' + n] = [n]",
  "for (const key of Object.keys(row).slice(1)) delete row[key]; row.last = 1",
  "Object.defineProperty(row, 'k0', { get: () => 7, enumerable: true }); row.more = row.k0",
  "Object.setPrototypeOf(row, { inherited: 1 }); row.more = row.inherited; Object.freeze(row)",
  "row.self = row; new WeakMap().set(row, row); delete row.self",
]) {
  test(`a reply's rows can be changed: ${change}`, async () => {
    const code = `for (const row of input) { ${change} } return input`;
    const result = await AsyncFunction("input", code)(JSON.parse(JSON.stringify(ROWS)));
    assert.deepEqual(await jar.execute({ code, input: ROWS }), {
      stdout: "",
      result: JSON.parse(JSON.stringify(result)),
    });
  });
}

test("a long reply's repeated strings are told apart by all of their text", async () => {
  const input = Array.from({ length: 30_000 }, (_, n) => `the same ${n % 500} at both ends${"é\n".slice(0, n % 3)}`);
  assert.deepEqual((await jar.execute({ code: "return input", input })).result, input);
});

const MANY_VARIABLES = Array.from({ length: 100 }, (_, n) => `const c${n} = ${n};`).join(" ");

for (const code of [
  "const seen = [c0, c99]; { const c5 = 'inner'; seen.push(c5, (() => c5)()) } return [seen, c5, (() => c5)()]",
  "{ const gone = 1 } { const gone = 2 } { const gone = 3; c1 } return [typeof gone, (() => typeof gone)()]",
  "{ let Math = 1 } { var v = 2 } return [Math.abs(-c3), v, (() => [Math.abs(-1), v])()]",
  "const seen = []; for (let n = 0; n < 3; n++) for (const m of [n]) { const n = m * 2; seen.push(() => n) } return seen.map((f) => f())",
  "try { c7 = 1 } catch (error) { return [error.name, c7] }",
  "try { early; } catch (error) { var name = error.name } const early = 1; return name",
  `return Function("${MANY_VARIABLES} let r; with ({ c1: 'with' }) { r = [c1, c2, (() => c1)()]; c1 = 0 } return [r, c1]")()`,
  `return Function("a = 1, b = () => typeof c1", "${MANY_VARIABLES} return [a, b(), c1, eval('c2')]")()`,
  ...["const c50 = 1", "var c50", "var v; let v", "{ var c1 }"].map(
    (again) => `try { Function("${MANY_VARIABLES} ${again}") } catch (error) { return error.name }`,
  ),
]) {
  test(`among many variables: ${titleOf(code.replaceAll(MANY_VARIABLES, ""))}`, () =>
    assertAsOnNode(`${MANY_VARIABLES} ${code}`));
}
