// Programs across the reference servers, a modern server, and belljar itself.
import assert from "node:assert/strict";
import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import { createMcpHandler, fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { startEverything } from "../support/everything.mjs";
import { assertFailure } from "../support/jars.mjs";
import { inCheckout, scratchFolder } from "../support/paths.mjs";
import { CLI, serve } from "../support/processes.mjs";
import { execute } from "../support/rpc.mjs";
import { eventually } from "../workerd/client.mjs";
import { gateway, resultOf } from "./mcp-jars.mjs";
import { listen, text } from "./mcp-mock.mjs";

const script = (name) => inCheckout(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const node = (...args) => ({ command: process.execPath, args });

async function assertEverythingWorks(jar) {
  const code = `const all = codemode.everything;
    return Promise.all([all.echo({ message: "é\\n☃" }), all.get_sum({ a: 2, b: 3 }), all.get_structured_content({ location: "Chicago" })])`;
  const [echo, sum, weather] = await resultOf(jar, code);
  assert.equal(echo, "Echo: é\n☃");
  assert.match(sum, /is 5/);
  assert.equal(typeof weather.temperature, "number");
  const { result } = await jar.message(execute({ code: "return codemode.everything.get_tiny_image()" }));
  assert.equal(result.content[1].mimeType, "image/png");
}

test("one program spans filesystem, memory and everything", async (t) => {
  const folder = realpathSync(scratchFolder());
  writeFileSync(join(folder, "staff.txt"), "Ada\nGrace");
  const jar = await gateway(t, {
    files: node(script("filesystem"), folder),
    memory: { ...node(script("memory")), env: { MEMORY_FILE_PATH: join(folder, "memory.jsonl") } },
    everything: node(script("everything"), "stdio"),
  });
  const code = `const { files, memory, everything } = codemode;
    const names = (await files.read_text_file({ path: input + "/staff.txt" })).content.split("\\n");
    await memory.create_entities({ entities: names.map((name) => ({ name, entityType: "person", observations: [] })) });
    const { entities } = await memory.read_graph();
    const content = await everything.echo({ message: entities.map(({ name }) => name).join(" and ") });
    await files.write_file({ path: input + "/out.txt", content });`;
  await resultOf(jar, code, folder);
  assert.equal(readFileSync(join(folder, "out.txt"), "utf8"), "Echo: Ada and Grace");
  const read = (input) => jar.execute({ code: "await codemode.files.read_text_file(input)", input });
  assertFailure(await read({ path: join(folder, "absent") }), "tool_error", /ENOENT/);
  assertFailure(await read({}), "invalid_arguments", /path/);
  await assertEverythingWorks(jar);
});

for (const mode of ["streamableHttp", "sse"]) {
  test(`everything over ${mode}`, async (t) => {
    await assertEverythingWorks(await gateway(t, { everything: { url: await startEverything(t, mode) } }));
  });
}

test("a modern server is spoken to in its own era", async (t) => {
  const inputSchema = fromJsonSchema({
    type: "object",
    properties: { zone: { type: "string", "x-mcp-header": "Zone" } },
  });
  const [tools, requests] = [{ where: ({ zone }) => text(zone), hang: () => new Promise(() => {}) }, []];
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "modern", version: "1" });
    for (const [name, run] of Object.entries(tools)) server.registerTool(name, { inputSchema }, run);
    return server;
  });
  t.after(() => handler.close());
  const url = await listen(t, async ({ method, headers }, response, body) => {
    const seen = { headers, isClosed: false, end: () => response.destroy() };
    requests.push(seen);
    response.on("close", () => Object.assign(seen, { isClosed: true }));
    const answer = await handler.fetch(new Request(url, { method, headers, body: body || undefined }));
    Readable.from(answer.body ?? []).pipe(response.writeHead(answer.status, Object.fromEntries(answer.headers)));
  });
  const sent = (header, value) => requests.findLast(({ headers }) => headers[header] === value);
  const jar = await gateway(t, { shop: { url } });
  assert.equal(await resultOf(jar, 'return codemode.shop.where({ zone: "Zürich" })'), "Zürich");

  const stop = new AbortController();
  const run = jar.execute({ code: "await codemode.shop.hang()" }, { signal: stop.signal });
  const call = await eventually("the call", () => sent("mcp-name", "hang"));
  stop.abort();
  assertFailure(await run, "cancelled", /./);
  await eventually("the call's request to close", () => call.isClosed);

  const hears = (name) => {
    tools[name] = () => text("new");
    return eventually(`the tool ${name}`, async () => {
      handler.notify.toolsChanged();
      return (await resultOf(jar, "return codemode.listTools()")).includes(`shop.${name}`);
    });
  };
  await hears("fresh");
  // Proxies end idle streams.
  const subscription = sent("mcp-method", "subscriptions/listen");
  subscription.end();
  await eventually("a new subscription", () => sent("mcp-method", "subscriptions/listen") !== subscription);
  await hears("fresher");
  assert.ok(requests.every(({ headers }) => headers["mcp-protocol-version"] === "2026-07-28"));
});

test("belljar is an upstream of belljar, over HTTP and stdio", async (t) => {
  const server = await serve(["--state", scratchFolder()]);
  t.after(() => server.stop());
  const jar = await gateway(t, { far: { url: server.url }, near: node(CLI, "stdio", "--state", scratchFolder()) });
  const code = `const run = async (jar) => (await jar.code_execute({ code: "return 6 * 7" })).result;
    return Promise.all([codemode.far, codemode.near].map(run))`;
  assert.deepEqual(await resultOf(jar, code), [42, 42]);
});
