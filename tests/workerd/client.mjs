// One caller's requests to a server.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { execute, outcomeOf, posting, request } from "../support/rpc.mjs";

export function caller(base, token) {
  const credential = token === undefined ? {} : { authorization: `Bearer ${token}` };
  const send = (method, path, headers) =>
    fetch(new URL(path, base), { method, headers: { ...credential, ...headers } });
  const post = (path, body, headers) => fetch(new URL(path, base), posting(body, { ...credential, ...headers }));
  return {
    send,
    post,
    ping: (headers) => post("/mcp", request("ping"), headers),
    async run(args) {
      return outcomeOf((await jsonOf(post("/mcp", execute(args)))).result);
    },
    open: async () => (await jsonOf(send("POST", "/session"), 201)).id,
    close: (id) => send("DELETE", `/session/${id}`),
    call: (id, body = { name: "code_execute", arguments: { code: "return 6 * 7" } }) =>
      post(`/session/${id}/tool/call`, body),
  };
}

/** Checks the status, and gives the body. */
export async function textOf(pending, status = 200) {
  const response = await pending;
  const text = await response.text();
  assert.equal(response.status, status, `${response.status} instead of ${status}: ${text.slice(0, 500)}`);
  return text;
}

export const jsonOf = async (pending, status) => JSON.parse(await textOf(pending, status));

/** Calls `attempt` until it gives something. */
export async function eventually(what, attempt) {
  for (const end = Date.now() + 20_000; Date.now() < end; await sleep(50)) {
    const value = await attempt();
    if (value) return value;
  }
  assert.fail(`Gave up waiting for ${what}`);
}
