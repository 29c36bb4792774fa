// MCP upstreams over HTTP: what their replies become, and how their faults are borne.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFailure } from "../support/jars.mjs";
import { execute, outcomeOf, posting } from "../support/rpc.mjs";
import { eventually } from "../workerd/client.mjs";
import { gateway, resultOf } from "./mcp-jars.mjs";
import { listed, listen, mockServer, text } from "./mcp-mock.mjs";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const ping = () => text("pong");

async function shopWith(t, tools, behaviour, options) {
  const mock = await mockServer(t, tools, behaviour);
  return { mock, jar: await gateway(t, { shop: { url: mock.url } }, options) };
}

test("replies arrive as values, and the raw reply stays reachable", async (t) => {
  const vans = { ...text("2 vans"), structuredContent: { vans: ["x", "y"] } };
  const { jar } = await shopWith(t, { stock: () => text('{"left":9}'), out: () => text("sold out"), vans: () => vans });
  const code = `const { shop, callTool } = codemode;
    return [(await shop.stock({})).left, await shop.out(), await shop.vans(), await callTool("shop.vans", {}, { raw: true })]`;
  assert.deepEqual(await resultOf(jar, code), [9, "sold out", vans.structuredContent, vans]);
});

test("a failed call and an unknown tool can be caught", async (t) => {
  const pay = () => ({ ...text("till closed"), isError: true, structuredContent: { opens: 9 } });
  const { jar } = await shopWith(t, { pay });
  const caught = (name) =>
    resultOf(jar, `try { await codemode.shop.${name}({}) } catch (e) { return [e.message, e.data] }`);
  const [message, data] = await caught("pay");
  assert.match(message, /till closed/);
  assert.deepEqual(data, { opens: 9 });
  assert.match((await caught("pai"))[0], /shop\.pai/);
});

test("half an emoji changes neither a reply's shape, nor an error, nor the list of tools", async (t) => {
  const cut = "tea \ud83d";
  const list = () => ({ tools: [listed("note", { description: cut }), listed("fail")] });
  const intercept = ({ id, params }, response) =>
    params?.name === "fail" && response.end(JSON.stringify({ jsonrpc: "2.0", id, error: { code: 1, message: cut } }));
  const { jar } = await shopWith(t, { note: () => text(cut) }, { list, intercept });
  assert.equal(await resultOf(jar, "return codemode.shop.note()"), "tea \ufffd");
  assertFailure(await jar.execute({ code: "await codemode.shop.fail()" }), "tool_error", /tea \ufffd/);
});

test("a returned image reaches the model as an image block", async (t) => {
  const image = { type: "image", data: PNG, mimeType: "image/png" };
  const { jar } = await shopWith(t, { label: () => ({ content: [...text("A label").content, image] }) });
  const { result } = await jar.message(execute({ code: "return await codemode.shop.label({})" }));
  assert.deepEqual(result.content.slice(1), [image]);
  assert.match(result.content[0].text, /A label/);
  assert.ok(!result.content[0].text.includes(PNG));
});

test("clashing names stay distinct in any order, and rules follow the original", async (t) => {
  const names = ["stock-level", "stock.level", "stock_level"];
  const code = `const found = {};
    for (const key of Object.keys(codemode.shop)) found[key] = await codemode.shop[key]().catch(() => "refused");
    return found`;
  const callAll = async (order, options) => {
    const tools = Object.fromEntries(order.map((name) => [name, () => text(name)]));
    return resultOf((await shopWith(t, tools, {}, options)).jar, code);
  };
  const found = await callAll(names);
  assert.deepEqual(Object.values(found).sort(), names);
  assert.deepEqual(await callAll(names.toReversed()), found);
  const denied = await callAll(names, { deny: ["shop.stock-level"] });
  assert.deepEqual(Object.values(denied).sort(), ["refused", "stock.level", "stock_level"]);
});

test("keywords, and a dot in a server's name, are callable as declared", async (t) => {
  const { url } = await mockServer(t, { switch: ping, new: ping, export: ping });
  const jar = await gateway(t, { default: { url }, "my.shop": { url } });
  const code =
    "const d = codemode.default; return Promise.all([d.switch(), d.new(), d.export(), codemode.my_shop.new()])";
  assert.deepEqual(await resultOf(jar, code), Array(4).fill("pong"));
});

