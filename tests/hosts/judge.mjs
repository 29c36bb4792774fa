// Turns the table into tests of one host.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createBelljar } from "belljar";
import { CASES } from "./cases.mjs";
import { caseRunner } from "./runner.mjs";

const onNode = caseRunner(createBelljar, { isolation: "worker" });
after(onNode.close);

/** Each outcome on Node is worked out once, however many hosts are compared with it. */
const references = new Map();

async function outcomesOf(run, options, programs) {
  return JSON.parse(await run(JSON.stringify({ options, programs })));
}

async function referenceFor(options, program) {
  if (!references.has(program)) references.set(program, (await outcomesOf(onNode.run, options, [program]))[0]);
  return references.get(program);
}

function judge(actual, { outcome, code, message, details = {}, asOnNode: _, ...fields }) {
  const shown = JSON.stringify(actual).slice(0, 1000);
  if (outcome) assert.deepEqual(actual, outcome);
  assert.equal(actual.errorDetails?.error, code, shown);
  if (code) assert.match(actual.error, new RegExp(message, "s"));
  for (const [key, value] of Object.entries(details)) assert.deepEqual(actual.errorDetails[key], value, shown);
  for (const [key, value] of Object.entries(fields)) assert.deepEqual(actual[key], value, shown);
}

/** `run` hands a case to the `caseRunner` in the host. */
export function testTable(run) {
  for (const { name, options, steps } of CASES) {
    test(name, { timeout: 60_000 }, async () => {
      const outcomes = await outcomesOf(
        run,
        options,
        steps.map(([program]) => program),
      );
      for (const [index, [program, expected]] of steps.entries()) {
        judge(outcomes[index], expected);
        if (expected.asOnNode) assert.deepEqual(outcomes[index], await referenceFor(options, program));
      }
    });
  }
}
