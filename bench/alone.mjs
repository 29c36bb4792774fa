// Measures in a process of its own, so that its CPU time and its peak of memory belong to one thing.
import { spawnSync } from "node:child_process";
import { ScriptError } from "../scripts/lib/run.mjs";

export const residentMegabytes = () => process.memoryUsage.rss() / 1e6;
export const peakMegabytes = () => (process.resourceUsage().maxRSS * 1024) / 1e6;

/** Of every thread, Workers included. */
export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Calls the default export of the module at `url` with `args`. They and its value travel as JSON. */
export function alone(url, ...args) {
  const script = `const { default: measure } = await import(${JSON.stringify(url)});
    console.log(JSON.stringify(await measure(...${JSON.stringify(args)})));`;
  const stdio = ["ignore", "pipe", "inherit"];
  const { status, stdout } = spawnSync(process.execPath, ["--input-type=module", "--eval", script], { stdio });
  if (status !== 0) throw new ScriptError(`The measurement of ${args.join(", ")} failed`);
  return JSON.parse(stdout);
}
