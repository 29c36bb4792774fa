// Skips a build step whose inputs are as they were.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { root } from "./run.mjs";

/** One hash of the names and contents of these files and folders. */
export function digestOf(paths) {
  const hash = createHash("sha256");
  const add = (path) => {
    if (!statSync(path).isDirectory()) hash.update(path).update(readFileSync(path));
    else for (const name of readdirSync(path).sort()) add(join(path, name));
  };
  for (const path of paths) add(resolve(root, path));
  return hash.digest("hex");
}

export async function unlessUnchanged(stamp, digest, step) {
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
  await step();
  writeFileSync(stamp, digest);
}
