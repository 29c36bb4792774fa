// Warnings of rules that match no tool.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openJar, readOnly } from "../support/jars.mjs";
import { inCheckout } from "../support/paths.mjs";
import { belljar, CLI, startNode } from "../support/processes.mjs";
import { listen } from "./mcp-mock.mjs";

const tools = { "n.get-user": readOnly(() => 1) };
const warningsOf = async (t, options) => (await (await openJar(t, { tools, ...options })).status()).warnings;

test("a rule that matches no tool is named, with the tool that it may have meant", async (t) => {
  const own = ["code_execute", "workspace_write", "belljar.mcp.message"];
  assert.deepEqual(await warningsOf(t, { deny: ["n.get_user"], ask: ["shop.*"], allow: ["n.*", "*", ...own] }), [
    "The deny rule n.get_user matches no tool. Did you mean n.get-user?",
    "The ask rule shop.* matches no tool.",
  ]);
});

test("a rule is not named if a catch-all, or an upstream that is down, may serve its tool", async (t) => {
  assert.deepEqual(await warningsOf(t, { deny: ["n.get_user"], call: () => 1 }), []);
  const down = { url: await listen(t, (_, response) => response.writeHead(500).end()) };
  const deny = ["down.pay", "down.*", "*.pay", "do*", "download.*"];
  assert.deepEqual(await warningsOf(t, { deny, mcpServers: { down } }), ["The deny rule download.* matches no tool."]);
});

test("`belljar tools` and the start-up notice show the warning", async () => {
  const flags = ["--tools", inCheckout("examples/tools.mjs"), "--deny", "re_stock"];
  const warning = /The deny rule re_stock matches no tool\. Did you mean restock\?/;
  assert.match((await belljar(["tools", ...flags])).stdout, warning);
  const server = startNode([CLI, "stdio", ...flags]);
  await server.stderr.until(warning);
  server.child.stdin.end();
  await server.ended;
});
