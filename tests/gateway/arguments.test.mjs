// What goes into a call, and what comes out of a run.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFailure, openJar, readOnly } from "../support/jars.mjs";
import { execute, outcomeOf } from "../support/rpc.mjs";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

test("bad arguments name the field, show the signature, and never reach the tool", async (t) => {
  const calls = [];
  const lines = { type: "array", items: { type: "object", properties: { count: { type: "integer", minimum: 1 } } } };
  const properties = { sku: { type: "string" }, size: { enum: ["s", "m"] }, lines };
  const inputSchema = { type: "object", properties, required: ["sku"], additionalProperties: false };
  const jar = await openJar(t, { tools: { "shop.quote": { ...readOnly((args) => calls.push(args)), inputSchema } } });
  for (const [args, problem] of [
    ["", /sku: missing required field/],
    ["'tea'", /expected object, got string/],
    ["{ sku: 7 }", /sku: expected string, got number/],
    ["{ sku: 'a', size: 'xl' }", /size: expected "s" or "m", got "xl"/],
    ["{ sku: 'a', sizes: 's' }", /sizes: unknown field \(did you mean "size"\?\)/],
    ["{ sku: 'a', lines: [{}, { count: 0 }] }", /lines\[1\]\.count: must be at least 1/],
  ]) {
    const outcome = await jar.execute({ code: `await codemode.shop.quote(${args})` });
    assertFailure(outcome, "invalid_arguments", problem);
    assert.match(outcome.error, /codemode\.shop\.quote\(args: \{ sku: string; size\?: "s" \| "m"/);
    assert.equal(outcome.errorDetails.toolName, "shop.quote");
  }
  const caught = await jar.execute({ code: "try { await codemode.shop.quote({}) } catch (e) { return e.code }" });
  assert.equal(caught.result, "invalid_arguments");
  assert.deepEqual(calls, []);

  await jar.execute({
    code: "await codemode.shop.quote({ sku: 'a', size: undefined, lines: [{ count: 2n ** 60n + 1n }] })",
  });
  assert.deepEqual(calls, [{ sku: "a", lines: [{ count: 2n ** 60n + 1n }] }]);
});

test("a host tool's image reaches the model as a block, and not as text", async (t) => {
  const image = { type: "image", data: PNG, mimeType: "image/png" };
  const jar = await openJar(t, { tools: { label: readOnly(() => image) }, limits: { resultChars: 120 } });
  const code = "return { caption: 'tea', label: await codemode.label() }";
  const { result } = await jar.message(execute({ code }));
  assert.deepEqual(result.content.slice(1), [image]);
  assert.equal(outcomeOf(result).result.caption, "tea");
  assert.ok(!result.content[0].text.includes(PNG.slice(0, 16)));
  assert.deepEqual((await jar.execute({ code: "return (await codemode.label()).data" })).result, PNG);
});

test("a large result stays JSON, keeps its small parts and says what is missing", async (t) => {
  const jar = await openJar(t, { limits: { resultChars: 2000, stdoutChars: 500 } });
  const code = `for (let i = 0; i < 500; i++) console.log("line", i);
    return { bins: Array.from({ length: 3000 }, (_, i) => ({ i })), next: "p2" }`;
  const { result, stdout, truncated } = outcomeOf((await jar.message(execute({ code }))).result);
  assert.ok(JSON.stringify(result).length <= 2000);
  assert.equal(result.next, "p2");
  assert.deepEqual(result.bins[0], { i: 0 });
  assert.match(JSON.stringify(result.bins.at(-1)), new RegExp(`\\b${3001 - result.bins.length}\\b`));
  assert.ok(stdout.length < 600 && stdout.startsWith("line 0\n"), stdout);
  assert.deepEqual(truncated.toSorted(), ["result", "stdout"]);
});

test("the trace of calls is capped", async (t) => {
  const jar = await openJar(t, { tools: { a: readOnly(() => 1), b: readOnly(() => 2) } });
  const code = "for (let i = 0; i < 200; i++) { await codemode.a(); await codemode.b(); } throw 'stop'";
  const { calls } = await jar.execute({ code });
  assert.ok(calls.length <= 101, `${calls.length} entries`);
  assert.equal(
    calls.reduce((sum, call) => sum + (call.more ?? call.count ?? 1), 0),
    400,
  );
});
