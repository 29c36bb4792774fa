// Seeded programs: a replay equals the live run, and across pauses exactly the approved calls are sent.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openJar, readOnly } from "../support/jars.mjs";
import { answer, openShop } from "./shop.mjs";

const PROGRAMS = 80;

/** Gives whole numbers below its argument. */
function generator(seed) {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

function program(below) {
  const pick = (...choices) => choices[below(choices.length)];
  const value = () =>
    pick("Math.random()", "Date.now()", "crypto.randomUUID()", "2n ** 70n", '"é\\u2028😀"', "seen.length");
  const leaf = () =>
    pick(
      `codemode.slow({ ms: ${below(4)}, v: ${value()} })`,
      `codemode.${pick("stock", "notify", "refund", "refund", "broken", "reserve", "nothing")}({ n: count++, v: ${value()} })`,
      `new Promise((resolve) => setTimeout(() => resolve(${value()}), ${below(4)}))`,
    );
  const promise = (depth) => {
    if (depth === 0) return leaf();
    const inner = () => promise(depth - 1 - below(depth));
    return pick(
      () => `Promise.${pick("all", "race", "any", "allSettled")}([${inner()}, ${inner()}, ${inner()}])`,
      () => `${inner()}.then((it) => (seen.push(it), ${inner()}))`,
      () => `${inner()}.catch((error) => (console.log(error.message), ${inner()}))`,
    )();
  };
  const statement = () =>
    `${pick("await", "await", "await", "")} ${promise(below(4))}.then((it) => seen.push(it)${below(6) ? ", String" : ""});`;
  return `const seen = []; let count = 0;\n${Array.from({ length: 1 + below(4) }, statement).join("\n")}\nreturn seen;`;
}

test(`${PROGRAMS} generated programs`, async (t) => {
  const slow = readOnly(({ ms }) => sleep(ms, Math.random()));
  const { jar, sent } = await openShop(t, {
    tools: { slow },
    allow: ["notify"],
    ask: ["refund"],
    limits: { concurrentCalls: 3 },
  });
  const bare = await openJar(t, { isolation: "inline" });
  const [below, decide, endings] = [generator(6), generator(7), new Set()];
  for (let index = 0; index < PROGRAMS; index++) {
    const [code, approved] = [program(below), []];
    let live = await jar.execute({ code }, { record: true });
    for (;;) {
      const { journal, ...outcome } = live;
      assert.deepEqual(await bare.replay(journal), outcome, code);
      endings.add(Object.keys(outcome)[1]);
      assert.ok(
        !["interrupted", "compile_error", "timeout"].includes(outcome.errorDetails?.error),
        `${outcome.error}\n${code}`,
      );
      if (!outcome.paused) break;
      const decision = outcome.paused.calls.map(() => decide(3) > 0);
      approved.push(...outcome.paused.calls.filter((_, at) => decision[at]).map(({ args }) => args));
      live = await answer(jar, outcome, decision, { record: true });
    }
    const argsOf = (tool) => sent.filter(([name]) => name === tool).map(([, args]) => args);
    // A run that fails may end before all that was approved has left.
    assert.deepEqual(argsOf("refund"), live.error ? approved.slice(0, argsOf("refund").length) : approved, code);
    assert.equal(new Set(argsOf("notify").map(({ n }) => n)).size, argsOf("notify").length, code);
    sent.length = 0;
  }
  assert.deepEqual(endings, new Set(["result", "error", "paused"]));
});
