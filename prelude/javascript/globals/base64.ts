import { namedError } from "./errors";
import { natives } from "./natives";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const CODES = Uint8Array.from(ALPHABET, (letter) => letter.charCodeAt(0));
const VALUES = new Uint8Array(128);
for (const [value, code] of CODES.entries()) VALUES[code] = value;
const PADDING = 0x3d;
const ARGUMENTS_PER_CALL = 4096;

export function btoa(data: unknown): string {
  const text = `${data}`;
  if (/[\u0100-\uffff]/.test(text)) {
    throw namedError(
      "InvalidCharacterError",
      "btoa takes only Latin-1 characters. For other text use btoa(String.fromCharCode(...new TextEncoder().encode(text)))",
    );
  }
  const encoded = new Uint8Array(Math.ceil(text.length / 3) * 4);
  for (let from = 0, to = 0; from < text.length; from += 3) {
    const bits = (text.charCodeAt(from) << 16) | (text.charCodeAt(from + 1) << 8) | text.charCodeAt(from + 2);
    encoded[to++] = CODES[bits >> 18];
    encoded[to++] = CODES[(bits >> 12) & 63];
    encoded[to++] = CODES[(bits >> 6) & 63];
    encoded[to++] = CODES[bits & 63];
  }
  return natives.decodeUtf8(encoded.fill(PADDING, Math.ceil((text.length * 4) / 3)));
}

export function atob(data: unknown): string {
  let text = `${data}`.replace(/[\t\n\f\r ]+/g, "");
  if (text.length % 4 === 0 && text.endsWith("=")) text = text.slice(0, text.endsWith("==") ? -2 : -1);
  if (text.length % 4 === 1 || /[^A-Za-z0-9+/]/.test(text)) {
    throw namedError("InvalidCharacterError", "atob: the text is not valid base64");
  }
  const bytes = new Uint8Array(Math.floor((text.length * 3) / 4));
  for (let from = 0, to = 0, bits = 0; from < text.length; from++) {
    bits = (bits << 6) | VALUES[text.charCodeAt(from)];
    if (from & 3) bytes[to++] = bits >> (6 - 2 * (from & 3));
  }
  const pieces: string[] = [];
  for (let start = 0; start < bytes.length; start += ARGUMENTS_PER_CALL) {
    pieces.push(Reflect.apply(String.fromCharCode, undefined, bytes.subarray(start, start + ARGUMENTS_PER_CALL)));
  }
  return pieces.join("");
}
