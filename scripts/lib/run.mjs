// Running other programs from the project's scripts.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** The absolute path of the checkout. */
export const root = resolve(fileURLToPath(new URL("../..", import.meta.url)));

/** A failure whose message says all there is to say, so that `runAsScript` prints no stack. */
export class ScriptError extends Error {}

/** Runs a command to its end, in the checkout unless `cwd` is given, and throws if it fails. */
export function run(command, args, { env = process.env, cwd = root, stdio = "inherit" } = {}) {
  throwIfFailed(command, args, spawnSync(command, args, { env, cwd, stdio }));
}

/** Like `run`, but other work can go on meanwhile. */
export function start(command, args, { env = process.env, cwd = root, stdio = "inherit" } = {}) {
  return succeeded(command, args, spawn(command, args, { env, cwd, stdio }));
}

/** Waits for a child to end, and throws if it failed. */
export async function succeeded(command, args, child) {
  const ending = await once(child, "close").then(
    ([status, signal]) => ({ status, signal }),
    (error) => ({ error }),
  );
  throwIfFailed(command, args, ending);
}

/** Like `Promise.all`, but a failure waits for the rest, so that no child outlives the script. */
export async function together(promises) {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

export function throwIfFailed(command, args, { error, signal, status }) {
  if (error) throw new ScriptError(`Could not start ${command}: ${error.message}`);
  if (status !== 0) {
    throw new ScriptError(`\`${[command, ...args].join(" ")}\` ended with ${signal ?? `exit code ${status}`}`);
  }
}

/** What a command prints on standard output, or undefined if it is missing or fails. */
export function outputOf(command, args, { env = process.env, cwd = root } = {}) {
  const { status, stdout } = spawnSync(command, args, { env, cwd, encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

/** Reports progress on standard error, which leaves standard output to whatever is started next. */
export function say(message) {
  process.stderr.write(`belljar: ${message}\n`);
}

/** Calls `main` with the command-line arguments if the module at `url` is the one that Node started. */
export async function runAsScript(url, main) {
  if (!process.argv[1] || realpathSync(process.argv[1]) !== fileURLToPath(url)) return;
  try {
    await main(process.argv.slice(2));
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    say(error.message);
    process.exitCode = 1;
  }
}
