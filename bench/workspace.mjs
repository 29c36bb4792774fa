// What an update and a merge cost in a library of 10,000 modules, against one of 1,000.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createBelljar } from "belljar";

const SIZES = [1_000, 10_000];
const PACKAGE_MODULES = 10;
const WARM_UP_ROUNDS = 20;
const TIMED_ROUNDS = 51;
const TARGET_RATIO = 1.5;

const HUB = "/** Keeps a number in range. */\nexport const clamp = (x: number): number => Math.min(x, 1e9);\n";

/** Eight modules that each import the hub and the one before, an index, and a module of tests. */
function* packageFiles(number) {
  const [folder, last] = [`packages/p${number}`, PACKAGE_MODULES - 3];
  for (let at = 0; at <= last; at++) {
    const before = at > 0 ? `import { step${at - 1} as before } from "./step${at - 1}.ts";` : "const before = Number;";
    const content = `import { clamp } from "lib/hub";
${before}

export const REVISION = 0;

/** Step ${at} of package ${number}. */
export function step${at}(x: number): number {
  return clamp(before(x) + 1);
}
`;
    yield { path: `${folder}/step${at}.ts`, content };
  }
  yield { path: `${folder}/index.ts`, content: `// Package ${number}.\nexport * from "./step${last}.ts";\n` };
  const content = `import assert from "node:assert/strict";
import { step${last} } from "./index.ts";
export const testSteps = () => assert.equal(step${last}(${number}), ${number + last + 1});
`;
  yield { path: `${folder}/steps.test.ts`, content };
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function library(size) {
  const state = mkdtempSync(join(tmpdir(), "belljar-bench-"));
  process.once("exit", () => rmSync(state, { recursive: true, force: true }));
  const [jar, packages] = [await createBelljar({ state, workspace: true }), size / PACKAGE_MODULES];
  const files = Array.from({ length: packages }, (_, number) => [...packageFiles(number)]).flat();
  const imported = await timed(async () => {
    const { report, skipped } = await jar.workspace.import([{ path: "lib/hub.ts", content: HUB }, ...files], "Import");
    assert.deepEqual([skipped, report.split("\n").at(-1)], [[], `${packages} tests passed.`]);
  });
  const call = async (name, args, expected) => {
    const params = { name: `workspace_${name}`, arguments: args };
    const { result } = await jar.message({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    assert.match(result.content[0].text, expected);
  };
  const times = { edit: [], update: [], merge: [] };
  const round = async (number) => {
    const edit = { path: `packages/p${(number * 37) % packages}/step3.ts`, old: "REVISION = 0", new: "REVISION = 1" };
    times.edit.push(await timed(() => call("edit", edit, /^Wrote/)));
    times.update.push(await timed(() => call("update", {}, /changed: REVISION/)));
    times.merge.push(await timed(() => call("merge", { approved: true, message: "Revise" }, /\n1 test passed/)));
  };
  return { jar, imported, times, round };
}

const [small, large] = [await library(SIZES[0]), await library(SIZES[1])];
// Taking turns spreads the machine's other load over both.
for (let round = 0; round < WARM_UP_ROUNDS + TIMED_ROUNDS; round++) {
  await small.round(round);
  await large.round(round);
}
await Promise.all([small.jar.close(), large.jar.close()]);

const median = (times) => times.slice(WARM_UP_ROUNDS).sort((a, b) => a - b)[TIMED_ROUNDS >> 1];
const row = (...cells) => console.log(cells.map((cell, at) => (at ? cell.padStart(15) : cell.padEnd(8))).join(""));
const compare = (name, times) =>
  row(name, ...times.map((ms) => `${ms.toFixed(1)} ms`), (times[1] / times[0]).toFixed(2));

console.log(
  `SQLite on disk; median of ${TIMED_ROUNDS}, but for the import. Target: a ratio of at most ${TARGET_RATIO}`,
);
row("", ...SIZES.map((size) => `${size} modules`), "ratio");
for (const name of Object.keys(small.times)) {
  const medians = [small, large].map(({ times }) => median(times[name]));
  compare(name, medians);
  if (medians[1] / medians[0] > TARGET_RATIO) process.exitCode = 1;
}
compare("import", [small.imported, large.imported]);
