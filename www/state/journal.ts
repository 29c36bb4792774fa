// A journal, read for display. `docs/replay.md` specifies the format.
import { parseJson } from "../../hosts/shared/json.js";
import type { Json, Limits, Outcome, RunLanguage, TracedCall } from "../../hosts/shared/types.js";

export interface Step {
  at: number;
  told: { reply?: { id: number; value: Json }; failure?: { id: number; error: Json }; wake?: object }[];
  calls: { id: number; name: string; args: Json }[];
  fuel: number;
}

export interface Journal {
  origin: { language: RunLanguage; code: string; input: Json; limits: Limits };
  steps: Step[];
  account: { usage: { ms: number; fuel: number; memoryPages: number }; calls: TracedCall[] };
}

/** A run as the views show it. */
export interface Shown {
  outcome: Outcome;
  journal?: Journal;
  journalText?: string;
}

export function shown(
  { journal, journalError: _, ...outcome }: Outcome,
  text: string | null | undefined = journal,
): Shown {
  return text ? { outcome, journalText: text, journal: parseJson(text) as unknown as Journal } : { outcome };
}

export interface Exchange extends TracedCall {
  args?: Json;
  reply?: Json;
}

/** The trace has a line for each call in the order of asking. An id may be used again once it is answered. */
export function exchanges({ steps, account }: Journal): Exchange[] {
  const [all, open] = [account.calls.map((call): Exchange => ({ ...call })), new Map<number, Exchange>()];
  let asked = 0;
  for (const { told, calls } of steps) {
    for (const { reply, failure } of told) {
      const call = open.get((reply ?? failure)?.id ?? 0);
      if (call) call.reply = reply ? reply.value : failure?.error;
    }
    for (const { id, args } of calls) if (asked < all.length) open.set(id, Object.assign(all[asked++], { args }));
  }
  return all;
}
