// Auth and sessions, as every server must handle them.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { generateKeyPair, UnsecuredJWT } from "jose";
import { scratchFolder } from "../support/paths.mjs";
import { outcomeOf } from "../support/rpc.mjs";
import { caller, jsonOf, textOf } from "./client.mjs";
import { AUDIENCE, startIssuer } from "./issuer.mjs";

const METADATA = "/.well-known/oauth-protected-resource";
const ANSWER = { stdout: "", result: 42 };
const IDLE_MS = 3_000;
const REQUEST_BYTES = 4_096;
const GUARDED = [
  ["POST", "/mcp"],
  ["GET", "/mcp"],
  ["POST", "/session"],
  ["DELETE", "/session/x"],
  ["POST", "/session/x/tool/call"],
  ["GET", "/runs"],
];

/** `start({ variables, limits, state, exposed })` gives a server's `{ url, stop, kill }`. */
export function testAccess(start) {
  describe("with no credential, off loopback", () => testClosed(start));
  describe("with a token", () => testToken(start));
  describe("with JWTs", () => testJwt(start));
}

function testClosed(start) {
  let server;
  before(async () => {
    server = await start({ exposed: true, variables: { BELLJAR_TOKEN: "false", BELLJAR_JWT_ISSUER: "0" } });
  });
  after(() => server.stop());

  test("only /health is served, and the refusal says how to set a credential", async () => {
    await textOf(caller(server.url).send("GET", "/health"));
    for (const [method, path] of GUARDED) {
      assert.match(await textOf(caller(server.url).send(method, path), 503), /BELLJAR_TOKEN/);
    }
  });

  test('"false" is not a token', () => textOf(caller(server.url, "false").ping(), 503));
}

function testToken(start) {
  let server;
  let owner;
  before(async () => {
    server = await start({
      variables: { BELLJAR_TOKEN: "sesame", BELLJAR_ALLOWED_ORIGINS: "https://a.example, https://b.example" },
      limits: { sessions: 2, sessionIdleMs: IDLE_MS, requestBytes: REQUEST_BYTES },
    });
    owner = caller(server.url, "sesame");
  });
  after(() => server.stop());

  test("every route but /health needs the token", async () => {
    await textOf(caller(server.url).send("GET", "/health"));
    await textOf(owner.ping());
    for (const token of [undefined, "", "sesam", "sesame2"]) {
      for (const [method, path] of GUARDED) {
        const response = await caller(server.url, token).send(method, path);
        await textOf(response, 401);
        assert.match(response.headers.get("www-authenticate"), /^Bearer/);
      }
    }
  });

  test("only listed origins get CORS", async () => {
    const listed = await owner.ping({ origin: "https://b.example" });
    await textOf(listed);
    assert.equal(listed.headers.get("access-control-allow-origin"), "https://b.example");
    const other = await owner.ping({ origin: "https://c.example" });
    await textOf(other, 403);
    assert.equal(other.headers.get("access-control-allow-origin"), null);
  });

  test("a body past requestBytes is 413", async () => {
    const id = await owner.open();
    const body = JSON.stringify({ name: "code_execute", arguments: { code: " ".repeat(REQUEST_BYTES) } });
    for (const path of ["/mcp", `/session/${id}/tool/call`]) {
      assert.match(await textOf(owner.post(path, body), 413), /requestBytes/);
    }
    await textOf(owner.close(id), 204);
  });

  test("an idle session expires and frees its place, while one in use stays", async () => {
    const [idle, used] = [await owner.open(), await owner.open()];
    for (const end = Date.now() + IDLE_MS * 1.2; Date.now() < end; await sleep(200)) await textOf(owner.call(used));
    await textOf(owner.close(await owner.open()), 204);
    await textOf(owner.call(idle), 404);
    await textOf(owner.close(idle), 404);
    await textOf(owner.close(used), 204);
  });
}

