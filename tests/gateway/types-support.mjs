// The TypeScript compiler as the judge of declarations.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { inCheckout, scratchFolder } from "../support/paths.mjs";
import { runNode } from "../support/processes.mjs";

/** What `tsc --strict` says against `lines`, each complaint with the line that it is about. */
export async function complaints(declarations, lines = []) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "codemode.d.ts"), declarations);
  writeFileSync(join(cwd, "program.ts"), `async function program() {\n${lines.join("\n")}\n}`);
  const tsc = [inCheckout("node_modules/typescript/bin/tsc"), "--strict", "--noEmit", "--lib", "es2015"];
  const { code, stdout, stderr } = await runNode([...tsc, "--typeRoots", cwd, "codemode.d.ts", "program.ts"], { cwd });
  const found = stdout.split("\n").filter((line) => /^\S/.test(line));
  if (code !== 0 && found.length === 0) throw new Error(`tsc failed: ${stderr}`);
  return found.map((message) => ({ message, line: lines[Number(message.match(/^program\.ts\((\d+)/)?.[1]) - 2] }));
}
