// Times a warm compile of a new 200-line AssemblyScript program against a warm `asc.main` on the same
// program and prelude. Usage: node bench/compile.mjs
import asc from "assemblyscript/asc";
import { readSources } from "../scripts/assemblyscript-prelude.mjs";
import { loadCompiler } from "../tests/compiler/bundle.mjs";

const WARM_UP_ROUNDS = 10;
const TIMED_ROUNDS = 31;
const TARGET_RATIO = 0.5;
const HELPERS = 15;

/** 200 lines that no other round has: 15 helpers of 12 lines, and a `main` of 20 that uses each. */
function program(round) {
  const names = Array.from({ length: HELPERS }, (_, i) => `summary${round}_${i}`);
  const helper = (name, i) => `function ${name}(rows: Json): Json {
  let total: f64 = 0;
  const names = Json.array();
  for (let i = 0; i < rows.length; i++) {
    const row = rows.at(i);
    if (row.has("price") && row.get("price").num > ${round + i}) {
      total += row.get("price").num * ${i + 1};
      names.push(Json.string(row.get("name").str + "-${name}"));
    }
  }
  return Json.object().set("total", Json.number(total)).set("names", names);
}`;
  return `${names.map(helper).join("\n")}
export function main(run: Run): void {
  if (run.start) { run.query("rows", "shop.list", run.input); return; }
  const result = Json.array();
${names.map((name) => `  result.push(${name}(run.output));`).join("\n")}
  print("rows: " + run.output.length.toString()); run.finish(result);
}`;
}

const { compileAssemblyScript } = await loadCompiler();
Object.assign(asc.libraryFiles, readSources("belljar:assemblyscript-prelude"));

async function withBelljar(source) {
  const { error } = await compileAssemblyScript(source);
  if (error) throw new Error(error);
}

async function withAscMain(source) {
  const files = { "code.ts": source, "entry.ts": 'export * from "belljar/entry";' };
  const flags = "--outFile out.wasm --exportStart start --enable simd --use abort=~lib/belljar/fail/abortRun";
  const { error, stderr } = await asc.main(["entry.ts", ...flags.split(" ")], {
    readFile: (name) => files[name] ?? null,
    writeFile() {},
    listFiles: () => [],
  });
  if (error) throw new Error(stderr.toString());
}

async function milliseconds(compile, source) {
  const start = performance.now();
  await compile(source);
  return performance.now() - start;
}

const median = (times) => times.slice(WARM_UP_ROUNDS).sort((a, b) => a - b)[TIMED_ROUNDS >> 1];

// Taking turns spreads the machine's other load over both.
const belljarTimes = [];
const ascTimes = [];
for (let round = 0; round < WARM_UP_ROUNDS + TIMED_ROUNDS; round++) {
  belljarTimes.push(await milliseconds(withBelljar, program(round)));
  ascTimes.push(await milliseconds(withAscMain, program(round)));
}

const ratio = median(belljarTimes) / median(ascTimes);
console.log(`${program(0).split("\n").length} lines, median of ${TIMED_ROUNDS}`);
console.log(`belljar   ${median(belljarTimes).toFixed(1)} ms`);
console.log(`asc.main  ${median(ascTimes).toFixed(1)} ms`);
console.log(`ratio     ${ratio.toFixed(2)} (target: at most ${TARGET_RATIO})`);
if (ratio > TARGET_RATIO) process.exitCode = 1;
