// JSON that keeps the digits of large integers. Node 20 has neither `JSON.rawJSON` nor a reviver's source text,
// so such a number passes through the built-in functions as a marked string.
import type { Json } from "./types.js";

const MAY_LOSE_DIGITS = /(?:^|[\s:,[-])\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function parseJson(text: string): Json {
  const plain = JSON.parse(text);
  if (!MAY_LOSE_DIGITS.test(text)) return plain;
  const mark = newMark();
  const losesDigits = (token: string) => /^-?\d{16,}$/.test(token) && String(Number(token)) !== token;
  const marked = text.replace(STRING_OR_NUMBER, (token) => (losesDigits(token) ? `"${mark}${token}"` : token));
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    // If the cause was not a bigint, this throws it again.
    const mark = newMark();
    const marked = JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? mark + item : item));
    return marked.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}

/** Text that no payload can contain, because none can guess it. */
function newMark(): string {
  return `${crypto.getRandomValues(new Uint32Array(4)).join("_")}:`;
}
