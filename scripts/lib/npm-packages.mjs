// Keeps node_modules in step with package-lock.json.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { install, isWindows } from "./install.mjs";
import { root } from "./run.mjs";

/** A command and its arguments. On Windows npm is a batch file, which only a shell can start. */
export const npm = (...args) => (isWindows ? ["cmd", ["/c", "npm", ...args]] : ["npm", args]);

export async function ensureNpmPackages(env) {
  if (matchesLock()) return;
  const flags = ["--include=dev", "--include=optional", "--no-audit", "--no-fund"];
  await install("the npm packages", ...npm("ci", ...flags), env);
}

function matchesLock() {
  const locked = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8")).packages;
  // npm writes this record last, so an interrupted install has none.
  if (!readJson("node_modules/.package-lock.json")) return false;
  return Object.entries(locked)
    .filter(([folder, { link }]) => folder.startsWith("node_modules/") && !link)
    .every(([folder, { version, optional }]) => {
      const installed = readJson(join(folder, "package.json"));
      // A lock lists the optional packages of every platform.
      return installed ? installed.version === version : optional;
    });
}

function readJson(path) {
  try {
    return JSON.parse(readFileSync(join(root, path), "utf8"));
  } catch {
    return undefined;
  }
}
