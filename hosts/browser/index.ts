// The package's entry in a page.
import { assemble } from "../shared/belljar.js";
import type { Belljar, Options } from "../shared/types.js";
import { javascript, loadCore } from "./modules.js";
import { indexedRecords } from "./records.js";
import { spawner } from "./workers.js";

export async function createBelljar({ state, ...options }: Options = {}): Promise<Belljar> {
  if (state !== undefined && (typeof state !== "string" || state === ""))
    throw new Error("Invalid options: state must name a database");
  const records = state === undefined ? undefined : indexedRecords(state);
  const core = await loadCore();
  return assemble({ core, javascript, records, spawn: spawner(core) }, options);
}
