// Writes UTF-16 strings to the outbox as UTF-8. Like outbox.ts, it takes the strings' addresses.
import { OBJECT, TOTAL_OVERHEAD } from "rt/common";
import { claim, cursor, writeByte } from "./outbox";

const QUOTE: u32 = 0x22;
const BACKSLASH: u32 = 0x5c;
const REPLACEMENT_CHARACTER: u32 = 0xfffd;
const NO_LIMIT: usize = 0x7fffffff;

/** Writes as many whole characters as fit in `maxBytes`, and says whether that was all of them. */
export function writeText(text: usize, maxBytes: usize = NO_LIMIT): bool {
  return writeCharacters(text, maxBytes, false);
}

/** Writes a JSON string, cut to about `maxBytes`. */
export function writeQuoted(text: usize, maxBytes: usize = NO_LIMIT): void {
  writeByte(QUOTE);
  writeCharacters(text, maxBytes, true);
  writeByte(QUOTE);
}

export function writeUnsigned(value: u64): void {
  let digits: usize = 1;
  for (let rest = value; rest >= 10; rest /= 10) digits++;
  const start = claim(digits);
  for (let rest = value; digits > 0; rest /= 10) store<u8>(start + --digits, 0x30 + (rest % 10));
}

function writeCharacters(text: usize, maxBytes: usize, escaping: bool): bool {
  const end = text + changetype<OBJECT>(text - TOTAL_OVERHEAD).rtSize;
  const start = cursor;
  let at = text;
  while (at < end) {
    if (cursor - start >= maxBytes) return false;
    const room = maxBytes - (cursor - start);
    const copied = writePlainAscii(at, min((end - at) >> 1, room));
    if (copied > 0) {
      at += copied << 1;
      continue;
    }
    let point = <u32>load<u16>(at);
    at += 2;
    if ((point & 0xfc00) === 0xd800 && at < end && (load<u16>(at) & 0xfc00) === 0xdc00) {
      point = 0x10000 + ((point & 0x3ff) << 10) + (<u32>load<u16>(at) & 0x3ff);
      at += 2;
    }
    const isLoneSurrogate = point >> 11 === 0xd800 >> 11;
    if (escaping && (point < 0x80 || isLoneSurrogate)) writeEscape(point);
    else if (!writeCodePoint(isLoneSurrogate ? REPLACEMENT_CHARACTER : point, room)) return false;
  }
  return true;
}

/** Copies the leading characters that need neither an escape nor a second byte, and counts them. */
function writePlainAscii(from: usize, maxCount: usize): usize {
  let count: usize = 0;
  for (; count < maxCount; count++) {
    const unit = <u32>load<u16>(from + (count << 1));
    if (unit - 0x20 >= 0x60 || unit === QUOTE || unit === BACKSLASH) break;
  }
  const to = claim(count);
  for (let i: usize = 0; i < count; i++) store<u8>(to + i, load<u16>(from + (i << 1)));
  return count;
}

function writeCodePoint(point: u32, room: usize): bool {
  const bytes: usize = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
  if (bytes > room) return false;
  const to = claim(bytes);
  let rest = point;
  for (let i = bytes - 1; i > 0; i--) {
    store<u8>(to + i, 0x80 | (rest & 0x3f));
    rest >>= 6;
  }
  store<u8>(to, bytes === 1 ? rest : (0xf00 >> <u32>bytes) | rest);
  return true;
}

function writeEscape(unit: u32): void {
  writeByte(BACKSLASH);
  if (unit === QUOTE || unit === BACKSLASH) {
    writeByte(unit);
  } else if (unit >= 8 && unit <= 13 && unit !== 11) {
    writeByte(load<u16>(changetype<usize>("btn-fr") + ((unit - 8) << 1)));
  } else {
    writeByte(0x75); // u
    for (let shift = 12; shift >= 0; shift -= 4) {
      writeByte(load<u16>(changetype<usize>("0123456789abcdef") + (((unit >> shift) & 15) << 1)));
    }
  }
}
