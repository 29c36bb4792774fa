import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createBelljar } from "belljar";
import { withMain } from "../support/programs.mjs";
import {
  execute,
  initialize,
  MODERN_META,
  MODERN_VERSION,
  notification,
  outcomeOf,
  posting,
  request,
} from "../support/rpc.mjs";
import { startWrangler } from "../support/workerd.mjs";
import { caller, eventually, jsonOf, textOf } from "./client.mjs";
import { testPrograms } from "./programs.mjs";

const TOKEN = { authorization: "Bearer sesame" };
const limits = { timeoutMs: 200, queueTimeoutMs: 500 };
const worker = await startWrangler({ BELLJAR_TOKEN: "sesame", BELLJAR_CONFIG: JSON.stringify({ limits }) });
const onNode = await createBelljar({ limits });
const { run } = caller(worker.url, "sesame");
after(() => Promise.all([worker.stop(), onNode.close()]));

const post = (body, headers) => fetch(new URL("/mcp", worker.url), posting(body, headers));

test("the playground is at /, needs no credential, and can't be framed", async () => {
  const page = await fetch(worker.url);
  assert.match(await textOf(page), /<title>belljar playground/);
  assert.equal(page.headers.get("content-security-policy"), "frame-ancestors 'none'");
  assert.equal(page.headers.get("x-content-type-options"), "nosniff");
  const guest = await fetch(new URL("/javascript.wasm", worker.url), { method: "HEAD" });
  assert.equal(guest.headers.get("content-type"), "application/wasm");
  await textOf(post(initialize()), 401);
});

test("initialize is answered", async () => {
  const { result } = await (await post(initialize(), TOKEN)).json();
  assert.equal(result.serverInfo.name, "belljar");
  assert.equal(result.protocolVersion, "2025-11-25");
  assert.deepEqual(result.capabilities, { tools: {} });
});

for (const [era, params, headers] of [
  ["legacy", {}, {}],
  ["modern", { _meta: MODERN_META }, { "mcp-protocol-version": MODERN_VERSION, "mcp-method": "tools/list" }],
]) {
  test(`a ${era} tools/list is answered as on Node`, async () => {
    const reply = await (await post(request("tools/list", params), { ...TOKEN, ...headers })).json();
    assert.equal(reply.result.tools[0].name, "code_execute");
    assert.deepEqual(reply, await onNode.message(request("tools/list", params)));
  });
}

test("requests that overlap each get their own answer", async () => {
  const ids = Array.from({ length: 20 }, (_, id) => id);
  const answer = async (id) => (await (await post(request("ping", {}, id), TOKEN)).json()).id;
  assert.deepEqual(await Promise.all(ids.map(answer)), ids);
});

testPrograms(worker.url, "sesame");

test("a compile error comes back with the compiler's log", async () => {
  assert.match((await run({ code: withMain("missing();") })).error, /^compile: .*'missing'.*code\.ts\(2,1\)/s);
});

test("after each crash of the compiler, the next compile is right", async () => {
  for (const n of [2, 3]) {
    const crash = await run({ code: withMain(`f<i32>(${n});`, "function f<T>(n: i32): void { f<Array<T>>(n); }") });
    assert.equal(crash.errorDetails.error, "compile_error");
    assert.match(crash.error, /compiler crashed/);
    // The compiler folds this power with wasm of its own.
    const code = withMain(`const powers: Array<f64> = [${n}.0 ** 3.0]; run.finish(Json.number(powers[0]));`);
    assert.deepEqual(await run({ code }), { stdout: "", result: n ** 3 });
  }
});

test("a body past 4 MiB is 413", async () => {
  const body = execute({ code: "return 1", input: "x".repeat(4 * 1024 * 1024) });
  assert.match(await textOf(post(body, TOKEN), 413), /requestBytes.*4194304/);
});

/** Starts a program, and gives a function that cancels it from another request and gives its response. */
async function startCancellable(code) {
  const handshake = await post(initialize(), TOKEN);
  await textOf(handshake);
  const headers = { ...TOKEN, "mcp-session-id": handshake.headers.get("mcp-session-id") };
  let response;
  const running = post(execute({ code }, 7), headers).then((answer) => {
    response = answer;
  });
  // A notification that overtakes its request is ignored, so it is repeated.
  return async () => {
    await eventually("the cancellation", async () => {
      await textOf(post(notification("notifications/cancelled", { requestId: 7 }), headers), 202);
      return response;
    });
    await running;
    return response;
  };
}

const waiting = (ms) => `await new Promise((go) => setTimeout(go, ${ms}));`;

test("another request cancels a run", async () => {
  const cancel = await startCancellable(`${waiting(25_000)} return "not cancelled";`);
  assert.deepEqual(await run({ code: "return 1" }), { stdout: "", result: 1 });
  assert.equal(outcomeOf((await jsonOf(cancel())).result).errorDetails.error, "cancelled");
});

test("many small runs can wait at once, though each might grow to 64 MiB", async () => {
  const code = `const start = Date.now(); ${waiting(2_000)} return [start, Date.now()];`;
  const spans = (await Promise.all(Array.from({ length: 16 }, () => run({ code })))).map(({ result }) => result);
  assert.ok(Math.max(...spans.map(([start]) => start)) < Math.min(...spans.map(([, end]) => end)), "they all overlap");
});

test("200 small runs wait at once, and each goes on as it was", async () => {
  const code = `const [began, luck] = [Date.now(), Math.random()];
    console.log(luck);
    await new Promise((go) => setTimeout(go, 8_000));
    return { began, ended: Date.now(), stdout: luck + "\\n" };`;
  const outcomes = await Promise.all(Array.from({ length: 200 }, () => run({ code })));
  for (const { stdout, result, error } of outcomes) assert.equal(stdout, result?.stdout ?? error);
  const times = (key) => outcomes.map(({ result }) => result[key]);
  assert.ok(Math.max(...times("began")) < Math.min(...times("ended")));
});

test("while a large run holds the memory, others get 503 with Retry-After", async () => {
  const cancel = await startCancellable(
    `const held = new Uint8Array(45 << 20); ${waiting(25_000)} return held.length;`,
  );
  const refusal = await eventually("a refusal", async () => {
    const response = await post(execute({ code: "return 1" }), TOKEN);
    if (!response.ok) return response;
    assert.equal(outcomeOf((await jsonOf(response)).result).result, 1);
  }).finally(cancel);
  await textOf(refusal, 503);
  assert.match(refusal.headers.get("retry-after"), /^[1-9]\d*$/);
  assert.deepEqual(await run({ code: "return 2" }), { stdout: "", result: 2 });
});
