// Seeded programs that print, keep timers and end in every way: a replay in the other isolation equals the live run.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openJar, readOnly } from "../support/jars.mjs";
import { seeded } from "../support/seeded.mjs";
import { openShop } from "./shop.mjs";

const LIMITS = { concurrentCalls: 3, calls: 150, stdoutChars: 1_500, memoryPages: 64 };

/** Each is the last statement of a program, under the code that the run then ends with. */
const ENDINGS = {
  result: "return [seen, Math.random()];",
  exception: "setTimeout(() => { throw new Error(String(Math.random())); }, 1); await wait(60_000);",
  tool_error: "codemode.broken({ seen: seen.length }); return seen;",
  permission_denied: "await Promise.all([codemode.slow({ ms: 3 }), codemode.refund({ at: Date.now() })]);",
  limit_exceeded: "for (;;) await Promise.all([1, 2, 3, 4].map((n) => codemode.stock({ n }).then(() => note(n))));",
  stalled: "for (let id = setTimeout(() => {}); id > 0; id--) clearTimeout(id); await new Promise(() => {});",
  trap: "codemode.stock({}); (function deeper() { deeper(); seen.pop(); })();",
  out_of_memory: "for (;;) seen.push(new Uint8Array(100_000 + Math.floor(Math.random() * 100_000)));",
};

function program({ below, pick, times }, ending) {
  const value = () => pick("Math.random()", "new Date()", "crypto.getRandomValues(new Uint8Array(2))", "seen.length");
  const call = () =>
    pick(
      `codemode.slow({ ms: ${below(4)} })`,
      `codemode.slow({ ms: Math.floor(Math.random() * 4) })`,
      `codemode.stock({ v: ${value()} })`,
      `codemode.broken({ v: ${value()} }).catch((error) => error.data)`,
      `wait(${below(4)})`,
    );
  const statement = (depth) =>
    [
      () => `note(${value()});`,
      () => `note(await ${call()});`,
      () => `${call()}.then(note);`,
      () => `note(await Promise.${pick("all", "race")}([${times(2 + below(3), call)}]));`,
      () => `{ const id = setInterval(() => note(${value()}), 1); await ${call()}; clearInterval(id); }`,
      () => `{ const id = setTimeout(() => note("rang"), ${below(4)}); await ${call()}; clearTimeout(id); }`,
      () => `if (${pick("Math.random() < 0.5", "Date.now() % 2")}) { ${block(depth)} } else { ${block(depth)} }`,
      () => `await Promise.all([(async () => { ${block(depth)} })(), (async () => { ${block(depth)} })()]);`,
    ][below(depth > 0 ? 8 : 6)]();
  const block = (depth) => times(1 + below(3), () => statement(depth - 1)).join("\n");
  return `const seen = [];
    const note = (value) => console.log(seen.push(value), value);
    const wait = (ms) => new Promise((resolve) => setTimeout(() => resolve(Date.now()), ms));
    note(Math.random());
    ${block(2)}
    ${block(2)}
    ${ending}`;
}

for (const [seed, [isolation, other]] of [
  ["worker", "inline"],
  ["inline", "worker"],
].entries()) {
  test(`generated programs of every ending, recorded with isolation: ${isolation}`, async (t) => {
    const slow = readOnly(({ ms }) => sleep(ms, Math.random()));
    const { jar } = await openShop(t, { tools: { slow }, isolation, limits: LIMITS });
    const bare = await openJar(t, { isolation: other });
    const random = seeded(seed + 11);
    for (const [ending, last] of random.times(4, () => Object.entries(ENDINGS)).flat()) {
      const code = program(random, last);
      const { journal, ...outcome } = await jar.execute({ code }, { record: true });
      assert.equal(outcome.errorDetails?.error ?? "result", ending, `${outcome.error}\n${code}`);
      assert.deepEqual(await bare.replay(journal), outcome, code);

      // A replay that agrees gives the recorded outcome, so that alone would not show that it looked.
      const reseeded = JSON.parse(journal);
      reseeded.origin.seed = "5".repeat(64);
      assert.equal((await bare.replay(JSON.stringify(reseeded))).errorDetails?.reason, "diverged", code);
    }
  });
}
