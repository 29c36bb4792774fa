// When a call is sent again, and when an upstream is tried again.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertFailure } from "../support/jars.mjs";
import { gateway, resultOf } from "./mcp-jars.mjs";
import { listen, mockServer, sendJson, text } from "./mcp-mock.mjs";

const PAY = "return codemode.shop.pay()";
/** Longer than the pause after a first failure. */
const PAUSE_MS = 1_100;

/** A shop that gives this error to each request for which `refuses` holds. */
async function refusingShop(t, status, message, refuses) {
  const intercept = (request, response) => {
    if (!refuses(request, mock)) return false;
    sendJson(response, status, { jsonrpc: "2.0", id: request.id, error: { code: -32000, message } });
    return true;
  };
  const mock = await mockServer(t, { pay: () => text("paid") }, { intercept });
  const jar = await gateway(t, { shop: { url: mock.url } });
  await jar.status();
  return { mock, jar };
}

const isForgotten = ({ headers: { "mcp-session-id": id } }, mock) => id && !mock.sessions.has(id);

describe("retries", { concurrency: 2 }, () => {
  test("an upstream that hung is not waited out again", async (t) => {
    const open = new Set();
    const url = await listen(t, (_, response) => open.add(response.on("close", () => open.delete(response))));
    const jar = await gateway(t, { git: { url } }, { limits: { connectTimeoutMs: 4_000 } });
    await jar.status();
    await sleep(PAUSE_MS);
    await jar.search({ query: "git" });
    await sleep(100);
    assert.equal(open.size, 1);
  });

  test("an upstream that failed is tried again for a program that names it, and for no other", async (t) => {
    let isDown = true;
    const intercept = (_, response) => isDown && response.writeHead(500).end();
    const mock = await mockServer(t, { log: () => text("tidy") }, { intercept });
    const jar = await gateway(t, { git: { url: mock.url } });
    await jar.status();
    isDown = false;
    await sleep(PAUSE_MS);
    assert.deepEqual(await resultOf(jar, "const digit = codemode.listTools(); return digit"), []);
    assert.equal(await resultOf(jar, "return codemode.git.log()"), "tidy");
  });

  for (const [status, message] of [
    [400, "Charged, but the checkout session has expired"],
    [400, "invalid session id"],
    [404, "Charged, but the receipt was not found"],
  ]) {
    test(`a call that gets ${status} "${message}" is not repeated, and its session stays`, async (t) => {
      const { mock, jar } = await refusingShop(t, status, message, ({ method }) => method === "tools/call");
      assertFailure(await jar.execute({ code: PAY }), "tool_error", new RegExp(message));
      await jar.status();
      assert.deepEqual([mock.received("tools/call").length, mock.received("initialize").length], [1, 1]);
    });
  }

  for (const [status, message] of [
    [400, "Bad Request: No valid session ID provided"],
    [404, "Session not found"],
  ]) {
    test(`a call that gets ${status} "${message}" is sent again in a new session`, async (t) => {
      const { mock, jar } = await refusingShop(t, status, message, isForgotten);
      mock.sessions.clear();
      assert.equal(await resultOf(jar, PAY), "paid");
    });
  }

  test("a session that is refused in other words costs one call", async (t) => {
    const { mock, jar } = await refusingShop(t, 400, "Stale session", isForgotten);
    mock.sessions.clear();
    assertFailure(await jar.execute({ code: PAY }), "tool_error", /Stale session/);
    assert.equal(await resultOf(jar, PAY), "paid");
  });
});
