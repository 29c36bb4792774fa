// The points at which a server is killed, how a run is brought to each, and what the next server must make of it.
import assert from "node:assert/strict";
import { assertFailure } from "../support/jars.mjs";
import { model, person } from "../support/refund-shop.mjs";
import { LANGUAGES, REFUNDED, refunds } from "../support/refunds.mjs";
import { eventually, jsonOf, textOf } from "../workerd/client.mjs";

const ACKNOWLEDGED = "once the pause is acknowledged";
const OUT = "while the write is out";

/** The kinds of run: each gives a program, and says whether that pauses. */
const KINDS = {
  ...Object.fromEntries(LANGUAGES.map((language) => [language, { program: refunds("shop.")[language], asks: true }])),
  unasked: { program: (input) => ({ code: "return codemode.shop.restock({ order: input })", input }), asks: false },
};

/** "before" and "after" are the two sides of the commit that stores a step. `writes` is how many have left by then. */
export const CASES = [
  ["javascript", "before the pause", 0, isUnknown],
  ["javascript", "after the pause", 0, isPaused],
  ...LANGUAGES.map((language) => [language, ACKNOWLEDGED, 0, isPaused]),
  ["javascript", "before the answer", 0, isPaused],
  ["javascript", "after the answer", 0, isCollected],
  ["javascript", "after the claim", 0, isCollected],
  ["javascript", "before the intent", 0, isCollected],
  ["javascript", "after the intent", 0, isInterrupted],
  ["javascript", OUT, 1, isInterrupted],
  ["javascript", "before the ending", 1, isInterrupted],
  ["javascript", "after the ending", 1, isCollected],
  ["unasked", "before the intent", 0, isUnknown],
  ["unasked", OUT, 1, isInterrupted],
].map(([kind, moment, writes, judge]) => ({
  ...KINDS[kind],
  order: `${kind}, killed ${moment}`,
  moment,
  writes,
  judge,
}));

/**
 * Takes a run to its moment, and gives what the judges need. `stopped` settles when the store has come to that
 * moment, and `runId` gives the id of the run that the store saw last.
 */
export async function bring(subject, shop, { url, stopped, runId }) {
  const { program, asks, order, moment } = subject;
  let paused;
  if (moment === OUT) shop.stuck.add(order);
  const conversation = async () => {
    const outcome = await model(url).run(program(order));
    paused = outcome.paused;
    if (moment === ACKNOWLEDGED && paused) return;
    const last = asks && paused ? await (await person(url).answer(paused)).text() : JSON.stringify(outcome);
    assert.fail(`${order}: the run went past that, to ${last}`);
  };
  const reached = moment === OUT ? eventually("the write", () => shop.writesFor(order)[0]) : stopped;
  // A request fails when its server is killed.
  const unlessKilled = (error) => (error instanceof TypeError ? reached : Promise.reject(error));
  await Promise.race([reached, conversation().catch(unlessKilled)]);
  return { ...subject, paused, runId: await runId() };
}

/** Judges a run that `bring` gave, on the server that follows the kill. */
export async function judge(run, shop, url) {
  const sent = () => shop.writesFor(run.order);
  assert.equal(sent().length, run.writes);
  await run.judge(run, { model: model(url), person: person(url), sent });
}

async function isUnknown({ runId }, { model, person, sent }) {
  await textOf(person.get(runId), 404);
  assertFailure(await model.resume(runId), "invalid_arguments", /no run/);
  assert.deepEqual(sent(), []);
}

async function isPaused(run, parties) {
  const { model, person, sent } = parties;
  const { paused } = (await person.list()).find(({ runId }) => runId === run.runId);
  if (run.paused) assert.deepEqual(paused, run.paused);
  assert.deepEqual((await model.resume(run.runId)).paused, paused);
  assert.deepEqual(sent(), []);
  assert.deepEqual(await jsonOf(person.answer(paused)), REFUNDED);
  await isCollected({ ...run, paused }, parties);
}

async function isCollected({ runId, paused }, { model, person, sent }) {
  await textOf(person.answer(paused), 409);
  assert.deepEqual(await Promise.all([model.resume(runId), model.resume(runId)]), [REFUNDED, REFUNDED]);
  assert.deepEqual(sent(), [paused.calls[0].args]);
}

async function isInterrupted({ runId, paused, writes, moment }, { model, person, sent }) {
  for (const outcome of await Promise.all([model.resume(runId), model.resume(runId)])) {
    assertFailure(outcome, "interrupted", /no call will be sent again/);
    // A heartbeat may store the reply just before the ending would.
    const wasHeard = moment === "before the ending" && outcome.calls.at(-1).status === "ok";
    const write = { name: paused ? "shop.refund" : "shop.restock", status: wasHeard ? "ok" : "unknown" };
    assert.deepEqual(outcome.calls, paused ? [{ name: "shop.stock", status: "ok" }, write] : [write]);
  }
  if (paused) await textOf(person.answer(paused), 409);
  assert.equal((await jsonOf(person.get(runId))).status, "interrupted");
  assert.equal(sent().length, writes);
}
