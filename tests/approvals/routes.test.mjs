// Approving over HTTP, and whose runs are whose.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createBelljar } from "belljar";
import { assertFailure } from "../support/jars.mjs";
import { execute, outcomeOf, posting, request } from "../support/rpc.mjs";
import { AUDIENCE, startIssuer } from "../workerd/issuer.mjs";
import { openShop, pauseOf, REFUND, REJECTED, THREE_REFUNDS } from "./shop.mjs";

const ask = ["refund"];
const TOKENS = { token: "model", approverToken: "person" };

/** Requests to the jar with one bearer token. A body makes it a POST. */
function holder(jar, token) {
  const headers = token === undefined ? {} : { authorization: `Bearer ${token}` };
  const send = async (path, body) => {
    const response = await jar.fetch(
      new Request(`http://localhost${path}`, body === undefined ? { headers } : posting(body, headers)),
    );
    return { status: response.status, body: await response.json() };
  };
  return {
    send,
    run: async (code) => outcomeOf((await send("/mcp", execute({ code }))).body.result),
    resume: async (runId) =>
      outcomeOf((await send("/mcp", request("tools/call", { name: "code_resume", arguments: { runId } }))).body.result),
    approve: ({ runId, pauseId }, decision = true) => send(`/runs/${runId}/approval`, { pauseId, decision }),
    /** The statuses of listing, reading and approving. */
    async statuses(pause) {
      const replies = await Promise.all(
        ["", `/${pause.runId}`, `/${pause.runId}/journal`].map((path) => send(`/runs${path}`)),
      );
      return [...replies, await this.approve(pause)].map(({ status }) => status);
    },
  };
}

test("the approver lists, reads and answers a paused run, and the model collects it", async (t) => {
  const { jar, sent } = await openShop(t, { ask, ...TOKENS });
  const [model, person] = [holder(jar, "model"), holder(jar, "person")];
  const pause = pauseOf(await model.run(THREE_REFUNDS));
  const [listed] = (await person.send("/runs")).body.runs;
  assert.deepEqual([listed.status, listed.paused], ["paused", pause]);
  assert.ok(listed.expiresAt > Date.now());
  assert.deepEqual(
    (await person.send(`/runs/${pause.runId}`)).body.calls.map(({ decision }) => decision),
    ["asked", "asked", "asked"],
  );
  assert.deepEqual((await jar.replay((await person.send(`/runs/${pause.runId}/journal`)).body)).paused, pause);

  const path = `/runs/${pause.runId}/approval`;
  for (const body of [
    "",
    "[",
    {},
    { pauseId: pause.pauseId },
    { pauseId: pause.pauseId, decision: [true] },
    { pauseId: pause.pauseId, decision: true, args: {} },
  ]) {
    assert.equal((await person.send(path, body)).status, 400, JSON.stringify(body));
  }
  assert.equal((await person.send(path)).status, 405);
  assert.equal((await person.approve({ ...pause, pauseId: "other" })).status, 409);
  assert.equal((await person.approve({ ...pause, runId: "abc" })).status, 404);
  assert.deepEqual(sent, []);

  const outcome = { stdout: "", result: [1, REJECTED, REJECTED] };
  assert.deepEqual(await person.approve(pause, [true, false, false]), { status: 200, body: outcome });
  assert.equal((await person.approve(pause)).status, 409);
  assert.deepEqual([await model.resume(pause.runId), sent.length], [outcome, 1]);
  assert.equal((await person.send(`/runs/${pause.runId}/journal`)).status, 404);
});

test("no other credential reaches /runs, on an open server either", async (t) => {
  for (const [options, token, status] of [
    [TOKENS, "model", 403],
    [TOKENS, "wrong", 401],
    [TOKENS, undefined, 401],
    [{ token: "model" }, "model", 403],
    [{ approverToken: "person" }, undefined, 401],
    [{ approverToken: " " }, "", 401],
    [{}, undefined, 401],
  ]) {
    const { jar, sent } = await openShop(t, { ask, isolation: "inline", ...options });
    const pause = pauseOf(await holder(jar, "model").run(REFUND));
    assert.deepEqual(
      [await holder(jar, token).statuses(pause), sent],
      [Array(4).fill(status), []],
      JSON.stringify([options, token]),
    );
  }
});

test("the approver's token starts no run, and can't be the model's", async (t) => {
  const { jar } = await openShop(t, TOKENS);
  assert.equal((await holder(jar, "person").send("/mcp", execute({ code: "1" }))).status, 401);
  await assert.rejects(createBelljar({ token: "same", approverToken: "same " }), /approverToken: it must differ/);
});

test("a JWT approves only with its scope, and only its subject's runs", async (t) => {
  const issuer = await startIssuer();
  const jwt = { issuer: issuer.url, audience: AUDIENCE, jwksUrl: `${issuer.url}/jwks`, scopes: ["code:run"] };
  const { jar, sent } = await openShop(t, { ask, jwt, ...TOKENS });
  const as = async (sub, scope) => holder(jar, await issuer.sign({ sub, scope }));
  const [model, alice] = [await as("alice", "code:run"), await as("alice", "belljar:approve")];
  const [otherModel, bob] = [await as("bob", "code:run"), await as("bob", "belljar:approve")];
  const [pause, second] = [pauseOf(await model.run(REFUND)), pauseOf(await model.run(REFUND))];
  const operators = pauseOf(await holder(jar, "model").run(REFUND));

  assert.deepEqual(await model.statuses(pause), [403, 403, 403, 403]);
  assert.equal(
    (await (await as("alice", "code:run belljar:approve")).send("/mcp", execute({ code: "1" }))).status,
    403,
  );
  assert.deepEqual(await bob.statuses(pause), [200, 404, 404, 404]);
  assert.deepEqual(await alice.statuses(operators), [200, 404, 404, 404]);
  assert.deepEqual((await bob.send("/runs")).body, { runs: [] });
  assert.deepEqual(await bob.send(`/runs/${pause.runId}`), await bob.send("/runs/abc"));
  for (const stranger of [otherModel, holder(jar, "model")]) {
    assertFailure(await stranger.resume(pause.runId), "invalid_arguments", /no run with that id/);
  }
  assert.deepEqual(sent, []);

  const listedBy = async (who) => (await who.send("/runs")).body.runs.map(({ runId }) => runId).sort();
  const operator = holder(jar, "person");
  assert.deepEqual(await listedBy(alice), [pause.runId, second.runId].sort());
  assert.deepEqual(await listedBy(operator), [pause.runId, second.runId, operators.runId].sort());
  assert.deepEqual([(await alice.approve(pause)).status, (await operator.approve(second)).status], [200, 200]);
  for (const { runId } of [pause, second]) assert.deepEqual((await model.resume(runId)).result, { order: 7 });
  assert.equal(sent.length, 2);
});

test("the direct route answers with the same paused outcome", async (t) => {
  const { jar, sent } = await openShop(t, { ask, ...TOKENS });
  const model = holder(jar, "model");
  const path = `/session/${(await model.send("/session", {})).body.id}/tool/call`;
  const { status, body } = await model.send(path, { name: "refund", arguments: { order: 7 } });
  assert.deepEqual([status, body.isError, sent], [200, false, []]);
  const pause = pauseOf(outcomeOf(body));
  await holder(jar, "person").approve(pause);
  const collected = await model.send(path, { name: "code_resume", arguments: { runId: pause.runId } });
  assert.deepEqual([outcomeOf(collected.body).result, sent], [{ order: 7 }, [["refund", { order: 7 }]]]);
});
