// Every code block of the README and the docs is run, or is listed here with the reason why not.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { inCheckout } from "../support/paths.mjs";
import { BLOCKS, blockAt } from "./blocks.mjs";
import { COMMANDS } from "./commands.mjs";
import { IN_A_PAGE } from "./in-a-page.mjs";
import { PROGRAMS } from "./programs.mjs";

const RUN_HERE = { ...COMMANDS, ...PROGRAMS, ...IN_A_PAGE };

const NOT_RUN_HERE = {
  "README.md: Install and run": "tests/package/ packs and installs, and `npm run test:git-install` builds too",
  "docs/architecture.md: Architecture": "it is a diagram",
  "docs/cloudflare.md: Deploy": "it needs an account; tests/workerd/deploy.test.mjs has the dry run",
  "docs/cloudflare.md: Run locally": "it builds first; tests/workerd/loader.test.mjs starts what it then starts",
  "docs/cloudflare.md: In your own Worker": "tests/package/ checks its types and runs it, on the installed package",
};

/** Nor is a block of benchmark or fuzzing commands, wherever it stands: they build, and then run for minutes. */
const TAKES_MINUTES = /^(npm run (bench|fuzz)\b.*\n)+$/;

test("each block is accounted for, once", () => {
  const places = [...BLOCKS.keys()].filter((place) => !TAKES_MINUTES.test(blockAt(place)));
  assert.deepEqual(places.sort(), [...Object.keys(RUN_HERE), ...Object.keys(NOT_RUN_HERE)].sort());
});

test("the README names the tarball that npm pack makes", () => {
  const { name, version } = JSON.parse(readFileSync(inCheckout("package.json"), "utf8"));
  assert.ok(blockAt("README.md: Install and run").includes(`/${name}-${version}.tgz`));
});

for (const [place, run] of Object.entries(RUN_HERE)) test(place, (t) => run(blockAt(place), t));
