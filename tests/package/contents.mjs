import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { inProject } from "./project.mjs";

const PACKAGE = inProject("node_modules", "belljar");

/** No file spells out these names: npm reads them, a person does, or the code puts the name together. */
const STARTING_POINTS = [
  ...["package.json", "README.md", "LICENSE-APACHE", "LICENSE-MIT", "wrangler.compiler.toml"],
  ...["dist/node-sandbox-worker.js", "dist/node-compiler-worker.js", "dist/NOTICES.md"],
];

test("the package holds no file that nothing in it leads to", () => {
  const files = readdirSync(PACKAGE, { recursive: true }).filter((path) => statSync(join(PACKAGE, path)).isFile());
  const reached = new Set(STARTING_POINTS);
  for (const path of reached) {
    if (/\.(md|wasm|bin)$/.test(path)) continue;
    const text = readFileSync(join(PACKAGE, path), "utf8").replace(/"!dist\/.*"/g, "");
    const isNamed = (file) =>
      [basename(file), basename(file).replace(/\.d\.ts$/, ".js")].some((it) => text.includes(it));
    for (const file of files) if (!reached.has(file) && isNamed(file)) reached.add(file);
  }
  assert.deepEqual(
    files.filter((file) => !reached.has(file)),
    [],
  );
});

test("the package passes on the licences of what is built into it", () => {
  const notices = readFileSync(join(PACKAGE, "dist", "NOTICES.md"), "utf8");
  for (const words of ["Fabrice Bellard", "\nwasmi ", "\noxc_parser ", "\nbinaryen ", "\n@codemirror/view "]) {
    assert.ok(notices.includes(words), words);
  }
});
