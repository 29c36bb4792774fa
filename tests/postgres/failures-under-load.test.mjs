// Thirty clients write and pause on three replicas, while replicas are killed and the database is restarted.
import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { mockServer, text } from "../gateway/mcp-mock.mjs";
import { scratchFile, scratchFolder } from "../support/paths.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { execute, outcomeOf, request } from "../support/rpc.mjs";
import { seeded } from "../support/seeded.mjs";
import { caller } from "../workerd/client.mjs";
import { APPROVER, startReplica, TOKEN } from "./replicas.mjs";

const [CLIENT_COUNT, ROUNDS] = [30, 2];
/** Each failure comes once so many writes have put the clients at every stage of a run, and so many more have no reply yet. */
const [WRITES_BEFORE, WRITES_OUT] = [45, 12];
/** `pay` needs approval. Every write has a tag of its own. */
const PROGRAM = `
  await codemode.shop.note({ tag: input.tag + " first" });
  if (input.pays) await codemode.shop.pay({ tag: input.tag + " pay" });
  await codemode.shop.note({ tag: input.tag + " last" });
  return "done"`;

const postgres = await startPostgres();

/** Notes each write as it arrives. */
async function startShop(t) {
  const [arrived, held] = [[], []];
  let holdsAfter = Number.POSITIVE_INFINITY;
  async function write({ tag }) {
    arrived.push(tag);
    if (arrived.length > holdsAfter) await new Promise((release) => held.push(release));
    return text("written");
  }
  const { url } = await mockServer(t, { note: write, pay: write });
  async function whileWritesAreOut(failure) {
    holdsAfter = arrived.length + WRITES_BEFORE;
    while (held.length < WRITES_OUT) await sleep(20, undefined, { signal: t.signal });
    await failure();
    for (const release of held.splice(0)) release();
    holdsAfter = Number.POSITIVE_INFINITY;
  }
  return { url, arrived, whileWritesAreOut };
}

async function startCluster(t, shopUrl) {
  const config = { mcpServers: { shop: { url: shopUrl } }, allow: ["shop.note"], ask: ["shop.pay"] };
  const common = ["--config", scratchFile("config.json", JSON.stringify(config)), "--limit", "history=5000"];
  const [state, folder] = [await postgres.database(), scratchFolder()];
  const auditOf = (number) => join(folder, `audit-${number}.jsonl`);
  const start = (number) => startReplica(number, state, [...common, "--audit", auditOf(number)]);
  const replicas = await Promise.all([0, 1, 2].map(start));
  t.after(() => Promise.all(replicas.map((replica) => replica.stop("SIGKILL"))));
  return {
    signal: t.signal,
    /** Gives `undefined` if no reply comes, or the replica can't serve now. */
    async post(number, token, path, body) {
      try {
        const response = await caller(replicas[number].url, token).post(path, body);
        const reply = { status: response.status, body: await response.json() };
        return reply.status === 503 ? undefined : reply;
      } catch (error) {
        assert.ok(error instanceof TypeError, error);
      }
    },
    async replace(number) {
      await replicas[number].stop("SIGKILL");
      replicas[number] = await start(number);
    },
    audit: () =>
      [0, 1, 2].flatMap((number) =>
        readFileSync(auditOf(number), "utf8")
          .split("\n")
          .filter(Boolean)
          .map((line) => JSON.parse(line)),
      ),
  };
}

/** A client with a person behind it. It sends each request to any replica. */
function clientOf(cluster, number, runs) {
  const random = seeded(7919 * (number + 1));
  const post = (...message) => cluster.post(random.below(3), ...message);
  const call = (message) => post(TOKEN, "/mcp", message).then((reply) => reply && outcomeOf(reply.body.result));

  async function untilReplied(attempt) {
    for (;;) {
      const reply = await attempt();
      if (reply) return reply;
      await sleep(200, undefined, { signal: cluster.signal });
    }
  }

  function collect(runId) {
    return untilReplied(async () => {
      const outcome = await call(request("tools/call", { name: "code_resume", arguments: { runId } }));
      return (
        outcome && !outcome.running && !/The store failed, and the run is as it was/.test(outcome.error) && outcome
      );
    });
  }

  return {
    /** A program that got no reply is not sent again, since it may have run. */
    async start(pays = random.below(3) > 0) {
      const run = { tag: `${number}.${runs.length}`, pays, isApproved: random.below(5) > 0 };
      runs.push(run);
      run.outcome = await call(execute({ code: PROGRAM, input: { tag: run.tag, pays } }));
      if (run.outcome?.running) run.outcome = await collect(run.outcome.running.runId);
      run.pause = run.outcome?.paused;
      return run;
    },

    /** The person clicks twice, and goes on clicking until each click has had a reply. */
    async answer(run) {
      if (!run.pause) return;
      const { runId, pauseId } = run.pause;
      const click = () => post(APPROVER, `/runs/${runId}/approval`, { pauseId, decision: run.isApproved });
      run.clicks = (await Promise.all([untilReplied(click), untilReplied(click)])).map(({ status }) => status);
      run.outcome = await collect(runId);
    },
  };
}

