import { ScriptError, say } from "./run.mjs";

/** Runs every named step, even after one fails, so that one run shows all that is wrong. Throws if any failed. */
export async function runSteps(steps) {
  const failed = [];
  for (const [name, step] of Object.entries(steps)) {
    say(`running ${name}`);
    const started = performance.now();
    try {
      await step();
      say(`${name} passed in ${Math.round((performance.now() - started) / 1000)} s`);
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      say(error.message);
      failed.push(name);
    }
  }
  if (failed.length > 0) throw new ScriptError(`failed: ${failed.join(", ")}`);
}