/** Each form of paging: from a cursor to its page's tools and the next cursor. */
const PAGINGS = {
  "an absent cursor": { first: ["a", "2"], 2: ["b c"] },
  "a null cursor": { first: ["a b", "2"], 2: ["c", null] },
  "an empty cursor that leads on": { first: ["a", ""], "": ["b c"] },
  "an empty cursor that means the end": { first: ["a b c", ""], "": ["a b c", ""] },
  "an empty cursor that the server refuses": { first: ["a b c", ""] },
  "an empty page": { first: ["a", "2"], 2: ["", "3"], 3: ["b c"] },
  "a number for a cursor": { first: ["a", 0], 0: ["b c"] },
  "a loop of cursors": { first: ["a", "2"], 2: ["b", "3"], 3: ["a c", "2"] },
};

for (const [form, pages] of Object.entries(PAGINGS)) {
  test(`paging with ${form}`, async (t) => {
    const list = ({ cursor = "first" }) => {
      const [names, nextCursor] = pages[cursor];
      return { tools: (names.match(/\w/g) ?? []).map((name) => listed(name)), nextCursor };
    };
    const intercept = ({ id, params }, response) =>
      !((params?.cursor ?? "first") in pages) &&
      response.end(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32602, message: "Bad cursor" } }));
    const { jar } = await shopWith(t, {}, { list, intercept });
    assert.deepEqual(await resultOf(jar, "return codemode.listTools()"), ["shop.a", "shop.b", "shop.c"]);
  });
}

test("a call is repeated with the server's state if it asks, but not for ever", async (t) => {
  const intercept = ({ id, method, params }, response) => {
    if (method !== "tools/call") return false;
    const isDone = params.name === "twice" && params.requestState === "half";
    const result = isDone ? text("done") : { resultType: "input_required", requestState: "half" };
    return response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  };
  const { jar } = await shopWith(t, { twice: ping, endless: ping }, { intercept });
  assert.equal(await resultOf(jar, "return codemode.shop.twice()"), "done");
  assertFailure(await jar.execute({ code: "await codemode.shop.endless()" }), "tool_error", /kept asking/);
});

test("a forgotten session costs one new handshake", async (t) => {
  const mock = await mockServer(t, { ping, forget: () => text(String(mock.sessions.clear())) });
  const other = await mockServer(t, { ping });
  const jar = await gateway(t, { shop: { url: mock.url }, other: { url: other.url } });
  const code =
    "const { shop, other } = codemode; await shop.forget(); return Promise.all([shop.ping(), shop.ping(), other.ping()])";
  assert.deepEqual(await resultOf(jar, code), Array(3).fill("pong"));
  const handshakes = mock.received("initialize").map(({ headers }) => headers["mcp-session-id"]);
  assert.deepEqual(handshakes, [undefined, undefined]);
  assert.equal(other.received("initialize").length, 1);
});

test("closing the jar ends its session and its stream", async (t) => {
  const { mock, jar } = await shopWith(t, { ping });
  await jar.status();
  await eventually("the stream", () => mock.streams.size === 1);
  await jar.close();
  assert.ok(mock.requests.some(({ verb }) => verb === "DELETE"));
  await eventually("the end", () => mock.streams.size === 0);
});

for (const transport of ["url", "sseUrl"]) {
  test(`${transport}: a change of tools is heard`, async (t) => {
    const tools = { old: ping };
    const mock = await mockServer(t, tools);
    const jar = await gateway(t, { shop: { url: mock[transport] } });
    assert.equal(await resultOf(jar, "return codemode.shop.old()"), "pong");
    await eventually("the stream", () => mock.streams.size === 1);
    delete tools.old;
    tools.fresh = ping;
    mock.announce();
    await eventually(
      "the new list",
      async () => `${await resultOf(jar, "return codemode.listTools()")}` === "shop.fresh",
    );
  });

  test(`${transport}: a run that times out cancels its call, and makes no more`, async (t) => {
    const mock = await mockServer(t, { slowWrite: () => new Promise(() => {}), notify: ping });
    const jar = await gateway(t, { shop: { url: mock[transport] } }, { limits: { runTimeoutMs: 2_000 } });
    await jar.status();
    const outcome = await jar.execute({ code: "await codemode.shop.slowWrite({}); await codemode.shop.notify({})" });
    assertFailure(outcome, "timeout", /./);
    assert.deepEqual(outcome.calls, [{ name: "shop.slowWrite", status: "unknown" }]);
    const { params } = await eventually("the cancellation", () => mock.received("notifications/cancelled")[0]);
    assert.deepEqual(
      mock.received("tools/call").map(({ id }) => id),
      [params.requestId],
    );
  });

  test(`${transport}: a call whose connection breaks is not repeated, and the next one works`, async (t) => {
    // A call that is refused unread, because its stream's end came late, is not among these.
    const taken = [];
    const intercept = ({ params }, response) => {
      if (params?.name !== "pay") return false;
      taken.push("pay");
      for (const stream of mock.streams.values()) stream.destroy();
      return response.destroy();
    };
    const mock = await mockServer(t, { pay: ping, ping: () => taken.push("ping") && ping() }, { intercept });
    const jar = await gateway(t, { shop: { url: mock[transport] } });
    const outcome = await jar.execute({ code: "await codemode.shop.pay()" });
    assertFailure(outcome, "tool_error", /may have had its effect/);
    assert.deepEqual(outcome.calls, [{ name: "shop.pay", status: "unknown" }]);
    assert.equal(await resultOf(jar, "return codemode.shop.ping()"), "pong");
    assert.deepEqual(taken, ["pay", "ping"]);
  });
}