test("no write is doubled, no pause is lost, and every write is in the audit", { timeout: 280_000 }, async (t) => {
  setMaxListeners(0, t.signal);
  const [shop, runs] = [await startShop(t), []];
  const cluster = await startCluster(t, shop.url);
  const clients = Array.from({ length: CLIENT_COUNT }, (_, number) => clientOf(cluster, number, runs));
  const restartDatabase = (signal) => postgres.stop(signal).then(postgres.start);
  const failures = [
    () => cluster.replace(0),
    () => restartDatabase("SIGQUIT"),
    () => Promise.all([cluster.replace(1), cluster.replace(2)]).then(() => restartDatabase("SIGINT")),
  ];

  // These stay paused through every failure, and outlive the replicas that ran them.
  const patient = await Promise.all(clients.map((client) => client.start(true)));
  const working = [];
  for (const failure of failures) {
    for (const client of clients) {
      const work = async () => {
        for (let round = 0; round < ROUNDS; round++) await client.answer(await client.start());
      };
      working.push(work());
    }
    await shop.whileWritesAreOut(failure);
  }
  await Promise.all([...working, ...clients.map((client, number) => client.answer(patient[number]))]);

  const arrived = new Set(shop.arrived);
  assert.deepEqual(shop.arrived, [...arrived], "a write was doubled");

  // The record of a write that was out at a kill is written by another replica, once its run's lease has lapsed.
  const unaudited = () => {
    const audited = new Set(cluster.audit().map(({ args }) => args?.tag));
    return shop.arrived.filter((tag) => !audited.has(tag));
  };
  for (let tries = 0; tries < 180 && unaudited().length > 0; tries++) await sleep(500);
  assert.deepEqual(unaudited(), [], "these writes are in no audit");

  const endings = {};
  for (const run of runs) {
    const { tag, pays, pause, isApproved, clicks, outcome } = run;
    const story = JSON.stringify(run);
    const steps = (pays ? ["first", "pay", "last"] : ["first", "last"]).map((step) => arrived.has(`${tag} ${step}`));
    const ending = outcome ? (outcome.result ?? outcome.errorDetails?.error) : "no reply";
    endings[ending] = (endings[ending] ?? 0) + 1;
    assert.ok(!arrived.has(`${tag} pay`) || (pause && isApproved), `paid with no approval: ${story}`);
    if (pause) {
      assert.ok(clicks.every((status) => status === 200 || status === 409) && clicks.includes(409), story);
      // An approved run may be cut off only once it has begun to pay or while the database is away, and then it says so.
      const hasBegun = outcome.calls?.some(({ name, status }) => name === "shop.pay" && /^(ok|unknown)$/.test(status));
      const isCutOff = ending === "interrupted" && (hasBegun || /The store failed/.test(outcome.error));
      const expected = isApproved ? "done" : "permission_denied";
      assert.ok(
        ending === expected || (isApproved && isCutOff && !patient.includes(run)),
        `a pause was lost: ${story}`,
      );
    }
    if (ending === "done") assert.ok(steps.every(Boolean), story);
    else if (outcome) {
      // What the caller is told of its writes is true.
      const count = (...statuses) =>
        outcome.calls
          .filter(({ status }) => statuses.includes(status))
          .reduce((sum, call) => sum + (call.count ?? 1), 0);
      const written = steps.filter(Boolean).length;
      assert.ok(count("ok") <= written && written <= count("ok", "unknown"), `${written} arrived: ${story}`);
    }
  }
  t.diagnostic(`${arrived.size} writes, ${runs.filter((run) => run.pause).length} pauses, ${JSON.stringify(endings)}`);
  assert.ok(patient.every((run) => run.pause));
  assert.ok(endings["no reply"] > 0 && endings.interrupted > 0, "the failures hit no run");
});
