// Random work by several sessions, against an oracle to which a file is three numbers that merge one by one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { isDeepStrictEqual as same } from "node:util";
import { openJar } from "../support/jars.mjs";
import { scratchFolder } from "../support/paths.mjs";
import { constants, inJar } from "./parties.mjs";

const PATHS = ["a.ts", "lib/b.ts", "lib/c.ts"];
const STEPS = 300;
const CONFLICT = Symbol("conflict");

function merged(base, ours, main) {
  if (same(ours, base) || same(ours, main)) return main;
  if (same(main, base)) return ours;
  if (![base, ours, main].every(Array.isArray)) return CONFLICT;
  const values = base.map((value, at) => merged(value, ours[at], main[at]));
  return values.includes(CONFLICT) ? CONFLICT : values;
}

async function play(jar, seed, tally) {
  const below = (bound) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % bound;
  };
  const pick = (items) => items[below(items.length)];
  let serial = 0;
  const changed = (values = [0, 0, 0]) => values.with(below(3), ++serial);
  // `memory` is what a session takes each file to hold, `seen` is the version that this came from, and `work` is its branch.
  const sessions = ["a", "b", "c"].map((name) => ({ ...inJar(jar, name), memory: {}, seen: {}, work: {} }));
  for (const session of sessions) await session.does("status");
  const [main, log] = [{}, []];
  const current = ({ work }, path) => (work[path] ? work[path].now : main[path]);
  const baseOf = ({ work }, path) => (work[path] ? work[path].base : main[path]);

  /** Lands the edits in the oracle, unless some conflict: then it gives those paths. */
  function land(edits) {
    const results = Object.entries(edits).map(([path, { base, now }]) => [path, merged(base, now, main[path])]);
    const conflicts = results.filter(([, result]) => result === CONFLICT).map(([path]) => path);
    const moved = results.filter(([path, result]) => conflicts.length === 0 && !same(result, main[path]));
    if (moved.length > 0)
      log.push(Object.fromEntries(moved.map(([path, now]) => [path, { base: now, now: main[path] }])));
    if (moved.some(([path, result]) => !same(result, edits[path].now))) tally.merges++;
    if (conflicts.length > 0) tally.conflicts++;
    Object.assign(main, Object.fromEntries(moved));
    return conflicts.sort();
  }

  async function write(session, path) {
    const now = changed(session.memory[path]);
    await session.does("write", { path, content: constants(now) });
    [session.work[path], session.memory[path]] = [{ base: session.seen[path], now }, now];
  }

  async function view(session, path) {
    const values = current(session, path);
    if (!values) return session.fails("view", { path });
    assert.equal(await session.view(path), constants(values));
    [session.seen[path], session.memory[path]] = [baseOf(session, path), values];
  }

  async function edit(session, path) {
    const [values, at] = [current(session, path), below(3)];
    if (!values) return;
    await session.does("edit", { path, old: `c${at} = ${values[at]};`, new: `c${at} = ${++serial};` });
    session.work[path] = { base: baseOf(session, path), now: values.with(at, serial) };
    session.memory[path] &&= session.memory[path].with(at, serial);
  }

  async function remove(session, path) {
    if (!current(session, path)) return;
    await update(session);
    await session.does("write", { path, content: null });
    const base = session.work[path] ? session.work[path].base : (session.seen[path] ?? main[path]);
    [session.work[path], session.memory[path]] = [{ base, now: undefined }, undefined];
    await session.does("update");
    if (!main[path]) delete session.work[path];
  }

  const update = (session) => session.does("update");

  async function merge(session) {
    await update(session);
    if (Object.keys(session.work).length === 0) return assert.match(await session.failsToMerge(), /no work/);
    const [conflicts, lander] = [land(session.work), below(4) ? session : pick(sessions)];
    if (conflicts.length === 0) {
      await lander.merge("Land", { branch: session.branch });
      for (const [path, { base, now }] of Object.entries(session.work)) {
        if (same(session.seen[path], base)) session.seen[path] = now;
      }
      session.work = {};
      return;
    }
    const failure = await lander.failsToMerge({ branch: session.branch });
    assert.deepEqual(failure.match(/(?<=Conflict in )\S+(?=:)/g), conflicts);
    for (const path of lander === session ? conflicts : []) {
      session.seen[path] = session.memory[path] = main[path];
      await write(session, path);
    }
  }

  async function revert() {
    if (log.length === 0) return;
    const number = log.length - below(Math.min(3, log.length));
    if (land(log[number - 1]).length > 0) return assert.rejects(jar.workspace.revert(number), /Conflict/);
    await jar.workspace.revert(number);
    tally.reverts++;
  }

  const actions = [
    view,
    view,
    view,
    write,
    write,
    write,
    edit,
    edit,
    edit,
    update,
    merge,
    merge,
    merge,
    merge,
    remove,
    revert,
  ];
  for (let step = 0; step < STEPS; step++) {
    const action = pick(actions);
    await action(pick(sessions), pick(PATHS));
    for (const path of PATHS) {
      const found = await jar.workspace.view(path).catch(({ message }) => assert.match(message, /no file/));
      assert.equal(found, main[path] && constants(main[path]), `${path} after step ${step}, ${action.name}`);
    }
  }
  assert.equal((await jar.workspace.history({ limit: STEPS })).length, log.length);
}

for (const seed of process.env.SEEDS?.split(",").map(Number) ?? [1, 3]) {
  test(`seed ${seed}`, async (t) => {
    const tally = { merges: 0, conflicts: 0, reverts: 0 };
    await play(
      await openJar(t, { workspace: true, isolation: "inline", state: seed % 3 ? undefined : scratchFolder() }),
      seed,
      tally,
    );
    assert.ok(
      Object.values(tally).every((count) => count > 0),
      JSON.stringify(tally),
    );
  });
}
