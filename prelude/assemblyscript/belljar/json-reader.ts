// Parses JSON (RFC 8259) from UTF-8 bytes.
import { decimal, failJsonDepth } from "./fail";
import { Json } from "./json";
import { Members } from "./json-members";
import { jsonDepth } from "./settings";

const END: i32 = -1;
const QUOTE: i32 = 0x22;
const PLUS: i32 = 0x2b;
const COMMA: i32 = 0x2c;
const MINUS: i32 = 0x2d;
const POINT: i32 = 0x2e;
const ZERO: i32 = 0x30;
const COLON: i32 = 0x3a;
const OPEN_ARRAY: i32 = 0x5b;
const BACKSLASH: i32 = 0x5c;
const CLOSE_ARRAY: i32 = 0x5d;
const OPEN_OBJECT: i32 = 0x7b;
const CLOSE_OBJECT: i32 = 0x7d;

/** An f64 holds every integer of this many digits, so its text need not be kept. */
const EXACT_DIGITS: usize = 15;

/** Rows repeat their keys, so recent ones are kept by a hash of their bytes and shared. */
const RECENT_KEYS = 256;
const MAX_SHARED_KEY_BYTES: usize = 64;
const recentKeys = new StaticArray<string | null>(RECENT_KEYS);

let start: usize = 0;
let at: usize = 0;
let end: usize = 0;

export function readJson(address: usize, length: usize): Json {
  start = address;
  at = address;
  end = address + length;
  const json = readValue(0);
  if (peekToken() !== END) reject("the end of the text");
  return json;
}

function readValue(depth: i32): Json {
  const first = peekToken();
  if (first === QUOTE) return Json.string(readString());
  if (first === MINUS || <u32>(first - ZERO) < 10) return readNumberToken();
  if (first === OPEN_ARRAY || first === OPEN_OBJECT) {
    if (depth >= jsonDepth) failJsonDepth(jsonDepth);
    at++;
    return first === OPEN_ARRAY ? readArray(depth + 1) : readObject(depth + 1);
  }
  if (skipWord("true")) return Json.bool(true);
  if (skipWord("false")) return Json.bool(false);
  if (!skipWord("null")) reject("a value");
  return Json.null();
}

function readArray(depth: i32): Json {
  const json = Json.array();
  if (skipToken(CLOSE_ARRAY)) return json;
  const items = changetype<Json[]>(json.__items);
  do {
    items.push(readValue(depth));
  } while (skipToken(COMMA));
  if (!skipToken(CLOSE_ARRAY)) reject("',' or ']'");
  return json;
}

function readObject(depth: i32): Json {
  const json = Json.object();
  if (skipToken(CLOSE_OBJECT)) return json;
  const members = changetype<Members>(json.__members);
  do {
    if (peekToken() !== QUOTE) reject("a key in double quotes");
    const key = readKey();
    if (!skipToken(COLON)) reject("':'");
    members.put(key, readValue(depth));
  } while (skipToken(COMMA));
  if (!skipToken(CLOSE_OBJECT)) reject("',' or '}'");
  return json;
}

function readNumberToken(): Json {
  const first = at;
  const isNegative = skip(MINUS);
  const integer = skip(ZERO) ? 0 : readDigits();
  const integerEnd = at;
  if (skip(POINT)) readDigits();
  if ((peek() | 0x20) === 0x65 /* e */) {
    at++;
    if (!skip(PLUS)) skip(MINUS);
    readDigits();
  }
  if (at === integerEnd && at - first <= EXACT_DIGITS && !(isNegative && integer === 0)) {
    return Json.number(isNegative ? -integer : integer);
  }
  return Json.__numberFromText(String.UTF8.decodeUnsafe(first, at - first));
}

function readDigits(): f64 {
  const first = at;
  let value: f64 = 0;
  for (; at < end && <u32>load<u8>(at) - ZERO < 10; at++) value = value * 10 + <f64>(<i32>load<u8>(at) - ZERO);
  if (at === first) reject("a digit");
  return value;
}

