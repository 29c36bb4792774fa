// The Workspace and Agent views.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startModels } from "../agent/mock-models.mjs";
import {
  audit,
  button,
  card,
  choose,
  field,
  go,
  HOSTILE,
  marks,
  run,
  SITE,
  setRule,
  shows,
  storedText,
  visit,
  write,
} from "./page.mjs";

test("a change is edited, compared, tested, landed and reverted", async (t) => {
  const page = await visit(t, `${SITE}#workspace`);
  const commit = async (path, text) => {
    await field(page, "New file's path").fill(path);
    await button(page, "New file").click();
    await write(page, "File", text);
    await button(page, "Commit to playground").click();
    await shows(card(page, "Commit"), "succeeded");
  };
  const money = (scale) =>
    `/** An amount in whole cents. */\nexport function cents(amount: number): number {\n  return Math.round(amount * ${scale});\n}\n`;
  await shows(card(page, "History of main"), "#1 Start the library");
  await commit("lib/money.ts", money(10));
  await commit(
    "test/money.test.ts",
    'import assert from "node:assert/strict";\nimport { cents } from "../lib/money.ts";\n\nexport function testCents() {\n  assert.equal(cents(4.5), 450);\n}\n',
  );
  await shows(card(page, "Against main"), "2 files");
  await shows(page.locator(".added"), "amount * 10)");

  await button(page, "Run tests").click();
  await shows(card(page, "Tests"), /failed.*testCents/s);
  await field(page, "Message").fill("Count in cents");
  await button(page, "Test and land").click();
  await shows(card(page, "Landing"), /failed.*testCents/s);

  await commit("lib/money.ts", money(100));
  await shows(page.locator(".added"), "amount * 100)");
  await button(page, "Run tests").click();
  await shows(card(page, "Tests"), "succeeded");
  await audit(page, "workspace");
  await button(page, "Test and land").click();
  await shows(card(page, "History of main"), "#2 Count in cents");
  await shows(card(page, "Against main"), "Nothing differs");

  await page.reload();
  await go(page, "Run");
  assert.match(await run(page, 'import { cents } from "lib/money";\nreturn cents(2);'), /Result 200/);
  await go(page, "Workspace");
  await button(page, "Revert #2").click();
  await shows(card(page, "History of main"), "#3");
  await go(page, "Run");
  assert.match(await run(page), /failed .*lib\/money/);
});

