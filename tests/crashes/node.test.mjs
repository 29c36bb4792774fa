// `serve` is killed at each point, in processes that share one state folder. Then another takes over all their runs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { scratchFile, scratchFolder } from "../support/paths.mjs";
import { serve } from "../support/processes.mjs";
import { refundShop, TOKENS } from "../support/refund-shop.mjs";
import { bring, CASES, judge } from "./cases.mjs";

const PRELOAD = new URL("./preload.mjs", import.meta.url);
const AT_ONCE = 3;

test("SIGKILL on Node", async (t) => {
  const shop = await refundShop(t);
  // The lease outlasts the test, so a run is taken over only because its process is seen to have ended.
  const config = { ...shop.config, isolation: "inline", limits: { timeoutMs: 600_000, runTimeoutMs: 600_000 } };
  const flags = ["--state", scratchFolder(), "--config", scratchFile("config.json", JSON.stringify(config))];

  async function kill(subject) {
    const server = await serve(flags, {
      env: { ...TOKENS, NODE_OPTIONS: `--import=${PRELOAD}`, KILL_AT: subject.moment },
    });
    const runId = async () => (await server.stdout.until(/^(\w+) is (before|after) /m))[1];
    const run = await bring(subject, shop, { url: server.url, stopped: server.ended, runId }).finally(() =>
      server.stop("SIGKILL"),
    );
    assert.equal(server.child.signalCode, "SIGKILL", server.stderr.text);
    return run;
  }

  const [waiting, runs] = [CASES.values(), []];
  const killInTurn = async () => {
    for (const subject of waiting) runs.push(await kill(subject));
  };
  await Promise.all(Array.from({ length: AT_ONCE }, killInTurn));

  const server = await serve(flags, { env: TOKENS });
  t.after(() => server.stop());
  for (const run of runs) await t.test(run.order, () => judge(run, shop, server.url));
});
