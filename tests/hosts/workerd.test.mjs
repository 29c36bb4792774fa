// The table of cases on workerd.
import assert from "node:assert/strict";
import { after, before, describe } from "node:test";
import { startWorkerd } from "../support/workerd.mjs";
import { testTable } from "./judge.mjs";

for (const loader of [true, false]) {
  describe(`workerd (${loader ? "Worker Loader" : "wasmi"})`, () => {
    let worker;
    before(async () => {
      worker = await startWorkerd({}, { loader, configs: ["tests/hosts/wrangler.toml", "wrangler.compiler.toml"] });
    });
    after(() => worker?.stop());
    testTable(async (body) => {
      const response = await fetch(worker.url, { method: "POST", body });
      const text = await response.text();
      assert.equal(response.status, 200, text.slice(0, 1000));
      assert.equal(response.headers.get("x-loader"), String(loader));
      return text;
    });
  });
}
