// Ends the run with a `fail` frame. hosts/compiler/ makes `abortRun` the compiler's `abort`.
import { E_ALLOCATION_TOO_LARGE } from "util/error";
import { beginFrame, endFrame, Frame } from "./outbox";
import { writeQuoted, writeText, writeUnsigned } from "./text-writer";

const MAX_MESSAGE_BYTES: usize = 8192;

let failing = false;

/** Called for a `throw`, a failed `assert` and the runtime's own checks. */
export function abortRun(
  message: string | null = null,
  file: string | null = null,
  line: u32 = 0,
  column: u32 = 0,
): void {
  // The compiler keeps one copy of each literal, so addresses compare them, and that needs no stack.
  const text = changetype<usize>(message);
  const inProgram = changetype<usize>(file) === changetype<usize>("code.ts");
  let code = changetype<usize>("exception");
  if (!inProgram && text === changetype<usize>(E_ALLOCATION_TOO_LARGE)) code = changetype<usize>("out_of_memory");
  if (!inProgram && text === changetype<usize>("stack overflow")) code = changetype<usize>("trap");
  fail(code, text ? text : changetype<usize>("assertion failed"), inProgram ? line : 0, column);
}

export function failJsonDepth(limit: i32): void {
  const message = "JSON nesting exceeds jsonDepth (" + decimal(limit) + ")";
  fail(changetype<usize>("limit_exceeded"), changetype<usize>(message), 0, 0);
}

/** The message of `throw value`, where the value is not written as `new Class(message)`. */
export function __thrownMessage<T>(value: T): string {
  if (value instanceof Error) return changetype<Error>(value).message || changetype<Error>(value).name;
  else return value.toString();
}

/** Does what `toString` does, without making every program compile the formatter for all radixes. */
export function decimal(value: i32): string {
  return (value >= 10 ? decimal(value / 10) : "") + "0123456789".charAt(value % 10);
}

function fail(code: usize, message: usize, line: u32, column: u32): void {
  // A program that has overwritten the allocator's records makes the writes below abort in turn.
  if (failing) unreachable();
  failing = true;
  beginFrame(Frame.Fail, 0);
  writeText(changetype<usize>('{"code":'));
  writeQuoted(code);
  writeText(changetype<usize>(',"message":'));
  writeQuoted(message, MAX_MESSAGE_BYTES);
  if (line > 0) {
    writeText(changetype<usize>(',"line":'));
    writeUnsigned(line);
    writeText(changetype<usize>(',"column":'));
    writeUnsigned(column);
  }
  writeText(changetype<usize>("}"));
  endFrame();
  unreachable();
}
