// What programs and modules can import.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFailure, openJar, readOnly } from "../support/jars.mjs";
import { openWorkspace } from "./sessions.mjs";

const refunds = [];
const tools = {
  stock: readOnly(({ sku }) => ({ sku, left: 12 })),
  refund: { execute: (args) => refunds.push(args) },
  wipe: { execute: () => assert.fail("it is denied") },
};
const { jar, begin } = await openWorkspace({ tools, ask: ["refund"], deny: ["wipe"] });

const AB = { "ab.ts": "export const a = 1, b = 2; export default 3; export interface T {}" };

/** Each has files, a program, and its result. */
const CASES = {
  "named, renamed and default": [AB, `import c, { a, b as d } from "ab"; [a, d, c]`, [1, 2, 3]],
  "a namespace": [AB, `import c, * as all from "ab"; [c, { ...all }]`, [3, { a: 1, b: 2, default: 3 }]],
  "an import after its use": [AB, `const sum = a + 1; import { a } from "ab"; return sum`, 2],
  "an import after the last expression": [AB, `a + 1\nimport { a } from "ab"`, 2],
  "a default export as the program": [AB, `import { b } from "ab"; export default () => b`, 2],
  "an uncalled main": [AB, `import { b } from "ab"\nasync function main() { return b }`, 2],
  "types in a program": [AB, `import { T, a } from "ab"; import type { U } from "none"; a as T | U`, 1],
  "only for its effect, once": [
    { "count.js": "globalThis.count = (globalThis.count ?? 0) + 1", "again.js": `import "./count.js"` },
    `import "count"; import "again"; await import("./count.js"); count`,
    1,
  ],
  "every declaration": [
    {
      "m.ts": `export var a = 1; export let { b, c: [d] } = { b: 2, c: [3] }
        export async function* e() {} export abstract class F { constructor(public g: number) {} }
        export enum H { I } export enum H { J = 5 } export const enum K { L = 6 }
        export declare const no: 1; export namespace Types { export type A = 1 }
        const m = 7; export { m as "a b", m as default }`,
    },
    `import * as m from "m"; import { "a b" as x } from "m"; [Object.keys(m), m.d, new m.F(4).g, m.H.I, m.H.J, m.K.L, x]`,
    [["F", "H", "K", "a", "a b", "b", "d", "default", "e"], 3, 4, 0, 5, 6, 7],
  ],
  "every default": [
    {
      "f.ts": "export default function <T>(x: T) { return x }\n[1].length",
      "c.ts": "export default class { x: number = 2 }",
      "o.ts": "export default { x: 3 } satisfies object",
      "n.ts": "export default async function named() { return named.name }",
    },
    `import f from "f"; import C from "c"; import o from "o"; import n from "n"; [f(1), new C().x, o.x, await n()]`,
    [1, 2, 3, "named"],
  ],
  "re-exports": [
    {
      ...AB,
      "m.ts": `export * from "./ab"; export * as ns from "./ab"; export { default as c, a as d, type T } from "./ab"
        export type * from "./none"; import { b } from "./ab"; export { b as e }`,
    },
    `import { a, ns, c, d, e } from "m"; [a, ns.b, c, d, e, "default" in await import("m")]`,
    [1, 2, 3, 1, 2, false],
  ],
  "types that are imported and exported as if they were values": [
    {
      ...AB,
      "m.ts": `import { T } from "./ab"; import { type T as V, a } from "./ab"; import { Gone } from "a-package"
        interface U extends T {} class C implements T { x?: Gone } export { U, V, a }; export default U`,
    },
    `Object.keys(await import("m"))`,
    ["a"],
  ],
  "a cycle": [
    {
      "even.ts": `import { odd } from "./odd"; export function even(n) { return n === 0 || odd(n - 1) }`,
      "odd.ts": `import { even } from "./even"; export const odd = (n) => n !== 0 && even(n - 1)`,
    },
    `import { even } from "even"; [even(10), even(7)]`,
    [true, false],
  ],
  "bindings are live in modules and namespaces, and copies in a program": [
    {
      "n.ts": "export let n = 0; export const bump = () => ++n",
      "m.ts": `import { n } from "./n"; export const read = () => n`,
    },
    `import { n, bump } from "n"; import * as ns from "n"; import { read } from "m"; bump(); [read(), ns.n, n]`,
    [1, 1, 0],
  ],
  "top-level await, of a timer and a tool": [
    {
      "a.ts": `await new Promise((go) => setTimeout(go, 1)); export const { left } = await codemode.stock({})`,
      "b.ts": `import { left } from "./a"; export default left + 1`,
    },
    `import b from "b"; b`,
    13,
  ],
  "dynamic imports, computed and at once": [
    { "lib/a.ts": "export default {}", "lib/load.ts": "export const load = (name: string) => import('./' + name)" },
    `import { load } from "lib/load"; const [x, y] = await Promise.all([load("a"), import("lib/a")]); x === y`,
    true,
  ],
  "a failed dynamic import is caught": [{}, `import("none").catch((error) => error.code)`, "compile_error"],
  JSON: [
    {
      "d.json": '\ufeff{ "__proto__": 1, "a": ["\u2028`"] }',
      "m.js": `import d from "./d.json" with { type: "json" }; export const keys = Object.keys(d)`,
    },
    `import d from "d.json"; import { keys } from "m"; [d.a, keys]`,
    [["\u2028`"], ["__proto__", "a"]],
  ],
  "index files, and every spelling of a path": [
    { "lib/index.ts": "export default {}", "lib/deep/é x.mjs": `export { default } from ".."` },
    `const all = await Promise.all(["lib", "lib/", "./lib/index.js", "/lib/index", "lib/deep/é x"].map((it) => import(it)))
    new Set(all.map((it) => it.default)).size`,
    1,
  ],
  "a hashbang, a byte order mark and CRLF": [
    { "a.js": "#!/usr/bin/env node\r\nexport default 1\r\n", "b.ts": "\ufeffexport default 2\r\n" },
    `import a from "a"; import b from "b"; a + b`,
    3,
  ],
  "a module is strict, and its names are its own": [
    { "m.js": "const secret = 1; export const self = (function () { return typeof this })()" },
    `import { self } from "m"; [self, typeof secret]`,
    ["undefined", "undefined"],
  ],
};

