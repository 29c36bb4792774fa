// The table of cases in Chromium, under a CSP without 'unsafe-eval'.
import { after, before, describe } from "node:test";
import { testTable } from "./judge.mjs";
import { launchChromium, STRICT_CSP, serveFiles } from "./pages.mjs";

const browser = await launchChromium();
const site = await serveFiles({ headers: { "content-security-policy": STRICT_CSP } });
after(() => Promise.all([browser.close(), site.close()]));

for (const isolation of ["worker", "inline"]) {
  describe(`Chromium (${isolation})`, () => {
    let page;
    before(async () => {
      page = await browser.newPage();
      await page.goto(`${site.origin}/blank`);
      await page.evaluate(async (isolation) => {
        const { createBelljar } = await import("/dist/browser.js");
        const { caseRunner } = await import("/tests/hosts/runner.mjs");
        globalThis.runner = caseRunner(createBelljar, { isolation });
      }, isolation);
    });
    after(() => page.close());
    testTable((json) => page.evaluate((json) => globalThis.runner.run(json), json));
  });
}
