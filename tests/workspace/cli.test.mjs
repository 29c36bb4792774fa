// `belljar workspace`, on a small TypeScript project. The tests follow one another.
import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { scratchFolder } from "../support/paths.mjs";
import { belljar } from "../support/processes.mjs";
import { openWorkspace } from "./sessions.mjs";

const MATH =
  "import type { Money } from './types.js';\n\nexport function double(m: Money): Money {\n\treturn m * 2;\n}\n";
const PROJECT = {
  "package.json": '{ "name": "money", "type": "module" }',
  "README.md": "\ufeff# Money\r\n",
  "src/types.ts": "export type Money = number;\n",
  "src/math.ts": MATH,
  "src/math.js": "export const compiled = true;\n",
  "src/index.ts": "export * from './math.js';\nexport type { Money } from './types.js';\n",
  "src/wide.ts": Buffer.from("\ufeffexport const name = 'é';\n", "utf16le"),
  "src/save.ts": "import { writeFileSync } from 'node:fs';\nexport const save = writeFileSync;\n",
  "src/main.ts": "import { save } from './save.js';\nsave();\n",
  "test/math.test.ts": `import assert from "node:assert/strict";\nimport { double } from "../src/math.ts";
export function testDouble(): void {\n  assert.equal(double(2), 4);\n}\n`,
  "logo.png": Buffer.from([0x89, 0xff]),
  ".env": "SECRET=1",
  "node_modules/left-pad/index.js": "module.exports = 1",
};

function folderOf(files) {
  const folder = scratchFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

const state = scratchFolder();
const { jar, begin } = await openWorkspace({ state });

async function workspace(args, expectedCode = 0) {
  const ended = await belljar(["workspace", ...args, "--state", state]);
  assert.equal(ended.code, expectedCode, ended.stderr);
  return ended;
}

test("an import whose tests fail lands nothing, and says what it left out", async () => {
  const { stderr } = await workspace(["import", folderOf({ ...PROJECT, "src/math.ts": MATH.replace("2", "3") })], 1);
  assert.match(
    stderr,
    /left out src\/save.ts[\s\S]*testDouble: AssertionError: Expected 6 to equal 4.*\nNothing landed/,
  );
  assert.deepEqual(await jar.workspace.history(), []);
});

test("an import lands what can run here, and names the rest", async () => {
  const folder = folderOf(PROJECT);
  symlinkSync(join(folder, "README.md"), join(folder, "link.md"));
  const { stdout, stderr } = await workspace(["import", folder, "-m", "Bring in money"]);
  assert.match(stdout, /^Landed on main as #1 \S+: Bring in money\n[\s\S]*\n1 test passed.\n$/);
  const leftOut = [...stderr.matchAll(/left out ([^:]+)/g)].map(([, path]) => path).sort();
  assert.deepEqual(leftOut, ["link.md", "logo.png", "src/main.ts", "src/math.js", "src/save.ts"]);
  assert.equal(await jar.workspace.view(), "README.md\npackage.json\nsrc/\ntest/");
  assert.equal((await workspace(["view", "README.md"])).stdout, PROJECT["README.md"]);
  const code = `import { double } from "src"; import { name } from "src/wide"; [double(21), name]`;
  assert.deepEqual((await jar.execute({ code })).result, [42, "é"]);
});

test("a branch is listed, viewed, compared and landed", async () => {
  const session = await begin("agent/a");
  const [math, added] = [MATH.replace("m * 2", "m + m"), "export const rate = 1;\n"];
  await session.commit({ "src/math.ts": math, "src/rate.ts": added, "src/wide.ts": null });
  assert.equal((await workspace(["branches"])).stdout, "main\nagent/a  3 committed  0 in scratch\n");
  assert.equal((await workspace(["view", "src/math.ts", "--branch", "agent/a"])).stdout, math);

  const [{ stdout: patch }, copier] = [await workspace(["diff", "agent/a"]), await begin()];
  await copier.ok("patch", { patch });
  assert.deepEqual(await jar.workspace.diff(copier.branch), await jar.workspace.diff("agent/a"));

  assert.match((await workspace(["land", "agent/a", "-m", "Add"])).stdout, /#2 \S+ from agent\/a: Add/);
  assert.equal(await jar.workspace.view("src/math.ts"), math);
});

test("a revert is a new landing, which must merge and pass too", async () => {
  assert.match((await workspace(["revert", "1"], 1)).stderr, /Conflict in src\/math.ts[\s\S]*Nothing landed/);
  await workspace(["revert"]);
  assert.equal(await jar.workspace.view("src/math.ts"), MATH);
  const { stdout } = await workspace(["history"]);
  assert.match(
    stdout,
    /^#3 \S+: Revert #2: Add\n.*\n {2}new: name \(src\/wide\)\n.*double.*\n.*rate.*\n#2 [\s\S]*\n#1 /,
  );
});

test("bad usage is 2, and what does not exist is 1", async () => {
  for (const [args, code, why] of [
    [["merge"], 2, /one of: import DIR/],
    [["land", "agent/a"], 2, /land BRANCH -m TEXT/],
    [["import", join(state, "none")], 2, /Could not read/],
    [["diff", "agent/typo"], 1, /There is no branch agent\/typo/],
  ]) {
    assert.match((await workspace(args, code)).stderr, why);
  }
  await assert.rejects(jar.workspace.view("", { branch: "agent/typo" }), /There is no branch/);
  await assert.rejects(jar.workspace.revert(99), /There is no landing #99/);
  await assert.rejects(jar.workspace.import([{ path: ".", content: "" }], "Odd"), /needs an extension/);
});
