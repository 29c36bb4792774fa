import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { scratchFile } from "../support/paths.mjs";
import { startWrangler } from "../support/workerd.mjs";

test("local workerd starts without the background sweeping that can deadlock it", async (t) => {
  // An empty Worker, because miniflare's dump of its config spells out every byte of wasm.
  const main = scratchFile("empty.js", "export default { fetch: () => new Response() };");
  const config = scratchFile(
    "wrangler.json",
    JSON.stringify({ name: "empty", main, compatibility_date: "2026-04-26" }),
  );
  const dump = scratchFile("workerd.json", "");
  const { url, stop } = await startWrangler({}, { configs: [config], env: { MINIFLARE_WORKERD_CONFIG_DEBUG: dump } });
  t.after(stop);
  assert.equal((await fetch(url)).status, 200);
  assert.deepEqual(JSON.parse(readFileSync(dump, "utf8")).v8Flags, ["--single-threaded-gc"]);
});
