import { Json } from "./json";
import { beginFrame, cursor, endFrame, Frame, writeByte } from "./outbox";
import { printBytesLeft, spendPrintBytes } from "./settings";
import { writeText } from "./text-writer";

/** Appends the value and a newline to stdout. */
export function print<T>(value: T): void {
  if (printBytesLeft === 0) return;
  if (isReference<T>()) printLine(changetype<usize>(value) ? value!.toString() : "null");
  else if (isFloat<T>()) printLine(isFinite(value) ? Json.from<T>(value).toString() : nonFiniteName(value));
  else printLine(Json.from<T>(value).toString());
}

function nonFiniteName(value: f64): string {
  return value > 0 ? "Infinity" : value < 0 ? "-Infinity" : "NaN";
}

function printLine(text: string): void {
  beginFrame(Frame.Print, 0);
  const start = cursor;
  const hasRoomForNewline = writeText(changetype<usize>(text), printBytesLeft) && cursor - start < printBytesLeft;
  if (hasRoomForNewline) writeByte(0x0a);
  spendPrintBytes(hasRoomForNewline ? cursor - start : printBytesLeft);
  endFrame();
}
