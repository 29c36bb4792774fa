// The official clients sign in through Chromium: to the Cloudflare deployment, and to `serve` by an outside issuer.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { after, before, test } from "node:test";
import { blockAt, filledIn } from "../docs/blocks.mjs";
import { commandsOf, project } from "../docs/project.mjs";
import { launchChromium } from "../hosts/pages.mjs";
import { CLIENTS } from "../support/clients.mjs";
import { scratchFile } from "../support/paths.mjs";
import { serve, startNode } from "../support/processes.mjs";
import { model, person, refundShop, TOKENS } from "../support/refund-shop.mjs";
import { startWrangler } from "../support/workerd.mjs";
import { caller, jsonOf, textOf } from "../workerd/client.mjs";
import { beginSignIn } from "./connector.mjs";

let browser;
let page;
before(async () => {
  browser = await launchChromium();
  page = await browser.newPage({ viewport: { width: 360, height: 740 } });
  // oidc-provider's pages ask for a web font.
  await page.route(
    ({ hostname }) => hostname !== "127.0.0.1",
    (route) => route.abort(),
  );
});
after(() => browser.close());

const button = (name) => page.getByRole("button", { name });

async function assertRefreshes({ held }, run) {
  const old = held.tokens;
  held.tokens = { ...old, access_token: "expired" };
  assert.equal((await run("return 6 * 7")).result, 42);
  assert.ok(![old.access_token, "expired"].includes(held.tokens.access_token));
}

test("the Cloudflare deployment, with its config in a file", async (t) => {
  const shop = await refundShop(t);
  const config = filledIn(JSON.stringify({ ...shop.config, proxy: { allowedHosts: ["api.example"] } }), {
    [shop.config.mcpServers.shop.url]: `\${SHOP_URL}`,
  });
  const { url, stop, stdout, stderr } = await startWrangler({
    ...TOKENS,
    SHOP_URL: shop.config.mcpServers.shop.url,
    BELLJAR_CONFIG_FILE: scratchFile("mcp.json", `// ${"More than a variable holds. ".repeat(300)}\n${config}`),
  });
  t.after(stop);
  let tokens;

  for (const [name, sdk] of Object.entries(CLIENTS)) {
    await t.test(`the ${name} client signs in, calls a tool and refreshes, but approves nothing`, async (t) => {
      const app = await beginSignIn(t, sdk, url);
      await page.goto(app.authorizationUrl);
      await page.getByLabel("BELLJAR_TOKEN").fill(TOKENS.BELLJAR_TOKEN);
      await button("Allow").dblclick();
      const run = await app.finish(await app.returned(page));
      assert.deepEqual((await run("return codemode.shop.stock()")).result, { left: 12 });
      await assertRefreshes(app, run);
      tokens = app.held.tokens;

      const { paused } = await run(`return codemode.shop.refund({ order: "${name}" })`);
      await textOf(person(url, tokens.access_token).answer(paused), 403);
      assert.deepEqual(shop.writesFor(name), []);
      await textOf(person(url).answer(paused));
      assert.equal((await model(url, tokens.access_token).resume(paused.runId)).result, "refunded");
    });
  }

  await t.test("the page shows a name as text, fits a phone, takes a second try, and can deny", async (t) => {
    const app = await beginSignIn(t, CLIENTS.v1, url, `<img src=x>"\u202e${"w".repeat(500)}`);
    const headers = (await page.goto(app.authorizationUrl)).headers();
    assert.match(headers["content-security-policy"], /default-src 'none'.*frame-ancestors 'none'/);
    assert.match(await page.getByRole("heading").innerText(), /^Let “<img src=x>"\\u202ew+…” use belljar\?$/);
    assert.match(await page.getByRole("definition").first().innerText(), /^127\.0\.0\.1\n.*on this device/);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    await page.getByLabel("BELLJAR_TOKEN").fill("a-wrong-secret");
    await page.keyboard.press("Enter");
    assert.match(await page.getByRole("alert").innerText(), /wrong/);
    assert.doesNotMatch(await page.content(), /a-wrong-secret/);
    await button("Deny").click();
    const query = await app.returned(page);
    assert.deepEqual([query.get("error"), query.get("state"), query.get("code")], ["access_denied", "the-state", null]);
  });

  await t.test("a grant's token works only at /mcp", async () => {
    const { send } = caller(url, tokens.access_token);
    for (const route of [
      "GET /runs",
      "GET /grants",
      "DELETE /grants/x",
      "POST /session",
      "POST /upstreams/shop/login",
    ]) {
      await textOf(send(...route.split(" ")), 403);
    }
    await textOf(send("GET", "/proxy", { "belljar-authorization": `Bearer ${tokens.access_token}` }), 403);
    await textOf(caller(url, tokens.refresh_token).ping(), 401);
  });

  await t.test("the commands in the docs list the grants, and revoke one", async () => {
    const list = async () => (await jsonOf(caller(url, TOKENS.BELLJAR_APPROVER_TOKEN).send("GET", "/grants"))).grants;
    assert.equal((await list()).length, Object.keys(CLIENTS).length);
    const [, GRANT_ID] = tokens.access_token.split(":");
    const { shell } = project({}, { ...TOKENS, GRANT_ID, WORKER_URL: new URL(url).origin });
    for (const command of commandsOf(2, blockAt("docs/sign-in.md: List and revoke"))) await shell(command);
    await textOf(caller(url, tokens.access_token).ping(), 401);
    assert.equal((await list()).length, Object.keys(CLIENTS).length - 1);
    await textOf(model(url).send("DELETE", `/grants/${GRANT_ID}`), 404);
    await textOf(caller(url).send("GET", "/grants"), 401);
  });

  for (const secret of [tokens.access_token, tokens.refresh_token, "a-wrong-secret"]) {
    assert.ok(!(stdout.text + stderr.text).includes(secret));
  }
});

/** The issuer and belljar must each know the other's port before they start. */
async function freePorts() {
  const servers = [createServer(), createServer()];
  await Promise.all(servers.map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

test("the recipe for Node: a client signs in at oidc-provider, calls and refreshes", async (t) => {
  const [issuerPort, port] = await freePorts();
  const recipe = (suffix) =>
    blockAt(`docs/sign-in.md: On Node, with an outside issuer${suffix}`).replace(/9000|8787/g, (shown) =>
      shown === "9000" ? issuerPort : port,
    );
  const issuer = startNode(["--input-type=module", "--eval", recipe("")]);
  t.after(() => issuer.stop());
  const commands = commandsOf(5, recipe(" (2)")).map(({ command }) => command.split(" "));
  const flags = commands.pop().slice(2);
  const { url, stop } = await serve(flags, { env: Object.fromEntries(commands.map(([, pair]) => pair.split("="))) });
  t.after(() => stop());
  await issuer.stdout.until(/Listening/);

  const app = await beginSignIn(t, CLIENTS["v2, modern,"], url);
  await page.goto(app.authorizationUrl);
  await page.getByPlaceholder("login").fill("alice");
  await page.getByPlaceholder("password").fill("any");
  await button("Sign-in").click();
  await button("Continue").click();
  const run = await app.finish(await app.returned(page));
  assert.equal((await run("return 1 + 1")).result, 2);
  await assertRefreshes(app, run);
});
