// `serve` is killed at each point of a merge. Another process, which shares its state and mirror, looks at what is left.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openJar } from "../support/jars.mjs";
import { scratchFile, scratchFolder } from "../support/paths.mjs";
import { serve } from "../support/processes.mjs";
import { eventually } from "../workerd/client.mjs";
import { bring, judge, KILLS, prepare } from "./kills.mjs";
import { constants, gates, inJar, overDirectRoute, TOKEN } from "./parties.mjs";

const PRELOAD = new URL("./merge-preload.mjs", import.meta.url);

async function setting(t) {
  const [{ gate, config }, state, mirror] = [await gates(t), scratchFolder(), scratchFolder()];
  const jar = await openJar(t, { ...config, state, workspace: { mirror }, isolation: "inline" });

  async function victim(t, subject, { timeoutMs, signal }) {
    const file = scratchFile("config.json", JSON.stringify({ ...config, isolation: "inline", limits: { timeoutMs } }));
    const env = { BELLJAR_TOKEN: TOKEN, NODE_OPTIONS: `--import=${PRELOAD}`, KILL_AT: subject.moment, SIGNAL: signal };
    const server = await serve(["--state", state, "--mirror", mirror, "--config", file], { env });
    t.after(() => server.stop("SIGKILL"));
    const stopped = server.stdout.until(/signalled/).catch(() => {});
    await bring(subject, await overDirectRoute(server.url), gate, stopped);
    assert.equal(server.stdout.text.includes("signalled"), /^(before|after)/.test(subject.moment), server.stderr.text);
    return { ...server, id: subject.background && Number((await server.stdout.until(/^job (\d+)\n/m))[1]) };
  }

  return { gate, jar, mirror, victim, witness: inJar(jar) };
}

/** Nothing else lands here, so only the job's own record can keep it from landing. */
async function freeze(t) {
  const { gate, victim, witness } = await setting(t);
  const subject = { folder: "frozen", moment: "after the contents", background: true };
  await prepare(subject, witness, gate);
  const server = await victim(t, subject, { timeoutMs: 1_000, signal: "SIGSTOP" });
  assert.match(await witness.fails("job", { id: server.id, wait: true }), /cut off/);
  server.child.kill("SIGCONT");
  await server.stdout.until(/refused/);
  await server.stop();
  await judge(subject, witness, gate, server.id);
}

test("a merge on Node", { concurrency: 4 }, async (t) => {
  const thaw = t.test("a job that was only frozen is reported as cut off, and then lands nothing", freeze);
  const { gate, jar, mirror, victim, witness } = await setting(t);
  for (const subject of KILLS) await prepare(subject, witness, gate);
  const kill = (subject) =>
    t.test(subject.title, async (t) => {
      // The lease outlasts the test, so a job is ended only because its process is seen to have gone.
      const server = await victim(t, subject, { timeoutMs: 600_000, signal: "SIGKILL" });
      await server.stop("SIGKILL");
      await judge(subject, witness, gate, server.id);
      assert.deepEqual(await jar.workspace.sync(), []);
      const both = join(mirror, subject.folder, "both.ts");
      await eventually("the mirror", () => readFileSync(both, "utf8") === constants([1, 2]));
    });
  await Promise.all([thaw, ...KILLS.map(kill)]);
});
