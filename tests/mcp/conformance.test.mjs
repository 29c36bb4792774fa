// The official conformance scenarios that apply to a server with only tools.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { inCheckout, scratchFolder } from "../support/paths.mjs";
import { runNode, serve } from "../support/processes.mjs";

const BOTH_ERAS = { "tools-list": [], "dns-rebinding-protection": [], "server-sse-multiple-streams": [] };

/** Each scenario, with the checks that it must fail. */
const SCENARIOS = {
  "2025-11-25": { ...BOTH_ERAS, "server-initialize": [], ping: [], "server-session-lifecycle": [] },
  "2026-07-28": {
    ...BOTH_ERAS,
    "http-header-validation": [],
    "input-required-result-unsupported-methods": [],
    // These need the suite's fixture tools.
    "server-stateless": [
      "sep-2575-server-rejects-undeclared-capability",
      "sep-2575-missing-capability-http-400",
      "sep-2575-http-server-no-independent-requests-on-stream",
      "sep-2575-server-no-log-without-loglevel",
    ],
    // These need prompts and resources.
    caching: [
      "sep-2549-prompts-list-caching-hints",
      "sep-2549-resources-list-caching-hints",
      "sep-2549-resources-templates-list-caching-hints",
    ],
  },
};

const server = await serve(["--tools", "examples/tools.mjs"]);
after(() => server.stop());

for (const [revision, scenarios] of Object.entries(SCENARIOS)) {
  describe(revision, () => {
    const results = scratchFolder();
    let suite;
    // Starting the suite costs more than running all of it, so it runs once and only its results are picked.
    before(async () => {
      const args = ["server", "--url", server.url, "--requirements", revision, "--output-dir", results];
      suite = await runNode([inCheckout("tests/support/conformance-cli.mjs"), ...args]);
    });

    for (const [scenario, expected] of Object.entries(scenarios)) {
      test(scenario, () => {
        const folder = readdirSync(results).find((name) => new RegExp(`^server-${scenario}-\\d{4}-`).test(name));
        assert.ok(folder, `it did not run: ${suite.stderr.slice(-2000)}`);
        const checks = JSON.parse(readFileSync(join(results, folder, "checks.json"), "utf8"));
        const failed = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
        assert.deepEqual(
          failed.map(({ id }) => id),
          expected,
          JSON.stringify(failed, null, 2),
        );
        assert.ok(checks.some(({ status }) => status === "SUCCESS"));
      });
    }
  });
}
