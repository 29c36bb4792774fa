// What `belljar serve` answers on the wire.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { asArguments, callOnce } from "../support/modules.mjs";
import { scratchFile } from "../support/paths.mjs";
import { serve } from "../support/processes.mjs";
import {
  execute,
  initialize,
  MODERN_META,
  MODERN_VERSION,
  notification,
  outcomeOf,
  posting,
  request,
} from "../support/rpc.mjs";

const config = { limits: { requestBytes: 10_000 }, allowedOrigins: ["https://app.example"] };
const flags = [
  "--config",
  scratchFile("config.json", JSON.stringify(config)),
  "--tools",
  "tests/support/shop-tools.mjs",
];
const server = await serve(flags, { env: { BELLJAR_TOKEN: "sesame" } });
after(() => server.stop());
const { port } = new URL(server.url);

/** Unlike `fetch`, this can set Host. A header that is null is left out. */
async function send({ path = "/mcp", method = "GET", headers, body }) {
  const all = Object.entries({ authorization: "Bearer sesame", ...headers }).filter(([, value]) => value !== null);
  const outgoing = httpRequest(new URL(path, server.url), { method, headers: Object.fromEntries(all) });
  const [response] = await once(outgoing.end(body), "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

const ping = (headers) => posting(request("ping"), headers);
const modern = (method, params, headers) =>
  posting(request(method, { ...params, _meta: MODERN_META }), {
    "mcp-protocol-version": MODERN_VERSION,
    "mcp-method": method,
    ...headers,
  });
const LARGE = request("ping", { padding: "x".repeat(20_000) });

for (const [name, options, status, code] of [
  ["a request with no session", ping(), 200],
  ["a batch", posting([request("ping"), request("tools/list", {}, 2)]), 200],
  ["a notification", posting(notification("notifications/initialized")), 202],
  ["GET", { headers: { accept: "text/event-stream" } }, 405],
  ["PUT", { method: "PUT" }, 405],
  ["another path", { path: "/nothing" }, 404],
  ["a body that is not JSON", posting("{"), 400, -32700],
  ["the same as plain text", posting("hello", { "content-type": "text/plain", accept: null }), 400, -32700],
  ["an empty body", posting(""), 400, -32700],
  ["a body that is not UTF-8", posting(Buffer.from([0x22, 0xff, 0x22])), 400],
  ["a message without jsonrpc", posting({ id: 1, method: "ping" }), 400, -32600],
  ["a body over requestBytes", posting(LARGE), 413],
  ["the same in chunks", posting(LARGE, { "transfer-encoding": "chunked" }), 413],
  ["an unknown method", posting(request("nothing")), 200, -32601],
  ["an unknown version header", ping({ "mcp-protocol-version": "1999-01-01" }), 400],

  ["a modern request", modern("tools/list"), 200],
  ["a modern unknown method", modern("nothing"), 404, -32601],
  ["a modern unknown tool", modern("tools/call", { name: "nothing" }, { "mcp-name": "nothing" }), 200, -32602],
  ["a missing Mcp-Method", modern("tools/list", {}, { "mcp-method": null }), 400, -32020],
  ["a wrong Mcp-Name", modern("tools/call", { name: "code_search" }, { "mcp-name": "other" }), 400, -32020],
  ["a modern header without _meta", ping({ "mcp-protocol-version": MODERN_VERSION }), 400, -32602],

  ["Host: localhost", ping({ host: `localhost:${port}` }), 200],
  ["a foreign Host", ping({ host: `evil.example:${port}` }), 403],
  ["a Host that only starts as localhost", ping({ host: `localhost.evil.example:${port}` }), 403],
  ["its own Origin", ping({ origin: `http://localhost:${port}` }), 200],
  ["a listed Origin", ping({ origin: "https://app.example" }), 200],
  ["a foreign Origin", ping({ origin: "https://evil.example" }), 403],
  ["an Origin that only starts as a listed one", ping({ origin: "https://app.example.evil.example" }), 403],
  ["the Origin of another local port", ping({ origin: "http://localhost:1" }), 403],
  ["the Origin null", ping({ origin: "null" }), 403],

  ["no token", ping({ authorization: null }), 401],
  ["a wrong token", ping({ authorization: "Bearer sesam" }), 401],
  ["the token in another scheme", ping({ authorization: "Basic sesame" }), 401],
  ["/health with no token", { path: "/health", headers: { authorization: null } }, 200],
]) {
  test(`${name} is ${status}`, async () => {
    const response = await send(options);
    assert.equal(response.status, status, response.body);
    if (status === 202) return assert.equal(response.body, "");
    assert.match(response.headers["content-type"], /^application\/json/);
    if (status === 200 || code) assert.equal(JSON.parse(response.body).error?.code, code);
  });
}

test("refusals have the headers that say what would do", async () => {
  assert.equal((await send({})).headers.allow, "POST");
  assert.match((await send(ping({ authorization: null }))).headers["www-authenticate"], /^Bearer/);
});

test("only a listed origin passes a preflight", async () => {
  const allowed = async (origin) =>
    (await send({ method: "OPTIONS", headers: { origin, authorization: null } })).headers[
      "access-control-allow-origin"
    ];
  assert.equal(await allowed("https://app.example"), "https://app.example");
  assert.equal(await allowed("https://evil.example"), undefined);
});

test("a client can't cancel another's request that has the same id", async () => {
  const connect = async () => ({ "mcp-session-id": (await send(posting(initialize()))).headers["mcp-session-id"] });
  const start = (tag, session) => send(posting(execute(asArguments(callOnce("hang", { tag })), 7), session));
  const cancel = (session) => send(posting(notification("notifications/cancelled", { requestId: 7 }), session));
  const [one, two] = [await connect(), await connect()];
  const runs = [start("one", one), start("two", two)];
  await Promise.all([server.stderr.until(/called one/), server.stderr.until(/called two/)]);

  await cancel(two);
  await server.stderr.until(/aborted two/);
  await send(ping());
  assert.doesNotMatch(server.stderr.text, /aborted one/);
  await cancel(one);
  for (const { body } of await Promise.all(runs)) {
    assert.equal(outcomeOf(JSON.parse(body).result).errorDetails.error, "cancelled");
  }
});
