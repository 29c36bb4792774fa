// A write reaches its upstream at most once, and is `unknown` whenever it may have had an effect.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFailure, openJar } from "../support/jars.mjs";
import { seeded } from "../support/seeded.mjs";
import { gateway, resultOf } from "./mcp-jars.mjs";
import { listed, listen, mockServer, sendJson, text } from "./mcp-mock.mjs";
import { agree, guardedServer } from "./oauth-mock.mjs";

const PAY = "return codemode.shop.pay({ body: input })";
const CHARGED = "Charged, but checkout session cs_1 was not found";

const reply = (status, type, body) => (response) => response.writeHead(status, { "content-type": type }).end(body);
const rpcError = (status, message, id) => (response, request) =>
  sendJson(response, status, { jsonrpc: "2.0", id: id === undefined ? request.id : id, error: { code: -1, message } });
const rpcResult =
  (result) =>
  (response, { id }) =>
    sendJson(response, 200, { jsonrpc: "2.0", id, result });
const redirect = (status) => (response) => response.writeHead(status, { location: "/gone" }).end();

/** Ends the connection after a share of the bytes of a whole response. */
const cutOff = (type, body, share) => (response) => {
  const whole = `HTTP/1.1 200 OK\r\ncontent-type: ${type}\r\ncontent-length: ${body.length}\r\n\r\n${body}`;
  response.socket.end(whole.slice(0, Math.floor(share * (whole.length - 2))));
};

/** What any upstream may do once it has carried out a write. None says how the write went. */
const SILENCES = {
  "a reset": (response) => response.socket.resetAndDestroy(),
  ...Object.fromEntries([408, 500, 502, 503, 504].map((status) => [status, reply(status, "text/html", "<h1>Oh</h1>")])),
  ...Object.fromEntries([301, 302, 303].map((status) => [`${status} to a missing page`, redirect(status)])),
  "302 to nowhere": reply(302, "text/plain", ""),
};
const MCP_SILENCES = {
  ...SILENCES,
  "cut-off JSON": reply(200, "application/json", '{"jsonrpc":"2.0","id":'),
  "no body": reply(200, "application/json", ""),
  HTML: reply(200, "text/html", "<h1>Thank you</h1>"),
  "a bare 202": reply(202, "text/plain", ""),
  "an empty stream": reply(200, "text/event-stream", ": bye\n\n"),
  "a malformed result": rpcResult({ content: 7 }),
  "a result of an unknown type": rpcResult({ resultType: "later" }),
};
/** Errors in the upstream's own words, which only look as if the request was turned away. */
const MCP_ERRORS = {
  "404 with its own words": rpcError(404, CHARGED),
  "404 with its own words and no id": rpcError(404, CHARGED, null),
  "404 with the transport's words": rpcError(404, "Session not found"),
  "400 with the transport's words": rpcError(400, "Bad Request: No valid session ID provided"),
  "a bare 404": reply(404, "text/plain", "Not Found"),
};

/** Each gives a jar whose `shop.pay` hands every write to `onWrite(order, response, request)`. */
const SHOPS = {
  async mcp(t, onWrite, urlKey = "url") {
    const intercept = (request, response) => {
      if (request.path === "/gone") return response.writeHead(404).end();
      return request.method === "tools/call" && onWrite(request.params.arguments.body, response, request, mock);
    };
    const mock = await mockServer(t, { pay: () => text("paid") }, { intercept });
    return gateway(t, { shop: { url: mock[urlKey] } }, { isolation: "inline" });
  },
  async openapi(t, onWrite, method = "post") {
    const baseUrl = await listen(t, (request, response, body) => {
      if (request.method === "GET") response.writeHead(404).end();
      else if (!onWrite(JSON.parse(body), response, request)) sendJson(response, 200, "paid");
    });
    const operation = { operationId: "pay", requestBody: { content: { "application/json": {} } } };
    const spec = { openapi: "3.1.0", paths: { "/pay": { [method]: operation } } };
    return openJar(t, { openapi: { shop: { spec, baseUrl } }, allow: ["*"], isolation: "inline" });
  },
};

