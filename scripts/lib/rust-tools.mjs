// Rust's wasm target, its components, and the tools that cargo installs.
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binFolder, findOnPath, install, isWindows, toolsFolder } from "./install.mjs";
import { outputOf, root, ScriptError, say } from "./run.mjs";

export const WASM_TARGET = "wasm32-unknown-unknown";
/** The one that set-up installs. A newer one on PATH will do. */
const WASM_PACK_VERSION = "0.14.0";

// Only these crates do heavy work in wasm-bindgen. Leaving the rest unoptimised shortens the install.
const HOT_CRATES = ["walrus", "wasm-bindgen-cli-support", "wasm-encoder", "wasmparser"];

export async function ensureWasmTarget(env) {
  const libraries = outputOf("rustc", ["--print", "target-libdir", "--target", WASM_TARGET], { env });
  if (libraries === undefined) {
    throw new ScriptError("Rust is missing. Install rustup, run `rustup default stable`, and try again.");
  }
  if (!existsSync(libraries)) await install(`the ${WASM_TARGET} target`, "rustup", ["target", "add", WASM_TARGET], env);
}

export async function ensureLinters(env) {
  for (const [component, subcommand] of Object.entries({ rustfmt: "fmt", clippy: "clippy" })) {
    if (outputOf("cargo", [subcommand, "--version"], { env }) !== undefined) continue;
    await install(component, "rustup", ["component", "add", component], env);
  }
}

/** The CLI reads only what the very same version of the crate wrote. */
export async function ensureWasmBindgen(env) {
  const lock = readFileSync(join(root, "Cargo.lock"), "utf8");
  const version = /^name = "wasm-bindgen"\r?\nversion = "(.+)"/m.exec(lock)?.[1];
  if (!version) throw new ScriptError("Cargo.lock names no version of wasm-bindgen.");
  const programs = ["wasm-bindgen", "wasm-bindgen-test-runner"];
  if (programs.every((program) => versionOf(program, env) === version)) return;
  // The default feature is TLS, for a WebDriver on another machine. It is the slowest part to compile.
  const flags = ["--no-default-features"];
  await compile({ crate: "wasm-bindgen-cli", version, programs, optimised: HOT_CRATES, flags }, env);
}

export async function ensureWasmPack(env) {
  // An empty stamp beside wasm-pack stops it from looking online for a newer version of itself.
  mkdirSync(binFolder, { recursive: true });
  writeFileSync(join(binFolder, "wasm-pack.stamp"), "");
  const isUsable = () => versionOf("wasm-pack", env)?.localeCompare(WASM_PACK_VERSION, "en", { numeric: true }) >= 0;
  if (!isUsable() && findOnPath("micromamba", env)) await copyFromCondaForge("wasm-pack", WASM_PACK_VERSION, env);
  if (!isUsable()) await compile({ crate: "wasm-pack", version: WASM_PACK_VERSION, programs: ["wasm-pack"] }, env);
}

const versionOf = (program, env) => outputOf(program, ["--version"], { env })?.split(" ")[1];

/** Takes seconds, where compiling takes minutes. If it fails, it only says so. */
async function copyFromCondaForge(program, version, env) {
  const prefix = join(toolsFolder, `conda-${program}`);
  const source = ["--override-channels", "--channel", "conda-forge", "--no-deps", `${program}=${version}`];
  try {
    await install(`${program} ${version}`, "micromamba", ["create", "--yes", "--quiet", "-p", prefix, ...source], env);
    const file = isWindows ? `${program}.exe` : program;
    copyFileSync(join(prefix, "bin", file), join(binFolder, file));
  } catch (error) {
    say(error.message);
  }
  rmSync(prefix, { recursive: true, force: true });
}

async function compile({ crate, version, programs, optimised = [], flags = [] }, env) {
  const buildFolder = join(toolsFolder, `build-${crate}`);
  const profile = ["opt-level=0", "lto=false", "debug=false", "codegen-units=16"];
  profile.push(...optimised.map((name) => `package.${name}.opt-level=1`));
  const args = [
    ...["install", crate, "--version", version, "--force", ...flags],
    ...["--root", toolsFolder, "--target-dir", buildFolder],
    ...programs.flatMap((program) => ["--bin", program]),
    ...profile.flatMap((setting) => ["--config", `profile.release.${setting}`]),
  ];
  try {
    await install(`${crate} ${version}`, "cargo", [...args, "--locked"], env);
  } catch {
    // A mirror can lag behind the crate's own lock file.
    say(`${crate} did not install with its locked dependencies; trying those that the registry offers`);
    await install(`${crate} ${version}`, "cargo", args, env);
  }
  rmSync(buildFolder, { recursive: true, force: true });
}
