// Installs the last commit from a git URL with empty caches, as a newcomer would, and runs the package's tests on it.
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ensureChromium } from "./lib/chromium.mjs";
import { install } from "./lib/install.mjs";
import { ensureNpmPackages, npm } from "./lib/npm-packages.mjs";
import { outputOf, root, runAsScript, ScriptError, say, start } from "./lib/run.mjs";

/** Cargo keeps its settings, such as a registry's mirror, in the same folder as its cache. */
function emptyCaches(folder) {
  const cargoHome = join(folder, "cargo");
  mkdirSync(cargoHome);
  for (const name of ["config", "config.toml"]) {
    const settings = join(process.env.CARGO_HOME ?? join(homedir(), ".cargo"), name);
    if (existsSync(settings)) copyFileSync(settings, join(cargoHome, name));
  }
  return { CARGO_HOME: cargoHome, npm_config_cache: join(folder, "npm"), PIP_CACHE_DIR: join(folder, "pip") };
}

await runAsScript(import.meta.url, async () => {
  const commit = outputOf("git", ["rev-parse", "HEAD"]);
  if (!commit) throw new ScriptError("This needs git, and a checkout with a commit.");
  await ensureNpmPackages(process.env);
  const browser = await ensureChromium(process.env);
  const folder = mkdtempSync(join(tmpdir(), "belljar-git-install-"));
  const project = join(folder, "project");
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  say(`working in ${folder}, which stays if anything fails`);

  const url = `git+${pathToFileURL(root)}#${commit}`;
  const env = { ...process.env, ...emptyCaches(folder) };
  await install(url, ...npm("install", "--prefix", project, "--foreground-scripts", url), env);
  await start(process.execPath, ["--test", "--test-reporter=spec", "tests/package/installed.test.mjs"], {
    env: { ...process.env, ...browser, BELLJAR_INSTALLED_IN: project },
  });
  rmSync(folder, { recursive: true, force: true });
});
