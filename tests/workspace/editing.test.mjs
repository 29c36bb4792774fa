// Scratch files, as models really change them, and committing them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openWorkspace } from "./sessions.mjs";

const { begin } = await openWorkspace();

const TEXT = "one\ntwo\n\nthree\nfour\n";
const CHANGED = { "a.txt": "one\n2\n\nthree\nfour\n" };
const HEAD = "--- a/a.txt\n+++ b/a.txt\n";
const PLAIN = `${HEAD}@@ -1,4 +1,4 @@\n one\n-two\n+2\n \n three\n`;
const TWINS = "function a() {\n  return 1;\n}\nfunction b() {\n  return 1;\n}\n";
const SECOND_TWIN = { "a.txt": TWINS.replace(/1(?=;\n}\n$)/, "2") };
const RENAME = "diff --git a/b.txt b/c d.txt\nsimilarity index 100%\nrename from b.txt\nrename to c d.txt\n";

/** Each has a patch, the files after it (`null` if gone), and the first content of a.txt if that is not `TEXT`. */
const PATCHES = {
  "a plain diff": [PLAIN, CHANGED],
  "wrong numbers and counts": [PLAIN.replace("-1,4 +1,4", "-70,1 +3,99"), CHANGED],
  "no numbers": [PLAIN.replace("-1,4 +1,4", "..."), CHANGED],
  "no @@ line": [`${HEAD}-two\n+2`, CHANGED],
  "an empty line that lost its space": [PLAIN.replace("\n \n", "\n\n"), CHANGED],
  "CRLF and a byte order mark in the patch": [`\ufeff${PLAIN.replaceAll("\n", "\r\n")}`, CHANGED],
  "a line of spaces at the end": [`${HEAD}@@\n-two\n+2\n \n   \n`, CHANGED],
  "a fence and prose": [`Here it is:\n\n\`\`\`diff\n${PLAIN}\n\`\`\`\n\n- It changes two.\n`, CHANGED],
  "git's headers": [`diff --git a/a.txt b/a.txt\nindex 12ab..34cd 100644\n${PLAIN}`, CHANGED],
  "dates and no prefixes": ["--- ./a.txt\t2024-01-02 10:00\n+++ a.txt\t2024-01-03\n@@ -2 +2 @@\n-two\n+2\n", CHANGED],
  "hunks out of order": [`${HEAD}@@ -5 +5 @@\n-four\n+4\n@@ -1 +1 @@\n-one\n+1\n`, { "a.txt": "1\ntwo\n\nthree\n4\n" }],
  "an insertion by number": [`${HEAD}@@ -1,0 +2 @@\n+half\n`, { "a.txt": TEXT.replace("two", "half\ntwo") }],
  "a file with CRLF": [PLAIN, { "a.txt": CHANGED["a.txt"].replaceAll("\n", "\r\n") }, TEXT.replaceAll("\n", "\r\n")],
  "other lines keep their ends and spaces": [
    PLAIN,
    { "a.txt": "one  \n2\r\n\nthree\r\nx" },
    "one  \ntwo\n\nthree\r\nx",
  ],
  "a file with a byte order mark": [`${HEAD}@@ -1 +1 @@\n-one\n+1\n`, { "a.txt": "\ufeff1\n" }, "\ufeffone\n"],
  "spaces for tabs": [`${HEAD}@@\n   a\n-  b\n+\tc\n`, { "a.txt": "\ta\n\tc\n" }, "\ta\n\tb\n"],
  "no newline at the end": [`${HEAD}@@ -1 +1 @@\n-a\n+b\n\\ No newline at end of file\n`, { "a.txt": "b" }, "a\n"],
  "a number among equal places": [`${HEAD}@@ -6 +6 @@\n-  return 1;\n+  return 2;\n`, SECOND_TWIN, TWINS],
  "an anchor among equal places": [
    "*** Update File: a.txt\n@@ function b\n-  return 1;\n+  return 2;\n",
    SECOND_TWIN,
    TWINS,
  ],
  "several files, with gaps between them": [
    `${PLAIN}\n\n--- /dev/null\n+++ b/n.txt\n@@ -0,0 +1,3 @@\n+x\n\n+y\n\n--- a/b.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-b\n`,
    { ...CHANGED, "n.txt": "x\n\ny\n", "b.txt": null },
  ],
  "a new file without /dev/null": ["--- a/n.txt\n+++ b/n.txt\n@@ -0,0 +1 @@\n+x\n", { "n.txt": "x\n" }],
  "a rename with a change": [PLAIN.replace("b/a.txt", "b/z.txt"), { "a.txt": null, "z.txt": CHANGED["a.txt"] }],
  "git's bare rename, beside a change": [
    `${RENAME}diff --git a/a.txt b/a.txt\n${PLAIN}`,
    { ...CHANGED, "b.txt": null, "c d.txt": "b\n" },
  ],
  "git's empty file": ["diff --git a/e.txt b/e.txt\nnew file mode 100644\nindex 0000000..e69de29\n", { "e.txt": "" }],
  "the Begin Patch form": [
    "*** Begin Patch\n*** Update File: a.txt\n*** Move to: z.txt\n@@\n-two\n+2\n*** Add File: n.txt\n+x\n*** Delete File: b.txt\n*** End Patch",
    { "a.txt": null, "z.txt": CHANGED["a.txt"], "n.txt": "x\n", "b.txt": null },
  ],
};

