// `approved` is only the model's word: a person is asked wherever there is one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { assertFailure } from "../support/jars.mjs";
import { LANDING, openWorkspace, sessionOver, textOf } from "./sessions.mjs";

const FILE = { "a.ts": "export default 1" };
const MORE = { "b.ts": "export default 2" };

test("onApproval sees the branch and its files, and decides", async (t) => {
  const asked = [];
  let answer;
  const onApproval = (calls) => asked.push(...calls) && answer();
  const { jar, begin } = await openWorkspace({ onApproval }, t);
  const session = await begin();
  await session.commit(FILE);
  await session.refused("merge", { ...LANDING, approved: false });
  assert.deepEqual(asked, []);

  answer = () => false;
  const refusal = await session.refused("merge", { ...LANDING, files: ["harmless.md"] });
  assertFailure(JSON.parse(refusal), "permission_denied", /workspace_merge/);
  const [{ name, args }] = asked;
  assert.deepEqual([name, args.branch, args.files, args.message], ["workspace_merge", "agent/1", ["a.ts"], "A change"]);

  answer = () => session.commit(MORE).then(() => true);
  assert.match(await session.refused("merge", LANDING), /has changed since the user was asked/);
  assert.deepEqual(await jar.workspace.history(), []);

  answer = () => true;
  assert.equal(await session.ok("merge", { ...LANDING, background: true }), "started job 1");
  assert.match(await session.ok("job", { id: 1, wait: true }), /^job 1 is done. Landed.*\nfiles: a.ts, b.ts/);
});

test("an ask rule pauses the merge until the operator answers", async (t) => {
  const { jar, begin } = await openWorkspace({ ask: ["workspace_merge"] }, t);
  const session = await begin();
  const pause = async () => JSON.parse(await session.ok("merge", LANDING)).paused;
  const answer = ({ runId, pauseId }, decision) => jar.approve(runId, { pauseId, decision });
  await session.commit(FILE);
  const [rejected, stale] = [await pause(), await pause()];
  assertFailure(await answer(rejected, false), "permission_denied", /workspace_merge/);
  await session.commit(MORE);
  assert.match(JSON.stringify(await answer(stale, true)), /has changed since the user was asked/);

  const paused = await pause();
  assert.deepEqual(paused.calls[0].args.files, ["a.ts", "b.ts"]);
  assert.deepEqual(await jar.workspace.history(), []);
  await answer(paused, true);
  assert.match(JSON.stringify(await jar.execute({ resume: paused.runId })), /Landed on main as #1/);
  assert.equal(await jar.workspace.view(), "a.ts\nb.ts");
});

test("a deny rule leaves landing to the operator", async (t) => {
  const { jar, begin } = await openWorkspace({ deny: ["workspace_merge"] }, t);
  const session = await begin();
  assertFailure(JSON.parse(await session.failToLand(FILE)), "permission_denied", /workspace_merge/);
  assert.equal(await jar.workspace.test(session.branch), "It merges cleanly, and 0 tests passed.");
  assert.match(await jar.workspace.land(session.branch, "By hand"), /^Landed on main as #1/);
});

for (const [era, mode] of Object.entries({ legacy: "legacy", modern: "auto" })) {
  test(`a ${era} client shows a form`, async (t) => {
    const { jar } = await openWorkspace({}, t);
    const capabilities = { elicitation: { form: {} } };
    const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
    const forms = [];
    let answer;
    client.setRequestHandler("elicitation/create", ({ params }) => forms.push(params.message) && answer());
    const fetch = (url, options) => jar.fetch(new Request(url, options));
    await client.connect(new StreamableHTTPClientTransport(new URL("http://localhost/mcp"), { fetch }));
    t.after(() => client.close());
    assert.equal(client.getProtocolEra(), era);
    const named = era === "modern" ? { session: "agent/a" } : {};
    const session = sessionOver((params) =>
      client.callTool({ ...params, arguments: { ...params.arguments, ...named } }),
    );
    const accept = () => ({ action: "accept", content: {} });

    answer = () => ({ action: "decline" });
    assert.match(await session.failToLand(FILE), /permission_denied/);
    assert.match(forms[0], /workspace_merge .*"message":"A change".*"files":\["a.ts"\]/);
    answer = () => session.commit(MORE).then(accept);
    assert.match(await session.refused("merge", LANDING), /has changed since the user was asked/);
    assert.deepEqual(await jar.workspace.history(), []);
    answer = accept;
    assert.match(textOf(await session.call("merge", LANDING)), /^Landed on main as #1/);
    assert.equal(forms.length, 3);
  });
}
