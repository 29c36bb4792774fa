import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createBelljar } from "belljar";
import { initialize, MODERN_META, MODERN_VERSION, posting, request } from "../support/rpc.mjs";
import { startWorkerd } from "../support/workerd.mjs";

const TOKEN = { authorization: "Bearer sesame" };
const worker = await startWorkerd({ BELLJAR_TOKEN: "sesame" });
const onNode = await createBelljar();
after(() => Promise.all([worker.stop(), onNode.close()]));

const post = (body, headers) => fetch(new URL("/mcp", worker.url), posting(body, headers));

test("initialize is answered", async () => {
  const { result } = await (await post(initialize(), TOKEN)).json();
  assert.equal(result.serverInfo.name, "belljar");
  assert.equal(result.protocolVersion, "2025-11-25");
  assert.deepEqual(result.capabilities, { tools: {} });
});

for (const [era, params, headers] of [
  ["legacy", {}, {}],
  ["modern", { _meta: MODERN_META }, { "mcp-protocol-version": MODERN_VERSION, "mcp-method": "tools/list" }],
]) {
  test(`a ${era} tools/list is answered as on Node`, async () => {
    const reply = await (await post(request("tools/list", params), { ...TOKEN, ...headers })).json();
    assert.equal(reply.result.tools[0].name, "code_execute");
    assert.deepEqual(reply, await onNode.message(request("tools/list", params)));
  });
}

test("requests that overlap each get their own answer", async () => {
  const ids = Array.from({ length: 20 }, (_, id) => id);
  const answer = async (id) => (await (await post(request("ping", {}, id), TOKEN)).json()).id;
  assert.deepEqual(await Promise.all(ids.map(answer)), ids);
});

test("only /health is open without the token", async () => {
  assert.equal((await post(initialize())).status, 401);
  assert.equal((await post(initialize(), { authorization: "Bearer wrong" })).status, 401);
  assert.equal((await fetch(new URL("/health", worker.url))).status, 200);
});
