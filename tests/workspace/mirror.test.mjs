// The mirror follows main, keeps what was edited by hand, and stays inside its folder.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openJar } from "../support/jars.mjs";
import { scratchFolder } from "../support/paths.mjs";
import { eventually } from "../workerd/client.mjs";
import { inJar } from "./parties.mjs";

function filesIn(folder) {
  const paths = fs.readdirSync(folder, { recursive: true }).filter((path) => fs.lstatSync(join(folder, path)).isFile());
  return Object.fromEntries(
    paths.map((path) => [path.replaceAll("\\", "/"), fs.readFileSync(join(folder, path), "utf8")]),
  );
}

async function setting(t) {
  const [state, mirror] = [scratchFolder(), join(scratchFolder(), "mirror")];
  const open = (workspace = { mirror }) => openJar(t, { state, workspace, isolation: "inline" });
  const jar = await open();
  return { jar, open, mirror, session: inJar(jar), at: (path) => join(mirror, path) };
}

test("it follows others' landings, deletions and reverts, and leaves no empty folder", async (t) => {
  const { open, mirror, session, at } = await setting(t);
  const other = await open(true);
  await session.land({ "a/b/c.txt": "one", "d.txt": "\ufefftwo\r\n" });
  assert.deepEqual(filesIn(mirror), { "a/b/c.txt": "one", "d.txt": "\ufefftwo\r\n" });
  await inJar(other).land({ "a/b/c.txt": null, "d.txt": "three" });
  await eventually("the landing", () => fs.readFileSync(at("d.txt"), "utf8") === "three");
  assert.deepEqual(fs.readdirSync(mirror), ["d.txt"]);
  await other.workspace.revert();
  await eventually(
    "the revert",
    () => fs.existsSync(at("a/b/c.txt")) && fs.readFileSync(at("d.txt"), "utf8") !== "three",
  );
  assert.deepEqual(filesIn(mirror), { "a/b/c.txt": "one", "d.txt": "\ufefftwo\r\n" });
});

test("a file and a folder can take each other's place, and a new process catches up", async (t) => {
  const { jar, open, mirror, session } = await setting(t);
  await session.land({ "x.d": "file", "y.d/in.txt": "inside", "same.txt": "same" });
  await jar.close();
  await inJar(await open(true)).land({ "x.d": null, "x.d/in.txt": "inside", "y.d/in.txt": null, "y.d": "file" });
  fs.rmSync(join(mirror, "same.txt"));
  for (const _ of ["catches up", "finds nothing amiss"]) {
    assert.deepEqual(await (await open()).workspace.sync(), []);
    assert.deepEqual(filesIn(mirror), { "x.d/in.txt": "inside", "y.d": "file", "same.txt": "same" });
  }
});

test("a hand edit is kept and reported, until it is imported or deleted", async (t) => {
  const { jar, open, mirror, session, at } = await setting(t);
  await session.land({ "changed.txt": "1", "deleted.txt": "1" });
  const byHand = { "added.txt": "mine", "changed.txt": "mine", "deleted.txt": "mine", "notes.txt": "mine" };
  for (const [path, content] of Object.entries(byHand)) fs.writeFileSync(at(path), content);
  const reported = (text) => text.match(/\S+(?= does not follow main: it was edited by hand)/g);
  const three = ["added.txt", "changed.txt", "deleted.txt"];
  assert.deepEqual(reported(await session.land({ "added.txt": "2", "changed.txt": "2", "deleted.txt": null })), three);
  assert.deepEqual(reported(await inJar(await open()).does("status")), three);
  assert.deepEqual(filesIn(mirror), byHand);
  await jar.workspace.import([{ path: "added.txt", content: "mine" }], "Keep mine");
  for (const path of ["changed.txt", "deleted.txt"]) fs.rmSync(at(path));
  assert.deepEqual(await jar.workspace.sync(), []);
  await eventually("main's", () => fs.existsSync(at("changed.txt")));
  assert.equal(fs.readFileSync(at("changed.txt"), "utf8"), "2");
});

test("no path or link leads outside", async (t) => {
  const { session, at } = await setting(t);
  const outside = scratchFolder();
  await session.land({ "linked.txt": "1", "hard.txt": "1", "folder/changed.txt": "1", "folder/deleted.txt": "1" });
  // They hold what main does, so only their being links protects them.
  const before = { "linked.txt": "1", "hard.txt": "1", "changed.txt": "1", "deleted.txt": "1" };
  for (const [path, content] of Object.entries(before)) fs.writeFileSync(join(outside, path), content);
  for (const path of ["linked.txt", "hard.txt", "folder"]) fs.rmSync(at(path), { recursive: true });
  fs.symlinkSync(join(outside, "linked.txt"), at("linked.txt"));
  fs.symlinkSync(join(outside, "absent.txt"), at("dangling.txt"));
  fs.symlinkSync(outside, at("folder"));
  fs.linkSync(join(outside, "hard.txt"), at("hard.txt"));
  const refused = ["dangling.txt", "folder/changed.txt", "folder/deleted.txt", "folder/new/added.txt", "linked.txt"];
  const files = Object.fromEntries([...refused, "hard.txt"].map((path) => [path, /deleted/.test(path) ? null : "2"]));
  assert.deepEqual((await session.land(files)).match(/\S+(?= does not follow main: \S+ is a link)/g), refused);
  assert.equal(fs.readFileSync(at("hard.txt"), "utf8"), "2");
  for (const path of ["../out.txt", "a/../../out.txt", join(outside, "out.txt"), "..\\out.txt"]) {
    assert.match(await session.fails("write", { path, content: "2" }), /^The path/);
  }
  assert.deepEqual([filesIn(outside), fs.readdirSync(outside).length], [before, 4]);
});
