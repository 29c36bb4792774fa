// What a caller is told about bad options and bad arguments, and the options that guard `fetch`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { createBelljar } from "belljar";
import { assertFailure, openJar } from "../support/jars.mjs";
import { HELLO, HELLO_OUTCOME } from "../support/modules.mjs";
import { posting, request } from "../support/rpc.mjs";

const show = (value) => inspect(value, { breakLength: Number.POSITIVE_INFINITY, depth: 3 });
const execute = () => {};

for (const [options, fault] of [
  [{ alow: ["*"] }, /alow/],
  [{ onCall: execute }, /onCall/],
  [{ deny: "*" }, /deny/],
  [{ deny: ["shop.{a,b}"] }, /deny/],
  [{ deny: [/shop/] }, /deny/],
  [{ unmatched: "allow" }, /unmatched/],
  [{ isolation: "none" }, /isolation/],
  [{ call: true }, /call/],
  [{ limits: { timeout: 1 } }, /timeout/],
  [{ limits: { timeoutMs: 0 } }, /timeoutMs/],
  [{ limits: { timeoutMs: -1 } }, /timeoutMs/],
  [{ limits: { timeoutMs: "5" } }, /timeoutMs/],
  [{ limits: { timeoutMs: Number.POSITIVE_INFINITY } }, /timeoutMs/],
  [{ limits: { calls: Number.NaN } }, /calls.*NaN/],
  [{ limits: { memoryPages: 1e6 } }, /memoryPages/],
  [{ tools: { stock: {} } }, /stock.*execute/],
  [{ tools: { stock: execute } }, /stock.*execute/],
  [{ tools: { stock: { execute, description: 7 } } }, /stock.*description/],
  [{ allowedOrigins: ["app.example"] }, /allowedOrigins/],
]) {
  test(`${show(options)} is refused by name`, () => assert.rejects(createBelljar(options), fault));
}

test("an option that is undefined is left out", async (t) => {
  const options = { tools: undefined, call: undefined, allow: undefined, limits: { timeoutMs: undefined } };
  assert.deepEqual(await (await openJar(t, options)).execute({ code: HELLO }), HELLO_OUTCOME);
});

test("execute answers bad arguments with an outcome", async (t) => {
  const jar = await openJar(t);
  const input = {};
  input.self = input;
  for (const program of [undefined, "return 1", {}, { code: 7 }, { code: HELLO, input }, { code: HELLO, inptu: 1 }]) {
    assertFailure(await jar.execute(program), "invalid_arguments", /./);
  }
  assertFailure(await jar.execute({ code: 'return "\ud83d"' }), "invalid_arguments", /lone surrogate.*\\u escape/);
});

for (const [name, misuse] of [
  ["a controller in place of its signal", (jar) => jar.execute({ code: HELLO }, { signal: new AbortController() })],
  ["a URL in place of a Request", (jar) => jar.fetch("http://localhost/health")],
  ["an object in place of a message's text", (jar) => jar.messageText(request("ping"))],
]) {
  test(`${name} harms no other run`, async (t) => {
    const jar = await openJar(t);
    const [bystander] = await Promise.allSettled([jar.execute({ code: HELLO }), misuse(jar)]);
    assert.deepEqual(bystander.value, HELLO_OUTCOME);
  });
}

for (const [options, status] of [
  [{}, 200],
  [{ token: "sesame" }, 401],
  [{ requireAuth: true }, 503],
  [{ requireAuth: true, token: "" }, 503],
  [{ allowedHosts: ["localhost"] }, 403],
  [{ allowedHosts: ["jar.example"] }, 200],
]) {
  test(`with ${show(options)}, a stranger's request is ${status}`, async (t) => {
    const jar = await openJar(t, options);
    assert.equal((await jar.fetch(new Request("https://jar.example/mcp", posting(request("ping"))))).status, status);
  });
}

test("a URL that can't be used is refused with its own fault, and is not repeated", async () => {
  for (const [url, fault] of [
    ["secret.test/mcp", /must start with http/],
    ["ftp://secret.test", /must start with http/],
    ["https://Secrét.test", /not ASCII in its xn-- form/],
    ["https://secret.test:99999", /invalid port number/],
  ]) {
    await assert.rejects(createBelljar({ mcpServers: { up: { url } } }), ({ message }) => {
      assert.match(message, fault);
      return !/secr/i.test(message);
    });
  }
});
