// People reach one upstream as themselves: the official clients, Chromium and `oidc-provider`, on every kind of server.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import Sqlite from "libsql";
import { Miniflare } from "miniflare";
import { blockAt } from "../docs/blocks.mjs";
import { agree, guardedServer } from "../gateway/oauth-mock.mjs";
import { launchChromium } from "../hosts/pages.mjs";
import { CLIENTS } from "../support/clients.mjs";
import { openJar } from "../support/jars.mjs";
import { serverOptions } from "../support/miniflare.mjs";
import { scratchFile, scratchFolder } from "../support/paths.mjs";
import { sql, startPostgres } from "../support/postgres.mjs";
import { belljar, serve } from "../support/processes.mjs";
import { outcomeOf } from "../support/rpc.mjs";
import { eventually } from "../workerd/client.mjs";
import { startProvider, startShop } from "./providers.mjs";

const ME = { name: "code_execute", arguments: { code: "return codemode.shop.me()" } };
const AUDIENCE = "https://belljar.example/mcp";
const SECRET = "a secret that is long enough";

const bytesIn = (folder) =>
  readdirSync(folder)
    .map((name) => readFileSync(join(folder, name), "latin1"))
    .join();

/** A balancer that sends no two requests in a row to the same replica, and keeps the Host header. */
async function balancer(t, urls) {
  let turn = 0;
  const server = createServer((incoming, outgoing) => {
    const { method, headers, url: path } = incoming;
    const forwarded = request(urls[turn++ % urls.length], { method, headers, path }, (reply) => {
      outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
      reply.pipe(outgoing);
    });
    forwarded.on("error", () => outgoing.destroy());
    outgoing.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

const postgres = await startPostgres();

const HOSTS = {
  async Node(t, config, env) {
    const state = scratchFolder();
    const server = await serve(["--config", scratchFile("mcp.json", config), "--state", state], { env });
    t.after(() => server.stop());
    return { url: server.url, written: () => bytesIn(state) + server.stderr.text };
  },
  async "two replicas on PostgreSQL"(t, config, env) {
    const [BELLJAR_STATE, flags] = [await postgres.database(), ["--config", scratchFile("mcp.json", config)]];
    const replicas = await Promise.all([1, 2].map(() => serve(flags, { env: { ...env, BELLJAR_STATE } })));
    t.after(() => Promise.all(replicas.map((replica) => replica.stop("SIGKILL"))));
    const rows = () => sql(BELLJAR_STATE, "SELECT value FROM belljar_records");
    const written = async () =>
      [...(await rows()).map((it) => it.value), ...replicas.map((it) => it.stderr.text)].join();
    return {
      url: await balancer(
        t,
        replicas.map(({ url }) => url),
      ),
      written,
    };
  },
  async workerd(t, config, env) {
    const worker = new Miniflare(await serverOptions({ ...env, BELLJAR_CONFIG: config }));
    t.after(() => worker.dispose());
    return { url: new URL("/mcp", await worker.ready).href };
  },
};

test("two people reach one upstream as themselves", async (t) => {
  const [issuer, accounts, browser] = await Promise.all([
    startProvider(t, "issuer"),
    startProvider(t, "shop"),
    launchChromium(),
  ]);
  t.after(() => browser.close());
  const shop = await startShop(t, accounts);
  const revoked = [];
  accounts.provider.on("refresh_token.destroyed", (token) => revoked.push(token.accountId));
  const config = blockAt("docs/logins.md: Each caller's own login").replace("https://shop.example/mcp", shop.url);
  const env = {
    BELLJAR_JWT_ISSUER: issuer.url,
    BELLJAR_JWKS_URL: `${issuer.url}/jwks`,
    BELLJAR_JWT_AUDIENCE: AUDIENCE,
    BELLJAR_JWT_SCOPES: "mcp",
    BELLJAR_SECRET: SECRET,
  };

  /** In a new browser, signs in under each name in turn. Gives the last page's text. */
  async function follow(link, ...names) {
    const page = await browser.newPage();
    // oidc-provider's pages ask for a web font.
    await page.route(
      ({ hostname }) => !["127.0.0.1", "localhost"].includes(hostname),
      (route) => route.abort(),
    );
    await page.goto(link);
    for (const name of names) {
      await page.getByPlaceholder("login").fill(name);
      await page.getByPlaceholder("password").fill("any");
      await page.getByRole("button", { name: "Sign-in" }).click();
      await page.getByRole("button", { name: "Continue" }).click();
    }
    return page
      .getByRole("main")
      .innerText()
      .finally(() => page.close());
  }

  for (const [host, start] of Object.entries(HOSTS)) {
    await t.test(host, async (t) => {
      const { url, written } = await start(t, config, env);
      const pages = [];
      async function connect(sub, kind, capabilities) {
        const client = kind.create(capabilities);
        if (capabilities.elicitation) {
          client.setRequestHandler(kind.method, ({ params }) => {
            pages.push(follow(params.url, sub, `${sub}-at-the-shop`));
            return { action: "accept" };
          });
        }
        const headers = { authorization: `Bearer ${await issuer.sign({ sub, aud: AUDIENCE, scope: "mcp" })}` };
        await client.connect(new kind.Http(new URL(url), { requestInit: { headers } }));
        t.after(() => client.close());
        return (params) => kind.call(client, params, { timeout: 120_000 });
      }
      const alice = await connect("alice", CLIENTS.v1, { elicitation: { url: {} } });
      const bob = await connect("bob", CLIENTS["v2, modern,"], { elicitation: { url: {} } });
      const assertThemselves = async () => {
        for (const [call, account] of [
          [alice, "alice-at-the-shop"],
          [bob, "bob-at-the-shop"],
        ]) {
          assert.equal(outcomeOf(await call(ME)).result, `${account} in the session of ${account}`);
        }
      };
      await assertThemselves();
      shop.expireTokens();
      await assertThemselves();
      assert.equal(pages.length, 2);
      for (const page of await Promise.all(pages)) assert.match(page, /You are logged in to shop/);

      await alice({ name: "upstream_login", arguments: { server: "shop", logout: true } });
      assert.deepEqual(revoked.splice(0), ["alice-at-the-shop"]);
      const withoutElicitation = await connect("alice", CLIENTS.v1, {});
      const [link] = outcomeOf(await withoutElicitation(ME)).error.match(/http:\S+/);
      if (!written) return;
      assert.match(await follow(link, "bob"), /made for somebody else/);
      const stored = await written();
      assert.match(stored, /"encrypted"/);
      assert.ok(shop.seen.every((token) => !stored.includes(token)));
    });
  }
});

test("the library logs a caller in, and the command line needs the same secret", async (t) => {
  const shop = await guardedServer(t);
  const options = { mcpServers: { shop: { url: shop.url, oauth: { perCaller: true } } }, allow: ["*"] };
  const [state, code] = [scratchFolder(), "return codemode.shop.ping()"];
  const login = { redirectUrl: "http://127.0.0.1:1/callback", authorize: agree };
  const plain = await openJar(t, { ...options, state });
  await plain.login("shop", { ...login, caller: "alice" });
  assert.match(await plain.declarations({ caller: "alice" }), /ping/);
  assert.doesNotMatch(await plain.instructions({ caller: "bob" }), /shop\.ping/);
  assert.equal((await plain.execute({ code }, { caller: "alice" })).result, "pong");
  assert.match((await plain.execute({ code }, { caller: "bob" })).error, /own login/);
  await plain.logout("shop", { caller: "alice" });
  assert.match((await plain.execute({ code }, { caller: "alice" })).error, /own login/);
  await plain.login("shop", login);

  const flags = ["--config", scratchFile("mcp.json", JSON.stringify(options)), "--state", state];
  const command = async (args, BELLJAR_SECRET) =>
    (await belljar([...args, ...flags], { stdin: code, env: { BELLJAR_SECRET } })).stdout;
  assert.match(await command(["run", "-"], SECRET), /pong/);
  assert.match(await command(["run", "-"]), /BELLJAR_SECRET is not set/);
  assert.match(await command(["logout", "shop", "--all"]), /Deleted every login to shop/);
  assert.match(await command(["run", "-"]), /belljar login shop/);
});

test("a new secret leaves no plain token in SQLite's files, not even of an upstream that has left the config", async (t) => {
  const [shop, former, state] = [await guardedServer(t), await guardedServer(t), scratchFolder()];
  const entry = ({ url }) => ({ url, oauth: { perCaller: true } });
  const [mcpServers, caller] = [{ shop: entry(shop), former: entry(former) }, "alice"];
  const open = (options) => openJar(t, { state, isolation: "inline", allow: ["*"], ...options });
  const ping = async (jar, name) => (await jar.execute({ code: `return codemode.${name}.ping()` }, { caller })).result;
  const plain = await open({ mcpServers });
  for (const name of Object.keys(mcpServers)) {
    await plain.login(name, { caller, redirectUrl: "http://127.0.0.1:1/callback", authorize: agree });
  }
  // More rows than are read at once, and some deleted ones, whose bytes stay in free pages.
  const sqlite = new Sqlite(join(state, "belljar.sqlite"));
  sqlite.exec(`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < 150)
    INSERT INTO credentials SELECT server, n || name, record, NULL FROM credentials, numbers WHERE name LIKE '%tokens';
    DELETE FROM credentials WHERE name GLOB '[23]*'`);
  sqlite.close();
  assert.match(bytesIn(state), /hush-/);

  assert.equal(await ping(await open({ mcpServers: { shop: entry(shop) }, loginSecret: SECRET }), "shop"), "pong");
  await eventually("the last plain token to go", () => !bytesIn(state).includes("hush-"));
  assert.equal(await ping(await open({ mcpServers, loginSecret: SECRET }), "former"), "pong");
});
