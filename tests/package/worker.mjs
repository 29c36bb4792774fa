// The Worker that docs/cloudflare.md shows, with the package's compiler Worker and Durable Object.
import assert from "node:assert/strict";
import { test } from "node:test";
import { blockAt } from "../docs/blocks.mjs";
import { startWrangler } from "../support/workerd.mjs";
import { caller, jsonOf } from "../workerd/client.mjs";
import { inProject, JOBS, write } from "./project.mjs";

test("the installed package in a Worker with bindings", async (t) => {
  write({
    "worker/index.ts": blockAt("docs/cloudflare.md: In your own Worker"),
    "worker/tools.js": 'export { default as tools } from "../tools.mjs";',
    "worker/wrangler.toml": `name = "mine"
      main = "index.ts"
      compatibility_date = "2026-04-26"
      services = [{ binding = "COMPILER", service = "belljar-compiler" }]
      durable_objects.bindings = [{ name = "STORE", class_name = "BelljarStore" }]
      migrations = [{ tag = "v1", new_sqlite_classes = ["BelljarStore"] }]`,
  });
  const configs = [inProject("worker/wrangler.toml"), inProject("node_modules/belljar/wrangler.compiler.toml")];
  const { url, stop } = await startWrangler({ TOKEN: "sesame" }, { configs });
  t.after(stop);
  assert.equal((await caller(url).ping()).status, 401);
  const client = caller(url, "sesame");
  for (const { code, outcome } of JOBS) assert.deepEqual(await client.run({ code }), outcome);
  const { content } = await jsonOf(client.call(await client.open(), { name: "stock", arguments: { sku: "tea" } }));
  assert.deepEqual(JSON.parse(content[0].text), { left: 12 });
});