async function payOnce(t, kind, fault, variant) {
  let arrivals = 0;
  const jar = await SHOPS[kind](t, (_, ...exchange) => ++arrivals > 0 && [fault(...exchange)], variant);
  const outcome = await jar.execute({ code: PAY, input: 1 });
  assert.equal(arrivals, 1);
  return outcome;
}

for (const [kind, faults] of Object.entries({ mcp: MCP_SILENCES, openapi: SILENCES })) {
  for (const [name, fault] of Object.entries(faults)) {
    test(`${kind}: a write that gets ${name} is unknown`, async (t) => {
      const outcome = await payOnce(t, kind, fault);
      assertFailure(outcome, "tool_error", /may have had its effect/);
      assert.deepEqual(outcome.calls, [{ name: "shop.pay", status: "unknown" }]);
    });
  }
}

for (const transport of ["url", "sseUrl"]) {
  for (const [name, fault] of Object.entries(MCP_ERRORS)) {
    test(`${transport}: a write that gets ${name} is not repeated while its session lives`, async (t) => {
      const outcome = await payOnce(t, "mcp", fault, transport);
      assertFailure(outcome, "tool_error", name.includes("own words") ? new RegExp(CHARGED) : /session|404/i);
    });
  }
}

test("nor is one whose error ends the session", async (t) => {
  const fault = (response, request, mock) => rpcError(404, CHARGED)(response, request, mock.sessions.clear());
  assertFailure(await payOnce(t, "mcp", fault), "tool_error", new RegExp(CHARGED));
});

test("nor is one that fails after another call has found the session gone", async (t) => {
  const list = () => ({ tools: [listed("pay"), listed("look", { annotations: { readOnlyHint: true } })] });
  let hold;
  const held = new Promise((resolve) => {
    hold = resolve;
  });
  const intercept = (request, response) => {
    if (request.params?.name !== "pay" || mock.received("tools/call").length > 1) return false;
    mock.sessions.clear();
    hold(() => rpcError(404, CHARGED)(response, request));
    return true;
  };
  const mock = await mockServer(t, { pay: () => text("paid twice"), look: () => text("seen") }, { list, intercept });
  const jar = await gateway(t, { shop: { url: mock.url } }, { isolation: "inline" });
  const payment = jar.execute({ code: PAY, input: 1 });
  const failPayment = await held;
  assert.equal(await resultOf(jar, "return codemode.shop.look()"), "seen");
  failPayment();
  assertFailure(await payment, "tool_error", new RegExp(CHARGED));
});

test("a PUT that is answered with 302 is not sent on", async (t) => {
  assert.equal((await payOnce(t, "openapi", redirect(302), "put")).calls[0].status, "unknown");
});

test("a 401 that answers the call is the tool's error, and no reason to send it again", async (t) => {
  let arrivals = 0;
  const refuse = rpcError(401, "Charged, but the ledger's token has expired");
  const mock = await guardedServer(t, (request, response) => {
    return request.method === "tools/call" && ++arrivals > 0 && [refuse(response, request)];
  });
  const jar = await gateway(t, { shop: { url: mock.url } });
  await jar.login("shop", { redirectUrl: "http://127.0.0.1:1/callback", authorize: agree });
  assertFailure(await jar.execute({ code: "codemode.shop.ping()" }), "tool_error", /Charged, but the ledger/);
  assert.equal(arrivals, 1);
});

