// What sign-in refuses. Miniflare runs the Worker, since it can change settings in place and stand in for the internet.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Miniflare } from "miniflare";
import { serverOptions } from "../support/miniflare.mjs";
import { posting, request } from "../support/rpc.mjs";
import { jsonOf, textOf } from "../workerd/client.mjs";
import { byHand, REDIRECT_URI } from "./connector.mjs";

const ORIGIN = "https://belljar.example";
const DOCUMENT = "https://publisher.example/client.json";
const [secret, approver] = ["sesame", "the-persons"];

const outboundService = ({ url }) =>
  url === DOCUMENT
    ? Response.json({ client_id: DOCUMENT, client_name: "Published", redirect_uris: [REDIRECT_URI] })
    : new Response(null, { status: 404 });

const server = await serverOptions();
const options = (variables, kvNamespaces = ["OAUTH_KV"]) => ({
  ...server,
  bindings: {
    BELLJAR_TOKEN: secret,
    BELLJAR_APPROVER_TOKEN: approver,
    BELLJAR_ALLOWED_ORIGINS: "https://listed.example",
    ...variables,
  },
  kvNamespaces,
  outboundService,
});

let worker;
let client;
const send = (url, init) => worker.dispatchFetch(new URL(url, ORIGIN), { redirect: "manual", ...init });
const app = byHand(ORIGIN, send);
const bearer = (token) => ({ authorization: `Bearer ${token}` });
const ping = (token, origin = ORIGIN) => send(`${origin}/mcp`, posting(request("ping"), bearer(token)));
const from = (address) => ({ "cf-connecting-ip": address });
const guess = (address, fields) => app.allow(app.authorizationUrl(client), fields, from(address));

async function tally(count, attempt) {
  const statuses = {};
  for (const { status } of await Promise.all(Array.from({ length: count }, (_, index) => attempt(index)))) {
    statuses[status] = (statuses[status] ?? 0) + 1;
  }
  return statuses;
}

before(async () => {
  worker = new Miniflare(options());
  client = await app.newClient();
});
after(() => worker.dispose());

test("a client with a metadata document needs no registration, and its token is for this host alone", async () => {
  const metadata = await jsonOf(send("/.well-known/oauth-authorization-server"));
  assert.equal(metadata.client_id_metadata_document_supported, true);
  assert.deepEqual(metadata.code_challenge_methods_supported, ["S256"]);
  assert.match(await textOf(send(app.authorizationUrl(DOCUMENT))), /Published.*app\.example.*publisher\.example/s);
  const { access_token } = await app.signIn(DOCUMENT, secret);
  await textOf(ping(access_token));
  await textOf(ping(access_token, "https://other.example"), 401);
  await textOf(ping(access_token, "http://belljar.example"), 401);
});

test("a bad authorization request is explained, and gets no code and no redirect", async () => {
  const confidential = await app.newClient({ token_endpoint_auth_method: "client_secret_post" });
  for (const [changes, reason] of [
    [{ client_id: "x".repeat(600) }, /client_id/],
    [{ client_id: "https://publisher.example/absent.json" }, /metadata document/],
    [{ redirect_uri: "https://other.example/callback" }, /redirect URI/],
    [{ resource: "https://other.example/mcp" }, /resource.*Return to/],
    [{ code_challenge_method: "plain" }, /plain/],
    [{ client_id: confidential, code_challenge: "", code_challenge_method: "" }, /PKCE/],
  ]) {
    assert.match(await textOf(app.allow(app.authorizationUrl(client, changes), { secret }), 400), reason);
  }
  assert.match(await textOf(send("http://belljar.example/authorize"), 400), /https/);
});

test("bad input elsewhere is the client's error", async () => {
  await textOf(ping(`owner:${"x".repeat(600)}:y`), 401);
  await textOf(app.refresh(client, { refresh_token: `owner:${"x".repeat(600)}:y` }), 400);
  await textOf(app.register({ client_name: "x".repeat(20_000) }), 413);
  await textOf(app.register({ redirect_uris: ["javascript:alert(1)"] }), 400);
});

