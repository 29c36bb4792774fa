import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { startModels } from "../agent/mock-models.mjs";
import { JOBS, output, write } from "./project.mjs";

async function printedBy(source, argument) {
  write({ "script.js": `import tools from "./tools.mjs";\nconst given = JSON.parse(process.argv[2]);\n${source}` });
  return JSON.parse(await output("node", ["script.js", JSON.stringify(argument)]));
}

describe("the installed package on Node", () => {
  test("belljar runs programs, and keeps their history in SQLite", async () => {
    const source = `import { createBelljar } from "belljar";
      const jar = await createBelljar({ tools, state: "state" });
      const outcomes = await Promise.all(given.map(({ code }) => jar.execute({ code })));
      console.log(JSON.stringify({ outcomes, latest: (await jar.runs())[0].status }));
      await jar.close();`;
    const outcomes = JOBS.map(({ outcome }) => outcome);
    assert.deepEqual(await printedBy(source, JOBS), { outcomes, latest: "succeeded" });
  });

  test("belljar/agent runs a model's script", async (t) => {
    const script = "return JSON.parse(await stock({ sku: 'tea' })).left * 2";
    const calls = [{ name: "run_tools_with_javascript", arguments: { script } }];
    const models = await startModels([{ calls }, ({ last }) => last.content], { key: null });
    t.after(models.close);
    const yaml = JSON.stringify({
      providers: { local: { provider: "openai", base_url: models.baseUrls.openai } },
      agents: { root: { model: "local/gpt-4o", code_mode_tools: true } },
    });
    const source = `import { chat } from "belljar/agent";
      const { message } = await chat({ yaml: given, tools, messages: [{ role: "user", content: "Go." }] });
      console.log(message.content);`;
    assert.equal((await printedBy(source, yaml)).value, "24");
  });
});
