// Times one runner in a process of its own, and prints the median milliseconds of each workload as JSON.
import { deepStrictEqual } from "node:assert";
import { peers } from "./peers/runners.mjs";
import { tools, workloads } from "./workloads.mjs";

const WARM_UP_MS = 700;
const MEASURE_MS = 1000;

const belljar = (isolation) => async (functions) => {
  const { createBelljar } = await import("belljar");
  const entries = Object.entries(functions).map(([name, execute]) => [
    name,
    { execute, annotations: { readOnlyHint: true } },
  ]);
  const jar = await createBelljar({ isolation, tools: Object.fromEntries(entries) });
  return async (code) => {
    const outcome = await jar.execute({ code });
    return outcome.error ?? outcome.result;
  };
};

const runners = { "belljar inline": belljar("inline"), "belljar worker": belljar("worker"), ...peers };

let serial = 0;

async function sample(run, { code, result }, budgetMs) {
  const times = [];
  for (const end = performance.now() + budgetMs; times.length < 5 || performance.now() < end; ) {
    const start = performance.now();
    // A model never sends the same text twice.
    const actual = await run(`${code} // ${serial++}`);
    times.push(performance.now() - start);
    deepStrictEqual(actual, result);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

const start = performance.now();
const run = await runners[process.argv[2]](tools);
deepStrictEqual(await run(workloads.empty.code), workloads.empty.result);
const medians = { "first result": performance.now() - start };
for (const [name, workload] of Object.entries(workloads)) {
  await sample(run, workload, WARM_UP_MS);
  medians[name] = await sample(run, workload, MEASURE_MS);
}
process.stdout.write(JSON.stringify(medians), () => process.exit(0));
