// What a call passes on its way, from a model or from its script: permissions, confirmation and hooks.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createSession } from "belljar/agent";
import { builtin, call, calling, env, models, open, reading, script, toolNames, yamlOf } from "./sessions.mjs";

const SECRET = `ghp_${"a1".repeat(18)}`;
const tools = { look: reading(({ text = "seen" }) => text), send: { execute: () => "sent" } };
const answering = (...decision) => ({ tool_confirmation: (_, session) => session.confirm(...decision) });
const CODE_MODE = { code_mode_tools: true };

/** For each call: `run`, `ask` or `deny`. */
async function verdicts(agent, ...calls) {
  const verdict = (text) => (/rejected/.test(text) ? "ask" : /not called/.test(text) ? "deny" : "run");
  return (await agent.results(...calls)).map(verdict).join(" ");
}

test("the safety mode decides what no rule does", async (t) => {
  const modes = { strict: "ask ask", balanced: "run ask", restricted: "run deny", autonomous: "run run" };
  for (const [safety, expected] of [[undefined, "run ask"], ...Object.entries(modes)]) {
    const agent = await open(t, { safety }, { tools, on: answering(false) });
    assert.equal(await verdicts(agent, call("look"), call("send")), expected, safety);
  }
});

test("rules go deny, allow, ask, and may look at arguments", async (t) => {
  const permissions = { deny: ["SEND:to=*boss*"], allow: ["s*:to=test*"], ask: ["look", "send"] };
  const calls = [
    ...["test-Boss", "test-1", "all", ["test", "all"], ["test", "boss"]].map((to) => call("send", { to })),
  ];
  const options = { tools, config: { permissions }, on: answering("reject") };
  assert.equal(await verdicts(await open(t, {}, options), ...calls, call("look")), "deny run ask ask deny ask");
  const trusting = await open(t, { safety: "autonomous" }, { ...options, autoApprove: true });
  assert.equal(await verdicts(trusting, ...calls), "deny run run run deny");
  assert.match(trusting.seen("tool_blocked")[0].reason, /SEND:to=\*boss\*/);
});

test("each decision lasts as long as it says", async (t) => {
  const decisions = { approve: "send look send", approve_tool: "send look", approve_autonomous: "send" };
  for (const [decision, asked] of Object.entries({ ...decisions, approve_balanced: "send send" })) {
    const agent = await open(t, { safety: "strict" }, { tools, on: answering(decision) });
    for (const _ of ["before a restart", "after it"]) {
      assert.deepEqual(await agent.results(call("send"), call("look"), call("send")), ["sent", "seen", "sent"]);
      const names = agent.seen("tool_confirmation").map((event) => event.name);
      assert.equal(names.join(" "), asked, decision);
      await agent.restart();
    }
  }
});

test("a call waits for a valid decision, and with no listener is rejected", async (t) => {
  let made = 0;
  const counting = { send: { execute: () => made++ } };
  const tool_confirmation = async (_, session) => {
    const refusal = await session.confirm("yes").catch((error) => error.message);
    await session.confirm(false, refusal);
  };
  const agent = await open(t, {}, { tools: counting, on: { tool_confirmation } });
  assert.match(await agent.result("send"), /the user rejected it: decision: unknown variant `yes`/);

  const leaving = await open(t, {}, { tools: counting, on: { tool_confirmation: (_, session) => session.abort() } });
  await assert.rejects(leaving.result("send"), { name: "AbortError" });
  await assert.rejects(leaving.confirm(true), /No tool call is waiting/);

  const alone = await createSession({ yaml: yamlOf({}), env, tools: counting });
  t.after(alone.close);
  models.play([calling("send"), ({ last }) => last.content]);
  assert.match((await alone.send("Go.")).message.content, /no one to ask/);
  assert.equal(made, 0);
});

