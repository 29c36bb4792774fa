// Tool traffic goes through the proxy or not at all, and the proxy that belljar's server offers.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { createBelljar } from "belljar";
import { listen, mockServer, sendJson, text } from "../gateway/mcp-mock.mjs";
import { agree, guardedServer } from "../gateway/oauth-mock.mjs";
import { PROXY_TOKEN, startProxy } from "./https-proxy.mjs";
import { calling, models, open } from "./sessions.mjs";

const proxy = await startProxy(["127.0.0.1", "*.localhost"]);
const CREDENTIAL = { "belljar-authorization": `Bearer ${PROXY_TOKEN}` };
const mcp = (url) => ({ type: "mcp", remote: { url } });
const under = (origin) => proxy.targets.filter((url) => url.startsWith(`${origin}/`));
const through = (url, { headers = CREDENTIAL, ...init } = {}) =>
  fetch(`${proxy.options.toolProxy}?${new URLSearchParams({ url })}`, { headers, redirect: "manual", ...init });

/** A server that notes what it is asked. `/go?to=URL` redirects. */
async function target(t) {
  const asked = [];
  const origin = await listen(t, ({ method, url, headers }, response, body) => {
    asked.push({ method, url, headers, body });
    const location = new URL(url, origin).searchParams.get("to");
    if (location) response.writeHead(302, { location }).end();
    else response.writeHead(200, { "set-cookie": "a=b", "x-own": "kept" }).end("arrived");
  });
  return { origin, asked, unlisted: origin.replace("127.0.0.1", "localhost") };
}

