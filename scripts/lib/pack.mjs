import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { npm } from "./npm-packages.mjs";
import { start } from "./run.mjs";

/** Packs dist/ as it stands into `folder`, which it empties first, and gives the tarball's path. */
export async function pack(folder, env = process.env) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const flags = ["--ignore-scripts", "--loglevel=error", "--pack-destination", folder];
  await start(...npm("pack", ...flags), { env, stdio: ["ignore", "ignore", "inherit"] });
  return join(folder, readdirSync(folder)[0]);
}
