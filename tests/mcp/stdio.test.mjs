// What `belljar stdio` answers on the wire.
import assert from "node:assert/strict";
import { test } from "node:test";
import { asArguments, callOnce, HELLO, HELLO_OUTCOME } from "../support/modules.mjs";
import { belljar, CLI, startNode } from "../support/processes.mjs";
import { execute, messagesIn, notification, outcomeOf, request } from "../support/rpc.mjs";

test("piped lines are all answered before it exits, bad ones too", async () => {
  const lines = [
    `\ufeff${JSON.stringify(request("ping", {}, "first"))}\r`,
    "",
    "not JSON",
    JSON.stringify(notification("notifications/initialized")),
    JSON.stringify(request("ping", { padding: "😀".repeat(100_000) }, "a\u2028b")),
    JSON.stringify(execute(asArguments(HELLO), "last")),
  ];
  const { code, stdout, stderr } = await belljar(["stdio"], { stdin: lines.join("\n") });
  assert.deepEqual([code, stderr], [0, "belljar: 0 tools: 0 callable, 0 refused, 0 typed\n"]);
  const replies = new Map(messagesIn(stdout).map((reply) => [reply.id, reply]));
  assert.deepEqual(new Set(replies.keys()), new Set(["first", null, "a\u2028b", "last"]));
  assert.equal(replies.get(null).error.code, -32700);
  assert.deepEqual(outcomeOf(replies.get("last").result), HELLO_OUTCOME);
});

test("a waiting run holds up no request, and is not answered once cancelled", async () => {
  const { child, stdout, stderr, ended } = startNode([CLI, "stdio", "--tools", "tests/support/shop-tools.mjs"]);
  const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
  send(execute(asArguments(callOnce("hang", { tag: "it" })), "slow"));
  await stderr.until(/called it/);
  send(request("ping", {}, "quick"));
  await stdout.until(/quick/);
  send(notification("notifications/cancelled", { requestId: "slow" }));
  child.stdin.end();
  assert.equal((await ended).code, 0);
  assert.match(stderr.text, /aborted it/);
  assert.deepEqual(messagesIn(stdout.text), [{ jsonrpc: "2.0", id: "quick", result: {} }]);
});
