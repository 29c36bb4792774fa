// One runner in a process of its own. It times a workload whenever its parent asks.
import { deepStrictEqual } from "node:assert";
import { peers } from "./peers/runners.mjs";
import { tools, workloads } from "./workloads.mjs";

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

const start = performance.now();
const run = await runners[process.argv[2]](tools);
deepStrictEqual(await run(workloads.empty.code), workloads.empty.result);
process.send(performance.now() - start);
process.on("message", async ({ workload, ms, least }) =>
  process.send(await sample(run, workloads[workload], ms, least)),
);
process.on("disconnect", () => process.exit());