test("code mode offers one tool, whose script has the others as functions", async (t) => {
  const root = { ...CODE_MODE, toolsets: [{ type: "todo", tools: ["list_todos"] }, { type: "memory" }] };
  const agent = await open(t, root, { tools, isolation: "worker" });
  const code = `const all: string[] = await Promise.all([look({ text: "a" }), GetMemories()]);
    console.log(all.length); return all`;
  assert.deepEqual(await agent.run(code), { value: '["a","[]"]', stdout: "2\n", stderr: "" });
  assert.deepEqual(toolNames(models.requests[0]), ["run_tools_with_javascript", "list_todos"]);
  assert.match(models.requests[0].tools[0].description, /function add_memory\(.*memory: string/s);
  const [outer, ...inner] = agent.seen("tool_call");
  assert.deepEqual(
    inner.map((it) => `${it.parent_id} ${it.name}`),
    [`${outer.id} look`, `${outer.id} get_memories`],
  );
  assert.equal(agent.seen("tool_output")[0].output, "2\n");
  assert.match(await agent.result("look"), /from a script/);
});

test("calls in a script pass permissions and hooks", async (t) => {
  const hooks = { post_tool_use: { matcher: "lo.k", hooks: builtin("add_context", "After {{ .ToolName }}") } };
  const options = { tools: { ...tools, leak: reading(() => SECRET), erase: reading(assert.fail) } };
  const config = { permissions: { deny: ["erase"] } };
  const agent = await open(t, { ...CODE_MODE, hooks }, { ...options, config, on: answering(false, "not today") });
  const code = `await look();
    console.log([...(await leak())].join(" "), await send().catch((error) => error.message));
    await codemode.callTool("erase", {})`;
  const { stdout, stderr, tool_calls, context } = await agent.run(code);
  assert.match(stdout, /^\[ R E D A C T E D \] .*not today/);
  assert.match(stderr, /deny rule erase/);
  assert.deepEqual(tool_calls[0], { name: "look", arguments: "{}", result: "seen" });
  assert.deepEqual([tool_calls.length, context], [4, ["After look"]]);
});

test("a script is held to the limits, and its faults are told", async (t) => {
  const agent = await open(t, CODE_MODE, { tools, limits: { calls: 3, memoryPages: 256 } });
  for (const [code, pattern] of [
    ["for (;;) await look()", /calls \(3\)/],
    ["const all = []; for (;;) all.push(new Uint8Array(1 << 22))", /memory/i],
    ["await new Promise(() => {})", /never|settle/],
    ["return (", /line 1|1:\d/],
    ["await codemode.run_tools_with_javascript({ script: '1' })", /run_tools_with_javascript/],
  ]) {
    assert.match((await agent.run(code)).stderr, pattern);
  }
  const hurried = await open(t, CODE_MODE, { limits: { timeoutMs: 100 } });
  assert.match((await hurried.run("for (;;);")).stderr, /100/);
});

test("a person's time is not the script's, and one answer can cover calls that wait", async (t) => {
  const tool_confirmation = (_, session) => sleep(2_200).then(() => session.confirm("approve_tool"));
  const agent = await open(t, CODE_MODE, { tools, limits: { runTimeoutMs: 2_000 }, on: { tool_confirmation } });
  assert.equal((await agent.run("return (await Promise.all([send(), send()])).join()")).value, "sent,sent");
  assert.equal(agent.seen("tool_confirmation").length, 1);
});

test("an abort or a close ends a script that spins", async (t) => {
  for (const method of ["abort", "close"]) {
    const on = { tool_result: ({ name }, session) => name === "look" && setTimeout(session[method], 20) };
    const limits = { timeoutMs: 600_000, runTimeoutMs: 600_000 };
    const agent = await open(t, CODE_MODE, { tools, on, limits, isolation: "worker" });
    await assert.rejects(agent.turn([{ calls: [script("await look(); for (;;);")] }]), { name: "AbortError" });
    if (method === "abort") assert.equal((await agent.run("return 1")).value, "1");
  }
});

test("hooks add context, which is not stored", async (t) => {
  const hooks = {
    session_start: builtin("add_context", "I am {{ .AgentName }} in {{.Cwd}}", " "),
    user_prompt_submit: [builtin("add_context", "Asked: {{ .Prompt }}")],
    pre_tool_use: [{ matcher: "*", hooks: [builtin("add_context", "Text: {{ .ToolInput.text }}")] }],
  };
  const agent = await open(t, { hooks, add_date: true, add_environment_info: true }, { tools });
  assert.deepEqual(await agent.results(call("look", { text: "a" }), call("look")), ["a\n\nText: a", "seen"]);
  assert.match(agent.seen("warning")[0].message, /no \.ToolInput\.text/);
  const system = /^I am root in \/\n\n.*: js\n.*: wasm\n\nAsked: Go\.\n\nToday's date: (\d{4}-\d\d-\d\d)$/s;
  assert.ok(Math.abs(Date.now() - Date.parse(models.requests[1].system.match(system)[1])) < 2 * 864e5);
  assert.doesNotMatch(JSON.stringify(await agent.history()), /Asked|Today/);

  const pre_tool_use = { ...builtin("add_context", "{{ .ToolInput.why }}"), on_error: "block" };
  assert.match(await (await open(t, { hooks: { pre_tool_use } }, { tools })).result("look"), /not called.*why/);
});

test("the max_iterations hook fails a turn, and the key ends it", async (t) => {
  const endless = () => calling("look");
  const hooked = await open(t, { hooks: { before_llm_call: builtin("max_iterations", "2") } }, { tools });
  await assert.rejects(hooked.turn(endless), /max_iterations \(2\)/);
  assert.equal(models.requests.length, 2);
  assert.equal((await (await open(t, { max_iterations: 3 }, { tools })).turn(endless)).reason, "max_iterations");
  assert.equal(models.requests.length, 3);
});

test("large results are cut, after secrets are found", async (t) => {
  const lines = Array.from({ length: 2_500 }, (_, at) => at).join("\n");
  const large = { lines: reading(() => lines), wide: reading(() => `${SECRET} ${"é".repeat(25_590)}`) };
  const hooks = { tool_response_transform: builtin("limit_large_tool_results") };
  const [tail, wide] = await (await open(t, { hooks }, { tools: large })).results(call("lines"), call("wide"));
  assert.match(tail, /^\[.*2500 lines.*\]\n500\n.*\n2499$/s);
  assert.match(wide, /^\[REDACTED\] é/);
  const brief = await open(t, { max_tool_result_tokens: 4 }, { tools: large });
  assert.match(await brief.result("lines"), /^0\n1\n2\n3\n4\n5\n6\n\n\[Cut here/);
});

test("secrets are redacted in prompts, arguments and results, unless that is turned off", async (t) => {
  const pem = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEE\n-----END EC PRIVATE KEY-----";
  const jwt = `eyJ${"a".repeat(20)}.eyJ${"b".repeat(20)}.${"c".repeat(20)}`;
  const given = [];
  const leak = reading(({ text }) => given.push(text) && `${pem} and ${jwt}. A task-force-of-twenty-letters-more`);
  const replies = [calling("leak", { text: `a\n${SECRET}` }), "Done."];
  await (await open(t, {}, { tools: { leak } })).turn(replies, `Use ${SECRET}`);
  const sent = models.requests[1].messages.map((message) => message.content);
  assert.deepEqual(sent, ["Use [REDACTED]", "", "[REDACTED] and [REDACTED]. A task-force-of-twenty-letters-more"]);
  assert.ok(!JSON.stringify(models.requests[1].body).includes(SECRET));
  await (await open(t, { redact_secrets: false }, { tools: { leak } })).turn(replies);
  assert.deepEqual(given, ["a\n[REDACTED]", `a\n${SECRET}`]);
});

test("a result made of near-secrets is still read to its end", async (t) => {
  const near = ["eyJ-", "eyJ.", "-----BEGIN PRIVATE KEY----------END PRIVATE KEY-----"];
  const text = `${near.map((piece) => piece.repeat(400_000 / piece.length)).join("!")} ${SECRET}`;
  const agent = await open(t, { max_tool_result_tokens: 10 }, { tools: { page: reading(() => text) } });
  await agent.result("page");
  assert.ok(agent.seen("tool_result")[0].output.endsWith("] [REDACTED]"));
});
