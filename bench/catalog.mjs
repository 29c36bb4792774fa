// What a catalog costs a model in tokens, and how long a search of it takes.
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { createBelljar } from "belljar";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { generatedTool } from "./generated-tool.mjs";

const MOST_LIST_TOKENS = 1000;
const SERVERS = "billing calendar chat crm docs helpdesk inventory payroll shipping tracker".split(" ");
const VERBS = "get list create update delete search archive export assign merge".split(" ");
const NOUNS = "account comment contact event invoice label message order project report".split(" ");

const tokens = (value) => countTokens(typeof value === "string" ? value : JSON.stringify(value));
const textOf = (result) => result.content.map(({ text }) => text).join("\n");

/** The jar, with the two methods of an MCP client that are used here. */
function asClient(jar) {
  const ask = async (method, params) => (await jar.message({ jsonrpc: "2.0", id: 1, method, params })).result;
  return { listTools: () => ask("tools/list"), callTool: (params) => ask("tools/call", params) };
}

async function largeCatalog() {
  const triples = SERVERS.flatMap((server) => VERBS.flatMap((verb) => NOUNS.map((noun) => [server, verb, noun])));
  const tools = Object.fromEntries(triples.map(([s, v, n]) => [`${s}.${v}_${n}`, generatedTool(s, v, n)]));
  const jar = await createBelljar({ tools });
  const client = asClient(jar);
  const listTokens = tokens(await client.listTools());
  const times = [];
  for (const [server, verb, noun] of triples) {
    const start = performance.now();
    const result = await client.callTool({ name: "code_search", arguments: { query: `${verb} ${noun} in ${server}` } });
    times.push(performance.now() - start);
    assert.equal(JSON.parse(textOf(result)).tools[0].name, `${server}.${verb}_${noun}`);
  }
  await jar.close();
  console.log(`${triples.length} generated tools, and one code_search for each. Tokens are o200k_base.`);
  console.table({
    "tools/list without belljar, tokens": tokens({
      tools: Object.entries(tools).map(([name, tool]) => ({ name, ...tool })),
    }),
    "tools/list with belljar, tokens": listTokens,
    "first search (builds the index), ms": Number(times[0].toFixed(2)),
    "median search, ms": Number(times.sort((a, b) => a - b)[times.length >> 1].toFixed(2)),
  });
  assert.ok(listTokens <= MOST_LIST_TOKENS, `tools/list takes more than ${MOST_LIST_TOKENS} tokens`);
}

function writeInvoices(folder) {
  mkdirSync(folder);
  for (let i = 0; i < 40; i++) {
    const lines = Array.from({ length: 5 }, (_, n) => ({
      item: NOUNS[(i + n) % 10],
      cents: 100 + ((i * 37 + n * 91) % 900),
    }));
    const invoice = { number: 1000 + i, customer: SERVERS[i % 7], paid: i % 3 === 0, lines };
    writeFileSync(join(folder, `${invoice.number}.json`), JSON.stringify(invoice, null, 2));
  }
}

/** Runs `script`, and counts what a model would have read and written. */
async function counted(client, script) {
  const { tools } = await client.listTools();
  const shown = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  const row = { calls: 0, "tool list": tokens(shown), arguments: 0, results: 0 };
  await script(async (name, args) => {
    const result = await client.callTool({ name, arguments: args });
    assert.ok(!result.isError, textOf(result));
    row.calls++;
    row.arguments += tokens({ name, arguments: args });
    row.results += tokens(textOf(result));
    return textOf(result);
  });
  return { ...row, total: row["tool list"] + row.arguments + row.results };
}

async function realTask(root) {
  const [folder, report] = [join(root, "invoices"), join(root, "owed.json")];
  writeInvoices(folder);
  const entry = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"));
  const server = { command: process.execPath, args: [entry, root] };
  const owed = {};

  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StdioClientTransport({ ...server, stderr: "ignore" }));
  const without = await counted(client, async (call) => {
    const paths = (await call("list_directory", { path: folder }))
      .match(/\d+\.json/g)
      .map((name) => join(folder, name));
    for (const text of (await call("read_multiple_files", { paths })).match(/^\{.*?^\}/gms)) {
      const { customer, paid, lines } = JSON.parse(text);
      if (!paid) for (const { cents } of lines) owed[customer] = (owed[customer] ?? 0) + cents;
    }
    await call("write_file", { path: report, content: JSON.stringify(owed) });
  }).finally(() => client.close());

  const jar = await createBelljar({ mcpServers: { fs: server }, allow: ["fs.write_file"] });
  const start = `const folder = ${JSON.stringify(folder)};
const { content } = await codemode.fs.list_directory({ path: folder });`;
  const look = `${start}
const first = content.split("\\n")[0];
return [first, await codemode.fs.read_text_file({ path: folder + "/" + first.split(" ")[1] })];`;
  const work = `${start}
const owed = {};
for (const name of content.match(/\\d+\\.json/g)) {
  const { customer, paid, lines } = JSON.parse((await codemode.fs.read_text_file({ path: folder + "/" + name })).content);
  if (!paid) for (const { cents } of lines) owed[customer] = (owed[customer] ?? 0) + cents;
}
await codemode.fs.write_file({ path: ${JSON.stringify(report)}, content: JSON.stringify(owed) });
return owed;`;
  const within = await counted(asClient(jar), async (call) => {
    await call("code_search", { query: "list directory, read text file, write file" });
    await call("code_execute", { code: look });
    assert.deepEqual(JSON.parse(await call("code_execute", { code: work })).result, owed);
  }).finally(() => jar.close());

  console.log(`Task: from 40 invoice files, total what each customer owes and write a report, on server-filesystem.
The calls are scripted, with no model. Counted once each: the tool list (names, descriptions, input schemas), each
call's name and arguments, and each result's text. Not counted: reasoning, retries, or context sent again each turn.
Without belljar: list, one batched read, write. With it: a search, a program that looks at one file, and the program.`);
  console.table({ "without belljar": without, "with belljar": within });
}

await largeCatalog();
const root = realpathSync(mkdtempSync(join(tmpdir(), "bench")));
await realTask(root).finally(() => rmSync(root, { recursive: true }));
