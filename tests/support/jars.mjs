// Jars and tools for tests of the library.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createBelljar } from "belljar";

export { assertFailure } from "./outcomes.mjs";

/** A jar that closes with the test `t`. */
export async function openJar(t, options) {
  const jar = await createBelljar(options);
  t.after(() => jar.close());
  return jar;
}

export const readOnly = (execute) => ({ annotations: { readOnlyHint: true }, execute });

/** A read-only tool that answers when the test says so. */
export function heldTool() {
  const calls = [];
  let onCall = () => {};
  return {
    calls,
    tool: readOnly(
      (args, { signal }) =>
        new Promise((answer) => {
          calls.push({ args, signal, answer });
          onCall();
        }),
    ),
    /** Waits until there have been `count` calls, and gives the last of them. */
    async called(count = 1) {
      while (calls.length < count) {
        await new Promise((resolve) => {
          onCall = resolve;
        });
      }
      return calls[count - 1];
    },
  };
}

export async function assertAborts(signal) {
  if (!signal.aborted) await once(signal, "abort", { signal: AbortSignal.timeout(20_000) });
  assert.ok(signal.aborted);
}
