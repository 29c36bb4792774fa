// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own expressions
// A session's life, and what it can see.
import assert from "node:assert/strict";
import { test } from "node:test";
import { abort, chat, createSession } from "belljar/agent";
import { builtin, call, calling, env, models, open, reading, yamlOf } from "./sessions.mjs";

const said = (request) => request.messages.map((message) => message.content);

test("expressions are JavaScript over the session's env, and nothing else", async (t) => {
  process.env.OUTSIDE = "leak";
  const instruction = [
    "${env.TEAM || 'ops'} ${env.NAME.toUpperCase()} [${env.OUTSIDE}] ${[1, 2].map((n) => { return n * 2 }).join('}')}",
    "${Object.keys(env)} ${env.NESTED}",
    "Quoted code stays: ${process.env.OUTSIDE}",
  ];
  const given = { NAME: "ada", NESTED: "${1 + 1}", TEAM: undefined };
  const agent = await open(t, { instruction, welcome_message: "Hello, ${env.NAME}" }, { env: given });
  await agent.turn(["Hi."]);
  assert.equal(agent.welcomeMessage, "Hello, ada");
  assert.deepEqual(models.requests[0].system.split("\n\n"), [
    "ops ADA [] 2}4",
    '["NESTED"] ${1 + 1}',
    "Quoted code stays: ${process.env.OUTSIDE}",
  ]);
  await assert.rejects(open(t, { model: "openai/${OUTSIDE}" }), /env has no OUTSIDE/);
  process.env.MODEL_KEY = models.key;
  await assert.rejects(createSession({ yaml: yamlOf({}) }), /env has no MODEL_KEY/);
});

test("an expression that never ends is refused", async (t) => {
  const opening = open(t, { instruction: "${(() => { for (;;); })()}" }, { limits: { timeoutMs: 100 } });
  await assert.rejects(opening, /agents\.root\.instruction: .*could not be evaluated/);
});

test("stores are shared in a team, survive a restart, and reach no other session", async (t) => {
  const toolsets = [{ type: "memory" }, { type: "todo" }];
  const options = { autoApprove: true, config: { agents: { peer: { toolsets } } } };
  const [one, other] = await Promise.all([1, 2].map(() => open(t, { toolsets, handoffs: ["peer"] }, options)));
  await one.results(call("add_memory", { memory: "tea" }), call("create_todo", { description: "brew" }));
  const stored = async (agent) => (await agent.results(call("get_memories"), call("list_todos"))).join();
  await one.result("handoff", { agent: "peer" });
  assert.match(await stored(one), /tea.*brew/);
  await one.restart();
  assert.deepEqual(await one.history(), []);
  assert.match(await stored(one), /tea.*brew/);
  assert.equal(one.seen("usage")[0].agent, "root");
  assert.equal(await stored(other), "[],[]");
});

test("a history goes on in another session, with another provider", async (t) => {
  const tools = { stock: reading(() => 12) };
  const first = await open(t, { model: "anthropic/claude-sonnet-4-5" }, { tools });
  await first.turn([{ reasoning: "Look.", ...calling("stock") }, "Twelve."], "Tea?");
  const second = await open(t, { model: "google/gemini-2.5-pro" }, { tools, history: await first.history() });
  await second.turn(["Yes."], "Sure?");
  assert.deepEqual(said(models.requests[0]), ["Tea?", "", "12", "Twelve.", "Sure?"]);
});

test("num_history_items keeps the prompt, and a call with its result", async (t) => {
  const agent = await open(t, { num_history_items: 1 }, { tools: { stock: reading(() => 12) } });
  await agent.turn(["One."], "First");
  await agent.turn([calling("stock"), "Two."], "Second");
  assert.deepEqual(said(models.requests[1]), ["Second", "", "12"]);
});

