// The table of cases on Node.
import { after, describe } from "node:test";
import { createBelljar } from "belljar";
import { testTable } from "./judge.mjs";
import { caseRunner } from "./runner.mjs";

for (const isolation of ["worker", "inline"]) {
  describe(`Node (${isolation})`, () => {
    const { run, close } = caseRunner(createBelljar, { isolation });
    after(close);
    testTable(run);
  });
}
