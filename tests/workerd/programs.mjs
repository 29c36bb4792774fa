// What the Worker must do with programs, whichever engine runs them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client as ModernClient, StreamableHTTPClientTransport as ModernHttp } from "@modelcontextprotocol/client";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { asArguments, ENDLESS_LOOP, guest, HELLO, HELLO_OUTCOME } from "../support/modules.mjs";
import { withMain } from "../support/programs.mjs";
import { outcomeOf } from "../support/rpc.mjs";
import { caller } from "./client.mjs";

const INFO = { name: "test", version: "1" };
const HELLOS = {
  JavaScript: { code: 'console.log("hi"); return input.n * 2;', input: { n: 21 } },
  AssemblyScript: { code: withMain('print("hi"); run.finish(Json.number(run.input.num * 2));'), input: 21 },
  wasm: asArguments(HELLO),
};
const LOOPS = {
  JavaScript: { code: "for (;;);" },
  AssemblyScript: { code: withMain("while (true) {}") },
  wasm: asArguments(guest([ENDLESS_LOOP])),
};

export function testPrograms(url, token) {
  const { run } = caller(url, token);

  for (const [era, client, Http] of [
    ["legacy", new LegacyClient(INFO), LegacyHttp],
    ["modern", new ModernClient(INFO, { versionNegotiation: { mode: "auto" } }), ModernHttp],
  ]) {
    test(`the official ${era} client runs all three languages`, async (t) => {
      t.after(() => client.close());
      await client.connect(
        new Http(new URL("/mcp", url), { requestInit: { headers: { authorization: `Bearer ${token}` } } }),
      );
      assert.equal(client.getServerVersion().name, "belljar");
      for (const args of Object.values(HELLOS)) {
        assert.deepEqual(outcomeOf(await client.callTool({ name: "code_execute", arguments: args })), HELLO_OUTCOME);
      }
    });
  }

  for (const [language, loop] of Object.entries(LOOPS)) {
    test(`an endless loop in ${language} times out, and the next request is answered`, async () => {
      assert.match((await run(loop)).error, /^WASM_TIMEOUT/);
      assert.deepEqual(await run(HELLOS[language]), HELLO_OUTCOME);
    });
  }

  test("runs that overlap each get their own result", async () => {
    const inputs = [0, 1, 2, 3, 4, 5];
    const codes = [withMain("run.finish(run.input);"), "await new Promise((go) => setTimeout(go, 20)); return input;"];
    assert.deepEqual(
      await Promise.all(inputs.map((input) => run({ code: codes[input % 2], input }))),
      inputs.map((result) => ({ stdout: "", result })),
    );
  });
}