for (const [name, [patch, expected, first = TEXT]] of Object.entries(PATCHES)) {
  test(`a patch: ${name}`, async () => {
    const session = await begin();
    await session.write({ "a.txt": first, "b.txt": "b\n" });
    await session.ok("patch", { patch });
    for (const [path, content] of Object.entries(expected)) {
      if (content === null) assert.match(await session.refused("view", { path }), /There is no file/);
      else assert.equal(await session.view(path), content);
    }
  });
}

test("a patch that fails anywhere changes nothing, and says why", async () => {
  const session = await begin();
  await session.write({ "a.txt": TEXT, "b.txt": TWINS });
  const B = "--- a/b.txt\n+++ b/b.txt\n";
  for (const [rest, why] of [
    [`${B}@@ -1 +1 @@\n-absent\n+x\n`, /Hunk 1 of b.txt does not fit/],
    [`${B}@@\n-  return 1;\n+x\n`, /more than one place/],
    [`${B}@@ -1 +1 @@\n-function a() {\n+x\n@@ -1 +1 @@\n-function a() {\n+y\n`, /Hunk 2 of b.txt overlaps/],
    [`${B}@@\nfunction a() {\n`, /Line 12 of the patch must start with/],
    ["--- a/b.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-absent\n", /does not fit/],
    ["--- a/none.txt\n+++ b/none.txt\n@@\n-x\n", /There is no file none.txt/],
    ["--- /dev/null\n+++ b/b.txt\n+x\n", /makes b.txt, which exists/],
    ["--- /dev/null\n+++ b/../out.txt\n+x\n", /can't leave the workspace/],
    ["diff --git a/i.png b/i.png\nBinary files a/i.png and b/i.png differ\n", /binary/],
    ["*** Add File: n.txt\n".repeat(501), /limit of 500 changed files/],
  ]) {
    assert.match(await session.refused("patch", { patch: PLAIN + rest }), why);
  }
  assert.match(await session.refused("patch", { patch: "@@ -1 +1 @@\n-one\n+1" }), /names no file/);
  assert.match(await session.refused("patch", { patch: HEAD }), /changes nothing/);
  assert.deepEqual([await session.view("a.txt"), await session.view("b.txt")], [TEXT, TWINS]);
});

test("an edit replaces text that is there exactly once", async () => {
  const session = await begin();
  await session.write({ "lib/a.ts": "// a\r\n// b\r\n// ccc\n// d\n" });
  await session.ok("edit", { path: "./lib/a", old: "a\n// b", new: "$&\n// B" });
  await session.ok("edit", { path: "lib/a.ts", old: "\n// d", new: "" });
  assert.equal(await session.view("lib/a.ts"), "// $&\r\n// B\r\n// ccc\n");
  for (const [old, why] of Object.entries({ "//": /3 times/, cc: /2 times/, e: /is not in/, "": /is empty/ })) {
    assert.match(await session.refused("edit", { path: "lib/a.ts", old, new: "x" }), why);
  }
});

test("a write that can't be made says why", async () => {
  const session = await begin();
  await session.write({ "lib/a.ts": "" });
  for (const [args, why] of [
    [{ path: "../a.ts" }, /can't leave/],
    [{ path: "/a.ts" }, /must be relative/],
    [{ path: "lib\\a.ts" }, /can't hold/],
    [{ path: ".env.ts" }, /hidden/],
    [{ path: "COM3.ts" }, /Windows/],
    [{ path: `${"a".repeat(200)}.ts` }, /too long/],
    [{ path: "lib/math" }, /needs an extension/],
    [{ path: "lib/a.js" }, /would both be imported as lib\/a/],
    [{ path: "lib/a/index.ts" }, /would both be imported as lib\/a/],
    [{ path: "a.txt", content: "x".repeat((256 << 10) + 1) }, /exceeds the limit of 262144/],
    [{ path: "a.json", content: { a: 1 } }, /content must be a string/],
    [{ path: "lib/a.ts", content: undefined }, /content/],
    [{ path: "none.ts", content: null }, /There is no file none.ts/],
    [{ path: "a.ts", text: "" }, /unknown field `text`/],
  ]) {
    assert.match(await session.refused("write", { content: "", ...args }), why);
  }
  assert.equal(await session.view(""), "lib/");
});

test("a file of the largest size is kept whole, however it is escaped", async () => {
  const [session, content] = [await begin(), "\u0001".repeat(256 << 10)];
  await session.commit({ "a.txt": content });
  assert.equal(await session.view("a.txt"), content);
});

test("a view reads a file or lists a folder", async () => {
  const session = await begin();
  assert.equal(await session.view(), "The workspace is empty.");
  await session.write({ "lib/index.ts": "1", "lib/deep/a.ts": "2", "lib/deep/b.ts": "3", "library.md": "4" });
  for (const [path, text] of Object.entries({
    "/": "lib/\nlibrary.md",
    lib: "lib/deep/\nlib/index.ts",
    "lib/deep/": "lib/deep/a.ts\nlib/deep/b.ts",
    "lib/index.ts": "1",
    "lib/deep/a": "2",
  })) {
    assert.equal(await session.view(path), text);
  }
});

test("an update commits all of scratch or none, and names each fault with its line", async () => {
  const session = await begin();
  await session.commit({
    "a.ts": "export const a = 1; export type T = 1",
    "all.ts": `export * from "./a"`,
    "n.md": "",
  });
  for (const [path, content, why] of [
    ["x.ts", "\nexport const = 1", /^x.ts:2:14: /],
    ["x.ts", "let a;\nlet a;", /^x.ts:2:\d+: .*redefinition/],
    ["x.js", "export { nothing }", /^x.js.*nothing/],
    ["x.js", "\nwith (a) {}", /^x.js:2:/],
    ["x.ts", `\nimport z from "zod"; z`, /^x.ts:2: there is no module "zod"/],
    ["x.ts", `import("./none")`, /^x.ts:1: there is no module/],
    ["x.ts", `import { a, b } from "./all"; a + b`, /^x.ts:1: all.ts has no export b\nNothing/],
    ["x.ts", `export { T } from "./a"`, /T in a.ts is a type: say `type T`/],
    ["x.ts", `import "./n.md"`, /n.md is not a module or JSON/],
    ["x.ts", `import { snapshot } from "node:assert"; snapshot()`, /node:assert has no export snapshot/],
    ["x.json", '{\n"a": }', /^x.json:2:6: it is not JSON/],
    ["x.ts", "[".repeat(100_000), /^x.ts: it can't be parsed/],
  ]) {
    await session.write({ [path]: content, "fine.ts": "export default 1" });
    const answer = await session.refused("update");
    assert.match(answer, why);
    assert.match(answer, /Nothing was committed/);
    await session.write({ [path]: null });
  }
  assert.match(await session.ok("status"), /\(committed: a.ts, all.ts, n.md; scratch: fine.ts\)/);
});

test("an update lists the exports that are new, changed or gone, and runs nothing", async () => {
  const session = await begin();
  const committed = `Committed to ${session.branch}:`;
  assert.match(await session.ok("update"), /Nothing to commit/);
  assert.equal(
    await session.commit({ "m.ts": "export const a = 1, b = 2, c = 3; for (;;);", "o.ts": "export default 1" }),
    `${committed} m.ts, o.ts\nnew: a (m), b (m), c (m), default (o)`,
  );
  assert.equal(
    await session.commit({ "m.ts": "// Moved down.\nexport const a = 1, b = 20, d = 4", "o.ts": null }),
    `${committed} m.ts, o.ts\nnew: d (m)\nchanged: b (m)\ngone: c (m), default (o)`,
  );
  assert.match(await session.ok("status"), /\(committed: m.ts\)/);
});
