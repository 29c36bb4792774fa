// Jars in front of MCP servers.
import assert from "node:assert/strict";
import { openJar } from "../support/jars.mjs";

export const gateway = (t, mcpServers, options) => openJar(t, { mcpServers, allow: ["*"], ...options });

/** The result of a program that must succeed. */
export async function resultOf(jar, code, input) {
  const outcome = await jar.execute({ code, input });
  assert.equal(outcome.error, undefined, JSON.stringify(outcome));
  return outcome.result;
}
