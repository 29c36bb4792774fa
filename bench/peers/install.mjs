// Installs the peers, which are no dependencies of belljar.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { digestOf, unlessUnchanged } from "../../scripts/lib/fresh.mjs";
import { say } from "../../scripts/lib/run.mjs";
import { ISOLATED_VM } from "./runners.mjs";

const modules = join(import.meta.dirname, "node_modules");

const npm = (args, cwd, env) =>
  execFileSync("npm", args, { cwd, env: { ...process.env, ...env }, shell: process.platform === "win32" });

export function installPeers() {
  const digest = digestOf(["bench/peers/package-lock.json"]);
  return unlessUnchanged(join(modules, ".installed"), digest, () => npm(["ci"], import.meta.dirname));
}

/** The release for Node 24 comes built. The older one is built against this Node's own headers, if it has them. */
export async function buildIsolatedVm() {
  if (ISOLATED_VM === "isolated-vm") return;
  const [folder, prefix] = [join(modules, ISOLATED_VM), dirname(dirname(process.execPath))];
  const headers = existsSync(join(prefix, "include", "node", "node.h")) ? { npm_config_nodedir: prefix } : {};
  await unlessUnchanged(join(folder, ".built"), process.versions.modules, () => {
    say("Building isolated-vm, once. It takes a few minutes, and needs a C++ compiler.");
    npm(["run", "rebuild", "--silent"], folder, { ...headers, CXXFLAGS: "-g0" });
  });
}
