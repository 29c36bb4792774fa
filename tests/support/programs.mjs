// AssemblyScript programs that several tests share.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createBelljar } from "belljar";
import { inCheckout } from "./paths.mjs";

export const STOCK = readFileSync(inCheckout("examples/stock.ts"), "utf8");
export const STOCK_OUTCOME = { stdout: "", result: { tea: 12, coffee: 3, cocoa: 0 } };

/** `body` stands on line 2. */
export const withMain = (body, rest = "") => `export function main(run: Run): void {\n${body}\n}\n${rest}`;

/** Makes the calls in its input, `[{ name, args, style }]`, all at once. Gives `{ value }` or `{ error }` for each. */
export const RELAY = withMain(`
  if (run.start) {
    run.state = Json.object();
    for (let i = 0; i < run.input.length; i++) {
      const call = run.input.at(i);
      const args = call.has("args") ? call.get("args") : Json.object();
      if (call.get("style").str == "call") run.call(i.toString(), call.get("name").str, args);
      else run.query(i.toString(), call.get("name").str, args);
    }
    return;
  }
  run.state.set(run.id, run.ok ? Json.object().set("value", run.output) : Json.object().set("error", run.error));
  if (run.state.length < run.input.length) return;
  const replies = Json.array();
  for (let i = 0; i < run.input.length; i++) replies.push(run.state.get(i.toString()));
  run.finish(replies);`);

/** Modules that any jar can run without starting a compiler of its own. */
export async function compileAll(...sources) {
  const jar = await createBelljar();
  const answers = await Promise.all(sources.map((source) => jar.compile(source)));
  await jar.close();
  return answers.map(({ module, error }) => Buffer.from(module ?? assert.fail(error)));
}

/** The compiler instantiates it for seconds, and then crashes. */
export const RECURSIVE_GENERIC = withMain("f<i32>(0);", "function f<T>(n: i32): void { f<Array<T>>(n); }");
