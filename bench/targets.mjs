// What belljar aims for, as ratios of its medians to its peers'.
import { workloads } from "./workloads.mjs";

export const FIRST_RESULT = "first-result";

const CALLS = ["calls-seq", "calls-par"];
const SANDBOXED = ["quickjs-emscripten", "isolated-vm", "run", "@cloudflare/codemode"];

/** Our runner, its workloads, the peers of which the fastest counts, and the highest ratio that meets the target. */
const TARGETS = [
  ["inline", ["empty"], ["quickjs-emscripten"], 0.33],
  ["inline", CALLS, SANDBOXED, 0.7],
  ["inline", ["aggregate", "json-1mb"], ["quickjs-emscripten"], 0.6],
  ["inline", ["aggregate", "json-1mb"], ["isolated-vm"], 1, "an aim"],
  ["inline", ["compute"], ["quickjs-emscripten"], 1],
  ["worker", ["empty"], ["isolated-vm"], 0.33],
  ["worker", [...CALLS, "aggregate", "json-1mb"], ["isolated-vm"], 0.8],
  ["worker", [FIRST_RESULT], ["quickjs-emscripten"], 1.25],
  ["worker", Object.keys(workloads), ["run"], 0.5],
  ["inline", [FIRST_RESULT], ["run"], 0.5],
  ["worker", [FIRST_RESULT], ["run"], 0.5],
  ["workerd", ["empty", ...CALLS], ["@cloudflare/codemode"], 0.5],
  ["assemblyscript", ["compute"], ["isolated-vm"], 1],
];

/** A row for each target that was asked for. `medians` has each runner that was, and lacks what could not be timed. */
export function judge(medians, askedWorkloads) {
  return TARGETS.flatMap(([ours, names, allPeers, target, note]) => {
    const peers = allPeers.filter((peer) => peer in medians);
    if (!(ours in medians) || peers.length === 0) return [];
    const row = (workload) => {
      const best = Math.min(...peers.map((peer) => medians[peer][workload]));
      const ratio = medians[ours][workload] / best;
      const fastest = peers.find((peer) => medians[peer][workload] === best) ?? peers.join(", ");
      const peer = allPeers.length > 1 ? `${fastest} (best of ${peers.length})` : fastest;
      const verdict = Number.isNaN(ratio) ? "NOT MEASURED" : ratio <= target ? "met" : "MISSED";
      const shown = note ? `${verdict.toLowerCase()} (${note})` : verdict;
      return { belljar: ours, workload, peer, ratio: Number(ratio.toPrecision(3)), target, verdict: shown };
    };
    return names.filter((name) => askedWorkloads.includes(name)).map(row);
  });
}
