// Tells from the values that a transaction stores which step of a run it is.
const seen = new Set();

function stepOf(key, { summary, lease }) {
  if (!key.startsWith("open/")) return summary.status === "expired" ? undefined : "ending";
  return { paused: "pause", answered: lease ? "claim" : "answer", running: "intent" }[summary.status];
}

/** Gives `{ runId, step }`, once for each: heartbeats store the same again. */
export function newStep(valueLists) {
  for (const [, key, value] of valueLists) {
    if (!/^(open|kept|past)\//.test(key) || !String(value).startsWith("{")) continue;
    const [runId, step] = [key.split("/")[1], stepOf(key, JSON.parse(value))];
    if (!step || seen.has(runId + step)) continue;
    seen.add(runId + step);
    return { runId, step };
  }
}
