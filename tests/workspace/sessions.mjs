// Sessions on one jar, as a model's tool calls.
import assert from "node:assert/strict";
import { after } from "node:test";
import { createBelljar } from "belljar";
import { request } from "../support/rpc.mjs";

export const textOf = (result) => result.content[0].text;

/** A module with one test. */
export const testing = (body, imports = "") =>
  `import assert from "node:assert/strict";\n${imports}\nexport async function testIt() { ${body} }\n`;

/** `send(params)` makes one `tools/call`, and gives its result. */
export function sessionOver(send) {
  const call = (name, args = {}) => send({ name: name.includes("_") ? name : `workspace_${name}`, arguments: args });
  const expecting = (isError) => async (name, args) => {
    const result = await call(name, args);
    assert.equal(result.isError ?? false, isError, textOf(result));
    return textOf(result);
  };
  const [ok, refused] = [expecting(false), expecting(true)];
  const session = {
    call,
    ok,
    refused,
    view: (path) => ok("view", { path }),
    async write(files) {
      for (const [path, content] of Object.entries(files)) await ok("write", { path, content });
    },
    commit: (files = {}) => session.write(files).then(() => ok("update")),
    land: (files) => session.commit(files).then(() => ok("merge", LANDING)),
    failToLand: (files) => session.commit(files).then(() => refused("merge", LANDING)),
    execute: async (code) => JSON.parse(textOf(await call("code_execute", { code }))),
    async run(code) {
      const outcome = await session.execute(code);
      assert.ok("result" in outcome, JSON.stringify(outcome));
      return outcome.result;
    },
  };
  return session;
}

export const LANDING = { approved: true, message: "A change" };

/** A jar that closes with the file, or with the test `t`. `begin()` starts a session on a branch of its own. */
export async function openWorkspace(options, t = { after }) {
  const jar = await createBelljar({ workspace: true, ...options });
  t.after(() => jar.close());
  let count = 0;
  async function begin(branch = `agent/${++count}`) {
    const session = sessionOver(async ({ name, arguments: args }) => {
      const reply = await jar.message(request("tools/call", { name, arguments: { ...args, session: branch } }));
      return reply.result;
    });
    await session.ok("view");
    return { ...session, branch };
  }
  return { jar, begin };
}
