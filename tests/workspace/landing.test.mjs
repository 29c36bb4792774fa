// What a merge refuses, which tests it runs, and conflicts. Each test has a folder of the library to itself.
import assert from "node:assert/strict";
import { test } from "node:test";
import { readOnly } from "../support/jars.mjs";
import { request } from "../support/rpc.mjs";
import { LANDING, openWorkspace, testing, textOf } from "./sessions.mjs";

const [noted, written] = [[], []];
const writing = { execute: (args) => written.push(args) };
const tools = {
  note: readOnly(({ name }) => noted.push(name)),
  peek: readOnly(() => 1),
  allowed: writing,
  asked: writing,
};
const { jar, begin } = await openWorkspace({ tools, allow: ["allowed"], ask: ["asked", "peek"] });
const landings = async () => (await jar.workspace.history()).length;

test("a merge needs the user's word, a message and committed work", async () => {
  const [session, before] = [await begin(), await landings()];
  assert.match(await session.refused("merge", LANDING), /has no work that main lacks/);
  await session.write({ "refused/a.ts": "" });
  assert.match(await session.refused("merge", LANDING), /not committed: refused\/a.ts.*Nothing landed/);
  await session.ok("update");
  for (const [args, why] of [
    ...[undefined, false, "true", 1].map((approved) => [{ approved }, /Only the user can tell you to land/]),
    ...[undefined, "", " \n"].map((message) => [{ message }, /Give a `message`/]),
    [{ branch: "agent/none" }, /agent\/none does not exist/],
    [{ branch: "main" }, /can't switch to main/],
  ]) {
    assert.match(await session.refused("merge", { ...LANDING, ...args }), why);
  }
  assert.equal(await landings(), before);
});

test("a success and the history name what changed, without the code", async () => {
  const session = await begin();
  const answer = await session.land({ "named/a.ts": `export const a = "BODY";\n${testing("assert.ok(a)")}` });
  const entry = /#\d+ \S+ from agent\/\d+: A change\nfiles: named\/a.ts\nnew: a \(named\/a\), testIt \(named\/a\)/;
  assert.match(answer, new RegExp(`^Landed on main as ${entry.source}\n1 test passed.$`));
  assert.match(await session.ok("history", { limit: 1 }), new RegExp(`^${entry.source}$`));
  assert.match(await session.ok("status"), /Your branch: \S+ \(no changes\)/);
});

test("only the tests that a change reaches run", async () => {
  const noting = (name, imports) => testing(`await codemode.note({ name: "${name}" })`, imports);
  const session = await begin();
  const ranFor = (files) => {
    noted.length = 0;
    return session.land(files).then(() => noted.toSorted());
  };
  const library = {
    "reach/base.ts": "export const n = 1",
    "reach/data.json": "1",
    "reach/index.ts": `export * from "./base.js"; import "./data.json"`,
    "reach/direct.ts": noting("direct", `import "./base"`),
    "reach/test/far.ts": noting("far", `import "../index.ts"`),
    "reach/lazy.ts": noting("lazy", `const load = () => import("reach/base")`),
    "reach/apart.ts": noting("apart", `import type { N } from "./base"`),
  };
  assert.deepEqual(await ranFor(library), ["apart", "direct", "far", "lazy"]);
  assert.deepEqual(await ranFor({ "reach/base.ts": "export const n = 2" }), ["direct", "far", "lazy"]);
  assert.deepEqual(await ranFor({ "reach/data.json": "2" }), ["far"]);
  assert.deepEqual(await ranFor({ "reach/direct.ts": noting("direct") }), ["direct"]);
  assert.deepEqual(await ranFor({ "reach/base.ts": "export const n = 3" }), ["far", "lazy"]);
});

test("a failure shows only what failed, and nothing lands", async () => {
  const [session, before] = [await begin(), await landings()];
  const answer = await session.failToLand({
    "failing/a.ts": `${testing("assert.equal(1 + 1, 3)")}export const testFine = () => console.log("noise"), testData = 1`,
    "failing/b.ts": `export function testStray() { Promise.reject(new Error("stray")) }\nexport function testFine() {}`,
    "failing/c.ts": `throw new Error("at the top");\nexport function testA() {}\nexport function testB() {}`,
    "failing/d.ts": "export const testStalls = () => new Promise(() => {})",
  });
  const lines = answer.split("\n");
  assert.equal(lines.length, 6, answer);
  assert.deepEqual([lines[0], lines[5]], ["4 tests failed:", "Nothing landed."]);
  assert.match(lines[1], /^failing\/a.ts: testIt: AssertionError: Expected 2 to equal 3 \(at failing\/a.ts:3:\d+\)$/);
  assert.match(lines[2], /^failing\/b.ts: testStray: .*stray/);
  assert.match(lines[3], /^failing\/c.ts: .*at the top/);
  assert.match(lines[4], /^failing\/d.ts: testStalls: .*nothing can settle/);
  assert.equal(await landings(), before);
});

test("a change that breaks an importer does not land, though that has no test", async () => {
  const session = await begin();
  await session.land({ "users/a.ts": "export const a = 1", "users/b.ts": `export { a } from "./a"` });
  assert.match(await session.failToLand({ "users/a.ts": "export const z = 1" }), /b.ts:1: users\/a.ts has no export a/);
  assert.match(await session.failToLand({ "users/a.ts": null }), /users\/b.ts:1: there is no module/);
  assert.match(await session.land({ "users/b.ts": null }), /gone: a \(users\/a\), a \(users\/b\)/);
});

test("a test can call no tool that writes or asks", async () => {
  for (const name of ["allowed", "asked", "peek"]) {
    const answer = await (await begin()).failToLand({ "writes/a.ts": testing(`await codemode.${name}({})`) });
    assert.match(answer, new RegExp(`does not allow ${name} \\(tests can call only read-only tools`));
  }
  assert.deepEqual(written, []);
});

test("the tests of a nested merge stay within its manifest", async () => {
  const session = await begin();
  await session.commit({ "nested/a.ts": testing("await codemode.note({})") });
  const input = request("tools/call", { name: "workspace_merge", arguments: { ...LANDING, session: session.branch } });
  const manifest = { name: "narrow", calls: ["belljar.mcp.message"] };
  const { result } = await jar.execute(
    { code: `codemode.callTool("belljar.mcp.message", input)`, input },
    { manifest },
  );
  assert.match(textOf(result.result), /the manifest of narrow does not list it/);
});

test("a runaway test is named, and the session goes on", async (t) => {
  const session = await (
    await openWorkspace({ limits: { timeoutMs: 300, memoryPages: 256 }, isolation: "inline" }, t)
  ).begin();
  const answer = await session.failToLand({
    "spin.ts": "export function testFine() {}\nexport function testSpins() { for (;;); }",
    "grow.ts": "export function testGrows() { for (const all = []; ; ) all.push(new Uint8Array(1 << 20)) }",
  });
  assert.match(answer, /^2 tests failed:\ngrow.ts: testGrows: .*memory.*\nspin.ts: testSpins: WASM_TIMEOUT.*\nNothing/);
  assert.match(await session.land({ "spin.ts": "export function testFine() {}", "grow.ts": null }), /1 test passed/);
});

const lines = (first, last) => `export const a = ${first};\n\n\n\nexport const z = ${last};\n`;
const BASE = lines(1, 1);

/** Two sessions that both know `path` as `base`. The second has then landed `theirs`. */
async function overtaken(path, base, theirs) {
  const other = await begin();
  if (base !== null) await other.land({ [path]: base });
  const session = await begin();
  await other.land({ [path]: theirs });
  return session;
}

for (const [kind, base, mine, theirs, markers, resolved] of [
  ["one line", BASE, lines(2, 1), lines(3, 1), /<<< yours\n.*2;\n=======\n.*3;\n>>>>>>> main/, lines(5, 1)],
  ["both new", null, "// mine", "// theirs", /yours\n\/\/ mine\n=======\n\/\/ theirs\n/, "// both\n"],
  ["deleted here, then again", BASE, null, lines(3, 1), /yours: deleted/, null],
  ["deleted here, then kept", BASE, null, lines(3, 1), /yours: deleted/, lines(4, 1)],
  ["deleted there, then restored", BASE, lines(2, 1), null, /main: deleted/, lines(2, 1)],
]) {
  test(`a conflict: ${kind}`, async () => {
    const path = `conflict/${kind}.ts`;
    const session = await overtaken(path, base, theirs);
    const before = await landings();
    const answer = await session.failToLand({ [path]: mine });
    assert.match(answer, new RegExp(`^Conflict in ${path}:[\\s\\S]*${markers.source}[\\s\\S]*Nothing landed`));
    assert.match(await session.view(path), markers);
    assert.match(await session.refused("update"), /still has conflict markers/);
    assert.match(await session.refused("merge", LANDING), /not committed/);
    assert.equal(await landings(), before);
    await session.land({ [path]: resolved });
    assert.equal(await jar.workspace.view(path).catch(() => null), resolved);
  });
}

test("while a conflict stands, programs see the committed file; taking main's side leaves no work", async () => {
  const session = await overtaken("standing/a.ts", BASE, lines(3, 1));
  await session.failToLand({ "standing/a.ts": lines(2, 1) });
  assert.equal(await session.run(`import { a } from "standing/a"; a`), 2);
  await session.ok("edit", { path: "standing/a.ts", old: "<<<<<<< yours\nexport const a = 2;\n=======\n", new: "" });
  assert.match(await session.refused("update"), /still has conflict markers/);
  await session.ok("edit", { path: "standing/a.ts", old: ">>>>>>> main\n", new: "" });
  await session.ok("update");
  assert.match(await session.ok("status"), /Your branch: \S+ \(no changes\)/);
});

test("changes to different lines merge, and the tests see the merged file", async () => {
  const session = await overtaken("clean/a.ts", BASE, lines(1, 3));
  const check = testing("assert.deepEqual([a, z], [2, 3])", `import { a, z } from "./a"`);
  assert.match(await session.land({ "clean/a.ts": lines(2, 1), "clean/test.ts": check }), /1 test passed/);
  assert.equal(await jar.workspace.view("clean/a.ts"), lines(2, 3));
  await session.land({ "clean/a.ts": lines(2, 1).replace("\n\n", "\n\n// Again.\n") });
  assert.match(await jar.workspace.view("clean/a.ts"), /z = 3/, "a session never undoes what it has not seen");
});

test("a session that has read main's version may replace it", async () => {
  const session = await overtaken("read/a.ts", BASE, lines(3, 1));
  assert.equal(await session.view("read/a.ts"), lines(3, 1));
  await session.land({ "read/a.ts": lines(2, 1) });
  assert.equal(await jar.workspace.view("read/a.ts"), lines(2, 1));
});

test("the same change on both sides lands nothing twice", async () => {
  const [first, second] = [await begin(), await begin()];
  await second.commit({ "same/a.ts": BASE });
  await first.land({ "same/a.ts": BASE });
  assert.match(await second.ok("merge", LANDING), /main has all of this already/);
  assert.match(await second.ok("status"), /Your branch: \S+ \(no changes\)/);
});

test("a new extension merges with a change to the old file", async () => {
  const other = await begin();
  await other.land({ "renamed/a.js": BASE });
  const session = await begin();
  await session.ok("patch", { patch: "--- a/renamed/a.js\n+++ b/renamed/a.ts\n" });
  await other.land({ "renamed/a.js": lines(3, 1) });
  await session.land();
  assert.deepEqual([await session.view("renamed"), await session.view("renamed/a.ts")], ["renamed/a.ts", lines(3, 1)]);
});

test("another session can land a branch, but leaves its conflicts to it", async () => {
  const [author, later] = [await overtaken("others/a.ts", BASE, lines(3, 1)), await begin()];
  await author.commit({ "others/a.ts": lines(2, 1) });
  const merge = { ...LANDING, branch: author.branch };
  assert.match(await later.refused("merge", merge), new RegExp(`Nothing landed.*pass session: "${author.branch}"`));
  assert.equal(await author.view("others/a.ts"), lines(2, 1));
  await author.commit({ "others/a.ts": lines(1, 2) });
  await author.write({ "others/draft.ts": "" });
  await later.ok("merge", merge);
  assert.equal(await jar.workspace.view("others"), "others/a.ts");
  assert.equal(await jar.workspace.view("others/a.ts"), lines(3, 2));
});
