// What happens to a branch, or to main, while a landing is under way or a session is not looking.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openJar } from "../support/jars.mjs";
import { eventually } from "../workerd/client.mjs";
import { constants, gates, inJar } from "./parties.mjs";

test("races", async (t) => {
  const { gate, config } = await gates(t);
  const jar = await openJar(t, { ...config, limits: { sessionIdleMs: 100 } });
  let count = 0;

  /** Each has a file of three constants on main, whose test waits at a gate, and two sessions that have read it. */
  const race = (title, body) =>
    t.test(title, async () => {
      const folder = `race${count++}`;
      const [path, a, b] = [`${folder}/file.ts`, inJar(jar, `${folder}/a`), inJar(jar, `${folder}/b`)];
      const file = (...values) => ({ [path]: constants(values) });
      await a.land(file(0, 0, 0));
      await b.view(path);
      const slow = gate(folder);
      /** Gives the way to let the job go on, which gives its report. */
      const hold = async (files, visits = 1) => {
        await a.commit({ ...files, [`${folder}/slow.ts`]: slow.test });
        const id = await a.start("Slowly");
        await eventually("the test", () => slow.visits === visits);
        return async () => (slow.open() ?? (await a.tool("workspace_job", { id, wait: true }))).text;
      };
      const onMain = async (...values) => assert.equal(await jar.workspace.view(path), constants(values));
      await body({ a, b, folder, path, file, hold, onMain });
    });

  await race("what lands during the tests is merged in", async ({ b, file, hold, onMain }) => {
    const finish = await hold(file(1, 0, 0));
    await b.land(file(0, 0, 2));
    assert.match(await finish(), /is done/);
    await onMain(1, 0, 2);
  });

  await race("a test that lands during the tests must pass too", async ({ b, folder, file, hold, onMain }) => {
    const finish = await hold(file(1, 0, 0));
    await b.land({
      [`${folder}/zero.ts`]: 'import { c0 } from "./file"; export function testZero() { if (c0) throw 1; }',
    });
    assert.match(await finish(), /failed.*testZero/s);
    await onMain(0, 0, 0);
  });

  await race("a landing that has lost a race goes before new ones", async ({ a, b, folder, file }) => {
    // Its test waits at the gate that c2 names, and so at another one in each attempt.
    const test = `import { c2 } from "./file"; export const testWaits = () => codemode.gate.wait({ name: "turn" + c2 });`;
    await a.commit({ [`${folder}/slow.ts`]: test });
    const slow = await a.start("Slow");
    await gate("turn0").reached();
    await b.land(file(0, 0, 1));
    gate("turn0").open();
    await gate("turn1").reached();
    await b.commit({ [`${folder}/quick.txt`]: "" });
    const quick = await b.start("Quick");
    assert.match(await b.does("job", { id: quick, wait: 0.3 }), /is running/);
    gate("turn1").open();
    for (const id of [slow, quick]) await b.does("job", { id, wait: true });
    assert.match(await b.does("history", { limit: 2 }), /Quick.*Slow/s);
    assert.equal(gate("turn1").visits, 1);
  });

  await race("work that is done during the tests stays on the branch", async ({ a, path, file, hold, onMain }) => {
    const finish = await hold(file(1, 0, 0));
    await a.commit(file(2, 0, 0));
    await a.does("write", { path, content: constants([1, 0, 0]) });
    await finish();
    await onMain(1, 0, 0);
    assert.equal(await a.view(path), constants([1, 0, 0]));
    await a.land(file(3, 0, 0));
    await onMain(3, 0, 0);
  });

  await race("so does taking a change back", async ({ a, file, hold, onMain }) => {
    const finish = await hold(file(1, 0, 0));
    await a.commit(file(0, 0, 0));
    await finish();
    await onMain(1, 0, 0);
    await a.merge("Take it back");
    await onMain(0, 0, 0);
  });

  await race("an older merge of a branch can't undo a newer one", async ({ a, folder, file, hold, onMain }) => {
    const finish = await hold(file(1, 0, 0));
    await a.land({ ...file(0, 2, 0), [`${folder}/slow.ts`]: null });
    assert.match(await finish(), /Another merge has landed.*Nothing landed/s);
    await onMain(0, 2, 0);
  });

  await race("after a merged landing, a write starts from what its session wrote", async ({ a, b, file, onMain }) => {
    await b.land(file(0, 0, 2));
    await a.land(file(1, 0, 0));
    await a.land(file(0, 3, 0));
    await onMain(0, 3, 2);
  });

  await race("an edit does not count as having read the file", async ({ a, b, path, file, onMain }) => {
    await b.land(file(0, 0, 2));
    await a.does("edit", { path, old: "c0 = 0", new: "c0 = 1" });
    await a.land(file(1, 3, 0));
    await onMain(1, 3, 2);
  });

  await race("a session that was quiet for long overwrites nothing", async ({ b, path, file, onMain }) => {
    const quiet = inJar(jar, "session/2026-01-01-abcdef");
    await quiet.view(path);
    await eventually("its expiry", async () =>
      (await jar.workspace.branches()).every((it) => it.name !== quiet.branch),
    );
    await b.land(file(0, 0, 2));
    await quiet.land(file(1, 0, 0));
    await onMain(1, 0, 2);
  });
});
