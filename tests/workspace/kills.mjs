// The points at which a merge is killed, how one is brought to each, and what must be true afterwards.
import assert from "node:assert/strict";
import { constants } from "./parties.mjs";

const TESTING = "during the tests";

/** "before" and "after" are the two sides of a commit. These are all that a merge makes, but for heartbeats. */
export const KILLS = [
  ...["before the job", "after the job", TESTING, "before the contents", "after the contents"].map((it) => [it, true]),
  ...["before the landing", "after the landing"].flatMap((moment) => [
    [moment, true],
    [moment, false],
  ]),
].map(([moment, background], number) => ({
  title: `${background ? "a job" : "a merge"}, killed ${moment}`,
  folder: `kill${number}`,
  moment,
  background,
}));

/** Commits a change that adds, deletes and has to be merged. */
export async function prepare({ folder }, session, gate) {
  const [own, other] = [session.on(`${folder}/own`), session.on(`${folder}/other`)];
  await other.land({ [`${folder}/both.ts`]: constants([0, 0]), [`${folder}/old.ts`]: "export const old = 1;" });
  await own.view(`${folder}/both.ts`);
  await own.commit({
    [`${folder}/both.ts`]: constants([1, 0]),
    [`${folder}/old.ts`]: null,
    [`${folder}/new.ts`]: gate(folder).test,
  });
  await other.land({ [`${folder}/both.ts`]: constants([0, 2]) });
}

/** Starts the merge, and waits for its moment. `stopped` settles when the store has come to that. */
export async function bring({ folder, moment, background }, session, gate, stopped) {
  if (moment !== TESTING) gate(folder).open();
  const reached = moment === TESTING ? gate(folder).reached() : stopped;
  const merging = session.on(`${folder}/own`).merge(`Land ${folder}`, { background });
  // A request fails when its server is killed.
  const unlessKilled = (error) => (error instanceof TypeError ? reached : Promise.reject(error));
  const answered = (answer) => (background ? reached : assert.fail(`It went past that, to ${answer}`));
  await Promise.race([reached, merging.then(answered, unlessKilled)]);
}

/** `id` is the number that the job has, or would have had. */
export async function judge({ folder, moment, background }, session, gate, id) {
  const expect = async (isNew) => {
    assert.equal(await session.view(folder), `${folder}/both.ts\n${folder}/${isNew ? "new" : "old"}.ts`);
    assert.equal(await session.view(`${folder}/both.ts`), constants([Number(isNew), 2]));
    assert.equal((await session.does("history", { limit: 100 })).split(`Land ${folder}\n`).length - 1, Number(isNew));
    assert.equal((await session.does("status")).includes(`${folder}/own`), !isNew);
  };
  const hasLanded = moment === "after the landing";
  if (background && moment !== "before the job") {
    const report = await session[hasLanded ? "does" : "fails"]("job", { id, wait: true });
    assert.match(report, hasLanded ? new RegExp(`is done.*Land ${folder}`) : /cut off.*Nothing landed/);
  }
  await expect(hasLanded);
  if (hasLanded) return;
  gate(folder).open();
  await session.merge(`Land ${folder}`, { branch: `${folder}/own` });
  await expect(true);
}
