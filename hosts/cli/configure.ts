// From the common flags to a jar.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { createBelljar } from "../node/index.js";
import { messageOf } from "../shared/tools.js";
import type { Belljar, Options } from "../shared/types.js";
import { type Flags, UsageError, wholeNumber } from "./flags.js";
import { readJsonObject } from "./read.js";
import { defaultStateFolder } from "./state.js";

async function importTools(path: string): Promise<Options["tools"]> {
  const module = await import(pathToFileURL(resolve(path)).href).catch((error: unknown) => {
    throw new UsageError(`--tools: could not load ${path}: ${messageOf(error)}`);
  });
  if (typeof module.default !== "object" || module.default === null) {
    throw new UsageError(`--tools: the default export of ${path} must be an object of tools`);
  }
  return module.default;
}

/** `adjust` gives a command's own options, which stand over the user's. */
export async function configure(flags: Flags, adjust = (_: Options): Options => ({})): Promise<Belljar> {
  const options: Options = flags.config === undefined ? {} : await readJsonObject("--config", flags.config);
  if (flags.tools !== undefined) options.tools = await importTools(flags.tools);
  options.state = flags.state ?? options.state ?? defaultStateFolder();
  for (const rules of ["allow", "ask", "deny"] as const) {
    if (flags[rules]) options[rules] = [options[rules] ?? [], flags[rules]].flat();
  }
  if (flags.unmatched !== undefined) options.unmatched = flags.unmatched as Options["unmatched"];
  if (flags["timeout-ms"] !== undefined) {
    options.limits = { ...options.limits, timeoutMs: wholeNumber("timeout-ms", flags["timeout-ms"]) };
  }
  return createBelljar({ ...options, ...adjust(options) }).catch((error: unknown) => {
    throw new UsageError(messageOf(error));
  });
}
