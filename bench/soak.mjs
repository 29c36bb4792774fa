// Many mixed runs against a real server, some of them hostile. It fails on any wrong result, and if the server's
// memory or its state folder keeps growing.
import { deepStrictEqual, ok } from "node:assert";
import { randomUUID } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { scratchFile, scratchFolder } from "../tests/support/paths.mjs";
import { serve } from "../tests/support/processes.mjs";
import { honest, hostile } from "./soak-programs.mjs";
import { startUpstreams } from "./soak-upstreams.mjs";

const RUNS = Number(process.env.SOAK_RUNS ?? 100_000);
/** Short, so that runaways end soon. On a busy machine honest runs need more. */
const TIMEOUT_MS = process.env.SOAK_TIMEOUT_MS ?? "500";
const CLIENTS = 64;
const PERIODS = 10;
/** Resident memory rises and falls with the collector, so a period's figure is the median of many looks. */
const LOOKS = 50;
/** By how much the last three periods may lie above the third to the fifth: a share, and megabytes. */
const MOST_GROWTH = { "resident MB": [0.15, 0], "heap MB": [0.1, 1], "state MB": [0.1, 0.5] };

ok(RUNS > 0 && RUNS % (PERIODS * LOOKS) === 0, `SOAK_RUNS must be a multiple of ${PERIODS * LOOKS}`);
const [tools, state] = [join(import.meta.dirname, "soak-tools.mjs"), scratchFolder()];
const [audit, approverToken] = [join(scratchFolder(), "audit.jsonl"), randomUUID()];
const config = { ...(await startUpstreams()), allow: ["save"], ask: ["refund"], state, audit, approverToken };
const flags = ["--tools", tools, "--timeout-ms", TIMEOUT_MS];
const server = await serve([...flags, "--config", scratchFile("soak.json", JSON.stringify(config))], {
  timeout: undefined,
});
// A line for each run would otherwise pile up here.
server.child.stderr.removeAllListeners("data").resume();

async function post(path, body, headers) {
  const request = { body: JSON.stringify(body), headers: { "content-type": "application/json", ...headers } };
  return (await fetch(new URL(path, server.url), { method: "POST", ...request })).json();
}

async function execute(args) {
  const params = { name: "code_execute", arguments: args };
  const { result } = await post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params });
  return JSON.parse(result.content[0].text);
}

const approve = ({ runId, pauseId }) =>
  post(`/runs/${runId}/approval`, { pauseId, decision: true }, { authorization: `Bearer ${approverToken}` });

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
const megabytes = (bytes) => Number((bytes / 1e6).toFixed(1));
const stateBytes = () => readdirSync(state).reduce((sum, name) => sum + statSync(join(state, name)).size, 0);

async function ask(tool) {
  const { result, error } = await execute({ code: `return codemode.${tool}()` });
  ok(result > 0, error);
  return result;
}

const [periods, looks, started] = [{}, [], performance.now()];

async function look() {
  if (looks.push(await ask("residentBytes")) % LOOKS !== 0) return;
  const [runs, resident] = [(looks.length / LOOKS) * (RUNS / PERIODS), looks.slice(-LOOKS)];
  periods[runs] = {
    seconds: Math.round((performance.now() - started) / 1000),
    "resident MB": megabytes(median(resident)),
    "highest MB": megabytes(Math.max(...resident)),
    "heap MB": megabytes(await ask("heapBytes")),
    "state MB": megabytes(stateBytes()),
  };
}

let next = 0;

async function client() {
  while (next < RUNS) {
    const n = ++next;
    if (n % 100 === 50) {
      const [args, error] = hostile(Math.floor(n / 100));
      deepStrictEqual({ n, error: (await execute(args)).errorDetails?.error }, { n, error });
    } else {
      const [args, outcome, goOn] = honest(n);
      const first = await execute({ input: n, ...args });
      deepStrictEqual({ n, outcome: goOn ? await goOn(first, { execute, approve }) : first }, { n, outcome });
    }
    if (n % (RUNS / PERIODS / LOOKS) === 0) await look();
  }
}

try {
  await Promise.all(Array.from({ length: CLIENTS }, client));
  console.log(`${RUNS} runs from ${CLIENTS} clients, one in a hundred hostile: every result was right.`);
} finally {
  console.table(periods);
  await server.stop();
}

for (const [column, [share, extra]] of Object.entries(MOST_GROWTH)) {
  const figures = Object.values(periods).map((period) => period[column]);
  const [early, late] = [median(figures.slice(2, 5)), median(figures.slice(-3))];
  const isFlat = late <= early * (1 + share) + extra;
  console.log(`${column}: ${early} early, ${late} late: ${isFlat ? "flat" : "GROWING"}`);
  if (!isFlat) process.exitCode = 1;
}
