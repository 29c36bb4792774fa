// AssemblyScript through the library: `compile`, and what `execute` makes of the compiler's answers.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createBelljar } from "belljar";
import shop from "../../examples/tools.mjs";
import { assertFailure } from "../support/jars.mjs";
import { STOCK, STOCK_OUTCOME, withMain } from "../support/programs.mjs";

const jar = await createBelljar({ tools: shop });
after(() => jar.close());

const MISTYPED = withMain('const n: i32 = "text";');

test("compile gives a module with no imports, which execute takes", async () => {
  const { module } = await jar.compile(STOCK);
  assert.deepEqual(WebAssembly.Module.imports(new WebAssembly.Module(module)), []);
  assert.deepEqual(await jar.execute({ code: module }), STOCK_OUTCOME);
});

test("an endless timeoutMs does not cut a compile short", async () => {
  assert.equal((await jar.compile(STOCK, { timeoutMs: Number.POSITIVE_INFINITY })).error, undefined);
});

test("compile gives an error with no prefix", async () => {
  assert.match((await jar.compile(MISTYPED)).error, /^ERROR.*code\.ts\(2,/s);
});

for (const [name, code, error, message, line] of [
  ["a type error", MISTYPED, "compile_error", /^compile: .*code\.ts\(2,/s, 2],
  ["a type error in a code fence", `\`\`\`ts\n${MISTYPED}\`\`\``, "compile_error", /code\.ts\(3,/, 3],
  ["an import of fs", `import { x } from "fs";\n${withMain("")}`, "compile_error", /not found/, 1],
  ["an import of a file", `import { x } from "../examples/stock";\n${withMain("")}`, "compile_error", /not found/, 1],
  ["Math.random", withMain("run.finish(Math.random());"), "invalid_module", /^imports are not allowed: env\.seed/],
  ["a throw", withMain('throw new Error("no luck");'), "exception", /no luck/, 2],
  ["a failed assert", withMain('assert(!run.start, "no luck");'), "exception", /no luck/, 2],
]) {
  test(`${name} is ${error}`, async () => {
    const outcome = await jar.execute({ code });
    assertFailure(outcome, error, message);
    assert.equal(outcome.errorDetails.line, line);
  });
}

test("runs of one program share no state", async () => {
  const code = withMain("run.finish([++runs, <i32>run.input.num]);", "let runs = 0;");
  for (const input of [1, 2, 3]) assert.deepEqual((await jar.execute({ code, input })).result, [1, input]);
});

test("programs compiled together each get their own module", async () => {
  const ids = [1, 2, 3, 4, 5, 6];
  const outcomes = await Promise.all(ids.map((id) => jar.execute({ code: withMain(`run.finish(${id});`) })));
  assert.deepEqual(
    outcomes.map(({ result }) => result),
    ids,
  );
});

test("the compile after one that timed out works", async () => {
  const long = withMain(Array.from({ length: 3000 }, (_, n) => `print(${n});`).join("\n"));
  assert.deepEqual(await jar.compile(long, { timeoutMs: 1 }), { error: "compile ran longer than 1 ms" });
  assert.equal((await jar.execute({ code: withMain('run.finish("next");') })).result, "next");
});

const ARRAYS = {
  Int8Array: "i32",
  Uint8Array: "u32",
  Uint8ClampedArray: "i32",
  Int16Array: "i32",
  Uint16Array: "u32",
  Int32Array: "i32",
  Uint32Array: "u32",
  Float32Array: "f32",
  Float64Array: "f64",
};

test("each kind of typed array keeps what Node's keeps, in a view too", async () => {
  const fill = ([type, item]) => `{
    const whole = new ${type}(4), view = whole.subarray(1, 3), row = Json.array();
    for (let i = 0; i < 2; i++) view[i] = <${item}>(i * 70200 - 70000);
    for (let i = 0; i < 4; i++) row.push(Json.number(<f64>whole[i]));
    rows.push(row);
  }`;
  const code = withMain(`const rows = Json.array(); ${Object.entries(ARRAYS).map(fill).join("")} run.finish(rows);`);
  const result = Object.keys(ARRAYS).map((type) => [...globalThis[type].of(0, -70000, 200, 0)]);
  assert.deepEqual(await jar.execute({ code }), { stdout: "", result });
});

test("an array grows when it is written past its end, and an operand with an effect runs once", async () => {
  const code = withMain(`const a = new Array<i64>(0), flags = [true, false]; let at = 0;
    for (let i = 0; i < 3; i++) a[i] = <i64>i - 1;
    a[at++] = 10; a[at];
    flags[1] = a[at++] == 0;
    run.finish(a.join() + " " + flags.join() + " " + at.toString());`);
  assert.deepEqual(await jar.execute({ code }), { stdout: "", result: "10,0,1 true,true 2" });
});

test("an index out of range is an error, on either side", async () => {
  const code = withMain(`const a = new Int32Array(4).subarray(1, 3), b = [1.5], i = <i32>run.input.at(1).num;
    const kind = run.input.at(0).num;
    if (kind == 0) run.finish(a[i]); else if (kind == 1) a[i] = 1; else run.finish(b[i]);`);
  for (const input of [
    [0, 2],
    [0, -1],
    [0, 1 << 30],
    [1, 2],
    [1, -1],
    [2, 1],
    [2, -1],
  ]) {
    assertFailure(await jar.execute({ code, input }), "exception", /Index out of range/);
  }
});

test("many accesses do not lower the depth of recursion", async () => {
  const code = withMain(
    "run.finish(sum([1], 3000));",
    `function sum(a: i32[], depth: i32): i32 {
    let total = 0; ${"total += a[0];".repeat(20)}
    return depth == 1 ? total : total + sum(a, depth - 1);
  }`,
  );
  assert.deepEqual(await jar.execute({ code }), { stdout: "", result: 60_000 });
});
