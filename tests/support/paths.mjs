// Where the tests find the checkout's files, and put their own.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const inCheckout = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** `npm test` builds these three. */
export const JSON_ORACLE = inCheckout("target/wasm32-unknown-unknown/guest/examples/json_oracle.wasm");
export const RUST_STOCK = inCheckout("target/wasm32-unknown-unknown/guest/examples/stock.wasm");
export const EXAMPLE_AGENT = inCheckout("target/wasm32-unknown-unknown/guest/belljar_example_agent.wasm");

const scratchFolders = [];
process.once("exit", () => {
  for (const folder of scratchFolders) rmSync(folder, { recursive: true, force: true });
});

/** A folder that goes when the process does. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "belljar test "));
  scratchFolders.push(folder);
  return folder;
}

export function scratchFile(name, content) {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}