function testJwt(start) {
  let issuer;
  let settings;
  let server;
  const as = async (sub) => caller(server.url, await issuer.sign({ sub }));
  before(async () => {
    issuer = await startIssuer();
    settings = { variables: issuer.variables, limits: { sessions: 3 }, state: scratchFolder(), exposed: true };
    server = await start(settings);
  });
  after(() => server.stop());

  test("requests that overlap the first fetch of the keys are all answered", async () => {
    const alice = await as("alice");
    await Promise.all(Array.from({ length: 8 }, () => textOf(alice.ping())));
  });

  for (const alg of ["ES256", "RS256"]) {
    test(`a token signed with ${alg} runs a program`, async () => {
      assert.deepEqual(await caller(server.url, await issuer.sign({}, { alg })).run({ code: "return 42" }), ANSWER);
    });
  }

  const inSeconds = (seconds) => Math.floor(Date.now() / 1000) + seconds;
  for (const [fault, make] of Object.entries({
    "another issuer": () => issuer.sign({ iss: "https://other.example" }),
    "another audience": () => issuer.sign({ aud: "https://other.example" }),
    "no audience": () => issuer.sign({ aud: undefined }),
    "an expiry in the past": () => issuer.sign({ exp: inSeconds(-600) }),
    "no expiry": () => issuer.sign({ exp: undefined }),
    "a start in the future": () => issuer.sign({ nbf: inSeconds(600) }),
    "no subject": () => issuer.sign({ sub: undefined }),
    "the algorithm none": () => new UnsecuredJWT(issuer.claims()).encode(),
    "HS256, keyed with the public key": () =>
      issuer.sign({}, { alg: "HS256", kid: "RS256", key: Buffer.from(JSON.stringify(issuer.keys[1])) }),
    "another key's signature": async () => issuer.sign({}, { key: (await generateKeyPair("ES256")).privateKey }),
    "an unknown key": () => issuer.sign({}, { kid: "unknown" }),
    "no JWT in it": () => "sesame",
  })) {
    test(`a token with ${fault} is 401`, async () => {
      const response = await caller(server.url, await make()).ping();
      await textOf(response, 401);
      assert.match(response.headers.get("www-authenticate"), /error="invalid_token"/);
    });
  }

  test("a token without the scope is 403, and is told which it needs", async () => {
    for (const scope of [undefined, "other", "code:runner"]) {
      const response = await caller(server.url, await issuer.sign({ scope })).ping();
      await textOf(response, 403);
      assert.match(response.headers.get("www-authenticate"), /error="insufficient_scope"/);
      assert.match(response.headers.get("www-authenticate"), /scope="code:run"/);
    }
  });

  test("the 401 challenge leads to the metadata, which needs no token", async () => {
    const stranger = caller(server.url);
    const response = await stranger.ping();
    await textOf(response, 401);
    const [, link] = response.headers.get("www-authenticate").match(/^Bearer .*resource_metadata="([^"]+)"/);
    for (const path of [new URL(link).pathname, METADATA, `${METADATA}/mcp`]) {
      const metadata = await jsonOf(stranger.send("GET", path));
      assert.deepEqual(metadata.authorization_servers, [issuer.url]);
      assert.deepEqual(metadata.scopes_supported, ["code:run"]);
      assert.ok([AUDIENCE, new URL("/mcp", server.url).href].includes(metadata.resource), metadata.resource);
    }
  });

  test("a session runs tools until it is deleted", async () => {
    const alice = await as("alice");
    const id = await alice.open();
    assert.deepEqual(outcomeOf(await jsonOf(alice.call(id))), ANSWER);
    assert.equal((await jsonOf(alice.call(id, { name: "absent", arguments: {} }))).isError, true);
    for (const malformed of ["{", "[]", {}, { name: 1 }]) await textOf(alice.call(id, malformed), 400);
    await textOf(alice.close(id), 204);
    await textOf(alice.call(id), 404);
    await textOf(alice.close(id), 404);
  });

  test("another caller's session is as if it did not exist", async () => {
    const [alice, bob] = [await as("alice"), await as("bob")];
    const [id, gone] = [await alice.open(), await bob.open()];
    await textOf(bob.close(gone), 204);
    for (const act of [bob.call, bob.close]) {
      const refusal = async (session) => (await textOf(act(session), 404)).replaceAll(session, "ID");
      assert.equal(await refusal(id), await refusal(gone));
    }
    await textOf(bob.call("not-an-id"), 404);
    await textOf(alice.call(id));
  });

  test("each caller's sessions are bounded, also when they are opened at once", async () => {
    const carol = await as("carol");
    const responses = await Promise.all(Array.from({ length: 8 }, () => carol.send("POST", "/session")));
    assert.deepEqual(responses.map(({ status }) => status).sort(), [201, 201, 201, 429, 429, 429, 429, 429]);
    await (await as("dave")).open();
    await textOf(carol.close((await responses.find(({ ok }) => ok).json()).id), 204);
    await carol.open();
  });

  test("sessions, their owners and their count survive a kill", async () => {
    let erin = await as("erin");
    const [kept, deleted] = [await erin.open(), await erin.open(), await erin.open()];
    await textOf(erin.close(deleted), 204);
    await server.kill();
    server = await start(settings);
    erin = await as("erin");
    assert.deepEqual(outcomeOf(await jsonOf(erin.call(kept))), ANSWER);
    await textOf(erin.call(deleted), 404);
    await textOf((await as("bob")).call(kept), 404);
    await erin.open();
    await textOf(erin.send("POST", "/session"), 429);
  });
}
