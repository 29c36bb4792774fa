// Many runs that wait for tools at once, at a small scale. `npm run bench -- waiting` has the full one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFailure, heldTool, openJar } from "../support/jars.mjs";

const RUNS = 40;
const code = `const mine = [input, Math.random(), Date.now()];
console.log("before", input);
return JSON.stringify(await codemode.hold(mine)) === JSON.stringify(mine) && input;`;

for (const isolation of ["worker", "inline"]) {
  test(`${isolation}: runs that gave up their instances go on as they were, and one too many is refused`, async (t) => {
    const { tool, calls, called } = heldTool();
    // Fewer than ten instances fit, so the others can start only because some are given up.
    const memory = { memoryPages: 128, totalMemoryPages: 320, waitingMemoryPages: 64, queueTimeoutMs: 0 };
    const jar = await openJar(t, { isolation, tools: { hold: tool }, limits: { ...memory, concurrentRuns: RUNS } });
    const runs = [];
    for (let input = 0; input < RUNS; input++) {
      runs.push(jar.execute({ code, input }));
      await Promise.race([called(input + 1), runs.at(-1).then(({ error }) => assert.equal(error, undefined))]);
    }

    assertFailure(await jar.execute({ code: "return 1" }), "sandbox_unavailable", /concurrentRuns \(40\)/);
    const params = { name: "code_execute", arguments: { code: "return 1" } };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    const headers = { "content-type": "application/json" };
    const refusal = await jar.fetch(new Request("http://localhost/mcp", { method: "POST", body, headers }));
    assert.deepEqual([refusal.status, refusal.headers.has("retry-after")], [503, true]);

    for (const { args, answer } of calls) answer(args);
    const expected = runs.map((_, input) => ({ stdout: `before ${input}\n`, result: input }));
    assert.deepEqual(await Promise.all(runs), expected);
    assert.equal(calls.length, RUNS);
    assert.equal((await jar.execute({ code: "return 1" })).result, 1);
  });
}
