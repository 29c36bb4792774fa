// Programs that try to take the server down each get their error, and the next run works.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { createBelljar } from "belljar";
import shop from "../../examples/tools.mjs";
import { assertFailure, openJar } from "../support/jars.mjs";
import { guest, HELLO, print, WITH_IMPORTS, wat } from "../support/modules.mjs";
import { STOCK, STOCK_OUTCOME, withMain } from "../support/programs.mjs";

const printing = (body, rest) => ({ code: withMain(`print("so far"); ${body}`, rest) });
const BOMB = "const kept: ArrayBuffer[] = []; while (true) kept.push(new ArrayBuffer(1 << 20));";
const RECURSION = "function down(n: i32): i32 { return down(n + 1) + 1; }";
const GENERIC = "function f<T>(n: i32): void { f<Array<T>>(n); }";

const CASES = [
  ["an endless loop", printing("while (true) {}"), "timeout", /^WASM_TIMEOUT/, "so far\n"],
  ["a memory bomb", printing(BOMB), "out_of_memory", /^WASM_TRAP/, "so far\n"],
  ["endless recursion", printing("down(0);", RECURSION), "trap", /^WASM_TRAP/, "so far\n"],
  [
    "a stray write",
    { code: guest([print("so far"), "(i32.store (i32.const -4) (i32.const 0))"]) },
    "trap",
    /^WASM_TRAP/,
    "so far",
  ],
  [
    "an oversized source",
    printing(`// ${"x".repeat(256 * 1024)}`),
    "limit_exceeded",
    /exceeds.*sourceBytes.*262144/,
    "",
  ],
  ["a garbage module", { code: Buffer.from("\0asm\x01\0\0\0garbage") }, "invalid_module", /./, ""],
  ["half a module", { code: HELLO.subarray(0, 100) }, "invalid_module", /./, ""],
  ["a module that is not base64", { code: "(module)", language: "wasm" }, "invalid_module", /base64/, ""],
  ["a module without the ABI", { code: wat("(module)") }, "invalid_module", /belljar_v1_|memory/, ""],
  [
    "a module with imports",
    { code: WITH_IMPORTS },
    "invalid_module",
    /^imports are not allowed: env.readFile.*wasi.clock/,
    "",
  ],
];

// The compiler has Workers of its own, whatever the isolation.
test("an endlessly recursive generic ends with compile_error", async (t) => {
  const jar = await openJar(t, { tools: shop, limits: { compileTimeoutMs: 4_000 } });
  const outcome = await jar.execute(printing("f<i32>(0);", GENERIC));
  assertFailure(outcome, "compile_error", /compiler crashed|ran longer/);
  assert.equal(outcome.stdout, "");
  assert.deepEqual(await jar.execute({ code: STOCK }), STOCK_OUTCOME);
});

for (const isolation of ["worker", "inline"]) {
  describe(isolation, () => {
    let jar;
    before(async () => {
      const limits = { timeoutMs: 500, memoryPages: 128 };
      jar = await createBelljar({ tools: shop, isolation, limits });
    });
    after(() => jar.close());

    // The comment makes it a new program, so that the compiler has to work too.
    const assertNextRunWorks = async (name) =>
      assert.deepEqual(await jar.execute({ code: `${STOCK}// after ${name}` }), STOCK_OUTCOME);

    for (const [name, program, code, message, stdout] of CASES) {
      test(`${name} ends with ${code}`, async () => {
        const outcome = await jar.execute(program);
        assertFailure(outcome, code, message);
        assert.equal(outcome.stdout, stdout);
        await assertNextRunWorks(name);
      });
    }

    test("a flood of output, larger than the memory, is cut", async () => {
      const code = withMain(
        'const line = "é".repeat(999); for (let i = 0; i < 10_000; i++) print(line); run.finish(1);',
      );
      const stdout = `${"é".repeat(999)}\n`.repeat(66).slice(0, 65_536);
      assert.deepEqual(await jar.execute({ code }), { stdout, result: 1, truncated: ["stdout"] });
      await assertNextRunWorks("a flood");
    });
  });
}
