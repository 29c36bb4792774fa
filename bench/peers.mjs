// belljar against its peers. Each runs alone, through its public API, and every result is checked.
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { root } from "../scripts/lib/run.mjs";
import { workloads } from "./workloads.mjs";

const folder = join(root, "bench", "peers");
if (!existsSync(join(folder, "node_modules"))) {
  execFileSync("npm", ["ci"], { cwd: folder, stdio: "inherit", shell: process.platform === "win32" });
}

const WARM_UP = { ms: 700, least: 5 };
const TURN = { ms: 80, least: 1 };
const TURNS = 11;

const answerOf = async (child) => (await once(child, "message"))[0];
const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];

const [children, medians] = [{}, {}];
for (const name of ["belljar inline", "quickjs-emscripten", "belljar worker", "run"]) {
  children[name] = fork(join(root, "bench", "measure.mjs"), [name]).on("exit", (code) => code && process.exit(code));
  medians[name] = { "first result": await answerOf(children[name]) };
}
// A shared machine's speed drifts from second to second, so the runners take short turns.
for (const workload of Object.keys(workloads)) {
  const times = Object.fromEntries(Object.keys(children).map((name) => [name, []]));
  for (let turn = 0; turn <= TURNS; turn++) {
    for (const [name, child] of Object.entries(children)) {
      child.send({ workload, ...(turn === 0 ? WARM_UP : TURN) });
      const sample = await answerOf(child);
      if (turn > 0) times[name].push(...sample);
    }
  }
  for (const name of Object.keys(children)) medians[name][workload] = median(times[name]);
}
for (const child of Object.values(children)) child.disconnect();

const row = (name, cell) =>
  Object.fromEntries(Object.keys(medians[name]).map((key) => [key, Number(cell(key).toPrecision(3))]));
const table = {};
for (const [ours, peer] of [
  ["belljar inline", "quickjs-emscripten"],
  ["belljar worker", "run"],
]) {
  for (const name of [ours, peer]) table[name] = row(name, (key) => medians[name][key]);
  table[`ratio to ${peer}`] = row(ours, (key) => medians[ours][key] / medians[peer][key]);
}
console.log('Median ms for a run. "first result" is one sample, from the import on.');
console.table(table);
