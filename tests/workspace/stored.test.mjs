// A workspace that a release has stored works in this one.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import Sqlite from "libsql";
import { openJar } from "../support/jars.mjs";
import { inCheckout, scratchFolder } from "../support/paths.mjs";
import { constants, inJar } from "./parties.mjs";

const FIXTURES = ["store-1", "store-2", "store-3", "workspace-1"];

async function openStored(t, sql = "") {
  const [state, mirror] = [scratchFolder(), scratchFolder()];
  const database = new Sqlite(join(state, "belljar.sqlite"));
  database.exec(FIXTURES.map((name) => readFileSync(inCheckout(`tests/fixtures/${name}.sql`), "utf8")).join("") + sql);
  database.close();
  return { jar: await openJar(t, { state, workspace: { mirror }, isolation: "inline" }), mirror };
}

test("main, history, branches and jobs of format 1", async (t) => {
  const { jar, mirror } = await openStored(t);
  const [reader, a] = [inJar(jar), inJar(jar, "agent/a")];
  assert.equal(readFileSync(join(mirror, "lib/values.ts"), "utf8"), constants([1, 0, 2]));
  assert.match(await reader.does("history"), /^#2 .*agent\/b: Raise c2.*changed: c2 \(lib\/values\).*#1 .*Begin/s);
  assert.match(await reader.does("code_search", { query: "adds" }), /Adds them up/);
  assert.match(await reader.does("job", { id: 1 }), /is done.*Raise c2/);
  assert.match(await reader.fails("job", { id: 2 }), /1 test failed/);
  assert.match(await reader.fails("job", { id: 3 }), /cut off/);

  assert.match(await a.does("status"), /agent\/a \(committed: lib\/values\.ts; scratch: lib\/draft\.ts\)/);
  assert.equal(await a.run('import { draft } from "lib/draft"; return draft'), "scratch");
  await a.does("update");
  assert.equal(await a.start("Raise c1"), 4);
  assert.match(await a.does("job", { id: 4, wait: true }), /#3 .*1 test passed/s);
  assert.equal(await jar.workspace.view("lib/values.ts"), constants([1, 5, 2]));
  await jar.workspace.revert(2);
  assert.equal(await reader.run('import { sum } from "lib/sum"; return sum()'), 6);
});

test("one from a newer release is refused, by name", async (t) => {
  const { jar } = await openStored(t, `UPDATE records SET value = '{"version":99}' WHERE key = 'head';`);
  assert.match(await inJar(jar).fails("write", { path: "a.ts", content: "" }), /format version 99.*upgrade/);
});
