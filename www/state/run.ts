// The run of the program in the editor.
import { signal } from "@preact/signals";
import { parseJson } from "../../hosts/shared/json.js";
import { messageOf } from "../../hosts/shared/tools.js";
import type { Approval, Language, RunEvent } from "../../hosts/shared/types.js";
import { counted } from "../parts/format.js";
import { needsFullCore, stockLibrary, withJar, withStarter } from "./jar.js";
import { type Shown, shown } from "./journal.js";
import { kept } from "./kept.js";
import { complain } from "./notice.js";
import { program } from "./program.js";
import type { Starter } from "./starter.js";

/** Set by the build. */
declare const COMPILER_BYTES: number;

export const last = signal<Shown | undefined>(undefined);
/** What is going on, and how far along it is if that can be told. */
export const activity = signal<{ text: string; fraction?: number } | undefined>(undefined);
export const lastRunId = kept("lastRun", "");

let stopper: AbortController | undefined;
let hasCompiler = false;

/** The Worker then finds its script in the browser's cache. */
async function fetchCompiler(signal: AbortSignal): Promise<void> {
  activity.value = { text: "Loading the compiler", fraction: 0 };
  const reader = (await fetch(new URL("./browser-compiler-worker.js", import.meta.url), { signal })).body?.getReader();
  for (let bytes = 0, chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    bytes += chunk.value.length;
    activity.value = { text: "Loading the compiler", fraction: bytes / COMPILER_BYTES };
  }
  hasCompiler = true;
}

function follower(): (event: RunEvent) => void {
  let count = 0;
  return (event) => {
    lastRunId.value = event.runId;
    if (event.type === "call" && activity.value)
      activity.value = { text: `Running: ${counted(++count, "call")} so far` };
  };
}

const jarFor = (program?: { language: string; code: string }): typeof withStarter =>
  program && !needsFullCore(program) ? withStarter : withJar;

export async function run(): Promise<void> {
  if (activity.value) return;
  const { language, code, input } = program.value;
  stopper = new AbortController();
  const { signal } = stopper;
  activity.value = { text: "Starting" };
  // Otherwise a run that never starts would leave the one before it to be restored.
  lastRunId.value = "";
  try {
    let value: unknown;
    try {
      value = input.trim() === "" ? null : parseJson(input);
    } catch (error) {
      throw new Error(`The input is not JSON: ${messageOf(error)}`);
    }
    if (language === "assemblyscript" && !hasCompiler) await fetchCompiler(signal);
    if (code.includes("import")) await withJar(stockLibrary);
    last.value = await jarFor({ language, code })(async (jar) => {
      activity.value = { text: language === "assemblyscript" ? "Compiling and running" : "Running" };
      const outcome = await jar.execute(
        { code, input: value, language: language as Language },
        { signal, record: true, onEvent: follower() },
      );
      return shown(outcome);
    });
  } catch (error) {
    last.value = { outcome: { stdout: "", error: signal.aborted ? "Stopped." : messageOf(error) } };
  } finally {
    [activity.value, stopper] = [undefined, undefined];
  }
}

export const stop = (): void => stopper?.abort();

export async function recall(jar: Starter, runId: string): Promise<Shown | undefined> {
  const { outcome } = await jar.inspect(runId);
  return outcome && shown(outcome, await jar.journal(runId));
}

/** Answers any of this tab's paused runs. */
export async function answer(runId: string, approval: Approval): Promise<void> {
  const paused = await withStarter((jar) => recall(jar, runId)).catch(() => undefined);
  await jarFor(paused?.journal?.origin)(async (jar) => {
    const after = await jar.approve(runId, approval, { record: true }).then(shown, (error: unknown) => {
      complain(error);
      return recall(jar, runId);
    });
    if (runId === lastRunId.value) last.value = after;
  });
}

export async function restoreLast(): Promise<void> {
  const found = await withStarter((jar) => recall(jar, lastRunId.value)).catch(() => undefined);
  if (!activity.value) last.value ??= found;
}
