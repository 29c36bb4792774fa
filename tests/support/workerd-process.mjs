// Serves wrangler.toml on workerd, with the variables in its argument, until its standard input closes.
import { unstable_startWorker } from "wrangler";

const variables = Object.entries(JSON.parse(process.argv[2]));
const worker = await unstable_startWorker({
  config: "wrangler.toml",
  envFiles: [],
  bindings: Object.fromEntries(variables.map(([name, value]) => [name, { type: "plain_text", value }])),
  sendMetrics: false,
  dev: { server: { hostname: "127.0.0.1", port: 0 }, inspector: false, persist: false, watch: false, remote: false },
});
process.stdin.resume().on("end", () => worker.dispose().finally(() => process.exit()));
console.log(`ready at ${await worker.url}`);
