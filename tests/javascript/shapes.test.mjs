// What models send runs as they meant it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openJar, readOnly } from "../support/jars.mjs";
import { sharedJar, testFailures, testResults, titleOf } from "./table.mjs";

const jar = await sharedJar();
const fenced = (tag, code) => `\`\`\`${tag}\n${code}\n\`\`\``;

testResults(
  jar,
  [
    ["", null],
    ["// nothing", null],
    ["const a = 1", null],
    ["const n = await codemode.shop.count({}); return n + input.n", 5],
    ["const a = 6;\na * 7 // the answer", 42],
    ['await codemode.shop.count({ shelf: "B" });', 3],
    ["codemode.shop.count({})", 3],
    ["{ a: 1, b: input.n }", { a: 1, b: 2 }],
    ['"text"', "text"],
    ["async () => { return 3 };", 3],
    ["/* a */ async ({ n }) => /* b */ n * 2 // c", 4],
    ["(async () => 42)()", 42],
    ["async function (given) { return given.n }", 2],
    ["async function tally() { return 42 }", 42],
    ["const main = async (given) => given.n", 2],
    ["function go({ n }) { return twice(n) }\nfunction twice(n) { return 2 * n }", 4],
    ["export default async () => 42", 42],
    ["export default function ({ n }) { return n } // end", 2],
    ["export default { a: 1 }", { a: 1 }],
    ["export async function main(given) { return given.n }", 2],
    ["const input = 7; return input", 7],
    ["#!/usr/bin/env node\nreturn 1", 1],
    ["// return 1\nconst s = 'export default () => 2'; /* return 3 */ s.length", 22],
    [fenced("ts", "async () => 6 * 7"), 42],
    [fenced("", "return 1"), 1],
    [`Here is the program:\n${fenced("js", "return 1")}\nIt gives one.`, 1],
    [`\n  ${fenced("javascript", "1 + 1 // sum")}\n\n`, 2],
    [fenced("js", "return '```'").replaceAll("\n", "\r\n"), "```"],
    ['interface Bin { n: number } const b: Bin[] = [{ n: 2 }]; return (b[0]!.n > 1 ? "a: b" : "c") as string', "a: b"],
    ["enum E { A, B = 5, C, D = B | 2 } return [E.A, E.C, E.D, E[5]]", [0, 6, 7, "B"]],
    ['const enum S { On = "on" } S', { On: "on" }],
    ["function f() { enum E { A } return E.A } function g() { enum E { B = 2 } return E.B } [f(), g()]", [0, 2]],
    ["class A<T> { constructor(private readonly v: T) {} get(): T { return this.v } } new A<number>(4).get()", 4],
    ["import type { A } from 'a'; const f = <T,>(x?: T): T => x!; f<number>(1) satisfies number", 1],
    ["const n: string = 1; return n", 1],
    ["const [a, b, c] = [1, 2, 3]; [a < b, c > (a)]", [true, true]],
  ],
  { n: 2 },
);

for (const code of [
  "async function tally() { await codemode.shop.ping({}) } await tally()",
  "async function main() { await codemode.shop.ping({}) } main();",
  "async function main() { await codemode.shop.ping({}) } main().catch(console.error)",
  "export default async function go() { await codemode.shop.ping({}) } await go()",
]) {
  test(`runs once: ${titleOf(code)}`, async (t) => {
    let pings = 0;
    const pinged = await openJar(t, { isolation: "inline", tools: { "shop.ping": readOnly(() => ++pings) } });
    assert.deepEqual(await pinged.execute({ code }), { stdout: "", result: null });
    assert.equal(pings, 1);
  });
}

testFailures(jar, [
  ["import fs from 'fs'", "compile_error", /codemode/],
  ["await import('fs')", "compile_error", /codemode/],
  ["namespace N { export const a = 1 }", "compile_error", /namespace/],
  ["class A { @log b() {} }", "compile_error", /Decorators/],
  ["return <b>hi</b>", "compile_error", /JSX/],
  ["export = 1", "compile_error", /export default/],
  ["}); (function () {", "compile_error", /SyntaxError/],
]);

// In these, ^ marks the place that the error must give.
const FAULTS = [
  ["let a = ^;", "compile_error", /^compile: SyntaxError/],
  // The engine finds this one, not the parser, and stops at the token after the name.
  ["let a; let a^;", "compile_error", /redefinition/],
  ["const a: null = null; ^a.b;", "exception", /TypeError/],
  ["const a = 1 + ^missing;", "exception", /missing is not defined/],
  ['^throw "bad input";', "exception", /bad input/],
  ["^throw { status: 404 };", "exception", /status: 404/],
  ['try { throw "x" } catch {} ^throw "x";', "exception", /Uncaught x/],
  ["throw new ^Error();", "exception", /Error/],
  ["class A extends Error { constructor() { super('own') } } class B extends A {} throw new ^B();", "exception", /own/],
  ["await codemode.shop.^pay({} as object);", "tool_error", /till closed/],
];
const SETTINGS = {
  alone: (code) => code,
  "in a fence": (code) => `\n${fenced("ts", `// first\n  ${code}`)}`,
  "after types": (code) => `interface A {\n  n: number\n}\nenum E {\n  A,\n} let z: A[] = [] as A[]; ${code}`,
  "after CRLF": (code) => `1;\r\n\r\n2; ${code}\r\n`,
  "after non-ASCII text": (code) => `// 日本語\n"é😀日"; ${code}`,
  "in an arrow, after an await": (code) => `async () => {\n  await codemode.count();\n  ${code}\n}`,
};

for (const [setting, surround] of Object.entries(SETTINGS)) {
  for (const [fault, error, message] of FAULTS) {
    test(`position ${setting}: ${fault}`, async () => {
      const marked = surround(fault);
      const before = marked.split("^")[0].split("\n");
      const outcome = await jar.execute({ code: marked.replace("^", "") });
      const { error: code, line, column } = outcome.errorDetails;
      assert.deepEqual({ code, line, column }, { code: error, line: before.length, column: before.at(-1).length + 1 });
      assert.match(outcome.error, message);
    });
  }
}
