import assert from "node:assert/strict";
import { loadCompiler } from "./bundle.mjs";
import { Guest } from "./guest.mjs";

export const { compileAssemblyScript, warmUp } = await loadCompiler();

/** A program whose `main` has this body, which starts on line 2. */
export const withMain = (body, topLevel = "") => `export function main(run: Run): void {\n${body}\n}\n${topLevel}`;

export async function compile(source) {
  const { module, error } = await compileAssemblyScript(source);
  assert.equal(error, undefined);
  return new WebAssembly.Module(module);
}

export async function compileError(source) {
  const { error } = await compileAssemblyScript(source);
  assert.equal(typeof error, "string", "the program is refused");
  return error;
}

/** The outcome of the first event of `withMain(body, topLevel)`. */
export async function runMain(body, { topLevel, input, ...settings } = {}) {
  return new Guest(await compile(withMain(body, topLevel))).start(input, settings);
}
