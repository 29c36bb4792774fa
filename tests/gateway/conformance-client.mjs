// The client that the conformance suite starts: it logs in when asked to, and calls the scenario's tools.
import { mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { EXCLUDED } from "./conformance-exclusions.mjs";

if (process.env.MCP_CONFORMANCE_SCENARIO in EXCLUDED) process.exit();

/** The suite starts every client at once. On two cores they would starve its servers past a login's time limits. */
async function waitForTurn() {
  for (let attempt = 0; ; attempt++) {
    const slot = join(process.env.SLOTS_FOLDER, String(attempt % 3));
    try {
      mkdirSync(slot);
      return process.once("exit", () => rmdirSync(slot));
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
      await setTimeout(50);
    }
  }
}

await waitForTurn();
const { createBelljar } = await import("belljar");

const MOST_LOGINS = 3;
const NEEDED_ARGUMENTS = { add_numbers: { a: 2, b: 3 }, valid_tool: { region: "north" } };
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const oauth = {
  clientId: context.client_id,
  clientSecret: context.client_secret,
  // An identifier that the suite expects. Nothing fetches it.
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
};
const jar = await createBelljar({
  mcpServers: { suite: { url: process.argv.at(-1), oauth } },
  allow: ["*"],
  isolation: "inline",
});

const authorize = async (url) => (await fetch(url, { redirect: "manual" })).headers.get("location");

const code = `
  const names = codemode.listTools().map((name) => name.slice("suite.".length));
  const calls = input.calls ?? names.map((name) => ({ name, arguments: input.needed[name] }));
  const results = [];
  for (const call of calls) results.push(await codemode.callTool("suite." + call.name, call.arguments).catch(String));
  return results;`;

async function attempt() {
  const { unavailable } = await jar.status();
  return JSON.stringify(
    unavailable.suite ?? (await jar.execute({ code, input: { calls: context.toolCalls, needed: NEEDED_ARGUMENTS } })),
  );
}

try {
  for (let logins = 0; ; logins++) {
    const report = await attempt();
    console.log(report);
    if (!report.includes("needs a login") || logins === MOST_LOGINS) break;
    await jar.login("suite", { redirectUrl: "http://127.0.0.1:3000/callback", authorize });
  }
} finally {
  await jar.close();
}
