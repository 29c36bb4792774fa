// Pauses, history and journals on the command line.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scratchFile, scratchFolder } from "../support/paths.mjs";
import { belljar, SCRATCH_DATA, serve } from "../support/processes.mjs";
import { execute, outcomeOf, posting } from "../support/rpc.mjs";
import { pauseOf, REFUND, REJECTED, THREE_REFUNDS, TWO_PAUSES } from "./shop.mjs";
import { shopProcess } from "./shop-process.mjs";

function terminal() {
  const shop = shopProcess();
  const command = (args, stdin) => belljar([...args, ...shop.flags], { env: shop.env, stdin });
  const outcome = async (args, stdin, exitCode = 0) => {
    const { code, stdout, stderr } = await command(args, stdin);
    assert.equal(code, exitCode, stdout + stderr);
    return JSON.parse(stdout);
  };
  const pause = async (code) => pauseOf(await outcome(["run", "-", "--ask", "re*"], code));
  return { ...shop, command, outcome, pause };
}

test("run pauses, runs shows the calls, and approve --only answers each", async () => {
  const { command, outcome, pause, takeSent } = terminal();
  const { runId, pauseId } = await pause(THREE_REFUNDS);
  const lines = (await command(["runs"])).stdout.trimEnd().split("\n");
  assert.match(lines[0], new RegExp(`^${runId} .* paused  javascript  3 calls`));
  assert.deepEqual(lines.slice(1), [
    ...[1, 2, 3].map((n) => `  ${n}. refund {"n":${n}}`),
    `  belljar approve ${runId} --pause ${pauseId}`,
  ]);
  const mistakes = await Promise.all(
    [[runId, "--only", "9"], [runId, "--pause", "other"], ["abc"]].map((args) => command(["approve", ...args])),
  );
  assert.deepEqual(
    mistakes.map(({ code }) => code),
    [2, 1, 1],
  );
  assert.match(mistakes.map(({ stderr }) => stderr).join(""), /call "9".*another pause.*No such run/s);
  assert.deepEqual((await outcome(["approve", runId, "--pause", pauseId, "--only", "1,3"])).result, [1, REJECTED, 3]);
  assert.deepEqual(takeSent(), [
    ["refund", { n: 1 }],
    ["refund", { n: 3 }],
  ]);
  assert.match(
    (await command(["runs", runId])).stdout,
    /succeeded.*refund {2}approved {2}ok.*refund {2}rejected {2}refused/s,
  );
});

test("reject fails a run that does not catch it, and --record holds the whole run", async () => {
  const { outcome, pause, takeSent } = terminal();
  const [{ runId }, file] = [await pause(TWO_PAUSES), join(scratchFolder(), "run.json")];
  pauseOf(await outcome(["approve", runId]));
  const rejected = await outcome(["reject", runId, "--record", file], "", 1);
  assert.equal(rejected.errorDetails.reason, REJECTED);
  assert.deepEqual(await outcome(["replay", file], "", 1), rejected);
  assert.deepEqual(takeSent(), [["reserve", {}]]);
  assert.deepEqual(
    (await outcome(["runs", "--json"])).map(({ status }) => status),
    ["failed"],
  );
});

test("of four processes that approve at once, one sends the call", async () => {
  const { command, pause, takeSent } = terminal();
  const { runId, pauseId } = await pause(REFUND);
  const ends = await Promise.all([1, 2, 3, 4].map(() => command(["approve", runId, "--pause", pauseId])));
  assert.deepEqual(ends.map(({ code }) => code).sort(), [0, 1, 1, 1]);
  for (const { stderr } of ends.filter(({ code }) => code === 1)) assert.match(stderr, /not waiting|answered first/);
  assert.deepEqual(takeSent(), [["refund", { order: 7 }]]);
});

test("a program's text can't steer the terminal of the person who approves", async () => {
  const { command } = terminal();
  const text = "\u001b[2K\u009b\u202e";
  const shown = [
    await command(["run", "-", "--ask", "refund", "--input", JSON.stringify({ text })], "codemode.refund(input)"),
    await command(["runs"]),
  ];
  for (const { stdout } of shown) assert.ok(stdout.includes(String.raw`{"text":"\u001b[2K\u009b\u202e"}`), stdout);
});

test("replay repeats what run --record wrote, and says what is wrong with another file", async () => {
  const { command, outcome, takeSent } = terminal();
  const [file, code] = [scratchFile("run.json", "x".repeat(100_000)), "return codemode.stock({ r: Math.random() })"];
  const live = await outcome(["run", "-", "--record", file], code);
  const replayed = await belljar(["replay", file]);
  assert.deepEqual([replayed.code, JSON.parse(replayed.stdout)], [0, live]);
  const edited = scratchFile("edited.json", readFileSync(file, "utf8").replace("Math.random()", "1"));
  assert.match((await outcome(["replay", edited], "", 1)).error, /diverged at step 1/);
  assert.equal((await command(["replay", scratchFile("other.json", "{}")])).code, 2);
  assert.equal((await command(["run", "-", "--record", join(file, "under")], code)).code, 2);
  assert.equal(takeSent().length, 1);
});

test("run --dry-run lists the write, and without --state the data folder is used", async () => {
  const { stdout, code } = await belljar(["run", "-", "--dry-run", "--tools", "examples/tools.mjs", "--allow", "*"], {
    stdin: 'codemode.restock({ sku: "tea", count: 1 })',
  });
  assert.deepEqual(
    [code, JSON.parse(stdout).dryRun.calls],
    [0, [{ id: "1", name: "restock", args: { sku: "tea", count: 1 } }]],
  );
  assert.ok(existsSync(join(SCRATCH_DATA.XDG_DATA_HOME, "belljar", "belljar.sqlite")));
});

test("serve makes an approver's token, shares its runs with the CLI, and logs them without payloads", async (t) => {
  const { flags, env, outcome } = terminal();
  const server = await serve([...flags, "--ask", "refund"], { env });
  t.after(() => server.stop());
  const [, token] = await server.stdout.until(/#approver=(\S+)\n/);
  const code = 'console.log("PAYLOAD"); throw new Error((await codemode.refund({ note: "PAYLOAD" })).note)';
  const run = async () =>
    pauseOf(outcomeOf((await (await fetch(server.url, posting(execute({ code })))).json()).result));
  const [{ runId, pauseId }, other] = [await run(), await run()];
  const approval = posting({ pauseId, decision: true }, { authorization: `Bearer ${token}` });
  assert.equal((await fetch(new URL(`/runs/${runId}/approval`, server.url), approval)).status, 200);
  assert.match((await outcome(["approve", other.runId], "", 1)).error, /PAYLOAD/);
  const { stderr } = await server.stop();
  const lines = stderr
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));
  assert.deepEqual(
    lines.map((line) => [line.event, line.runId, line.status, line.error, line.callCount]),
    [
      ["run", runId, "paused", undefined, 1],
      ["run", other.runId, "paused", undefined, 1],
      ["run", runId, "failed", "exception", 1],
    ],
  );
  assert.ok(!stderr.includes("PAYLOAD") && !stderr.includes(token));
});
