// belljar against its peers. Each runs alone, through its public API, and every result is checked.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { root } from "../scripts/lib/run.mjs";

const folder = join(root, "bench", "peers");
if (!existsSync(join(folder, "node_modules"))) {
  execFileSync("npm", ["ci"], { cwd: folder, stdio: "inherit", shell: process.platform === "win32" });
}

const measure = (name) => JSON.parse(execFileSync(process.execPath, [join(root, "bench", "measure.mjs"), name]));
const medians = Object.fromEntries(
  ["belljar inline", "quickjs-emscripten", "belljar worker", "run"].map((name) => [name, measure(name)]),
);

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
