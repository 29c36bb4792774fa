// Many mixed runs against a real server, some of them hostile. It fails on any wrong result, and shows the memory.
import { deepStrictEqual } from "node:assert";
import { fileURLToPath } from "node:url";
import { scratchFolder } from "../tests/support/paths.mjs";
import { serve } from "../tests/support/processes.mjs";

const RUNS = Number(process.env.SOAK_RUNS ?? 100_000);
const CLIENTS = 64;
const SAMPLES = 10;

/** Each result depends on its run's own number, so a crossed one shows. */
const HONEST = [
  (n) => [`return input + ${n}`, 2 * n],
  (n) => ["return (await codemode.echo({ n: input })).n", n],
  (n) => [
    "return Promise.all([0, 1, 2].map(async (i) => (await codemode.echo({ n: input + i })).n))",
    [n, n + 1, n + 2],
  ],
  (n) => ["const seen = globalThis.mark; globalThis.mark = input; return [seen ?? null, input]", [null, n]],
  (n) => ["try { await codemode.missing({}) } catch (error) { return error.code + input }", `unknown_tool${n}`],
];
const HOSTILE = [
  ["for (;;);", "timeout"],
  ["const all = []; for (;;) all.push(new Uint8Array(1 << 20))", "out_of_memory"],
  ["const f = () => f() + 1; return f()", "trap"],
  ["await new Promise(() => {})", "stalled"],
  ["return (((", "compile_error"],
];

const tools = fileURLToPath(new URL("soak-tools.mjs", import.meta.url));
const server = await serve(["--tools", tools, "--state", scratchFolder(), "--timeout-ms", "500"], {
  timeout: undefined,
});
// A line for each run would otherwise pile up here.
server.child.stderr.removeAllListeners("data").resume();

async function execute(code, input) {
  const params = { name: "code_execute", arguments: { code, input } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const response = await fetch(server.url, { method: "POST", body, headers: { "content-type": "application/json" } });
  return JSON.parse((await response.json()).result.content[0].text);
}

const samples = {};
const started = performance.now();
let next = 0;

async function client() {
  while (next < RUNS) {
    const n = ++next;
    if (n % 100 === 50) {
      const [code, error] = HOSTILE[Math.floor(n / 100) % HOSTILE.length];
      deepStrictEqual((await execute(code, n)).errorDetails?.error, error);
    } else {
      const [code, result] = HONEST[n % HONEST.length](n);
      deepStrictEqual(await execute(code, n), { stdout: "", result });
    }
    if (n % (RUNS / SAMPLES) === 0) {
      const { result } = await execute("return codemode.residentBytes()");
      samples[n] = { seconds: Math.round((performance.now() - started) / 1000), "server MB": Math.round(result / 1e6) };
    }
  }
}

try {
  await Promise.all(Array.from({ length: CLIENTS }, client));
  console.log(`${RUNS} runs from ${CLIENTS} clients, one in a hundred hostile: every result was right.`);
} finally {
  console.table(samples);
  await server.stop();
}