test("no other site can send the form, not even one that may call /mcp", async () => {
  for (const origin of ["https://other.example", "https://listed.example", "null"]) {
    await textOf(app.allow(app.authorizationUrl(client), { secret }, { origin }), 403);
  }
});

test("a form that is sent twice leaves either code good, with the right verifier", async () => {
  const answers = [await guess("192.0.2.1", { secret }), await guess("192.0.2.1", { secret })];
  await textOf(app.exchange(client, answers[0], "w".repeat(43)), 400);
  for (const answer of answers) await textOf(ping((await jsonOf(app.exchange(client, answer))).access_token));
});

test("an address gets five guesses, also at once, and others are not affected", async () => {
  assert.deepEqual(await tally(20, (index) => guess(`2001:db8::${index}`, { secret: approver })), { 403: 5, 429: 15 });
  const refused = await guess("2001:db8::ffff", { secret });
  assert.deepEqual([refused.status, refused.headers.get("retry-after")], [429, "900"]);
  for (let count = 0; count < 6; count++) await textOf(guess("192.0.2.1", { secret }), 303);
});

test("past the limit for all addresses, the owner gets in with both tokens", async () => {
  assert.deepEqual(await tally(50, (index) => guess(`198.51.100.${index}`, { secret: "no" })), { 403: 45, 429: 5 });
  const asking = await textOf(guess("192.0.2.1", { secret }), 429);
  assert.match(asking, /name="approver"/);
  assert.equal(await textOf(guess("192.0.2.1", { secret, approver: "no" }), 429), asking);
  assert.equal(await textOf(guess("192.0.2.1", { secret: "no", approver }), 429), asking);
  await textOf(guess("192.0.2.1", { secret, approver }), 303);
});

test("an address can register only so many clients", async () => {
  assert.deepEqual(await tally(32, () => app.register({}, from("192.0.2.2"))), { 201: 30, 429: 2 });
});

test("changing the secret ends every grant", async () => {
  const tokens = await jsonOf(app.exchange(client, await guess("192.0.2.1", { secret, approver })));
  const restart = (variables) => worker.setOptions(options(variables));
  await restart({ BELLJAR_APPROVER_TOKEN: "another" });
  await textOf(ping(tokens.access_token));
  await restart({ BELLJAR_TOKEN: "new" });
  await textOf(ping(tokens.access_token), 401);
  assert.deepEqual(await jsonOf(send("/grants", { headers: bearer("new") })), { grants: [] });
  assert.match((await jsonOf(app.refresh(client, tokens), 400)).error_description, /secret has changed/);
});

test("with JWT settings, or with no namespace, there is no sign-in", async () => {
  const jwt = { issuer: "https://id.example", audience: `${ORIGIN}/mcp`, jwksUrl: "https://id.example/jwks" };
  await worker.setOptions(options({ BELLJAR_CONFIG: { jwt } }));
  assert.deepEqual((await jsonOf(send("/.well-known/oauth-protected-resource"))).authorization_servers, [jwt.issuer]);
  await textOf(app.register(), 401);
  // As behind a proxy that ends TLS.
  const challenge = (await send("http://belljar.example/mcp")).headers.get("www-authenticate");
  assert.match(challenge, /resource_metadata="https:\/\/belljar\.example\//);
  await worker.setOptions(options({}, []));
  await textOf(send("/.well-known/oauth-protected-resource"), 404);
  assert.equal((await app.register()).headers.get("www-authenticate"), "Bearer");
  await textOf(ping(secret));
});

test("a Worker that was bundled without its config file serves nothing", async () => {
  await worker.setOptions(options({ BELLJAR_CONFIG_FILE: "mcp.json" }));
  await textOf(ping(secret), 503);
});
