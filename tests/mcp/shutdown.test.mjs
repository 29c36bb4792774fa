// A server that is told to stop, and one whose client has gone.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { answer, openShop, pauseOf, REFUND } from "../approvals/shop.mjs";
import { mockServer, text } from "../gateway/mcp-mock.mjs";
import { assertFailure, heldTool, openJar } from "../support/jars.mjs";
import { scratchFile, scratchFolder } from "../support/paths.mjs";
import { belljar, CLI, serve, startNode } from "../support/processes.mjs";
import { execute, messagesIn, outcomeOf } from "../support/rpc.mjs";
import { caller, eventually } from "../workerd/client.mjs";

const TWO_WRITES = "await codemode.shop.write({}); return codemode.shop.write({})";

/** An upstream whose writes are answered when the test says so, and the flags of a process in front of it. */
async function heldShop(t) {
  const writes = [];
  const write = () => new Promise((done) => writes.push(() => done(text("written"))));
  const { url } = await mockServer(t, { write, refund: () => text("refunded") });
  const config = JSON.stringify({ mcpServers: { shop: { url } }, allow: ["shop.write"], ask: ["shop.refund"] });
  const flags = ["--state", scratchFolder(), "--config", scratchFile("config.json", config)];
  return {
    flags,
    writes,
    nth: (count) => eventually(`write ${count}`, () => writes[count - 1]),
    command: async (...args) => JSON.parse((await belljar([...args, ...flags])).stdout),
  };
}

async function stopDuringWrite(t, code, flags = []) {
  const shop = await heldShop(t);
  const server = await serve([...shop.flags, ...flags]);
  t.after(() => server.stop("SIGKILL"));
  const client = caller(server.url);
  const running = client.run({ code });
  await shop.nth(1);
  server.child.kill("SIGTERM");
  const refusal = await eventually("a refusal", () => client.ping().then((it) => it.status !== 200 && it));
  assert.deepEqual([refusal.status, refusal.headers.has("retry-after")], [503, true]);
  return { shop, server, running };
}

test("after SIGTERM new requests get 503, and a run that is under way finishes", async (t) => {
  const { shop, server, running } = await stopDuringWrite(t, TWO_WRITES);
  for (const count of [1, 2]) (await shop.nth(count))();
  assert.deepEqual([(await running).result, (await server.ended).code], ["written", 0]);
});

test("or it pauses, and the next process goes on with it", async (t) => {
  const { shop, server, running } = await stopDuringWrite(
    t,
    "await codemode.shop.write(); return codemode.shop.refund()",
  );
  shop.writes[0]();
  const { runId } = pauseOf(await running);
  await server.ended;
  assert.deepEqual([(await shop.command("approve", runId)).result, shop.writes.length], ["refunded", 1]);
});

for (const [how, flags, hurry] of [
  ["--grace-ms", ["--grace-ms", "1500"], () => {}],
  ["a second signal", ["--grace-ms", "600000"], (server) => server.child.kill("SIGTERM")],
]) {
  test(`${how} ends the grace, and the answer and the history say what is unknown`, async (t) => {
    const { shop, server, running } = await stopDuringWrite(t, TWO_WRITES, flags);
    hurry(server);
    const outcome = await running;
    assertFailure(outcome, "cancelled", /./);
    assert.deepEqual([outcome.calls, (await server.ended).code], [[{ name: "shop.write", status: "unknown" }], 0]);
    assert.equal((await shop.command("runs", "--json"))[0].error, "cancelled");
  });
}

test("stdio finishes its runs after SIGTERM too", async (t) => {
  const shop = await heldShop(t);
  const server = startNode([CLI, "stdio", ...shop.flags]);
  server.child.stdin.write(`${JSON.stringify(execute({ code: TWO_WRITES }))}\n`);
  await shop.nth(1);
  const stopped = server.stop();
  await sleep(200);
  for (const count of [1, 2]) (await shop.nth(count))();
  assert.equal(outcomeOf(messagesIn((await stopped).stdout)[0].result).result, "written");
});

test("a stdio client that closes its pipes stops the writes, and the history says where", async (t) => {
  const shop = await heldShop(t);
  const { child, ended } = startNode([CLI, "stdio", ...shop.flags]);
  const code = "for (let n = 1; n <= 20; n++) await codemode.shop.write({ n })";
  child.stdin.write(`${JSON.stringify(execute({ code }))}\n`);
  for (const count of [1, 2]) (await shop.nth(count))();
  await shop.nth(3);
  for (const pipe of child.stdio) pipe.destroy();
  await sleep(50);
  const answering = setInterval(() => shop.writes.at(-1)(), 5);
  await ended.finally(() => clearInterval(answering));
  const [{ error, runId }] = await shop.command("runs", "--json");
  const sent = (await shop.command("runs", runId, "--json")).calls.filter(({ status }) => status !== "not_sent");
  assert.deepEqual([shop.writes.length, error, sent.length], [3, "cancelled", 3]);
});

test("close with graceMs refuses new runs, waits for the others, and stores a wait for a person", async (t) => {
  const [held, state, asked] = [heldTool(), scratchFolder(), []];
  const onApproval = (question) => new Promise(() => asked.push(question));
  const { jar } = await openShop(t, { state, tools: { wait: held.tool }, ask: ["refund"], onApproval });
  const [running, asking] = [jar.execute({ code: "return codemode.wait()" }), jar.execute({ code: REFUND })];
  await Promise.all([held.called(), eventually("the question", () => asked[0])]);
  const closed = jar.close({ graceMs: 600_000 });
  assertFailure(await jar.execute({ code: "return 1" }), "sandbox_unavailable", /shutting down/);
  held.calls[0].answer(7);
  assert.equal((await running).result, 7);
  await closed;
  const next = await openShop(t, { state, ask: ["refund"] });
  assert.deepEqual((await answer(next.jar, await asking)).result, { order: 7 });
  await assert.rejects((await openJar(t)).close({ graceMs: -1 }), /graceMs/);
});
