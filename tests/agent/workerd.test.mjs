// `belljar/agent` in a user's Worker.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startWorkerd } from "../support/workerd.mjs";
import { env, models, script, yamlOf } from "./sessions.mjs";

test("each request runs a turn with a script, which fuel stops if it spins", async (t) => {
  const worker = await startWorkerd({}, { configs: ["tests/agent/worker/wrangler.toml"] });
  t.after(worker.stop);
  models.play(({ last }) => (last.role === "user" ? { calls: [script(last.content)] } : last.content));
  const run = async (content, limits) => {
    const options = { yaml: yamlOf({ code_mode_tools: true }), env, limits, messages: [{ role: "user", content }] };
    const response = await fetch(worker.url, { method: "POST", body: JSON.stringify(options) });
    const answer = await response.text();
    assert.equal(response.status, 200, answer);
    return JSON.parse(JSON.parse(answer).message.content);
  };
  const code = (cups) => `return JSON.parse(await stock({ sku: "tea" })).left * ${cups}`;
  const answers = await Promise.all([run(code(1)), run(code(2))]);
  assert.deepEqual(
    answers.map(({ value }) => value),
    ["12", "24"],
  );
  assert.match((await run("for (;;);", { timeoutMs: 50 })).stderr, /timeoutMs|fuel|50/);
});