for (const [name, [files, code, expected]] of Object.entries(CASES)) {
  test(name, async () => {
    const session = await begin();
    await session.write(files);
    assert.deepEqual(await session.run(code), expected);
    await session.ok("update");
  });
}

test("an error gives its place in the module, and in the program", async () => {
  const session = await begin();
  await session.write({
    "lib/fail.ts": `import {\r\n  type A,\r\n} from "x"\r\nexport function fail(a: A): never { throw new RangeError("no") }`,
    "broken.ts": "export const a = 1;\nexport const b: = 2",
    "top.ts": "type A = 1;\nconst a: A = globalThis.none.x",
    "uses.ts": `import { c } from "./top"; c()`,
    "far.ts": `import "./none"`,
    "notes.md": "# Notes",
  });
  const outcome = await session.execute(`import { fail } from "lib/fail";\n\n  fail()`);
  assertFailure(outcome, "exception", /RangeError: no \(at lib\/fail.ts:4:47\)/);
  assert.equal(outcome.errorDetails.line, 3);
  for (const [code, kind, message] of [
    [`import "broken"`, "exception", /broken.ts:2:17: Unexpected token/],
    [`import "top"`, "exception", /TypeError.*\(at top.ts:2:\d+\)/],
    [`import "uses"`, "exception", /export 'c' in module 'top.ts'/],
    [`import { x } from "lib/fail"; x`, "exception", /lib\/fail.ts has no export x. It has: fail/],
    [`import "far"`, "compile_error", /far.ts: there is no module ".\/none"/],
    [`import fs from "node:fs"; fs`, "compile_error", /no module "node:fs".*code_search/],
    [`import "../up"`, "compile_error", /no module "..\/up"/],
    [`import "notes.md"`, "compile_error", /no module "notes.md"/],
    [`export * from "top"`, "compile_error", /A program exports nothing/],
  ]) {
    assertFailure(await session.execute(code), kind, message);
  }
  assert.equal((await session.execute(`\nimport "none"`)).errorDetails.line, 2);
});

test("nothing that a module holds outlives its run", async () => {
  const session = await begin();
  await session.write({ "n.ts": "let n = 0; export const next = () => ++n" });
  for (const _ of [1, 2, 3]) assert.equal(await session.run(`import { next } from "n"; next()`), 1);
});

test("a module calls tools with its importer's rights", async () => {
  await (await begin()).land({ "shop.ts": "export const call = (name) => codemode.callTool(name, { sku: 'tea' })" });
  const calling = (name, options) => jar.execute({ code: `import { call } from "shop"; call("${name}")` }, options);
  assert.deepEqual((await calling("stock")).result, { sku: "tea", left: 12 });
  assertFailure(await calling("wipe"), "permission_denied", /^Module does not allow wipe$/);
  assertFailure(await calling("stock", { manifest: { name: "none", calls: [] } }), "permission_denied", /stock/);
});

test("a paused run keeps what it imported when main moves, and replays with no workspace", async (t) => {
  const author = await begin();
  const paying = (n) => ({
    "pay.ts": `export async function pay() { await codemode.refund({ n: ${n} }); return ${n} }`,
  });
  await author.land(paying(1));
  const code = `import { pay } from "pay"; [await pay(), (await import("late")).default]`;
  const { paused } = await jar.execute({ code });
  await author.land({ ...paying(2), "late.ts": "export default 'late'" });
  const { journal, ...outcome } = await jar.approve(
    paused.runId,
    { pauseId: paused.pauseId, decision: true },
    { record: true },
  );
  assert.deepEqual([outcome.result, refunds], [[1, "late"], [{ n: 1 }]]);
  const bare = await openJar(t);
  assert.deepEqual(await bare.replay(journal), outcome);
  assertFailure(await bare.execute({ code }), "compile_error", /no modules to import/);
});

test("a paused run goes on importing from its own branch", async () => {
  const session = await begin();
  await session.write({ "mine.ts": "export default 'mine'" });
  const { paused } = await session.execute(`await codemode.refund({}).catch(() => {}); (await import("mine")).default`);
  assert.equal((await jar.approve(paused.runId, { pauseId: paused.pauseId, decision: false })).result, "mine");
});
