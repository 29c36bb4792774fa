import type { RunEvent } from "./types.js";

/** A server's `onEvent`: one line of JSON when a run ends or pauses. Events hold no payloads. */
export function runLogger(write: (line: string) => void): (event: RunEvent) => void {
  return ({ type, ...summary }) => {
    if (type === "end" || type === "pause") write(JSON.stringify({ event: "run", ...summary }));
  };
}
