// Builds, then runs the benchmarks: all of them, or those named. See docs/performance.md.
import { cpus } from "node:os";
import { build } from "./build.mjs";
import { run, runAsScript, ScriptError } from "./lib/run.mjs";
import { setUp } from "./setup.mjs";

const BENCHMARKS = ["peers", "overhead", "compile", "fuel", "catalog", "workspace", "waiting"];
/** These take minutes or need files, so they run only when they are named. */
const BY_NAME = ["capacity", "fairness", "jobs", "scale", "search", "soak"];

await runAsScript(import.meta.url, async (args) => {
  const firstFlag = args.findIndex((arg) => arg.startsWith("--"));
  const [names, flags] = firstFlag < 0 ? [args, []] : [args.slice(0, firstFlag), args.slice(firstFlag)];
  if (names.some((name) => ![...BENCHMARKS, ...BY_NAME].includes(name)) || (flags.length > 0 && names.length !== 1)) {
    throw new ScriptError(
      `Usage: npm run bench [-- NAME... | NAME FLAG...]\nNames: ${[...BENCHMARKS, ...BY_NAME].join(", ")}`,
    );
  }
  await build(await setUp(), { release: true });
  console.log(`Node ${process.version} on ${cpus().length} cores of ${cpus()[0]?.model}`);
  for (const name of names.length > 0 ? names : BENCHMARKS) run(process.execPath, [`bench/${name}.mjs`, ...flags]);
});
