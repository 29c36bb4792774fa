// The story, the crowd and the kills, in a Durable Object.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport as ModernHttp } from "@modelcontextprotocol/client";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { listen } from "../gateway/mcp-mock.mjs";
import { scratchFolder } from "../support/paths.mjs";
import { SERVER_ALONE, startWorkerd } from "../support/workerd.mjs";
import { caller, jsonOf } from "../workerd/client.mjs";
import { crowd } from "./crowd.mjs";
import { bring, judge, KILLS, prepare } from "./kills.mjs";
import { gates, overDirectRoute, overMcp, sessionOn, TOKEN } from "./parties.mjs";
import { operatorOf, story } from "./story.mjs";

const requestInit = { headers: { authorization: `Bearer ${TOKEN}` } };

/** A client of the stateless protocol, which passes its branch as `session`. */
async function stateless(url, session) {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(new ModernHttp(new URL("/mcp", url), { requestInit }));
  return sessionOn((name, args) => client.callTool({ name, arguments: args }), { session, end: () => client.close() });
}

test("a workspace on workerd", async (t) => {
  const [upstream, state] = [await gates(t), scratchFolder()];
  const { gate, config } = upstream;
  // A short `timeoutMs` makes for a short lease.
  const variables = {
    BELLJAR_TOKEN: TOKEN,
    BELLJAR_CONFIG: JSON.stringify({ ...config, limits: { timeoutMs: 3_000 } }),
  };
  let hold = {};
  const REFEREE = await listen(t, (_request, response, body) => {
    const { id, moment } = JSON.parse(body);
    hold.id ??= id;
    if (moment === hold.moment) hold.reach(response);
    else response.end();
  });
  const { url, kill } = await startWorkerd(
    { ...variables, REFEREE },
    { state, configs: ["tests/workspace/wrangler.toml"] },
  );
  t.after(kill);

  const remote =
    (_, method) =>
    (...args) =>
      jsonOf(caller(url).post("/operator", [method, ...args]));
  const open = ({ branch, person }) =>
    branch ? stateless(url, branch) : overMcp(t, new LegacyHttp(new URL("/mcp", url), { requestInit }), person);
  await story(t, { open, operator: operatorOf(new Proxy({}, { get: remote })) }, upstream);
  await t.test("20 sessions land at once", () => crowd(() => overDirectRoute(url)));

  const session = await overDirectRoute(url);
  await t.test("when the store fails, the caller hears of a landing exactly if it was stored", async () => {
    const failing = (moment) => ({ moment, reach: (response) => response.end("the link broke") });
    await session.commit({ "lib/link.ts": "export const link = 1;" });
    hold = failing("before the landing");
    assert.match(await session.failsToMerge(), /store failed.*the link broke/);
    hold = failing("after the landing");
    assert.match(await session.merge("Mend the link"), /Landed on main/);
    hold = {};
  });

  // Each merge is held at its point, and workerd is killed once. Those that move main go first, or the others would
  // start again.
  const subjects = KILLS.toSorted((a, b) => (b.moment === "after the landing") - (a.moment === "after the landing"));
  for (const subject of subjects) await prepare(subject, session, gate);
  const ids = new Map();
  for (const subject of subjects) {
    const stopped = new Promise((reach) => {
      hold = { moment: subject.moment, reach };
    });
    await bring(subject, session, gate, stopped);
    ids.set(subject, hold.id);
  }
  await kill();

  const worker = await startWorkerd(variables, { state, configs: SERVER_ALONE });
  t.after(worker.stop);
  const witness = await overDirectRoute(worker.url);
  for (const subject of subjects) await t.test(subject.title, () => judge(subject, witness, gate, ids.get(subject)));
});