test("with no way out, no toolset sends anything, one that starts mid-turn either", async (t) => {
  const { origin, asked } = await target(t);
  const broken = await listen(t, (_, response) => response.end());
  for (const [options, pattern] of [
    [{}, /needs a `toolProxy`/],
    [{ directEgress: true }, /not public/],
    [{ ...proxy.options, toolProxyToken: "wrong" }, /toolProxy refused it/],
    [{ toolProxy: new URL("/careless", proxy.options.toolProxy).href }, /307/],
    [{ toolProxy: broken.replace("http", "https"), directEgress: true }, /toolProxy can't be reached/],
  ]) {
    const toolsets = [{ type: "fetch" }, { type: "api", api_config: { name: "get", endpoint: origin } }];
    const agents = { a: { toolsets: [mcp(origin)] }, b: { toolsets: [{ type: "openapi", url: origin }] } };
    const agent = await open(t, { toolsets, sub_agents: ["a", "b"] }, { config: { agents }, ...options });
    assert.match(await agent.result("fetch", { urls: [origin] }), pattern);
    assert.match(await agent.result("get"), pattern);
    for (const name of ["a", "b"])
      assert.match(await agent.result("transfer_task", { agent: name, task: "x" }), pattern);
  }
  assert.deepEqual(asked, []);
});

test("connections that are opened mid-turn go through the proxy, and models do not", async (t) => {
  for (const transport of ["url", "sseUrl"]) {
    const server = await mockServer(t, { ping: () => text("pong") });
    const config = { agents: { peer: { toolsets: [mcp(server[transport])] } } };
    const agent = await open(t, { handoffs: ["peer"] }, { config, autoApprove: true, ...proxy.options });
    await agent.turn([calling("handoff", { agent: "peer" }), calling("ping"), "Done."]);
    assert.equal(models.requests[2].last.content, "pong");
    assert.ok(server.requests.length <= under(server.origin).length);
    assert.ok(!JSON.stringify(server.requests).includes(PROXY_TOKEN));
  }
  assert.deepEqual(under(models.url), []);
});

test("each step of a redirect goes through the proxy, and allow_private_ips opts out", async (t) => {
  const { origin, unlisted, asked } = await target(t);
  const own = { type: "api", api_config: { name: "own", endpoint: `${origin}/own` }, allow_private_ips: true };
  const agent = await open(t, { toolsets: [{ type: "fetch" }, own] }, proxy.options);
  assert.equal(await agent.result("fetch", { urls: [`${origin}/go?to=/end`] }), "arrived");
  assert.equal(await agent.result("own"), "arrived");
  assert.deepEqual(under(origin), [`${origin}/go?to=/end`, `${origin}/end`]);
  assert.match(await agent.result("fetch", { urls: [`${origin}/go?to=${unlisted}`] }), /not in proxy\.allowedHosts/);
  assert.equal(asked.length, 4);
});

test("a login is relayed as an elicitation, goes through the proxy, and stays in its session", async (t) => {
  const shop = await guardedServer(t);
  const root = { toolsets: [mcp(shop.url)] };
  const options = { ...proxy.options, autoApprove: true, oauthRedirectURI: `${shop.origin}/back` };
  const relaying = (change) => ({
    async elicitation({ id, meta }, session) {
      const { searchParams } = new URL(await agree(meta["docker-agent/authorize_url"]));
      const content = { code: searchParams.get("code"), state: meta["docker-agent/state"] };
      await session.respondToElicitation({ id, action: "accept", content, ...change });
    },
  });
  const agent = await open(t, root, { ...options, on: relaying() });
  assert.equal(await agent.result("ping"), "pong");
  const [{ mode, url, meta }] = agent.seen("elicitation");
  assert.deepEqual([mode, meta["docker-agent/type"], meta["docker-agent/server_url"]], ["url", "oauth_flow", shop.url]);
  assert.match(under(new URL(url).origin).join(" "), /well-known.*\/register.*\/token/);
  assert.doesNotMatch(JSON.stringify([agent.events, await agent.history()]), /hush/);

  await agent.restart();
  shop.accessTokens.clear();
  assert.deepEqual([await agent.result("ping"), agent.seen("elicitation")], ["pong", []]);
  assert.deepEqual(shop.grants, ["authorization_code", "refresh_token"]);
  shop.accessTokens.clear();
  shop.refreshTokens.clear();
  assert.deepEqual([await agent.result("ping"), agent.seen("elicitation").length], ["pong", 1]);

  for (const [more, pattern] of [
    [{ on: relaying({ action: "decline" }) }, /did not give one/],
    [{ on: relaying({ content: { code: "x", state: "forged" } }) }, /state/],
    [{ oauthRedirectURI: undefined }, /oauthRedirectURI/],
  ]) {
    await assert.rejects((await open(t, root, { ...options, ...more })).turn([]), pattern);
  }
});

test("/proxy is off by default, and closed without a credential or a valid list", async (t) => {
  const { origin, asked, unlisted } = await target(t);
  const status = async (options, url = origin) => {
    const jar = await createBelljar(options);
    t.after(() => jar.close());
    const headers = { ...CREDENTIAL, authorization: `Bearer ${PROXY_TOKEN}` };
    return (await jar.fetch(new Request(`${origin}/proxy?url=${url}`, { headers }))).status;
  };
  assert.equal(await status({ token: PROXY_TOKEN }), 404);
  assert.equal(await status({ proxy: { allowedHosts: ["127.0.0.1"] } }), 503);
  const onePort = { allowedHosts: [new URL(models.url).host, new URL(unlisted).host] };
  assert.equal(await status({ token: PROXY_TOKEN, proxy: onePort }), 403);
  for (const allowedHosts of [[], ["*"], ["https://a.test"], ["me@a.test"]]) {
    await assert.rejects(status({ proxy: { allowedHosts } }), /proxy\.allowedHosts/);
  }
  assert.deepEqual(asked, []);
});

test("/proxy refuses other callers and other hosts", async (t) => {
  const { origin, asked, unlisted } = await target(t);
  for (const [url, headers, status] of [
    [origin, {}, 401],
    [origin, { authorization: `Bearer ${PROXY_TOKEN}` }, 401],
    [origin, { ...CREDENTIAL, origin: unlisted }, 403],
    [unlisted, CREDENTIAL, 403],
    // A wildcard covers only public addresses.
    [unlisted.replace("//", "//a."), CREDENTIAL, 403],
    [origin.replace("//", "//me:word@"), CREDENTIAL, 400],
    ["data:,x", CREDENTIAL, 400],
  ]) {
    const response = await through(url, { headers });
    assert.equal(response.status, status, await response.text());
  }
  assert.deepEqual(asked, []);
});

test("/proxy passes a request on without the page's headers, and hands a redirect back", async (t) => {
  const { origin, asked } = await target(t);
  const own = { cookie: "c=d", referer: origin, origin: new URL(proxy.options.toolProxy).origin, ...CREDENTIAL };
  const headers = { ...own, "x-forwarded-for": "here", authorization: "Bearer theirs" };
  const response = await through(`${origin}/a?b=c%26d`, { method: "PATCH", headers, body: "é" });
  const [{ headers: arrived, ...request }] = asked;
  assert.deepEqual(request, { method: "PATCH", url: "/a?b=c%26d", body: "é" });
  assert.deepEqual(
    Object.keys(headers).filter((name) => name in arrived),
    ["authorization"],
  );
  assert.equal(arrived.host, new URL(origin).host);
  assert.deepEqual([response.headers.get("x-own"), response.headers.get("set-cookie")], ["kept", null]);
  assert.match(response.headers.get("content-security-policy"), /^sandbox/);
  assert.equal(await response.text(), "arrived");

  const { status, headers: back } = await through(`${origin}/go?to=/end`);
  assert.deepEqual([status, back.get("location"), back.get("x-docker-agent-location")], [302, null, "/end"]);
  assert.equal(asked.length, 2);
});

test("/proxy streams, and lets go of the target when its caller does", async (t) => {
  let stream;
  const origin = await listen(t, ({ url }, response) => {
    if (url === "/empty") return sendJson(response, 204);
    stream = response.writeHead(200, { "content-type": "text/event-stream" });
    stream.write("first");
  });
  assert.equal((await through(`${origin}/empty`)).status, 204);
  const reader = (await through(origin)).body.pipeThrough(new TextDecoderStream()).getReader();
  assert.equal((await reader.read()).value, "first");
  stream.write("second");
  assert.equal((await reader.read()).value, "second");
  await Promise.all([once(stream, "close"), reader.cancel()]);
});
