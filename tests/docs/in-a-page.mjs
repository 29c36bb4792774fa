// The examples that are code for a page, in Chromium.
import assert from "node:assert/strict";
import { after } from "node:test";
import { launchChromium, serveFiles } from "../hosts/pages.mjs";
import { filledIn } from "./blocks.mjs";

const [browser, site] = await Promise.all([launchChromium(), serveFiles()]);
after(() => browser.close().finally(site.close));

const page = await browser.newPage();
page.on("dialog", (dialog) => dialog.accept());

const ENTRY = `"${site.origin}/dist/browser.js"`;
const IMPORT = `import { createBelljar } from ${ENTRY};`;

/** Loads the page again, runs `source` as a module there, and gives its `result`. */
async function resultOf(source) {
  await page.goto(`${site.origin}/blank`);
  return page.evaluate(async (source) => {
    const module = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    return (await import(module)).result;
  }, `${source}\nexport { result };`);
}

export const IN_A_PAGE = {
  async "docs/browser.md: In a browser"(block) {
    assert.equal(await resultOf(filledIn(block, { '"belljar"': ENTRY })), await page.title());
  },

  async "docs/browser.md: Paused runs and history"(block) {
    const start = `${IMPORT} const tools = { refund: { execute: () => "refunded" } }; ${block}`;
    const { runId } = await resultOf(
      `${start} const result = (await jar.execute({ code: "codemode.refund()" })).paused`,
    );
    assert.equal(await resultOf(`${start} const { result } = await jar.execute({ resume: "${runId}" })`), "refunded");
  },

  async "docs/browser.md: Workspaces"(block) {
    assert.equal(`// ${await resultOf(IMPORT + block)}\n`, block.slice(block.lastIndexOf("//")));
  },
};
