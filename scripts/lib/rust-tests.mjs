import { spawn } from "node:child_process";
import { root, ScriptError, succeeded } from "./run.mjs";

/** Runs a command that runs Rust tests. Their runners call it a success when no test ran; this does not. */
export async function runRustTests(command, args, env) {
  const child = spawn(command, args, { env, cwd: root, stdio: ["ignore", "pipe", "inherit"] });
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    output += text;
    process.stdout.write(text);
  });
  await succeeded(command, args, child);
  if (!/^test result: .* [1-9]\d* passed/m.test(output)) throw new ScriptError(`${command} ran no test.`);
}
