// Writes a large value as JSON a piece at a time, so that the event loop goes on meanwhile.
import { stringifyForms } from "./forms.js";
import { stringifyJson } from "./json.js";
import { nextTurn } from "./long-json.js";

/** About how many characters one turn writes. A value costs as much time as this many of them. */
const TURN_WEIGHT = 512 << 10;
const VALUE_WEIGHT = 16;
/** V8 gives a string of more than 128 KB pages of its own, and the system takes a while to clear them. */
const PIECE_WEIGHT = TURN_WEIGHT / 4;
/** No limit allows more, so this is a circle or will be refused. */
const MOST_DEPTH = 512;

function isSplittable(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null || "toJSON" in value) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === Array.prototype || prototype === null;
}

/** Weighs values, until they have used up its room. */
class Scale {
  /** Whether all that it has seen is data that needs no other form. */
  isPlain = true;

  constructor(public room: number) {}

  /** Gives whether there was room. */
  add(value: unknown, depth = 0): boolean {
    this.room -= typeof value === "string" ? VALUE_WEIGHT + value.length : VALUE_WEIGHT;
    if (typeof value === "object" && value !== null) this.#addMembers(value, depth);
    return this.room >= 0;
  }

  /** Apart from `add`, so that V8 can inline that. */
  #addMembers(value: object, depth: number): void {
    if (depth > MOST_DEPTH || !isSplittable(value)) this.isPlain = false;
    else if (Array.isArray(value)) {
      for (let index = 0; index < value.length && this.add(value[index], depth + 1); ) index++;
    } else {
      for (const key in value) {
        this.room -= key.length;
        if (!this.add(value[key], depth + 1)) break;
      }
    }
  }

  /** For a value that holds nothing but what it has weighed. */
  stringify(value: unknown): string {
    return this.isPlain ? stringifyJson(value) : stringifyForms(value);
  }
}

/** The JSON of a small value, or about how long that of a large one is at least. */
export function stringifyIfSmall(value: unknown): string | number {
  const scale = new Scale(TURN_WEIGHT);
  return scale.add(value) ? scale.stringify(value) : TURN_WEIGHT - scale.room;
}

function* stringPieces(text: string): Generator<string> {
  yield '"';
  // The halves of a pair that is cut become two escapes, which mean the same.
  for (let start = 0; start < text.length; start += PIECE_WEIGHT) {
    yield JSON.stringify(text.slice(start, start + PIECE_WEIGHT)).slice(1, -1);
  }
  yield '"';
}

/** `value` is large. `outer` holds the containers that it is in. */
function* pieces(value: unknown, outer: unknown[]): Generator<string> {
  if (typeof value === "string") return yield* stringPieces(value);
  if (!isSplittable(value) || outer.includes(value)) return yield stringifyForms(value);
  const keys = Array.isArray(value) ? undefined : Object.keys(value);
  const items = value as unknown as unknown[];
  const [count, at] = [(keys ?? items).length, (index: number) => value[keys?.[index] ?? index]];
  let separator = "";
  yield keys ? "{" : "[";
  for (let [start, end] = [0, 0]; start < count; start = end) {
    const scale = new Scale(PIECE_WEIGHT);
    while (end < count && scale.add(at(end))) end++;
    if (end === start) {
      yield separator + (keys ? `${JSON.stringify(keys[start])}:` : "");
      yield* pieces(at(end++), [...outer, value]);
    } else {
      const members = keys?.slice(start, end).map((key) => [key, value[key]]);
      const text = scale.stringify(members ? Object.fromEntries(members) : items.slice(start, end)).slice(1, -1);
      // Every member may be one that JSON leaves out.
      if (text === "") continue;
      yield separator;
      yield text;
    }
    separator = ",";
  }
  yield keys ? "}" : "]";
}

let lastWritten: Promise<unknown> = Promise.resolve();

/** As `stringifyForms`, in pieces. Values take turns, because their texts count against no budget until they are whole. */
export function stringifyLargeForms(value: unknown): Promise<string[]> {
  const written = lastWritten.then(async () => {
    const json: string[] = [];
    let weight = TURN_WEIGHT;
    for (const piece of pieces(value, [])) {
      json.push(piece);
      weight += piece.length > 1 ? PIECE_WEIGHT : 0;
      if (weight < TURN_WEIGHT) continue;
      weight = 0;
      await nextTurn();
    }
    return json;
  });
  lastWritten = written.then(
    () => {},
    () => {},
  );
  return written;
}
