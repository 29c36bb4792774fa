// The story and the crowd, in real processes that share a state folder and a mirror.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { openJar } from "../support/jars.mjs";
import { scratchFile, scratchFolder } from "../support/paths.mjs";
import { belljar, CLI, serve, watch } from "../support/processes.mjs";
import { eventually } from "../workerd/client.mjs";
import { crowd } from "./crowd.mjs";
import { gates, overDirectRoute, overMcp, TOKEN } from "./parties.mjs";
import { operatorOf, story } from "./story.mjs";

async function setting(t) {
  const [upstream, state, mirror] = [await gates(t), scratchFolder(), scratchFolder()];
  const config = scratchFile("config.json", JSON.stringify(upstream.config));
  const operator = operatorOf((await openJar(t, { state, workspace: true })).workspace);
  return { upstream, state, mirror, operator, flags: ["--state", state, "--mirror", mirror, "--config", config] };
}

function commandLine(state) {
  const command = async (...args) => {
    const { code, stdout, stderr } = await belljar(["workspace", ...args, "--state", state]);
    assert.equal(code, 0, stderr);
    return stdout;
  };
  return {
    import(files) {
      const folder = scratchFolder();
      for (const [path, content] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        writeFileSync(join(folder, path), content);
      }
      return command("import", folder);
    },
    branches: async () => (await command("branches")).match(/^\S+/gm).filter((name) => name !== "main"),
    history: () => command("history"),
    revert: () => command("revert"),
    command,
  };
}

test("three stdio servers", async (t) => {
  const [{ upstream, state, mirror, operator, flags }, logs] = [await setting(t), []];
  const open = ({ branch, person }) => {
    const args = [CLI, "stdio", ...flags, ...(branch ? ["--branch", branch] : [])];
    const transport = new StdioClientTransport({ command: process.execPath, args, stderr: "pipe" });
    logs.push(watch(transport.stderr));
    return overMcp(t, transport, person);
  };
  const cli = commandLine(state);
  // The story looks at main often, and a process for each look would be slow.
  await story(t, { open, mirror, operator: { ...cli, view: operator.view } }, upstream);
  assert.equal(await cli.command("view", "lib/math.ts"), await operator.view("lib/math.ts"));
  for (const { text } of logs) assert.doesNotMatch(text, /does not follow/);
});

test("the direct route", async (t) => {
  const { upstream, mirror, operator, flags } = await setting(t);
  const servers = await Promise.all([1, 2, 3].map(() => serve(flags, { env: { BELLJAR_TOKEN: TOKEN } })));
  t.after(() => Promise.all(servers.map((server) => server.stop())));
  const { url } = servers[0];
  const open = ({ branch }) => overDirectRoute(url, branch);
  await story(t, { open, mirror, operator, canAsk: false }, upstream);

  await t.test("20 sessions in three processes land at once, and the mirror follows with no warning", async () => {
    const shared = await crowd((number) => overDirectRoute(servers[number % 3].url));
    await eventually(
      "the mirror",
      () =>
        readFileSync(join(mirror, "crowd/shared.ts"), "utf8") === shared &&
        readdirSync(join(mirror, "crowd")).length === 21,
    );
    for (const { stderr } of servers) assert.doesNotMatch(stderr.text, /does not follow/);
  });
});
