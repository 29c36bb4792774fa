// A reader's project, in which the examples run: `belljar` is installed there and on PATH, and examples/ is at hand.
import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { inCheckout, scratchFolder } from "../support/paths.mjs";
import { CLI, listening, runNode, runProgram, startProgram } from "../support/processes.mjs";

export function project(files = {}, variables = {}) {
  const cwd = scratchFolder();
  const bin = join(cwd, "node_modules", ".bin");
  mkdirSync(bin, { recursive: true });
  symlinkSync(CLI, join(bin, "belljar"));
  symlinkSync(inCheckout(""), join(cwd, "node_modules", "belljar"));
  symlinkSync(inCheckout("examples"), join(cwd, "examples"));
  for (const [name, text] of Object.entries({ "package.json": "{}", ...files })) writeFileSync(join(cwd, name), text);
  // Offline, npx can't fetch a stranger's package of this name.
  const env = { PATH: bin + delimiter + process.env.PATH, npm_config_offline: "true", ...variables };

  function printed({ code, stdout, stderr }) {
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }

  return {
    cwd,

    /** Gives what a command printed, which must be what the example shows, if it does. `…` there is any text. */
    async shell({ command, shown }, stdin) {
      const stdout = printed(await runProgram("sh", ["-c", command], { cwd, env, stdin }));
      if (shown) assert.match(stdout, new RegExp(`^${shown.replace(/\W/g, "\\$&").replaceAll("\\…", '[^"]+')}\n$`));
      return stdout;
    },

    /** Runs a `belljar serve` command on a free port until the test `t` ends, and gives the URL of /mcp. */
    async serve(t, { command }) {
      const server = startProgram("sh", ["-c", `${command} --port 0`], { cwd, env, detached: true });
      t.after(() => process.kill(-server.child.pid) && server.ended);
      return (await listening(server)).url;
    },

    async node(source) {
      writeFileSync(join(cwd, "example.mjs"), source);
      return printed(await runNode(["example.mjs"], { cwd, env }));
    },
  };
}

/** All `count` commands of a shell block. A comment on a line of its own shows what the command above it prints. */
export function commandsOf(count, block) {
  const commands = [];
  for (const line of block.split("\n").filter(Boolean)) {
    if (line.startsWith("# ")) commands.at(-1).shown = line.slice(2);
    else commands.push({ command: line.replace(/ +# .*/, "") });
  }
  assert.equal(commands.length, count, `The test knows of ${count} commands in: ${block}`);
  return commands;
}
