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
