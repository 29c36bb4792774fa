// Tool calls, as promises.
import { failedCalls } from "./failure.js";
import { currentRound, isLoser, resume, type Work } from "./losers.js";
import { natives } from "./natives.js";
import { serialise } from "./serialise.js";

interface Call extends Work {
  resolve(value: unknown): void;
  reject(error: Error): void;
}

const newPromise = (
  Promise as unknown as { withResolvers(): Call & { promise: Promise<unknown>; round: number } }
).withResolvers.bind(Promise);
const outstanding = new Map<number, Call>();
let lastId = 0;

function onPromise(): never {
  throw new TypeError("A tool's argument holds a promise: an `await` is missing");
}

/** `entry` is the function that the program called. */
export function callTool(name: string, args: unknown, entry: unknown, isRaw = false): Promise<unknown> {
  const call = newPromise();
  try {
    const json =
      args === undefined
        ? "{}"
        : (natives.plainJson(args) ?? serialise(args, { subject: "A tool's argument", onPromise }));
    (isRaw ? natives.rawQuery : natives.query)(++lastId, name, json, entry);
  } catch (error) {
    call.reject(error as Error);
    return call.promise;
  }
  call.round = currentRound();
  outstanding.set(lastId, call);
  return call.promise;
}

/** A call that failed has `stack`: the line that made it. */
export function settle(id: number, value: unknown, stack?: string): void {
  const call = outstanding.get(id);
  if (!call) return;
  outstanding.delete(id);
  resume(call);
  if (stack === undefined) {
    call.resolve(value);
    return;
  }
  const { message, ...details } = value as { message: string };
  const error = Object.assign(new Error(message), details);
  error.stack = stack;
  failedCalls.set(error, { id, message });
  call.reject(error);
}

export const hasCalls = (): boolean => outstanding.size > 0;

export function hasWantedCalls(): boolean {
  for (const call of outstanding.values()) if (!isLoser(call)) return true;
  return false;
}