test("one turn runs at a time, and a restart or a close ends it", async (t) => {
  const agent = await open(t);
  models.play([{ end: "hang" }, "Fresh.", { end: "hang" }]);
  const first = assert.rejects(agent.send("One"), { name: "AbortError" });
  await assert.rejects(agent.send("Two"), /under way/);
  await models.request(0);
  const [, , fresh] = await Promise.all([first, agent.restart(), agent.send("Three")]);
  assert.equal(fresh.message.content, "Fresh.");
  assert.deepEqual(said(models.requests[1]), ["Three"]);
  await assert.rejects(agent.send(" "), /empty/);
  await assert.rejects(agent.confirm(true), /No tool call is waiting/);

  const last = assert.rejects(agent.send("Four"), { name: "AbortError" });
  const { closed } = await models.request(2);
  await Promise.all([agent.close(), last]);
  assert.equal(await closed, true);
  await assert.rejects(agent.send("Five"), /closed/);
});

test("an abort tells the tool, and leaves a history that providers take", async (t) => {
  let stopped;
  const wait = reading((_, { signal }) => {
    stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
    setTimeout(agent.abort);
    return stopped;
  });
  const agent = await open(t, {}, { tools: { wait } });
  await assert.rejects(agent.turn([{ calls: [call("wait"), call("wait")] }]), { name: "AbortError" });
  await stopped;
  await agent.turn(["Fine."]);
  assert.equal(said(models.requests[0]).filter((text) => /ended before/.test(text)).length, 2);
});

test("chat is one turn, declines questions, and can be aborted", async () => {
  const messages = ["user", "assistant", "user"].map((role, at) => ({ role, content: `${at}` }));
  const options = { yaml: yamlOf({ toolsets: [{ type: "memory" }, { type: "user_prompt" }] }), env, messages };
  models.play([{ calls: [call("add_memory", { memory: "a" }), call("user_prompt", { message: "b" })] }, "No."]);
  assert.equal((await chat(options)).message.content, "No.");
  assert.match(said(models.requests[1]).join(), /^0,1,2,,.*no one to ask.*decline/);
  await assert.rejects(chat({ ...options, messages: messages.slice(0, 2) }), /the user's/);
  models.play([{ text: "So", end: "hang" }]);
  await assert.rejects(chat(options, abort), { name: "AbortError" });
});

test("a task has a fresh history, and a handoff keeps it", async (t) => {
  const agents = { clerk: { description: "Counts stock", instruction: "Count." }, judge: { instruction: "Judge." } };
  const hooks = { subagent_stop: builtin("add_context", "Check that.") };
  const agent = await open(t, { sub_agents: ["clerk"], handoffs: ["judge"], hooks }, { config: { agents } });
  const task = calling("transfer_task", { agent: "clerk", task: "Tea?", expected_output: "A number" });
  const turn = await agent.turn([task, "12", calling("handoff", { agent: "judge" }), "Enough."]);
  const [root, clerk, back, judge] = models.requests;
  assert.match(root.system, /clerk: Counts stock/);
  assert.deepEqual([clerk.system, said(clerk)], ["Count.", ["Tea?\n\nExpected output: A number"]]);
  assert.equal(back.last.content, "12\n\nCheck that.");
  assert.deepEqual([judge.system, said(judge).slice(0, 3), judge.tools], ["Judge.", said(back), []]);
  assert.deepEqual([turn.agent, turn.message.content], ["judge", "Enough."]);
  const moves = agent.seen("handoff").map(({ from, to, kind }) => `${kind} ${from} ${to}`);
  assert.deepEqual(moves, ["task root clerk", "return clerk root", "handoff root judge"]);
});

test("an agent reaches only its own peers, and no circle is endless", async (t) => {
  const agent = await open(t, { sub_agents: ["root"] }, { config: { agents: { other: {} } } });
  assert.match(await agent.result("transfer_task", { agent: "other", task: "x" }), /Invalid arguments.*agent/);
  await agent.turn(({ last }) =>
    last.role === "tool" ? last.content : calling("transfer_task", { agent: "root", task: "x" }),
  );
  assert.match(models.requests.at(-1).last.content, /only 10 times/);

  const config = { agents: { other: { force_handoff: "root" } } };
  const circle = await open(t, { force_handoff: "other" }, { config });
  await assert.rejects(
    circle.turn(() => "Yours."),
    /handed on 50 times/,
  );
});
