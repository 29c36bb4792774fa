// Loop counters are declared with `var` where that can't be told. Node's own engine says what each program means.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openJar } from "../support/jars.mjs";

const AsyncFunction = (async () => {}).constructor;
const attempt = (body) => `try { ${body} } catch (error) { return error.name }`;

const PROGRAMS = [
  "let s = 0; for (let i = 0; i < 4; i++) for (let j = i; j < 4; j += 2) s += j; for (let i = 9; i < 11; i++) s += i; return s",
  "const f = []; for (let i = 0; i < 3; i++) f.push(() => i); return f.map((g) => g())",
  "const f = []; for (let i = 0; i < 3; i++) f.push({ get n() { return i } }); return f.map((g) => g.n)",
  "const f = []; for (let i = 0; i < 3; i++) f.push(class { n = i }); return f.map((C) => new C().n)",
  "const f = []; for (let i = 0; i < 3; f.push(function () { return i }), i++); return f.map((g) => g())",
  "for (let i = 0; i < 3; i++); return typeof i",
  "let i = 7; for (let i = 0; i < 3; i++); return i",
  "const f = (i) => { for (let i = 0; i < 3; i++); return i }; return f(7)",
  "const a = []; for (let i = 0; i < 2; i++) { for (let i = 5; i < 7; i++) a.push(i); a.push(i) } return a",
  "const a = []; for (let i = 0; i < 2; i++) { const i = 9; a.push(i) } return a",
  "const a = []; for (let n = 0; n < 2; n++) for (let i; i === undefined; i = 1) a.push(n); return a",
  attempt("for (let i = i; false; ); return 'ran'"),
  attempt("for (let a = b, b = 1; false; ); return 'ran'"),
  attempt("for (let i = 0; i < 3; i++); return { i }"),
  attempt("for (let i = 0; i < 3; i++); return eval('i')"),
  "const a = []; for (let i = 0; i < 2; i++) { const f = () => { for (let i = 5; i < 6; i++); return i }; a.push(f()) } return a",
  "async function f(n) { const a = []; for (let i = n; i < n + 2; i++) a.push(await i); return a } return Promise.all([f(0), f(5)])",
  "function f(n) { let s = 1; for (let i = 0; i < n; i++) s += f(i); return s } return f(5)",
];

test("a program can't tell how its counters are declared", async (t) => {
  const jar = await openJar(t, { isolation: "inline" });
  for (const code of PROGRAMS) {
    assert.deepEqual(await jar.execute({ code }), { stdout: "", result: await AsyncFunction(code)() }, code);
  }
});

test("a plain counter burns the fuel of a var", async (t) => {
  const fuels = [];
  const jar = await openJar(t, { isolation: "inline", onEvent: ({ fuel }) => fuel && fuels.push(fuel) });
  for (const keyword of ["let", "var"]) await jar.execute({ code: `for (${keyword} i = 0; i < 1e5; i += 2);` });
  assert.ok(Math.abs(fuels[0] / fuels[1] - 1) < 0.02, String(fuels));
});