test("the agent", async (t) => {
  const [open, locked] = await Promise.all([startModels([], { key: null }), startModels()]);
  t.after(() => Promise.all([open.close(), locked.close()]));
  const page = await visit(t, `${SITE}#agent`, { origins: [open.url, locked.url] });
  const log = page.getByRole("log");
  const say = async (text) => {
    await button(page, "Send").waitFor();
    await field(page, "Message").fill(text);
    await page.keyboard.press("Enter");
  };
  const script = (text) => ({ name: "run_tools_with_javascript", arguments: { script: text } });
  await page.getByLabel("OPENAI_API_KEY").fill("only-for-openai");
  await choose(page, "Provider", "Local endpoint");
  await field(page, "Endpoint").fill(open.baseUrls.openai);

  await t.test("runs a script, asks before its write, streams its answer and counts tokens", async () => {
    let finish;
    const until = new Promise((resolve) => (finish = resolve));
    const code = `const { orders } = JSON.parse(await shop_orders({ status: "damaged" }));\nreturn shop_refund({ order: orders[0].id });`;
    open.play([
      { calls: [script(code)], usage: { input: 900, output: 40 } },
      { text: "I refunded order 3, the oldest that arrived damaged.", until, usage: { input: 1_100, output: 12 } },
    ]);
    await say("Refund the oldest damaged order.");
    await shows(card(page, "May it make this call?"), /refund \{"order":3\}/);
    await audit(page, "confirmation");
    await button(page, "Approve").click();
    await shows(log, "that arrived");
    assert.ok(await button(page, "Stop").isVisible(), "the text shows before its stream ends");
    finish();
    await shows(page.getByRole("region", { name: "Chat" }), "2,000 tokens in · 52 out");
    await shows(card(page, "Script"), /orders\[0\]\.id.*orders.*ok.*refund.*ok.*What the model saw.*refunded/s);
    assert.match(open.requests[1].last.content, /refunded/);
    await audit(page, "agent");
    assert.equal(open.requests[0].headers.authorization, undefined, "a local endpoint gets no other provider's key");
  });

  await t.test("keeps to the catalog's deny and ask", async () => {
    await go(page, "Tools");
    await setRule(page, "shop.restock", "deny");
    await setRule(page, "shop.products", "ask");
    await go(page, "Agent");
    open.play([{ calls: [script("return shop_products()")] }, "I was not let."]);
    await say("What do we sell?");
    await shows(card(page, "May it make this call?"), "shop_products");
    await button(page, "Reject").click();
    await shows(log, "I was not let.");
    assert.match(JSON.stringify(open.requests[0].body.tools), /shop_refund/);
    assert.doesNotMatch(JSON.stringify(open.requests[0].body.tools), /shop_restock/);
    assert.doesNotMatch(open.requests[1].last.content, /Darjeeling/);
  });

  await t.test("goes on after a reload, keeps a model's text as text, and stops", async () => {
    await button(page, "Send").waitFor();
    await page.reload();
    await shows(log, "I refunded order 3");
    open.play([{ text: `${HOSTILE} and`, end: "hang" }]);
    await say("And then?");
    await shows(log, HOSTILE);
    assert.equal(await page.locator("#injected").count(), 0);
    assert.match(JSON.stringify(open.requests[0].messages), /oldest damaged order/);
    await button(page, "Stop").click();
    await shows(log, "Stopped.");
    await button(page, "New chat").click();
    await shows(log, "An agent with no back end");
  });

  await t.test("a problem shows on its line", async () => {
    await write(page, "Agent YAML", "agents:\n  root:\n    instruction: Hello\n    model: nowhere\n");
    await shows(page.getByRole("alert"), /Line 4: .*nowhere/);
    await marks(page, "model: nowhere");
    await audit(page, "problem");
  });

  await t.test("uses a key and attached documents", async () => {
    const rag = '{ type: rag, rag_config: { tool: { name: find }, docs: ["*"], strategies: [{ type: bm25 }] } }';
    const model = `{ provider: openai, model: small, base_url: "${locked.baseUrls.openai}", token_key: SHOP_KEY }`;
    await write(
      page,
      "Agent YAML",
      `agents:\n  root:\n    model: mine\n    instruction: Look it up.\n    toolsets: [${rag}]\nmodels:\n  mine: ${model}\n`,
    );
    locked.play([{ calls: [{ name: "find", arguments: { query: "returns" } }] }, "Within 45 days."]);
    await say("What about returns?");
    await shows(page.getByRole("alert"), "SHOP_KEY");
    await page.getByLabel("SHOP_KEY").fill(locked.key);
    const buffer = Buffer.from("We take returns for 45 days.");
    await page.locator("input[type=file]").setInputFiles({ name: "terms.md", mimeType: "text/markdown", buffer });
    await button(page, "Remove terms.md").waitFor();
    await button(page, "Send").click();
    await shows(log, "Within 45 days.");
    assert.match(locked.requests[1].last.content, /returns for 45 days/);
    assert.deepEqual([...open.refusals, ...locked.refusals], []);
  });

  await t.test("a key is stored only while that is asked for", async () => {
    const isStored = async () => (await storedText(page)).includes(locked.key);
    await button(page, "Send").waitFor();
    assert.equal(await isStored(), false);
    await page.getByLabel("Remember keys").check();
    await page.reload();
    assert.equal(await page.getByLabel("SHOP_KEY").inputValue(), locked.key);
    assert.equal(await isStored(), true);
    await page.getByLabel("Remember keys").uncheck();
    assert.equal(await isStored(), false);
    await page.reload();
    assert.equal(await page.getByLabel("SHOP_KEY").inputValue(), "");
  });
});
