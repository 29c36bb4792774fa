// What `npm run dev:edge` starts after its build, until standard input closes.
import { startEdge } from "../../scripts/dev-edge.mjs";

const wrangler = await startEdge(JSON.parse(process.argv[2]));
wrangler.on("exit", () => process.exit());
process.stdin.resume().on("end", () => wrangler.kill());
