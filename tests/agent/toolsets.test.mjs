// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own expressions
// Each toolset, and the keys that they share. Those that use the network go straight to it here.
import assert from "node:assert/strict";
import { test } from "node:test";
import { decode } from "@toon-format/toon";
import { listen, mockServer, sendJson, text } from "../gateway/mcp-mock.mjs";
import { startEverything } from "../support/everything.mjs";
import { call, calling, models, open, toolNames } from "./sessions.mjs";

const direct = (toolset) => ({ allow_private_ips: true, ...toolset });
const withToolset = (t, toolset, options) => open(t, { toolsets: [toolset] }, { autoApprove: true, ...options });
const mcp = (url, more) => direct({ type: "mcp", remote: { url }, ...more });
const echoing = (t) =>
  listen(t, ({ method, url, headers }, response, body) => {
    if (url !== "/slow")
      sendJson(response, url === "/absent" ? 404 : 200, { method, url, key: headers["x-key"], body });
  });

test("mcp: the reference server, by reference and with a prefix", async (t) => {
  const config = { mcps: { all: direct({ remote: { url: "${env.URL}" }, tools: ["echo", "get-tiny-image"] }) } };
  const toolset = { type: "mcp", ref: "all", name: "all", instruction: "Echo first." };
  const agent = await withToolset(t, toolset, { config, env: { URL: await startEverything(t) } });
  const [echo, image] = await agent.results(call("all_echo", { message: "é☃" }), call("all_get-tiny-image"));
  assert.equal(echo, "Echo: é☃");
  assert.ok(image.length < 1_000, image);
  assert.deepEqual(toolNames(models.requests[0]), ["all_echo", "all_get-tiny-image"]);
  assert.equal(models.requests[0].system, "Echo first.");
});

test("mcp: headers, SSE, errors, and one connection for a team", async (t) => {
  const server = await mockServer(t, { fail: () => ({ ...text("No stock"), isError: true }) });
  const remote = { url: server.sseUrl, transport_type: "sse", headers: { "x-key": "${env.KEY}" } };
  const toolsets = [direct({ type: "mcp", remote })];
  const options = { config: { agents: { peer: { toolsets } } }, env: { KEY: "${HOME}" }, autoApprove: true };
  const agent = await open(t, { toolsets, handoffs: ["peer"] }, options);
  await agent.result("handoff", { agent: "peer" });
  assert.match(await agent.result("fail"), /No stock/);
  assert.equal(agent.seen("tool_result")[0].is_error, true);
  assert.deepEqual(
    server.received("initialize").map(({ headers }) => headers["x-key"]),
    ["${HOME}"],
  );
});

test("a toolset that can't list its tools fails the turn, and gets another try", async (t) => {
  let isDown = true;
  const intercept = (_, response) => isDown && response.writeHead(500).end();
  const server = await mockServer(t, { think: () => text("pong") }, { intercept });
  const agent = await withToolset(t, mcp(server.url));
  await assert.rejects(agent.turn([]), /agents\.root\.toolsets\[0\]: .*500/);
  isDown = false;
  assert.equal(await agent.result("think"), "pong");
  const clashing = await open(t, { toolsets: [{ type: "think" }, mcp(server.url)] });
  await assert.rejects(clashing.turn([]), /toolsets\[1\]: .*tool named think/);
});

