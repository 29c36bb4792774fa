import { failJsonDepth } from "./fail";
import { Json, Kind } from "./json";
import { Members } from "./json-members";
import { writeNumber } from "./number-writer";
import { beginScratch, buffer, cursor, writeByte } from "./outbox";
import { jsonDepth } from "./settings";
import { writeQuoted, writeText, writeUnsigned } from "./text-writer";

/** Appends the value to the frame that is being written. */
export function writeJson(json: Json, depth: i32 = 0): void {
  const kind = json.__kind;
  const text = changetype<usize>(json.__text);
  if (kind === Kind.Null) writeText(changetype<usize>("null"));
  else if (kind === Kind.Bool) writeText(changetype<usize>(json.__number ? "true" : "false"));
  else if (kind === Kind.String) writeQuoted(text);
  else if (kind !== Kind.Number) writeContainer(json, depth + 1);
  else if (text) writeText(text);
  else writeNumber(json.__number);
}

export function jsonText(json: Json): string {
  beginScratch();
  const start = cursor;
  writeJson(json);
  return String.UTF8.decodeUnsafe(buffer + start, cursor - start);
}

/** Every digit of a 64-bit integer, which an f64 can't hold. */
export function integerText(bits: u64, isNegative: bool): string {
  beginScratch();
  const start = cursor;
  if (isNegative) writeByte(0x2d); // -
  writeUnsigned(isNegative ? -bits : bits);
  return String.UTF8.decodeUnsafe(buffer + start, cursor - start);
}

function writeContainer(json: Json, depth: i32): void {
  if (json.__isBeingWritten) throw new Error("this Json is circular: it contains itself");
  if (depth > jsonDepth) failJsonDepth(jsonDepth);
  json.__isBeingWritten = true;
  const members = json.__members;
  const values = members ? members.values : changetype<Json[]>(json.__items);
  writeByte(members ? 0x7b : 0x5b); // { [
  for (let i = 0, length = values.length; i < length; i++) {
    if (i > 0) writeByte(0x2c); // ,
    if (members) writeKey(members, i);
    writeJson(values[i], depth);
  }
  writeByte(members ? 0x7d : 0x5d); // } ]
  json.__isBeingWritten = false;
}

function writeKey(members: Members, position: i32): void {
  writeQuoted(changetype<usize>(members.names[position]));
  writeByte(0x3a); // :
}
