// Whose branch a request is on, and what it can find there.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createBelljar } from "belljar";
import { assertFailure, openJar } from "../support/jars.mjs";
import { initialize, MODERN_META, MODERN_VERSION, posting, request } from "../support/rpc.mjs";
import { AUDIENCE, startIssuer } from "../workerd/issuer.mjs";
import { openWorkspace, sessionOver } from "./sessions.mjs";

const UNNAMED = /session\/\d{4}-\d\d-\d\d-[0-9a-f]{6}/;
const MCP = "http://localhost/mcp";
const post = (jar, body, headers) => jar.fetch(new Request(MCP, posting(body, headers)));
const resultOf = async (response) => (await (await response).json()).result;
const names = async (jar) => (await jar.workspace.branches()).map(({ name }) => name);

function stateless(jar, method, params, headers) {
  const mirrored = { "mcp-protocol-version": MODERN_VERSION, "mcp-method": method, "mcp-name": params?.name ?? "" };
  return resultOf(post(jar, request(method, { ...params, _meta: MODERN_META }), { ...mirrored, ...headers }));
}

const statelessSession = (jar, session, headers) =>
  sessionOver(({ name, arguments: args }) =>
    stateless(jar, "tools/call", { name, arguments: { ...args, session } }, headers),
  );

test("the tools are listed only with a workspace, and the instructions name the branch", async (t) => {
  const listed = async (jar) => (await jar.message(request("tools/list"))).result.tools.map(({ name }) => name);
  assert.deepEqual(await listed(await openJar(t)), ["code_execute", "code_search"]);
  const { jar } = await openWorkspace({ workspace: { branch: "agent/a" } }, t);
  const tools = ["status", "view", "write", "edit", "patch", "update", "merge", "history", "job"];
  assert.deepEqual(await listed(jar), ["code_execute", "code_search", ...tools.map((it) => `workspace_${it}`)]);
  for (const text of [(await jar.message(initialize())).result.instructions, await jar.instructions()]) {
    assert.match(text, /You work on the branch agent\/a\..*Ask the user before you land it/);
  }
  for (const branch of ["main", "MAIN", "a b", "a/../b", ""]) {
    await assert.rejects(createBelljar({ workspace: { branch } }), /workspace.branch: /);
  }
});

test("each handshake over HTTP gets a branch, which goes with its session unless it has work", async (t) => {
  const { jar } = await openWorkspace({}, t);
  async function connect() {
    const response = await post(jar, initialize());
    const headers = { "mcp-session-id": response.headers.get("mcp-session-id") };
    const session = sessionOver((params) => resultOf(post(jar, request("tools/call", params), headers)));
    const [branch] = (await resultOf(response)).instructions.match(UNNAMED);
    return { ...session, branch, end: () => jar.fetch(new Request(MCP, { method: "DELETE", headers })) };
  }
  const [a, b] = [await connect(), await connect()];
  await a.commit({ "a.ts": "export default 1" });
  assert.equal(await a.run(`import a from "a"; a`), 1);
  assertFailure(await b.execute(`import "a"`), "compile_error", /no module "a"/);
  assert.equal(
    await b.ok("status"),
    `Your branch: ${b.branch} (no changes)\nOther branches with work that main lacks:\n${a.branch} (committed: a.ts)`,
  );
  await Promise.all([a.end(), b.end()]);
  assert.deepEqual(await names(jar), [a.branch]);
});

test("with no session, the first change makes a branch, and `session` carries it", async (t) => {
  const { jar } = await openWorkspace({}, t);
  assert.match((await stateless(jar, "server/discover")).instructions, /pass that as `session`/);
  const { tools } = await stateless(jar, "tools/list");
  assert.deepEqual(new Set(tools.map((tool) => tool.inputSchema.properties.session?.type)), new Set(["string"]));

  const nobody = statelessSession(jar);
  assert.match(await nobody.ok("status"), /You have no branch yet/);
  await nobody.refused("write", { path: "../a.ts", content: "" });
  assert.deepEqual(await names(jar), []);
  const answer = await nobody.ok("write", { path: "a.ts", content: "export const answer = 42" });
  const session = statelessSession(jar, answer.match(`pass session: "(${UNNAMED.source})"`)[1]);
  assert.equal(await session.run(`import { answer } from "a"; answer`), 42);
  assertFailure(await nobody.execute(`import "a"`), "compile_error", /no module/);
  assert.match(await nobody.refused("update"), /Pass `session`/);

  const main = statelessSession(jar, "main");
  assert.match(await main.refused("write", { path: "a.ts", content: "" }), /can't switch to main/);
  assertFailure(await main.execute("1"), "invalid_arguments", /can't switch to main/);
  await session.land();
  assert.equal(await nobody.run(`import { answer } from "a"; answer`), 42);
});

test("code_search finds exports as the session sees them", async (t) => {
  const { jar, begin } = await openWorkspace({}, t);
  const [author, other] = [await begin(), await begin()];
  const search = async (session, query) => JSON.parse(await session.ok("code_search", { query })).library;
  const found = async (session, query) => (await search(session, query)).map(({ name }) => name);
  await author.write({
    "lib/math.ts": `/** Multiplies a number by itself. */\nexport function square(n: number): number { return n * n }
      export interface Money { cents: number }\nexport function testSquare() {}`,
  });
  const declaration = `import { square } from "lib/math";
/** Multiplies a number by itself. */
function square(n: number): number`;
  assert.deepEqual(await search(author, "square"), [{ name: "square", module: "lib/math", declaration }]);
  assert.deepEqual(await found(other, "square"), []);

  await author.land();
  assert.deepEqual(await found(other, "multiplies"), ["square"]);
  assert.match((await search(other, "cents"))[0].declaration, /^import type { Money }/);
  await other.write({ "lib/math.ts": "export const cube = (n) => n ** 3" });
  assert.deepEqual([await found(other, "math"), await found(other, "square")], [["cube"], []]);
  const { result } = JSON.parse(await author.ok("code_search", { code: "input.library.map((it) => it.name)" }));
  assert.deepEqual(result, ["Money", "square"]);
  assert.equal((await jar.search({ query: "square" })).library[0].declaration, declaration);
});

test("each owner has a workspace that no other can see", async (t) => {
  const issuer = await startIssuer();
  const jwt = { issuer: issuer.url, audience: AUDIENCE, jwksUrl: `${issuer.url}/jwks` };
  const { jar } = await openWorkspace({ jwt }, t);
  const as = async (sub) => statelessSession(jar, "agent/a", { authorization: `Bearer ${await issuer.sign({ sub })}` });
  const [alice, bob] = [await as("alice"), await as("bob")];
  await alice.commit({ "a.ts": "export const hers = 1; export function testIt() {}" });
  await alice.ok("merge", { approved: true, message: "Hers", background: true });
  assert.match(await alice.ok("job", { id: 1, wait: true }), /1 test passed/);
  await alice.write({ "draft.ts": "" });
  assert.match(await alice.ok("code_search", { query: "hers" }), /hers/);

  assert.equal(await bob.view(), "The workspace is empty.");
  assert.equal(await bob.ok("history"), "Nothing has landed yet.");
  assert.equal(await bob.refused("job", { id: 1 }), "There is no job 1.");
  assertFailure(await bob.execute(`import "a"`), "compile_error", /no module/);
  await bob.land({ "a.ts": "export const his = 2" });
  assert.doesNotMatch(await bob.ok("code_search", { query: "hers" }), /hers/);
  assert.equal(await alice.run(`import { hers } from "a"; hers`), 1);
  assert.deepEqual([await names(jar), await jar.workspace.history()], [[], []]);
});
