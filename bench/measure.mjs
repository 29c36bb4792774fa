// One runner in a process of its own. It times a workload whenever its parent asks.
import { deepStrictEqual } from "node:assert";
import { runners } from "./runners.mjs";
import { workloads } from "./workloads.mjs";

let serial = 0;

async function sample(run, { code, result }, budgetMs, least) {
  const times = [];
  for (const end = performance.now() + budgetMs; times.length < least || performance.now() < end; ) {
    const start = performance.now();
    // A model never sends the same text twice.
    const actual = await run(`${code} // ${serial++}`);
    times.push(performance.now() - start);
    deepStrictEqual(actual, result);
  }
  return times;
}

process.on("disconnect", () => process.exit());
const runner = runners[process.argv[2]];
const start = performance.now();
const run = await runner.start();
await sample(run, workloads[runner.only?.[0] ?? "empty"], 0, 1);
process.send(performance.now() - start);
process.on("message", async ({ workload, ms, least }) =>
  process.send(await sample(run, workloads[workload], ms, least)),
);