test("api: arguments stay data, in the URL, the headers and the body", async (t) => {
  const origin = await echoing(t);
  const api = (name, method, endpoint, more) => {
    const [args, headers] = [{ id: { type: ["string", "integer"] } }, { "x-key": "${env.KEY} ${id}" }];
    return direct({ type: "api", api_config: { name, method, endpoint, args, headers }, ...more });
  };
  const toolsets = [
    api("get", "GET", "${env.BASE}/items/${id}?q=${id}"),
    api("put", "put", `${origin}/items`),
    api("absent", "GET", `${origin}/absent`),
    api("slow", "GET", `${origin}/slow`, { timeout: 1 }),
  ];
  const on = { tool_confirmation: (_, session) => session.confirm(true) };
  const agent = await open(t, { toolsets }, { env: { BASE: origin, KEY: "k" }, on });
  const got = await agent.json("get", { id: "a/b&c#${1}", env: { KEY: "mine" } });
  const encoded = encodeURIComponent("a/b&c#${1}");
  assert.deepEqual(got, { method: "GET", url: `/items/${encoded}?q=${encoded}`, key: "k a/b&c#${1}", body: "" });
  assert.equal(agent.seen("tool_confirmation").length, 0);
  assert.deepEqual(await agent.json("put", { id: "1" }), {
    method: "PUT",
    url: "/items",
    key: "k 1",
    body: '{"id":"1"}',
  });
  assert.equal(agent.seen("tool_confirmation").length, 1);
  assert.match((await agent.json("get", '{"id":9007199254740993}')).url, /^\/items\/9007199254740993\?/);
  assert.match(await agent.result("get", { id: ".." }), /can't be \. or \.\./);
  assert.match(await agent.result("get", { id: "a\r\nx-more: b" }), /x-key/);
  assert.match(await agent.result("absent"), /^HTTP 404/);
  assert.match(await agent.result("slow"), /timeout \(1 s\)/);
});

test("openapi: operations become tools, and readonly keeps those that read", async (t) => {
  const parameters = [{ name: "id", in: "path", required: true, schema: { type: "string" } }];
  const paths = { "/pets/{id}": { parameters, get: { operationId: "getPet" }, delete: { operationId: "dropPet" } } };
  const origin = await listen(t, ({ url, headers }, response) => {
    const spec = { openapi: "3.0.3", info: { title: "Pets", version: "1" }, servers: [{ url: "/v1" }], paths };
    sendJson(response, 200, url === "/spec" ? spec : { url, key: headers["x-key"] });
  });
  const toolset = direct({ type: "openapi", url: `${origin}/spec`, headers: { "x-key": "k" }, readonly: true });
  const agent = await withToolset(t, toolset);
  assert.deepEqual(await agent.json("getPet", { id: "a b" }), { url: "/v1/pets/a%20b", key: "k" });
  assert.deepEqual(toolNames(models.requests[0]), ["getPet"]);
});

test("fetch: pages become text, within the listed domains at every redirect", async (t) => {
  const page = '<h1>Tea &amp; co</h1><script>x<y</script><ul><li><a HREF="/a?b=1">More</a></ul>';
  const asked = [];
  const origin = await listen(t, ({ url }, response) => {
    asked.push(url);
    if (url === "/away") response.writeHead(302, { location: `${elsewhere}/far` }).end();
    else response.writeHead(200, { "content-type": "text/html" }).end(url === "/image" ? "\0" : page);
  });
  const elsewhere = origin.replace("127.0.0.1", "localhost");
  for (const domains of [{ allowed_domains: ["127.0.0.1"] }, { blocked_domains: ["LocalHost"] }]) {
    const agent = await withToolset(t, direct({ type: "fetch", ...domains }));
    const fetched = (format) => agent.result("fetch", { urls: [origin], format });
    assert.equal(await fetched(), "# Tea & co\n- [More](/a?b=1)");
    assert.deepEqual([await fetched("text"), await fetched("html")], ["Tea & co\nMore", page]);
    const urls = [`${origin}/away`, `${elsewhere}/far`, `${origin}/image`, "data:,x"];
    const errors = (await agent.json("fetch", { urls })).map(({ error }) => error);
    assert.match(errors.join("\n"), /that domain\n.*that domain\n.*not text.*\n.*http/);
  }
  assert.ok(!asked.includes("/far"));
});

test("think, todo and memory", async (t) => {
  const toolsets = [{ type: "think" }, { type: "todo", shared: false }, { type: "memory" }];
  const config = { agents: { peer: { toolsets } } };
  const agent = await open(t, { toolsets, handoffs: ["peer"] }, { config, autoApprove: true });
  assert.equal(await agent.result("think", { thought: "Hm." }), "Noted.");
  const [, { id }] = await agent.json("create_todos", { descriptions: ["boil", "pour"] });
  const completing = (...ids) => ({ updates: ids.map((id) => ({ id, status: "completed" })) });
  assert.match(await agent.result("update_todos", completing("todo_1", "x")), /nothing with the id "x"/);
  const todos = await agent.json("update_todos", completing(id));
  assert.deepEqual(
    todos.map((todo) => todo.status),
    ["pending", "completed"],
  );

  const tea = await agent.json("add_memory", { memory: "Likes tea", category: "taste" });
  const cat = await agent.json("add_memory", { memory: "Has a cat" });
  await agent.result("update_memory", { id: tea.id, memory: "Likes green tea" });
  assert.deepEqual(await agent.json("search_memories", { query: "TEA green" }), [
    { ...tea, memory: "Likes green tea" },
  ]);
  await agent.result("delete_memory", { id: tea.id });
  await agent.result("handoff", { agent: "peer" });
  assert.deepEqual([await agent.json("get_memories"), await agent.json("list_todos")], [[cat], []]);
});

test("user_prompt is an elicitation", async (t) => {
  const answer = { action: "accept", content: { size: 2 } };
  const on = { elicitation: ({ id }, session) => session.respondToElicitation({ id, ...answer }) };
  const agent = await withToolset(t, { type: "user_prompt" }, { on });
  const question = { message: "Size?", schema: { type: "object" } };
  assert.deepEqual(await agent.json("user_prompt", question), answer);
  const [{ id, ...event }] = agent.seen("elicitation");
  assert.deepEqual(event, { type: "elicitation", mode: "form", ...question });
  await assert.rejects(agent.respondToElicitation({ id, action: "cancel" }), /No elicitation/);
});

test("TOON is for objects of the matching tools, and its reference decoder reads it back", async (t) => {
  const echo = ({ json }) => text(json);
  const server = await mockServer(t, { list_rows: echo, other: echo });
  const agent = await withToolset(t, mcp(server.url, { toon: "^x, list" }));
  const rows = [1, 2].map((id) => ({ id, name: `n${id}` }));
  const awkward = [
    "",
    " a",
    "a,b",
    "a: b",
    "true",
    "null",
    "05",
    "1e3",
    "+1",
    "-",
    "- a",
    "#a",
    'q"\\\n\t',
    "[1]",
    "é☃",
  ];
  const values = [
    { rows },
    { awkward, keyed: Object.fromEntries(awkward.map((it) => [it, it])), rows: awkward.map((a) => ({ a, b: 1 })) },
    { empty: [], none: {}, mixed: [1, null, {}, [], [1, [2]], { rows, a: { b: 1 } }, { a: { b: 1 }, c: 2 }] },
    { numbers: [0, -1.5, 1e-7, 1e21, 0.1 + 0.2, 2 ** 53], "a.b": 1, control: "\u0001" },
  ];
  const results = await agent.results(...values.map((value) => call("list_rows", { json: JSON.stringify(value) })));
  assert.equal(results[0], "rows[2]{id,name}:\n  1,n1\n  2,n2");
  for (const [at, value] of values.entries()) assert.deepEqual(decode(results[at]), value, results[at]);
  for (const [name, json] of [
    ["other", '{"a":1}'],
    ["list_rows", "[1,2]"],
    ["list_rows", '{"id":123456789012345678901234567890}'],
  ]) {
    assert.equal(await agent.result(name, { json }), json);
  }
});

test("deferred tools are hidden until they are added, from scripts too", async (t) => {
  const toolsets = [
    { type: "think", defer: true },
    { type: "memory", defer: ["get_memories"], readonly: true },
  ];
  const agent = await open(t, { toolsets });
  const replies = [calling("get_memories"), calling("search_tool", { query: "REMEMBERED" })];
  await agent.turn([...replies, calling("add_tool", { name: "get_memories" }), calling("get_memories"), "Done."]);
  const [first, refused, found, added, used] = models.requests;
  assert.deepEqual(toolNames(first), ["search_memories", "search_tool", "add_tool"]);
  assert.match(refused.last.content, /add_tool/);
  assert.deepEqual(
    JSON.parse(found.last.content).map((tool) => tool.name),
    ["get_memories"],
  );
  assert.deepEqual([toolNames(added)[0], used.last.content], ["get_memories", "[]"]);

  const coder = await open(t, { toolsets, code_mode_tools: true });
  const code = 'return await codemode.think({ thought: "" })';
  assert.match((await coder.run(code)).stderr, /think/);
  await coder.result("add_tool", { name: "think" });
  assert.equal((await coder.run(code)).value, "Noted.");
});
