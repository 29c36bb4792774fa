// The C compiler for wasm: the clang inside Zig's Python wheel. A clang on PATH is never used, because
// another version would give a guest other bytes, and journals name their guest by its hash.
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binFolder, install, installWithApt, isWindows, toolsFolder } from "./install.mjs";
import { outputOf, ScriptError, start } from "./run.mjs";

const ZIG_VERSION = "0.16.0";
const zigFolder = join(toolsFolder, `zig-${ZIG_VERSION}`);

/** Returns the variables that make the `cc` crate use this compiler for wasm32. */
export async function ensureCCompiler(env) {
  if (!existsSync(zigFolder)) await installZig(env);
  // `zig cc` adds flags of its own, which slow QuickJS down. `zig clang` adds none, not even for its headers.
  const headers = join(zigFolder, "lib", "include");
  return {
    CC_wasm32_unknown_unknown: writeWrapper("clang", ["-idirafter", headers]),
    AR_wasm32_unknown_unknown: writeWrapper("ar", []),
  };
}

/** Of the wheel's 20,000 files, only the program and clang's headers are needed. */
const UNPACK = `
import pathlib, sys, zipfile
folder = pathlib.Path(sys.argv[1])
wheel = zipfile.ZipFile(next(folder.glob("*.whl")))
wheel.extractall(folder, [it for it in wheel.namelist() if it.startswith(("ziglang/zig", "ziglang/lib/include/"))])
for program in folder.glob("ziglang/zig*"): program.chmod(0o755)`;

async function installZig(env) {
  const download = join(toolsFolder, "zig-download");
  rmSync(download, { recursive: true, force: true });
  const args = [
    ...["-m", "pip", "download", `ziglang==${ZIG_VERSION}`, "--dest", download],
    ...["--only-binary", ":all:", "--no-deps", "--disable-pip-version-check"],
  ];
  const python = await pythonWithPip(env, `${download}-venv`);
  await install(`a C compiler for wasm (Zig ${ZIG_VERSION})`, python, args, {
    ...env,
    PIP_REQUIRE_VIRTUALENV: "false",
  });
  await start(python, ["-c", UNPACK, download], { env });
  // Moved into place last, so that an interrupted install is not taken for a whole one.
  renameSync(join(download, "ziglang"), zigFolder);
  for (const folder of [download, `${download}-venv`]) rmSync(folder, { recursive: true, force: true });
}

async function pythonWithPip(env, venvFolder) {
  const succeeds = (python, ...args) => outputOf(python, args, { env }) !== undefined;
  const hasPip = (python) => succeeds(python, "-m", "pip", "--version");
  const pythons = ["python3", "python", "py"].filter((name) =>
    outputOf(name, ["--version"], { env })?.startsWith("Python 3"),
  );
  if (pythons.length === 0) throw new ScriptError("Python 3 is missing. Install it, and try again.");

  const ready = pythons.find(hasPip);
  if (ready) return ready;
  const inVenv = join(venvFolder, isWindows ? "Scripts/python.exe" : "bin/python");
  if (succeeds(pythons[0], "-m", "venv", venvFolder) && hasPip(inVenv)) return inVenv;
  if ((await installWithApt(["python3-pip"], env)) && hasPip(pythons[0])) return pythons[0];
  throw new ScriptError(
    "Python has neither pip nor venv. Install pip (on Debian or Ubuntu: `sudo apt-get install python3-pip`), and try again.",
  );
}

/** The `cc` crate splits a command at its spaces, so give it a single program that needs no arguments. */
function writeWrapper(subcommand, args) {
  const words = [join(zigFolder, "zig"), subcommand, ...args];
  const script = isWindows
    ? `@${words.map((word) => `"${word}"`).join(" ")} %*\r\n`
    : `#!/bin/sh\nexec ${words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ")} "$@"\n`;
  // Cargo rebuilds C code when the compiler's name changes, so the name holds the version.
  const path = join(binFolder, `wasm-${ZIG_VERSION}-${subcommand}${isWindows ? ".cmd" : ""}`);
  if (!existsSync(path) || readFileSync(path, "utf8") !== script) {
    mkdirSync(binFolder, { recursive: true });
    writeFileSync(path, script, { mode: 0o755 });
  }
  return path;
}