test("a write that never left, and a read that got no answer, are failed", async (t) => {
  let isDown = false;
  const list = () => ({ tools: [listed("pay"), listed("look", { annotations: { readOnlyHint: true } })] });
  const intercept = ({ method }, response) =>
    (method === "tools/call" || method === "initialize") && isDown && response.writeHead(502).end();
  const mock = await mockServer(t, {}, { list, intercept });
  const jar = await gateway(t, { shop: { url: mock.sseUrl, type: "sse" } });
  await jar.status();
  isDown = true;
  assert.equal((await jar.execute({ code: "codemode.shop.look()" })).calls[0].status, "failed");
  for (const stream of mock.streams.values()) stream.end();
  await resultOf(jar, "await new Promise((done) => setTimeout(done, 200))");
  assert.equal((await jar.execute({ code: PAY })).calls[0].status, "failed");
  assert.deepEqual(
    mock.received("tools/call").map(({ params }) => params.name),
    Array(4).fill("look"),
  );
});

test("a host tool that wrote, and whose value is not JSON, is unknown", async (t) => {
  const execute = () => ({ receipt: Promise.resolve(1) });
  const jar = await openJar(t, { tools: { pay: { execute } }, allow: ["pay"] });
  const outcome = await jar.execute({ code: "codemode.pay()" });
  assertFailure(outcome, "tool_error", /`await` is missing.*may have had its effect/);
  assert.deepEqual(outcome.calls, [{ name: "pay", status: "unknown" }]);
});

test("a write that fails after the program has returned shows in the outcome", async (t) => {
  const execute = () => Promise.reject(new Error("card declined"));
  const jar = await openJar(t, { tools: { pay: { execute } }, allow: ["pay"] });
  const { stdout, error } = await jar.execute({ code: "codemode.pay(); return 1" });
  assert.match(stdout + error, /pay.*card declined/);
});

for (const kind of Object.keys(SHOPS)) {
  test(`${kind}: seeded faults at every point of an exchange`, async (t) => {
    const { below, pick, times } = seeded(14);
    const isMcp = kind === "mcp";
    const answer = ({ id }) => JSON.stringify(isMcp ? { jsonrpc: "2.0", id, result: text("paid") } : "paid");
    const cut = (type, wrap) => (response, request) => cutOff(type, wrap(answer(request)), below(100) / 100)(response);
    const silences = [
      ...Object.values(isMcp ? MCP_SILENCES : SILENCES),
      ...times(8, () => cut("application/json", String)),
      ...times(isMcp ? 8 : 0, () => cut("text/event-stream", (json) => `data: ${json}\n\n`)),
    ];
    /** By order: how often it was carried out, and whether the upstream then said how it went. */
    const [arrivals, isTold] = [new Map(), new Map()];
    const jar = await SHOPS[kind](t, (order, response, request, mock) => {
      if (mock && !mock.sessions.has(request.headers["mcp-session-id"])) return false;
      const point = pick("before", "before", "after", "after", "after", "error", "none");
      if (point === "before") {
        // It is turned away unread: by a proxy, or by a server that has restarted.
        if (mock && below(2)) return void mock.sessions.clear();
        pick(SILENCES["a reset"], SILENCES[503], reply(429, "text/plain", "Slow down"))(response);
        return true;
      }
      arrivals.set(order, (arrivals.get(order) ?? 0) + 1);
      isTold.set(order, point !== "after");
      if (point === "after") pick(...silences)(response, request);
      if (point === "error") rpcError(pick(400, 404), CHARGED)(response, request);
      return point !== "none";
    });
    const seen = new Set();
    for (let order = 0; order < 300; order++) {
      const outcome = await jar.execute({ code: PAY, input: order });
      const [status, count] = [outcome.calls?.[0].status ?? "ok", arrivals.get(order) ?? 0];
      const story = `order ${order} arrived ${count} times: ${JSON.stringify(outcome)}`;
      assert.ok(count <= 1 && (status !== "ok" || count === 1), story);
      if (count === 1 && !isTold.get(order)) assert.equal(status, "unknown", story);
      seen.add(`${status} ${count}`);
    }
    assert.deepEqual([...seen].sort(), ["failed 0", "failed 1", "ok 1", "unknown 0", "unknown 1"]);
  });
}
