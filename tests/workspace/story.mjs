// One story through all that a workspace does. A host gives `open({ branch, person })`, which begins a session, and
// `operator`, with `import(files)`, `branches()`, `view(path)`, `history()` and `revert()`. It may have a `mirror`.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../workerd/client.mjs";

const MATH = `/** Multiplies a number by itself. */
export function square(x: number): number {
  return x * x;
}

export const UNIT = "cm";
`;
const MATH_TEST = `import assert from "node:assert/strict";
import { square } from "../lib/math.ts";
export const testSquare = () => assert.equal(square(3), 9);
export const testZero = () => assert.equal(square(0), 0);
`;
const SQUARE = 'import { square } from "lib/math"; return square(7)';

export async function story(t, { open, operator, mirror, canAsk = true }, { gate, writes }) {
  const asked = [];
  let action = "decline";
  const person = (message) => asked.push(message) && { action, content: {} };
  const [a, b, c] = await Promise.all([open({ branch: "agent/a" }), open({}), open({ person })]);
  const onMain = async (path, content) => {
    assert.equal(await operator.view(path), content);
    const file = mirror && join(mirror, path);
    if (file)
      await eventually(`the mirror's ${path}`, () => existsSync(file) && readFileSync(file, "utf8") === content);
  };
  const newest = () => b.does("history", { limit: 1 });

  await t.test("an imported project's tests run", async () => {
    const test = 'import assert from "node:assert/strict";\nimport { shout } from "../src/text.ts";\n';
    const report = await operator.import({
      "src/text.ts": "export const shout = (text: string) => text.toUpperCase();\n",
      "test/text.test.ts": `${test}export const testShout = () => assert.equal(shout("a"), "A");\n`,
    });
    assert.match(report, /#1 .*1 test passed/s);
    assert.equal(await c.run('import { shout } from "src/text"; return shout("hi")'), "HI");
  });

  await t.test("sessions work apart", async () => {
    assert.equal(a.branch, "agent/a");
    for (const { branch } of [b, c]) assert.match(branch, /^session\/\d{4}-\d\d-\d\d-\w{6}$/);
    assert.notEqual(b.branch, c.branch);
    await a.does("write", { path: "lib/math.ts", content: MATH.replace("x * x", "x + x").replace("cm", "m") });
    await a.does("edit", { path: "lib/math.ts", old: "x + x", new: "x * x" });
    const patch =
      '--- a/lib/math.ts\n+++ b/lib/math.ts\n@@ -6 +6 @@\n-export const UNIT = "m";\n+export const UNIT = "cm";\n';
    await a.does("patch", { patch });
    assert.deepEqual(
      [await a.view("lib/math.ts"), await a.view("lib"), await a.run(SQUARE)],
      [MATH, "lib/math.ts", 49],
    );
    assert.match(await a.commit({ "test/math.test.ts": MATH_TEST }), /new: .*square \(lib\/math\)/);
    assert.match(await a.does("code_search", { query: "multiplies" }), /by itself.*square\(x: number\): number/);
    assert.doesNotMatch(await b.does("code_search", { query: "multiplies" }), /square/);
    assert.match(await b.fails("code_execute", { code: SQUARE }), /no module/);
    assert.equal(await operator.view(""), "src/\ntest/");
    assert.ok(!(mirror && existsSync(join(mirror, "lib"))));
    assert.match(await b.on("main").fails("write", { path: "a.ts", content: "" }), /can't switch to main/);
  });

  await t.test("a landing needs the user's word and a message", async () => {
    assert.match(await a.fails("merge", { message: "Add square" }), /Only the user/);
    assert.match(await a.fails("merge", { approved: true }), /message/);
    const answer = await a.merge("Add square");
    assert.match(answer, /#2 .*Add square.*square \(lib\/math\).*2 tests passed/s);
    assert.doesNotMatch(answer, /x \* x/);
    assert.match(await newest(), /from agent\/a: Add square.*new: .*square/s);
    assert.equal(await b.run(SQUARE), 49);
    await onMain("lib/math.ts", MATH);
  });

  await t.test("a person is asked, where there is one", async () => {
    await c.commit({ "lib/c.ts": "export const c = 1;\n" });
    if (canAsk) {
      await c.failsToMerge();
      assert.match(asked.join(), /workspace_merge.*lib\/c\.ts/s);
      assert.match(await newest(), /^#2 /);
    }
    action = "accept";
    assert.match(await c.merge("Add c"), /#3 .*0 tests passed/s);
    assert.equal(asked.length, canAsk ? 2 : 0);
  });

  await t.test("a failing test, or one that writes, lands nothing", async () => {
    await b.does("edit", { path: "lib/math.ts", old: "x * x", new: "x * 2" });
    assert.match(
      await b.commit({ "test/w.ts": "export const testWrites = () => codemode.gate.write({});" }),
      /changed: square/,
    );
    const failure = await b.failsToMerge();
    assert.match(failure, /2 tests failed.*testSquare.*testWrites.*Nothing landed/s);
    assert.doesNotMatch(failure, /testZero|testShout/);
    assert.deepEqual(writes, []);
    await onMain("lib/math.ts", MATH);
    await b.does("edit", { path: "lib/math.ts", old: "x * 2", new: "x ** 2" });
    assert.match(await b.commit({ "test/w.ts": null }), /gone: testWrites/);
  });

  await t.test("different lines merge, and the same line conflicts", async () => {
    await c.view("lib/math.ts");
    await a.land({ "lib/math.ts": MATH.replace("cm", "mm") });
    await b.merge("Use a power");
    const merged = MATH.replace("cm", "mm").replace("x * x", "x ** 2");
    await onMain("lib/math.ts", merged);
    await c.commit({ "lib/math.ts": MATH.replace("cm", "km") });
    assert.match(await c.failsToMerge(), /Conflict in lib\/math\.ts.*"km".*"mm".*Nothing landed/s);
    await onMain("lib/math.ts", merged);
    await c.land({ "lib/math.ts": (await c.view("lib/math.ts")).replace(/<<<<<<< .*\n(.*\n)=======\n.*\n.*\n/, "$1") });
    await onMain("lib/math.ts", merged.replace("mm", "km"));
  });

  await t.test("a background merge outlasts its request, and tests again when main has moved", async () => {
    const slow = gate("story");
    await a.commit({ "lib/slow.ts": slow.test });
    const id = await a.start("Add a slow test");
    await slow.reached();
    const progress = () => b.does("job", { id });
    await eventually("its progress", async () => /is running: testing: 0 of 1/.test(await progress()));
    await b.land({ "lib/quick.ts": "export const quick = 1;\n" });
    slow.open();
    assert.match(await b.does("job", { id, wait: true }), /is done.*#8 .*Add a slow test/s);
    assert.equal(slow.visits, 2);
    await onMain("lib/slow.ts", slow.test);
    await a.commit({ "lib/bad.ts": 'export function testBad() { throw new Error("no good"); }' });
    assert.match(await b.fails("job", { id: await a.start("Fail"), wait: true }), /failed.*no good.*Nothing landed/s);
    await a.commit({ "lib/bad.ts": null });
  });

  await t.test("a later session lands an earlier one's branch, and only empty unnamed ones go", async () => {
    await b.commit({ "lib/left.ts": "export const left = 1;\n" });
    assert.ok((await operator.branches()).includes(c.branch));
    await Promise.all([a.end(), b.end(), c.end()]);
    assert.deepEqual(await operator.branches(), [a.branch, b.branch]);
    const later = await open({});
    assert.equal((await later.does("status")).split("lacks:\n")[1], `${b.branch} (committed: lib/left.ts)`);
    await later.merge("Land what was left", { branch: b.branch });
    await onMain("lib/left.ts", "export const left = 1;\n");
    assert.match(await later.does("status"), /No other branch/);
    assert.deepEqual(await operator.branches(), [a.branch, later.branch]);
  });

  await t.test("a revert is a new landing", async () => {
    await operator.revert();
    assert.match(await operator.history(), /Revert #9: Land what was left.*Add square/s);
    assert.doesNotMatch(await operator.view("lib"), /left/);
    if (mirror) await eventually("the deletion", () => !existsSync(join(mirror, "lib/left.ts")));
  });
}

/** The operator, by the library's methods. */
export const operatorOf = (workspace) => ({
  async import(files) {
    const list = Object.entries(files).map(([path, content]) => ({ path, content }));
    return (await workspace.import(list, "Import")).report;
  },
  branches: async () => (await workspace.branches()).map(({ name }) => name),
  view: (path) => workspace.view(path),
  history: async () => (await workspace.history()).map(({ message }) => message).join("\n"),
  revert: () => workspace.revert(),
});
