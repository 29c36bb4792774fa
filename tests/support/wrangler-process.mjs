// What `npm run dev:edge` starts after its build, or else a plain `wrangler dev`, until standard input closes.
import { spawn } from "node:child_process";
import { startEdge } from "../../scripts/dev-edge.mjs";
import { WRANGLER_DEV } from "../../scripts/lib/wrangler.mjs";

const { flags, isPlain } = JSON.parse(process.argv[2]);
const wrangler = isPlain
  ? spawn(process.execPath, [...WRANGLER_DEV, ...flags], { stdio: "inherit" })
  : await startEdge(flags);
wrangler.on("exit", () => process.exit());
process.stdin.resume().on("end", () => wrangler.kill());
