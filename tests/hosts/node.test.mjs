// The table of cases on Node.
import { after, describe } from "node:test";
import { createBelljar } from "belljar";
import { testTable } from "./judge.mjs";
import { caseRunner } from "./runner.mjs";

// Inline first: on Node 20, code that was optimised before the first inline jar has larger frames (docs/limits.md).
for (const isolation of ["inline", "worker"]) {
  describe(`Node (${isolation})`, () => {
    const { run, close } = caseRunner(createBelljar, { isolation });
    after(close);
    testTable(run);
  });
}
