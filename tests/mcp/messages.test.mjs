// The rules of JSON-RPC and MCP that hold on any transport.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createBelljar } from "belljar";
import shop from "../../examples/tools.mjs";
import { assertFailure, openJar } from "../support/jars.mjs";
import { asArguments, callOnce, finish, guest, HELLO, print } from "../support/modules.mjs";
import { execute, initialize, MODERN_META, notification, outcomeOf, request } from "../support/rpc.mjs";

const jar = await createBelljar({ tools: shop, limits: { resultChars: 300 } });
after(() => jar.close());

const modern = (meta) => request("tools/list", { _meta: { ...MODERN_META, ...meta } });

for (const [offered, answered] of [
  ["2025-11-25", "2025-11-25"],
  ["2025-06-18", "2025-06-18"],
  ["2025-03-26", "2025-03-26"],
  ["2026-07-28", "2025-11-25"],
  ["1999-01-01", "2025-11-25"],
]) {
  test(`initialize with ${offered} gets ${answered}`, async () => {
    const { result } = await jar.message(initialize(offered));
    assert.equal(result.protocolVersion, answered);
    assert.deepEqual(result.capabilities, { tools: {} });
  });
}

for (const [name, message, code, id] of [
  ["text that is not JSON", "{", -32700, null],
  ["a message without jsonrpc", { id: 1, method: "ping" }, -32600, 1],
  ["another jsonrpc", { ...request("ping"), jsonrpc: "1.0" }, -32600, 1],
  ["a message without a method", { jsonrpc: "2.0", id: 1 }, -32600, 1],
  ["a number", 7, -32600, null],
  ["a null id", request("ping", {}, null), -32600, null],
  ["an empty batch", [], -32600, null],
  ["an unknown method", request("resources/list"), -32601, 1],
  ["a modern ping", request("ping", { _meta: MODERN_META }), -32601, 1],
  ["an unknown tool", request("tools/call", { name: "nothing" }), -32602, 1],
  ["a call without a name", request("tools/call", {}), -32602, 1],
  ["params that are text", request("tools/call", "code_execute"), -32602, 1],
  ["an unknown cursor", request("tools/list", { cursor: "x" }), -32602, 1],
  ["modern without capabilities", modern({ "io.modelcontextprotocol/clientCapabilities": undefined }), -32602, 1],
  ["an unknown modern version", modern({ "io.modelcontextprotocol/protocolVersion": "2099-01-01" }), -32022, 1],
]) {
  test(`${name} is ${code}`, async () => {
    const reply = await jar.message(message);
    assert.deepEqual([reply.jsonrpc, reply.id, reply.error?.code], ["2.0", id, code]);
  });
}

test("notifications and responses get no reply", async () => {
  const response = { jsonrpc: "2.0", id: 1, result: {} };
  for (const message of [notification("notifications/initialized"), notification("unknown"), response, [response]]) {
    assert.equal(await jar.message(message), null);
  }
});

test("an id comes back as it was sent", async () => {
  for (const id of [0, -1, "", "😀", 12345678901234567890n]) {
    assert.deepEqual(await jar.message(request("ping", {}, id)), { jsonrpc: "2.0", id, result: {} });
  }
});

test("a batch answers each request, and may not hold initialize", async () => {
  const batch = [request("ping", {}, "a"), notification("unknown"), request("nothing", {}, "b"), 7, initialize()];
  const replies = (await jar.message(batch)).map(({ id, error }) => [id, error?.code]);
  assert.deepEqual(replies, [
    ["a", undefined],
    ["b", -32601],
    [null, -32600],
    [1, -32600],
  ]);
});

test("only modern results have the modern fields", async () => {
  assert.deepEqual(Object.keys((await jar.message(request("tools/list"))).result), ["tools"]);
  const { result } = await jar.message(modern());
  assert.equal(result.resultType, "complete");
  assert.ok(result.ttlMs >= 0);
  assert.equal(result._meta["io.modelcontextprotocol/serverInfo"].name, "belljar");
});

test("the description teaches the API and the tools", async () => {
  const [{ description }] = (await jar.message(request("tools/list"))).result.tools;
  for (const word of [".length", "has(key)", ".keys", ".items", ".isArray", "run.query", "run.finish", "stock("]) {
    assert.ok(description.includes(word), word);
  }
});

for (const [name, args, fault] of [
  ["no arguments", undefined, /code/],
  ["code that is a number", { code: 7 }, /code/],
  ["an unknown language", { code: "", language: "python" }, /python/],
]) {
  test(`${name}: a result with isError`, async () => {
    const { result } = await jar.message(execute(args));
    assert.equal(result.isError, true);
    assertFailure(outcomeOf(result), "invalid_arguments", fault);
  });
}

test("the text holds only the outcome, and _meta the usage and the trace", async () => {
  const { result } = await jar.message(execute(asArguments(callOnce("stock", { sku: "tea" }))));
  assert.deepEqual(result.content, [{ type: "text", text: '{"stdout":"","result":"done"}' }]);
  const { ms, fuel, memoryPages, calls } = result._meta["belljar/run"];
  assert.ok(ms >= 0 && fuel > 0);
  assert.equal(memoryPages, 2);
  assert.deepEqual(
    calls.map(({ name, status }) => [name, status]),
    [["stock", "ok"]],
  );
});

for (const [kind, value] of Object.entries({
  string: '😀"\n'.repeat(500),
  array: Array.from({ length: 500 }, (_, id) => ({ id })),
  object: Object.fromEntries(Array.from({ length: 500 }, (_, id) => [`key${id}`, id])),
  "nested value": { total: 7, pages: [{ text: "x".repeat(5000) }] },
})) {
  test(`a long ${kind} is pruned to resultChars, but not by jar.execute`, async () => {
    const code = guest([print("hi"), finish(value)]);
    const { result } = await jar.message(execute(asArguments(code)));
    const outcome = outcomeOf(result);
    const pruned = JSON.stringify(outcome.result);
    assert.ok([...pruned].length <= 300, pruned);
    assert.match(pruned, /\d+ more/);
    assert.deepEqual([outcome.stdout, outcome.truncated, result.isError], ["hi", ["result"], false]);
    assert.deepEqual(await jar.execute({ code }), { stdout: "hi", result: value });
  });
}

test("code_search finds a tool", async () => {
  const { result } = await jar.message(
    request("tools/call", { name: "code_search", arguments: { query: "products" } }),
  );
  assert.equal(outcomeOf(result).tools[0].name, "products");
});

test("a rule stops code_execute only if it names it exactly", async (t) => {
  const outcomeUnder = async (rule) =>
    outcomeOf((await (await openJar(t, { deny: [rule] })).message(execute(asArguments(HELLO)))).result);
  assert.equal((await outcomeUnder("*")).result, 42);
  assertFailure(await outcomeUnder("code_execute"), "permission_denied", /code_execute/);
});
