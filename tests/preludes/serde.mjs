// serde_json as the oracle, through prelude/rust/examples/json_oracle.rs.
//
// A description is `[kind, content]`: a `literal`, an `integer` that fits 64 bits, the `bits` of any other number, a
// `string` as UTF-16 units, an `array`, or an `object` as `[units, description]` for each member.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Guest } from "../compiler/guest.mjs";
import { JSON_ORACLE } from "../support/paths.mjs";

export const ORACLE = new WebAssembly.Module(readFileSync(JSON_ORACLE));

/** serde_json refuses lone surrogates, so it is given private-use characters in their places. */
export const withStandIns = (text) => text.replaceAll("\\ud800x", "\\ue800x").replaceAll("x\\udc00", "x\\uec00");

export function serdeReads(text) {
  const { result, fail } = new Guest(ORACLE).start({ text: withStandIns(text) });
  assert.equal(fail, undefined, text);
  return result;
}

/** A copy in which lone surrogates are stand-ins, and `changes[kind]` has replaced each node of that kind. */
export function revise([kind, content], changes = {}) {
  const isLone = (unit, at, units) =>
    (unit === 0xd800 && units[at + 1] === 0x78) || (unit === 0xdc00 && units[at - 1] === 0x78);
  const text = (units) => units.map((unit, at) => (isLone(unit, at, units) ? unit + 0x1000 : unit));
  const inner = {
    string: text,
    array: (items) => items.map((item) => revise(item, changes)),
    object: (members) => members.map(([key, value]) => [text(key), revise(value, changes)]),
  }[kind];
  const revised = inner ? inner(content) : content;
  return changes[kind]?.(revised) ?? [kind, revised];
}

export const asBits = (number) => ["bits", String(new BigUint64Array(Float64Array.of(Number(number)).buffer)[0])];
export const fromBits = (bits) => new Float64Array(BigUint64Array.of(BigInt(bits)).buffer)[0];

/** One line for each value, with its path. */
function lines([kind, content], path = "") {
  const quote = (units) => JSON.stringify(String.fromCharCode(...units));
  if (kind === "array") return [`${path} array`, ...content.flatMap((item, at) => lines(item, `${path}[${at}]`))];
  if (kind === "object")
    return [`${path} object`, ...content.flatMap(([key, it]) => lines(it, `${path}[${quote(key)}]`))];
  if (kind === "bits") return [`${path} ${fromBits(content)} (bits ${content})`];
  return [`${path} ${kind} ${kind === "string" ? quote(content) : content}`];
}

/** Names the first value that differs, since the whole difference may be thousands of lines. */
export function assertAgrees(actual, expected, subject) {
  if (JSON.stringify(actual) === JSON.stringify(expected)) return;
  const [got, wanted] = [actual, expected].map((description) => [...lines(description), "the end"]);
  const at = got.findIndex((line, at) => line !== wanted[at]);
  assert.fail(`${subject}\n  has        ${got[at]}\n  serde_json ${wanted[at]}\n  after      ${got[at - 1]}`);
}
