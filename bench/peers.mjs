// belljar against its peers. Each runs alone, through its public API, and every result is checked.
// Usage: node bench/peers.mjs [--runners NAME,...] [--workloads NAME,...] [--turns N]
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { runAsScript, ScriptError } from "../scripts/lib/run.mjs";
import { buildIsolatedVm, installPeers } from "./peers/install.mjs";
import { ISOLATED_VM } from "./peers/runners.mjs";
import { runners } from "./runners.mjs";
import { FIRST_RESULT, judge } from "./targets.mjs";
import { workloads } from "./workloads.mjs";

const WARM_UP = { ms: 700, least: 5 };
const TURN = { ms: 80, least: 1 };
const FRESH_PROCESSES = 7;

const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];
const has = (name, workload) =>
  (runners[name].only?.includes(workload) ?? true) && !(workload === FIRST_RESULT && runners[name].isRemote);

/** From each runner that could not be timed to the reason. The others go on without it. */
const failures = new Map();

function chosen(list, known) {
  const names = list?.split(",") ?? known;
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new ScriptError(`${unknown} is not one of: ${known.join(", ")}`);
  return names;
}

function launch(name) {
  const child = fork(join(import.meta.dirname, "measure.mjs"), [name], { execArgv: runners[name].flags ?? [] });
  const exit = once(child, "exit");
  const answer = async () => {
    const [message] = await Promise.race([once(child, "message"), exit.then(() => [])]);
    if (message === undefined) failures.set(name, `it ended with ${child.signalCode ?? `code ${child.exitCode}`}`);
    return message;
  };
  return {
    firstResultMs: answer(),
    ask(message) {
      child.send(message, () => {});
      return answer();
    },
    stop() {
      if (child.connected) child.disconnect();
      return exit;
    },
  };
}

/** A shared machine's speed drifts from second to second, so the runners take short turns. */
async function inTurns(names, turns, sample) {
  const times = new Map(names.map((name) => [name, []]));
  for (let turn = 0; turn <= turns; turn++) {
    for (const name of names.filter((name) => !failures.has(name))) {
      const samples = await sample(name, turn === 0);
      if (turn > 0) times.set(name, times.get(name).concat(samples));
    }
  }
  return [...times].filter(([name]) => !failures.has(name)).map(([name, samples]) => [name, median(samples)]);
}

async function timeFirstResult(name) {
  const child = launch(name);
  return child.firstResultMs.finally(child.stop);
}

async function measure(names, askedWorkloads, turns) {
  const [medians, children] = [Object.fromEntries(names.map((name) => [name, {}])), {}];
  for (const workload of askedWorkloads) {
    const takers = names.filter((name) => has(name, workload));
    const takeTurn = async (name, isWarmUp) => {
      children[name] ??= launch(name);
      await children[name].firstResultMs;
      return children[name].ask({ workload, ...(isWarmUp ? WARM_UP : TURN) });
    };
    const plan = workload === FIRST_RESULT ? [FRESH_PROCESSES, timeFirstResult] : [turns, takeTurn];
    for (const [name, ms] of await inTurns(takers, ...plan)) medians[name][workload] = ms;
  }
  await Promise.all(Object.values(children).map((child) => child.stop()));
  return medians;
}

await runAsScript(import.meta.url, async (args) => {
  const [string, turns] = [{ type: "string" }, { type: "string", default: "11" }];
  const { values } = parseArgs({ args, options: { runners: string, workloads: string, turns } });
  const names = chosen(values.runners, Object.keys(runners));
  const askedWorkloads = chosen(values.workloads, [FIRST_RESULT, ...Object.keys(workloads)]);
  if (!(Number(values.turns) >= 1)) throw new ScriptError("--turns takes a number, 1 or more");
  await installPeers();
  if (names.includes("isolated-vm")) {
    await buildIsolatedVm().catch((error) => failures.set("isolated-vm", `it did not build: ${error.message}`));
    if (ISOLATED_VM !== "isolated-vm") console.log("isolated-vm is release 5 here, because 7 needs Node 24.");
  }

  const medians = await measure(names, askedWorkloads, Number(values.turns));
  const rounded = (row) => Object.fromEntries(Object.entries(row).map(([key, ms]) => [key, Number(ms.toPrecision(3))]));
  console.log(`Median ms for a run. ${FIRST_RESULT} is from the import on, in ${FRESH_PROCESSES} fresh processes.`);
  console.table(Object.fromEntries(names.map((name) => [name, rounded(medians[name])])), askedWorkloads);
  const verdicts = judge(medians, askedWorkloads);
  if (verdicts.length > 0) console.table(verdicts);
  const complaints = [...failures].map(([name, why]) => `${name} COULD NOT BE MEASURED: ${why}`);
  if (complaints.length > 0) throw new ScriptError(complaints.join("\n"));
});
