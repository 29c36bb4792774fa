// Sessions, however they reach a server, and a tool by which a library's test waits for ours.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { listed, mockServer, text } from "../gateway/mcp-mock.mjs";
import { request } from "../support/rpc.mjs";
import { caller, eventually, jsonOf, textOf } from "../workerd/client.mjs";

export const TOKEN = "sesame";

/** `call` gives a tool's result. `session` is sent with every call. */
export function sessionOn(call, { session, ...more } = {}) {
  const tool = async (name, args) => {
    const { content, isError = false } = await call(name, { ...args, ...(session && { session }) });
    return { text: content[0].text, isError };
  };
  const expecting = (failure) => async (name, args) => {
    const { text, isError } = await tool(name.startsWith("code_") ? name : `workspace_${name}`, args);
    assert.equal(isError, failure, `${name}: ${text}`);
    return text;
  };
  const [does, fails] = [expecting(false), expecting(true)];
  const self = {
    branch: session,
    ...more,
    tool,
    does,
    fails,
    on: (session) => sessionOn(call, { session }),
    view: (path) => does("view", { path }),
    run: async (code) => JSON.parse(await does("code_execute", { code })).result,
    async commit(files) {
      for (const [path, content] of Object.entries(files)) await does("write", { path, content });
      return does("update");
    },
    merge: (message, args) => does("merge", { approved: true, message, ...args }),
    failsToMerge: (args) => fails("merge", { approved: true, message: "Try", ...args }),
    land: (files, message = "Change") => self.commit(files).then(() => self.merge(message)),
    /** Gives the job's number. */
    start: async (message) => Number((await self.merge(message, { background: true })).match(/^started job (\d+)$/)[1]),
  };
  return self;
}

export const inJar = (jar, session) =>
  sessionOn(async (name, args) => (await jar.message(request("tools/call", { name, arguments: args }))).result, {
    session,
  });

/** With `person`, the client can ask its user, who answers as that function does. */
export async function overMcp(t, transport, person) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: person ? { elicitation: {} } : {} });
  if (person) client.setRequestHandler(ElicitRequestSchema, ({ params }) => person(params.message));
  await client.connect(transport);
  t.after(() => client.close());
  return sessionOn((name, args) => client.callTool({ name, arguments: args }), {
    branch: client.getInstructions().match(/on the branch (\S+)\. .*Ask the user before you land/)[1],
    async end() {
      await transport.terminateSession?.();
      await client.close();
    },
  });
}

export async function overDirectRoute(url, session) {
  const client = caller(url, TOKEN);
  const { id, branch } = await jsonOf(client.send("POST", "/session"), 201);
  const end = () => textOf(client.close(id), 204);
  const call = (name, args) => jsonOf(client.call(id, { name, arguments: args }));
  return sessionOn(call, { session, branch: session ?? branch, end });
}

/** An upstream with a read-only tool, `wait`, that answers once its gate is open, and `write`, which is allowed. */
export async function gates(t) {
  const [known, writes] = [new Map(), []];
  const gate = (name) => {
    if (!known.has(name)) {
      const made = { visits: 0, reached: () => eventually(`the gate ${name}`, () => made.visits) };
      made.opened = new Promise((open) => Object.assign(made, { open }));
      made.test = `export const testWaits = () => codemode.gate.wait({ name: ${JSON.stringify(name)} });\n`;
      known.set(name, made);
    }
    return known.get(name);
  };
  const wait = ({ name }) => ++gate(name).visits && gate(name).opened.then(() => text("open"));
  const list = () => ({ tools: [listed("wait", { annotations: { readOnlyHint: true } }), listed("write")] });
  const { url } = await mockServer(t, { wait, write: (args) => writes.push(args) && text("written") }, { list });
  return { gate, writes, config: { workspace: true, mcpServers: { gate: { url } }, allow: ["gate.write"] } };
}

/** A module with a constant for each value. Lines that never change keep them apart, so that they merge. */
export const constants = (values) =>
  values.map((value, at) => `// ${at}\nexport const c${at} = ${value};\n// end of ${at}\n`).join("");
