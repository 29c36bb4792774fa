// What ten times the usual input of each kind costs, with default limits. It fails on faster than linear growth.
// Usage: node bench/scale.mjs [--cases TEXT] [--isolation inline]
import { parseArgs } from "node:util";
import { createBelljar } from "belljar";
import { runAsScript, ScriptError } from "../scripts/lib/run.mjs";
import { alone, cpuMs, peakMegabytes, residentMegabytes } from "./alone.mjs";
import { cases } from "./scale-cases.mjs";

const FACTOR = 10;
/** Linear growth is 10 and quadratic 100. The margin is for caches, the collector and noise. */
const MOST_GROWTH = 20;
/** A process's memory moves by about this much for no reason, so less counts as this much. */
const NOISE_MEGABYTES = 8;
const WARM_UP_SIZE = 10;
/** Samples go on until the engine has had time to optimise. */
const [LEAST_SAMPLES, LEAST_TOTAL_MS, LEAST_SAMPLE_MS] = [2, 2_000, 50];

/** Small work is repeated, or its best sample would be one in which the collector did not run. */
async function cpuMsOf(work, leastRepeats) {
  let repeats = 0;
  const start = cpuMs();
  for (; repeats < leastRepeats || cpuMs() - start < LEAST_SAMPLE_MS; repeats++) await work();
  return (cpuMs() - start) / repeats;
}

export default async function measure(name, factor, isolation) {
  const [usualSize, prepare] = cases[name];
  const open = (options) => createBelljar({ ...options, isolation });
  await (await prepare(WARM_UP_SIZE, open))();
  const work = await prepare(usualSize * factor, open);
  const before = residentMegabytes();
  await work();
  const [megabytes, samples] = [peakMegabytes() - before, []];
  for (const end = cpuMs() + LEAST_TOTAL_MS; samples.length < LEAST_SAMPLES || cpuMs() < end; ) {
    samples.push(await cpuMsOf(work, FACTOR / factor));
  }
  return { ms: Math.min(...samples), megabytes };
}

await runAsScript(import.meta.url, (args) => {
  const options = { cases: { type: "string", default: "" }, isolation: { type: "string", default: "worker" } };
  const { values } = parseArgs({ args, options });
  const names = Object.keys(cases).filter((name) => name.includes(values.cases));
  if (names.length === 0) throw new ScriptError(`No case has "${values.cases}" in its name`);
  const [table, round] = [{}, (number) => Number(number.toPrecision(3))];
  for (const name of names) {
    try {
      const [usual, large] = [1, FACTOR].map((factor) => alone(import.meta.url, name, factor, values.isolation));
      const [time, memory] = [large.ms / usual.ms, large.megabytes / Math.max(usual.megabytes, NOISE_MEGABYTES)];
      table[name] = {
        "CPU ms, 1x": round(usual.ms),
        "CPU ms, 10x": round(large.ms),
        "time grows": round(time),
        "MB, 1x": Math.round(usual.megabytes),
        "MB, 10x": Math.round(large.megabytes),
        "memory grows": round(memory),
        verdict: Math.max(time, memory) <= MOST_GROWTH ? "linear" : "TOO STEEP",
      };
    } catch {
      // Its process has said why.
      table[name] = { verdict: "FAILED" };
    }
  }
  console.log(`The least CPU time of several samples, and what the first adds to the peak of resident memory.`);
  console.table(table);
  const broken = names.filter((name) => table[name].verdict !== "linear");
  if (broken.length > 0) throw new ScriptError(`Failed, or grew more than ${MOST_GROWTH} times: ${broken.join("; ")}`);
});
