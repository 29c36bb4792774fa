// The shop behind the command line.
import { readFileSync, writeFileSync } from "node:fs";
import { inCheckout, scratchFile, scratchFolder } from "../support/paths.mjs";

/** The flags and environment for any number of processes that share one state folder and one log. */
export function shopProcess() {
  const [log, state] = [scratchFile("calls.jsonl", ""), scratchFolder()];
  return {
    state,
    flags: ["--tools", inCheckout("tests/approvals/logged-tools.mjs"), "--state", state],
    env: { SHOP_LOG: log },
    /** The calls since the last look. */
    takeSent() {
      const lines = readFileSync(log, "utf8").split("\n").slice(0, -1);
      writeFileSync(log, "");
      return lines.map((line) => JSON.parse(line));
    },
  };
}