test("a write that is refused because its SSE stream has just ended is sent on a new one", async (t) => {
  const intercept = ({ params }, response) => {
    if (params?.name !== "pay" || mock.received("tools/call").length > 1) return false;
    for (const stream of mock.streams.values()) stream.destroy();
    return setTimeout(() => response.writeHead(404).end(), 100);
  };
  const mock = await mockServer(t, { pay: ping }, { intercept });
  assert.equal(await resultOf(await gateway(t, { shop: { url: mock.sseUrl } }), "return codemode.shop.pay()"), "pong");
  assert.equal(mock.received("tools/call").length, 2);
});

test("a broken upstream is named, and costs only its own tools", async (t) => {
  const mock = await mockServer(t, { ping }, { list: () => ({ tools: [7, { name: "" }, listed("ping")] }) });
  const broken = {
    failing: { url: await listen(t, (_, response) => response.writeHead(500).end()) },
    page: { url: await listen(t, (_, response) => response.end("<html>")) },
    rude: { url: await listen(t, (_, response) => response.destroy()) },
    silent: { url: await listen(t, () => {}) },
    garbled: { url: (await mockServer(t, {}, { list: () => ({ tools: "none" }) })).url },
  };
  const jar = await gateway(t, { shop: { url: mock.url }, ...broken }, { limits: { connectTimeoutMs: 2_000 } });
  assert.deepEqual(Object.keys((await jar.status()).unavailable).sort(), Object.keys(broken).sort());
  assert.equal(await resultOf(jar, "return codemode.shop.ping()"), "pong");
  assert.match((await jar.execute({ code: "await codemode.failing.ping()" })).error, /failing.*HTTP 500/);
});

test("credentials follow neither a redirect nor an SSE endpoint to another origin", async (t) => {
  const elsewhere = await mockServer(t, { ping });
  const headers = { authorization: "Bearer hush", "x-api-key": "hush" };
  const redirecting = (status) =>
    listen(t, (_, response) => response.writeHead(status, { location: elsewhere.sseUrl }).end());
  const naming = await listen(t, (_, response) => response.write(`event: endpoint\ndata: ${elsewhere.url}\n\n`));
  const servers = {
    kept: { url: await redirecting(307), headers },
    found: { url: await redirecting(302), headers, type: "sse" },
    naming: { url: naming, headers, type: "sse" },
  };
  const { unavailable } = await (await gateway(t, servers, { limits: { connectTimeoutMs: 2_000 } })).status();
  assert.match(unavailable.kept, /another origin/);
  assert.match(unavailable.naming, /another origin/);
  assert.ok(elsewhere.requests.length > 0);
  assert.doesNotMatch(JSON.stringify([elsewhere.requests, unavailable]), /hush/);
});

test("an upstream gets its own headers, after a redirect on its origin too, and never the caller's", async (t) => {
  const token = "the-callers-own-token-0123456789abcdef";
  const intercept = ({ path }, response) => path === "/old" && response.writeHead(307, { location: "/mcp" }).end();
  const mock = await mockServer(t, { ping }, { intercept });
  const jar = await gateway(t, { shop: { url: `${mock.origin}/old`, headers: { "X-Key": "own" } } }, { token });
  const init = posting(execute({ code: "return codemode.shop.ping()" }), { authorization: `Bearer ${token}` });
  const response = await jar.fetch(new Request("http://localhost/mcp", init));
  assert.equal(outcomeOf((await response.json()).result).result, "pong");
  assert.ok(mock.requests.every(({ headers }) => headers["x-key"] === "own"));
  assert.ok(!JSON.stringify(mock.requests).includes(token));
});