function readKey(): string {
  const first = at + 1;
  let length: usize = 0;
  let hash: u32 = 0;
  while (true) {
    if (first + length >= end || length > MAX_SHARED_KEY_BYTES) return readString();
    const byte = <i32>load<i8>(first + length);
    if (byte === QUOTE) break;
    // Only in plain ASCII is each byte one character of the key. Other bytes are negative here.
    if (byte < 0x20 || byte === BACKSLASH) return readString();
    hash = hash * 31 + byte;
    length++;
  }
  const slot = <i32>(hash % RECENT_KEYS);
  const recent = recentKeys[slot];
  if (recent) {
    if (<usize>recent.length === length && bytesSpell(first, changetype<usize>(recent), length)) {
      at = first + length + 1;
      return recent;
    }
  }
  const key = readString();
  recentKeys[slot] = key;
  return key;
}

function readString(): string {
  at++;
  const bytes = countStringUnits() << 1;
  const text = __new(bytes, idof<string>());
  for (let to = text; to < text + bytes; to += 2) {
    let point = <u32>load<u8>(at++);
    if (point === BACKSLASH) point = readEscape();
    else if (point >= 0x80) point = readMultibyte(point);
    if (point > 0xffff) {
      store<u16>(to, 0xd800 + ((point - 0x10000) >> 10));
      to += 2;
      point = 0xdc00 + (point & 0x3ff);
    }
    store<u16>(to, point);
  }
  at++;
  return changetype<string>(text);
}

/** Checks the string that starts at `at`, and gives its length in UTF-16. */
function countStringUnits(): usize {
  const first = at;
  let units: usize = 0;
  while (true) {
    const byte = at < end ? <i32>load<u8>(at) : END;
    if (byte === QUOTE) break;
    if (byte < 0x20) reject(byte === END ? "a closing quote" : "a control character to be escaped");
    at++;
    if (byte === BACKSLASH) readEscape();
    units += usize((byte & 0xc0) !== 0x80) + usize(byte >= 0xf0);
  }
  at = first;
  return units;
}

function readMultibyte(lead: u32): u32 {
  const following: u32 = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
  let point = lead & (0x3f >> following);
  for (let i: u32 = 0; i < following; i++) point = (point << 6) | (<u32>load<u8>(at++) & 0x3f);
  return point;
}

function readEscape(): u32 {
  const letter = peek();
  for (let offset: usize = 0; offset < 16; offset += 2) {
    if (letter !== <i32>load<u16>(changetype<usize>('"n\\/trbf') + offset)) continue;
    at++;
    return load<u16>(changetype<usize>('"\n\\/\t\r\b\f') + offset);
  }
  if (!skip(0x75 /* u */)) reject("an escape");
  let unit: u32 = 0;
  for (let i = 0; i < 4; i++, at++) {
    const digit = <u32>(peek() - ZERO);
    const letterDigit = <u32>((peek() | 0x20) - 0x61);
    if (digit >= 10 && letterDigit >= 6) reject("a hexadecimal digit");
    unit = (unit << 4) | (digit < 10 ? digit : letterDigit + 10);
  }
  return unit;
}

function peek(): i32 {
  return at < end ? <i32>load<u8>(at) : END;
}

function peekToken(): i32 {
  for (; at < end; at++) {
    const byte = <i32>load<u8>(at);
    if (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) return byte;
  }
  return END;
}

function skip(byte: i32): bool {
  if (peek() !== byte) return false;
  at++;
  return true;
}

function skipToken(byte: i32): bool {
  if (peekToken() !== byte) return false;
  at++;
  return true;
}

function skipWord(word: string): bool {
  const length = <usize>word.length;
  if (end - at < length || !bytesSpell(at, changetype<usize>(word), length)) return false;
  at += length;
  return true;
}

function bytesSpell(bytes: usize, text: usize, length: usize): bool {
  for (let i: usize = 0; i < length; i++) {
    if (<u16>load<u8>(bytes + i) !== load<u16>(text + (i << 1))) return false;
  }
  return true;
}

function reject(expected: string): void {
  const position = String.UTF8.decodeUnsafe(start, at - start).length;
  throw new Error("Json.parse: expected " + expected + " at position " + decimal(position));
}
