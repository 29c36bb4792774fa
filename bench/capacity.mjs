// How much fits, and what is given back. Each case has a process of its own, and fails if it misses its target.
// Usage: node bench/capacity.mjs [--cases NAME,...] [--document FILE]
import assert from "node:assert/strict";
import { subscribe } from "node:diagnostics_channel";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { createBelljar } from "belljar";
import { runAsScript, ScriptError } from "../scripts/lib/run.mjs";
import { scratchFolder } from "../tests/support/paths.mjs";
import { alone, residentMegabytes } from "./alone.mjs";
import { generatedDocument } from "./generated-document.mjs";
import { onWorkerd } from "./runners.mjs";
import { SIEVE } from "./workloads.mjs";

const READ_ONLY = { readOnlyHint: true };
const OPERATIONS = 1_234;
const [PAGE_ROWS, MOST_PAGES] = [5_000, 200];
const IDLE_MS = 120_000;
const EDGE_RUNS = 200;

async function waitAtTheEdge() {
  const run = await onWorkerd("waiting-worker.mjs")();
  const answers = await Promise.all(Array.from({ length: EDGE_RUNS }, () => run(String(EDGE_RUNS))));
  await run.close();
  assert.ok(!answers.includes(false), "a run did not go on as it was");
  return [["runs that wait at once", Math.max(...answers.filter(Number.isInteger)), { least: EDGE_RUNS }]];
}

async function listDocument(isolation, spec) {
  // The core is the first instance that this thread makes.
  let memory;
  WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
    construct(Instance, args) {
      const instance = new Instance(...args);
      memory ??= instance.exports.memory;
      return instance;
    },
  });
  const jar = await createBelljar({ isolation, openapi: { api: { spec, baseUrl: "http://127.0.0.1:9" } } });
  const stalls = monitorEventLoopDelay({ resolution: 1 });
  stalls.enable();
  const { tools } = await jar.status();
  assert.ok(tools > 1_000, `it has only ${tools} tools`);
  await sleep(10);
  stalls.disable();
  assert.ok((await jar.search({ query: "get" })).tools.length > 0);
  await jar.close();
  return [
    ["the core's memory, MiB", memory.buffer.byteLength / 2 ** 20, { most: 20 }],
    ["the longest stall while listing, ms", stalls.max / 1e6, { most: 100 }],
  ];
}

const SORT_AND_GROUP = `const rows = [];
for (let n = 0; n < input; n++) rows.push(...(await codemode.page({ n })));
rows.sort((a, b) => b.amount - a.amount);
return Object.values(Object.groupBy(rows, (row) => row.region)).reduce((sum, group) => sum + group.length, 0);`;

async function mostRows(sixth) {
  const row = (id) => {
    const [region, amount, active] = [`region-${id % 7}`, ((id * 37) % 100_000) / 100, id % 3 === 0];
    return { id, region, amount, active, name: `customer-${id}`, ...sixth(id) };
  };
  const execute = ({ n }) => Array.from({ length: PAGE_ROWS }, (_, index) => row(n * PAGE_ROWS + index));
  const jar = await createBelljar({ tools: { page: { annotations: READ_ONLY, execute } } });
  let [fits, fails] = [0, MOST_PAGES];
  while (fails - fits > 1) {
    const pages = (fits + fails) >> 1;
    const { result, errorDetails } = await jar.execute({ code: SORT_AND_GROUP, input: pages });
    assert.equal(result ?? errorDetails.error, errorDetails ? "out_of_memory" : pages * PAGE_ROWS);
    [fits, fails] = errorDetails ? [fits, pages] : [pages, fails];
  }
  await jar.close();
  return [["rows", fits * PAGE_ROWS, { least: 400_000 }]];
}

async function idleMemory() {
  const [jar, children] = [await createBelljar(), []];
  subscribe("child_process", ({ process }) => children.push(process));
  assert.equal((await jar.execute({ code: "return 1" })).result, 1);
  await sleep(2_000);
  const before = residentMegabytes();
  assert.equal((await jar.execute({ code: SIEVE })).result, 78_498);
  assert.equal((await jar.execute({ code: "return new Uint8Array(60e6).fill(1).length" })).result, 60e6);
  await sleep(IDLE_MS);
  const after = residentMegabytes();
  assert.deepEqual(
    children.map((child) => child.signalCode),
    ["SIGKILL"],
    "the compiler's process still holds memory",
  );
  await jar.close();
  return [
    ["resident before, MB", before],
    ["two minutes later, times that", after / before, { most: 1.5 }],
  ];
}

const day = (id) => new Date(Date.UTC(2024, 0, 1 + (id % 365))).toISOString().slice(0, 10);

/** Each gives rows of a name, a figure and its target. */
const cases = {
  edge: waitAtTheEdge,
  document: (spec) => listDocument("worker", spec),
  "document-inline": (spec) => listDocument("inline", spec),
  rows: () => mostRows((id) => ({ day: day(id) })),
  "rows-two-texts": () => mostRows((id) => ({ email: `c${id}@example.com` })),
  idle: idleMemory,
};

export default (name, spec) => cases[name](spec);

await runAsScript(import.meta.url, (args) => {
  const { values } = parseArgs({ args, options: { cases: { type: "string" }, document: { type: "string" } } });
  const names = values.cases?.split(",") ?? Object.keys(cases);
  if (!names.every((name) => name in cases)) throw new ScriptError(`The cases are: ${Object.keys(cases).join(", ")}`);
  const spec = values.document ?? join(scratchFolder(), "openapi.json");
  if (!values.document) writeFileSync(spec, JSON.stringify(generatedDocument(OPERATIONS), null, 2));
  const table = {};
  for (const name of names) {
    for (const [what, figure, target] of alone(import.meta.url, name, spec)) {
      const { least = 0, most = Infinity } = target ?? {};
      const verdict = target && (figure >= least && figure <= most ? "met" : "MISSED");
      table[`${name}: ${what}`] = { figure: Number(figure.toPrecision(3)), ...target, ...(target && { verdict }) };
    }
  }
  console.table(table);
  if (Object.values(table).some(({ verdict }) => verdict === "MISSED")) throw new ScriptError("A target was missed");
});
