// Values as JSON for the host, in the forms that docs/javascript.md lists.
//
// The forms are `toJSON` methods, because a replacer function would run for every value. They act only while a value
// is being written for the host, so a program's own `JSON.stringify` is the standard one.

const { stringify, rawJSON } = JSON as typeof JSON & { rawJSON(text: string): unknown };

export interface Writing {
  /** Names the value in an error. */
  subject: string;
  /** Gives what stands for a promise. */
  onPromise(promise: Promise<unknown>): unknown;
  /** The form of each special object so far, so that a circle through one is seen, and an iterator is read once. */
  forms?: Map<object, unknown>;
}

let writing: Writing | undefined;

function defineToJson<T>(prototype: object, value: (this: T) => unknown): void {
  Object.defineProperty(prototype, "toJSON", { value, writable: true, configurable: true });
}

function defineForm<T extends object>(prototype: object, form: (value: T) => unknown): void {
  defineToJson<T>(prototype, function () {
    if (!writing) return this;
    writing.forms ??= new Map();
    if (!writing.forms.has(this)) writing.forms.set(this, form(this));
    return writing.forms.get(this);
  });
}

const parentOf = Object.getPrototypeOf;
const items = (iterable: Iterable<unknown>) => [...iterable];

defineForm(Map.prototype, (map: Map<unknown, unknown>) =>
  items(map.keys()).every((key) => typeof key === "string") ? Object.fromEntries(map) : items(map),
);
defineForm(Set.prototype, items);
defineForm(parentOf(Uint8Array.prototype), items);
defineForm(parentOf(parentOf([].keys())), items);
defineForm(ArrayBuffer.prototype, (buffer: ArrayBuffer) => items(new Uint8Array(buffer)));
defineForm(RegExp.prototype, String);
defineForm(Error.prototype, (error: Error) => ({ ...error, name: error.name, message: error.message }));
defineToJson<Promise<unknown>>(Promise.prototype, function () {
  if (!writing) return this;
  const value = writing.onPromise(this) as { toJSON?: () => unknown } | undefined;
  return typeof value?.toJSON === "function" ? value.toJSON() : value;
});
// This one always acts: a program that prints a reply must not fail on an id that came as a BigInt.
defineToJson<bigint>(BigInt.prototype, function () {
  return rawJSON(String(this));
});

export function serialise(value: unknown, how: Writing): string {
  const outer = writing;
  writing = how;
  try {
    return stringify(value) ?? "null";
  } catch (error) {
    if (!(error instanceof TypeError && error.message === "circular reference")) throw error;
    throw new TypeError(`${how.subject} has a circular reference, which JSON can't hold`);
  } finally {
    writing = outer;
  }
}
