// The workspace in IndexedDB, across reloads and tabs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { launchChromium, STRICT_CSP, serveFiles } from "../hosts/pages.mjs";
import { crowd } from "./crowd.mjs";
import { inJar } from "./parties.mjs";

test("a workspace in Chromium", async (t) => {
  const browser = await launchChromium();
  const site = await serveFiles({ headers: { "content-security-policy": STRICT_CSP } });
  t.after(() => Promise.all([browser.close(), site.close()]));
  const profile = await browser.newContext();

  async function openTab(limits = {}) {
    const page = await profile.newPage();
    const load = async () => {
      await page.goto(`${site.origin}/blank`);
      await page.evaluate(async (limits) => {
        const tools = { hang: { annotations: { readOnlyHint: true }, execute: () => new Promise(() => {}) } };
        const { createBelljar } = await import("/dist/browser.js");
        globalThis.jar = await createBelljar({ tools, limits, state: "library", workspace: true });
      }, limits);
    };
    await load();
    return { page, reload: load, message: (message) => page.evaluate((message) => jar.message(message), message) };
  }

  // A short `timeoutMs` makes for a short lease.
  const tab = await openTab({ timeoutMs: 1_000 });
  const [session, hanging] = [inJar(tab), inJar(tab, "hanging")];
  let id;

  await t.test("a reload keeps main, its history, commits and scratch", async () => {
    await session.land({ "lib/one.ts": "export const one: number = 1;" }, "Add one");
    await session.commit({
      "lib/two.ts": 'import { one } from "./one"; export const two = one + 1, testTwo = () => {};',
    });
    await session.does("write", { path: "lib/three.ts", content: "export const three = 3;" });
    await hanging.commit({ "lib/hang.ts": "export const testHangs = () => codemode.hang();" });
    id = await hanging.start("Hang");
    const branch = await tab.page.evaluate(() => jar.workspace.branch());
    await tab.reload();
    assert.match(await session.does("history"), /^#1 .*Add one/);
    assert.ok((await session.does("status")).includes(`${branch} (committed: lib/two.ts; scratch: lib/three.ts)`));
    assert.equal(await session.on(branch).run('import { three } from "lib/three"; return three'), 3);
    assert.match(await tab.page.evaluate((branch) => jar.workspace.land(branch, "Add two"), branch), /1 test passed/);
    await tab.reload();
    assert.equal(await session.run('import { two } from "lib/two"; return two'), 2);
  });

  await t.test("sessions in two tabs land at once", async () => {
    const tabs = await Promise.all([openTab(), openTab()]);
    await crowd((number) => inJar(tabs[number % 2], `agent/${number}`), 6);
  });

  await t.test("a job is cut off by a reload", async () => {
    assert.match(await session.fails("job", { id, wait: true }), /cut off/);
    await session.fails("view", { path: "lib/hang.ts" });
  });
});
