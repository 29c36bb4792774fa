// Rust's wasm target, its components, and the tools that cargo installs.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binFolder, install, toolsFolder } from "./install.mjs";
import { outputOf, root, ScriptError, say } from "./run.mjs";

export const WASM_TARGET = "wasm32-unknown-unknown";
const WASM_PACK_VERSION = "0.15.1";

// Only these crates do heavy work in wasm-bindgen. Leaving the rest unoptimised shortens the install.
const HOT_CRATES = ["walrus", "wasm-bindgen-cli-support", "wasm-encoder", "wasmparser"];

export function ensureWasmTarget(env) {
  const libraries = outputOf("rustc", ["--print", "target-libdir", "--target", WASM_TARGET], { env });
  if (libraries === undefined) {
    throw new ScriptError("Rust is missing. Install rustup, run `rustup default stable`, and try again.");
  }
  if (!existsSync(libraries)) install(`the ${WASM_TARGET} target`, "rustup", ["target", "add", WASM_TARGET], env);
}

export function ensureLinters(env) {
  for (const [component, subcommand] of Object.entries({ rustfmt: "fmt", clippy: "clippy" })) {
    if (outputOf("cargo", [subcommand, "--version"], { env }) !== undefined) continue;
    install(component, "rustup", ["component", "add", component], env);
  }
}

/** The CLI reads only what the very same version of the crate wrote. */
export function ensureWasmBindgen(env) {
  const lock = readFileSync(join(root, "Cargo.lock"), "utf8");
  const version = /^name = "wasm-bindgen"\r?\nversion = "(.+)"/m.exec(lock)?.[1];
  if (!version) throw new ScriptError("Cargo.lock names no version of wasm-bindgen.");
  const programs = ["wasm-bindgen", "wasm-bindgen-test-runner"];
  ensureCrate({ crate: "wasm-bindgen-cli", version, programs, optimised: HOT_CRATES }, env);
}

export function ensureWasmPack(env) {
  // An empty stamp beside wasm-pack stops it from looking online for a newer version of itself.
  mkdirSync(binFolder, { recursive: true });
  writeFileSync(join(binFolder, "wasm-pack.stamp"), "");
  ensureCrate({ crate: "wasm-pack", version: WASM_PACK_VERSION, programs: ["wasm-pack"], optimised: [] }, env);
}

function ensureCrate({ crate, version, programs, optimised }, env) {
  const versionOf = (program) => outputOf(program, ["--version"], { env })?.split(" ")[1];
  if (programs.every((program) => versionOf(program) === version)) return;

  const buildFolder = join(toolsFolder, "build");
  const profile = ["opt-level=0", "lto=false", "debug=false", "codegen-units=16"];
  profile.push(...optimised.map((name) => `package.${name}.opt-level=1`));
  const args = [
    ...["install", crate, "--version", version, "--force"],
    ...["--root", toolsFolder, "--target-dir", buildFolder],
    ...programs.flatMap((program) => ["--bin", program]),
    ...profile.flatMap((setting) => ["--config", `profile.release.${setting}`]),
  ];
  try {
    install(`${crate} ${version}`, "cargo", [...args, "--locked"], env);
  } catch {
    // A mirror can lag behind the crate's own lock file.
    say(`${crate} did not install with its locked dependencies; trying those that the registry offers`);
    install(`${crate} ${version}`, "cargo", args, env);
  }
  rmSync(buildFolder, { recursive: true, force: true });
}
