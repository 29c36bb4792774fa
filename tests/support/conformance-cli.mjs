// Starts the conformance suite's CLI on Node 20 too. It imports `globSync`, which came with Node 22, for a
// report that these tests don't ask for.
import fs from "node:fs";
import { register } from "node:module";

const HOOK = `
export function resolve(specifier, context, next) {
  if (specifier !== "fs" || !context.parentURL?.includes("/@modelcontextprotocol/conformance/dist/")) {
    return next(specifier, context);
  }
  const source = 'export * from "node:fs"; export function globSync() { throw new Error("globSync needs Node 22"); }';
  return { url: "data:text/javascript," + encodeURIComponent(source), shortCircuit: true };
}`;

if (!fs.globSync) register(`data:text/javascript,${encodeURIComponent(HOOK)}`);
await import("@modelcontextprotocol/conformance/dist/index.js");
