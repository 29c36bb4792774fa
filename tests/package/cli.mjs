import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { launchChromium } from "../hosts/pages.mjs";
import { listening, startProgram } from "../support/processes.mjs";
import { execute, linesOf, messagesIn, outcomeOf, posting } from "../support/rpc.mjs";
import { IN_PROJECT, inProject, JOBS, output, write } from "./project.mjs";

const BELLJAR = inProject("node_modules", ".bin", "belljar");
const TOOLS = ["--tools", "tools.mjs"];

describe("the installed command", () => {
  test("run", async () => {
    for (const { file, code, outcome } of JOBS) {
      write({ [file]: code });
      assert.deepEqual(JSON.parse(await output(BELLJAR, ["run", file, ...TOOLS])), outcome);
    }
  });

  test("stdio", async () => {
    const lines = linesOf(JOBS.map(({ code }, id) => execute({ code }, id)));
    const printed = await output(BELLJAR, ["stdio", ...TOOLS], lines);
    const replies = messagesIn(printed).sort((a, b) => a.id - b.id);
    assert.deepEqual(
      replies.map(({ result }) => outcomeOf(result)),
      JOBS.map(({ outcome }) => outcome),
    );
  });

  test("serve, with MCP and a playground that runs its first example", async (t) => {
    const { url, stop } = await listening(startProgram(BELLJAR, ["serve", "--port", "0", ...TOOLS], IN_PROJECT));
    t.after(() => stop());
    for (const { code, outcome } of JOBS) {
      const { result } = await (await fetch(url, posting(execute({ code })))).json();
      assert.deepEqual(outcomeOf(result), outcome);
    }
    // The page asks for these only later.
    for (const file of ["core.wasm", "agent.wasm", "browser-sandbox-worker.js", "browser-compiler-worker.js"]) {
      assert.equal((await fetch(new URL(file, url), { method: "HEAD" })).status, 200, file);
    }
    const browser = await launchChromium();
    t.after(() => browser.close());
    const page = await browser.newPage();
    await page.goto(new URL("/", url).href);
    const shown = page.getByRole("region", { name: "Outcome" }).filter({ hasText: /succeeded|failed/ });
    assert.match(await shown.innerText({ timeout: 60_000 }), /succeeded.*Compared 7 cities/s);
  });
});
