// A copy of examples/worker, on workerd.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { after, before, describe, test } from "node:test";
import { asArguments, callOnce } from "../support/modules.mjs";
import { assertFailure } from "../support/outcomes.mjs";
import { inCheckout } from "../support/paths.mjs";
import { execute, outcomeOf, posting } from "../support/rpc.mjs";
import { startWrangler } from "../support/workerd.mjs";
import { inProject } from "./project.mjs";

const TOKEN = { authorization: "Bearer sesame" };
const SHELF = Object.entries({ tea: 12, coffee: 3, cocoa: 0 });

let worker;

const post = (args, headers, signal) =>
  fetch(new URL("/mcp", worker.url), { ...posting(execute(args), headers), signal });
const run = async (args, signal) => outcomeOf((await (await post(args, TOKEN, signal)).json()).result);

async function assertServesTogether(count) {
  const code = "await codemode.stock(input); console.log(input.id); codemode.stock(input)";
  const asking = Array.from({ length: count }, async (_, id) => {
    const [sku, left] = SHELF[id % SHELF.length];
    assert.deepEqual(await run({ code, input: { id, sku } }), { stdout: `${id}\n`, result: { left } });
  });
  await Promise.all(asking);
}

describe("the installed package in the example Worker", () => {
  before(async () => {
    cpSync(inCheckout("examples/worker"), inProject("example"), { recursive: true });
    worker = await startWrangler({ BELLJAR_TOKEN: "sesame" }, { configs: [inProject("example", "wrangler.toml")] });
  });
  after(() => worker?.stop());

  test("the token is required", async () => {
    assert.equal((await post({ code: "1" })).status, 401);
    assert.equal((await post({ code: "1" }, { authorization: "Bearer wrong" })).status, 401);
  });

  test("concurrent requests whose tools wait each get their own answer", () => assertServesTogether(20));

  test("a short request is answered while a long one waits, and its end does not strand the long one", async () => {
    const order = [];
    const calling = async (times) => {
      const code =
        "let sum = 0; for (let i = 0; i < input; i++) sum += (await codemode.stock({ sku: 'tea' })).left; sum";
      order.push((await run({ code, input: times })).result);
    };
    await Promise.all([calling(20), calling(1)]);
    assert.deepEqual(order, [12, 240]);
  });

  test("a tool's failure reaches the client", async () => {
    assertFailure(await run({ code: "codemode.stock({ sku: 'gin' })" }), "tool_error", /does not sell gin/);
  });

  test("with no bindings, wasm runs and AssemblyScript is unavailable", async () => {
    assert.deepEqual(await run(asArguments(callOnce("stock", { sku: "tea" }))), { stdout: "", result: "done" });
    assertFailure(await run({ code: "", language: "assemblyscript" }), "sandbox_unavailable", /compiler/i);
  });

  test("clients that leave midway keep nobody else from being served", async () => {
    // Together they hold more than an isolate has.
    const code = `const held = new Uint8Array(16 << 20);
    for (let i = 0; i < 10; i++) await codemode.stock({ sku: "tea" });
    held.length`;
    for (let client = 0; client < 9; client++) {
      await assert.rejects(run({ code }, AbortSignal.timeout(200)), { name: "TimeoutError" });
    }
    assert.deepEqual(await run({ code }), { stdout: "", result: 16 << 20 });
    await assertServesTogether(5);
  });
});
