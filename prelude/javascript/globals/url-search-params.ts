import { natives } from "./natives";
import { wellFormed } from "./well-formed";

type Pair = [name: string, value: string];

function decode(text: string): string {
  return text.replaceAll("+", " ").replace(/(?:%[0-9a-f]{2})+/gi, (escapes) => {
    const bytes = Uint8Array.from(escapes.slice(1).split("%"), (hex) => Number.parseInt(hex, 16));
    return natives.decodeUtf8(bytes);
  });
}

function encode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()~]|%20/g, (match) =>
    match === "%20" ? "+" : `%${match.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

function parseQuery(query: string): Pair[] {
  const fields = query.replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) => {
    const [name, ...value] = field.split("=");
    return [decode(name), decode(value.join("="))];
  });
}

function toPair(entry: Iterable<unknown>): Pair {
  const items = typeof entry === "object" && entry ? [...entry] : [];
  if (items.length !== 2) throw new TypeError("URLSearchParams: each entry must be a [name, value] pair");
  return [wellFormed(items[0]), wellFormed(items[1])];
}

function matcher(name: unknown, value?: unknown): (pair: Pair) => boolean {
  const wantedName = wellFormed(name);
  const wantedValue = value === undefined ? undefined : wellFormed(value);
  return (pair) => pair[0] === wantedName && (wantedValue === undefined || pair[1] === wantedValue);
}

/** For URL alone: loads its query into `params`, and reports later edits to `onChange`. */
export let bindQuery: (params: URLSearchParams, query: string, onChange: () => void) => void;

export class URLSearchParams {
  #pairs: Pair[];
  #onChange?: () => void;

  static {
    bindQuery = (params, query, onChange) => {
      params.#pairs = parseQuery(query);
      params.#onChange = onChange;
    };
  }

  constructor(init?: unknown) {
    if (typeof init !== "object" || init === null) this.#pairs = parseQuery(wellFormed(init ?? ""));
    else if (Symbol.iterator in init) this.#pairs = Array.from(init as Iterable<Iterable<unknown>>, toPair);
    else this.#pairs = Object.entries(init).map(toPair);
  }

  get size(): number {
    return this.#pairs.length;
  }

  append(name: unknown, value: unknown): void {
    this.#pairs.push(toPair([name, value]));
    this.#onChange?.();
  }

  delete(name: unknown, value?: unknown): void {
    const matches = matcher(name, value);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#onChange?.();
  }

  get(name: unknown): string | null {
    return this.#pairs.find(matcher(name))?.[1] ?? null;
  }

  getAll(name: unknown): string[] {
    return this.#pairs.filter(matcher(name)).map((pair) => pair[1]);
  }

  has(name: unknown, value?: unknown): boolean {
    return this.#pairs.some(matcher(name, value));
  }

  set(name: unknown, value: unknown): void {
    const replacement = toPair([name, value]);
    const matches = matcher(name);
    const first = this.#pairs.findIndex(matches);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#pairs.splice(first < 0 ? this.#pairs.length : first, 0, replacement);
    this.#onChange?.();
  }

  sort(): void {
    this.#pairs.sort(([left], [right]) => (left < right ? -1 : Number(left > right)));
    this.#onChange?.();
  }

  forEach(visit: (value: string, name: string, params: URLSearchParams) => void, receiver?: unknown): void {
    for (const [name, value] of this) visit.call(receiver, value, name, this);
  }

  *entries(): Generator<Pair> {
    // By index, because an edit during the loop may replace the list.
    for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]];
  }

  *keys(): Generator<string> {
    for (const [name] of this) yield name;
  }

  *values(): Generator<string> {
    for (const [, value] of this) yield value;
  }

  [Symbol.iterator](): Generator<Pair> {
    return this.entries();
  }

  toString(): string {
    return this.#pairs.map((pair) => pair.map(encode).join("=")).join("&");
  }
}
