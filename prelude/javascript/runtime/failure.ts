// Ends the run with a thrown value: its words, its code, and its place in the text that was sent.
import { inspect } from "../globals/index.js";
import { natives } from "./natives.js";

type Position = [line: number, column: number];

const { stringify } = JSON;
const PROGRAM_FRAME = /\bprogram:(\d+):(\d+)/;
const MODULE_FRAME = /^\s*at (?:.* \()?([^:]+\.m?[jt]s):(\d+):(\d+)/;

/** The call that each tool error came from. Only its host knows the error well enough to report it. */
export const failedCalls = new WeakMap<object, { id: number; message: string }>();

let lastThrow: { value: unknown; position: Position } | undefined;

/** Every `throw` in a program passes through here, because only an `Error` knows where it was made. */
export function thrown(line: number, column: number, value: unknown): unknown {
  // An object that is thrown again keeps its first place. An equal string may have nothing to do with the last one.
  if (Object(value) !== value || lastThrow?.value !== value) lastThrow = { value, position: [line, column] };
  return value;
}

/** The stack, less the constructors of the error's own classes: their lines say nothing about the fault. */
function stackAtNew(error: Error): string {
  let frames = String(error.stack).split("\n");
  for (let type = error.constructor; type && type !== Error; type = Object.getPrototypeOf(type)) {
    const ownFrame = `at ${type.name} (`;
    frames = frames.filter((frame) => !frame.includes(ownFrame));
  }
  return frames.join("\n");
}

function positionOf(value: unknown): Position | undefined {
  const frame = value instanceof Error ? PROGRAM_FRAME.exec(stackAtNew(value)) : null;
  if (frame) return natives.locate(Number(frame[1]), Number(frame[2]));
  return lastThrow?.value === value ? lastThrow?.position : undefined;
}

/** `path:line:column` of the innermost frame that is in one of the library's modules. */
export function modulePlace(value: unknown): string | undefined {
  for (const frame of value instanceof Error ? stackAtNew(value).split("\n") : []) {
    const [, path, line, column] = MODULE_FRAME.exec(frame) ?? [];
    const position = path === undefined ? undefined : natives.locate(Number(line), Number(column), path);
    if (position) return [path, ...position].join(":");
  }
  return undefined;
}

export function describe(value: unknown): { code?: string; message: string } {
  if (!(value instanceof Error)) return { message: `Uncaught ${typeof value === "string" ? value : inspect(value)}` };
  const message = value.message ? `${value.name}: ${value.message}` : String(value.name);
  if (/^(Range|Internal|Syntax)Error: (Maximum call stack size exceeded|stack overflow)$/.test(message)) {
    return { code: "trap", message: "call stack exhausted. Look for endless recursion or very deep nesting." };
  }
  if (/^InternalError: (out of memory|string too long)|^RangeError: invalid string length$/.test(message)) {
    return { code: "out_of_memory", message };
  }
  return { message: value.cause instanceof Error ? `${message} (caused by: ${value.cause.message})` : message };
}

export function fail(code: string, message: string): void {
  natives.fail(0, stringify({ code, message }));
}

export function uncaught(value: unknown, isWhileCompiling = false): void {
  const { code = isWhileCompiling ? "compile_error" : "exception", message } = describe(value);
  const [line, column] = positionOf(value) ?? [];
  // A program that has reworded a tool's error wants its own words reported.
  const call = value instanceof Error ? failedCalls.get(value) : undefined;
  const callId = call && call.message === (value as Error).message ? call.id : 0;
  const place = modulePlace(value);
  const wellFormed = (
    `${message.slice(0, 20_000)}${place ? ` (at ${place})` : ""}` as string & { toWellFormed(): string }
  ).toWellFormed();
  natives.fail(callId, stringify({ code, message: wellFormed, line, column }));
}
