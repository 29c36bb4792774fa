// Serves the first of some Workers until standard input closes.
import { Miniflare } from "miniflare";
import { ON_LOOPBACK, workerOf } from "./miniflare.mjs";

const { configs, env, variables, state } = JSON.parse(process.argv[2]);
const [first, ...others] = await Promise.all(configs.map((config) => workerOf(config, env)));
const isRunning = ([, service]) => others.some(({ name }) => name === service);
const serviceBindings = Object.fromEntries(Object.entries(first.serviceBindings).filter(isRunning));
const miniflare = new Miniflare({
  ...ON_LOOPBACK,
  defaultPersistRoot: state,
  structuredWorkerdLogs: false,
  handleRuntimeStdio: (stdout, stderr) => [stdout.pipe(process.stdout), stderr.pipe(process.stderr)],
  workers: [{ ...first, serviceBindings, bindings: variables }, ...others],
});
console.log(`Ready on ${(await miniflare.ready).origin}`);
process.stdin.resume().on("end", () => miniflare.dispose().then(() => process.exit()));
