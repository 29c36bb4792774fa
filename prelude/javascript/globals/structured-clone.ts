import { defineHidden } from "./define";
import { namedError } from "./errors";

type ViewConstructor = new (buffer: ArrayBuffer, offset: number, length: number) => object;

const ERROR_TYPES = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

const tagOf = (value: object): string => Object.prototype.toString.call(value).slice(8, -1);

function refuse(what: string): never {
  throw namedError("DataCloneError", `structuredClone: a ${what} cannot be cloned`);
}

/** A copy of `source` without the values that it holds. */
function emptyCopy(source: object, clone: (value: unknown) => unknown): object {
  if (Array.isArray(source)) return new Array(source.length);
  const tag = tagOf(source);
  if (tag === "Object") return {};
  if (source instanceof Map) return new Map();
  if (source instanceof Set) return new Set();
  if (source instanceof Date) return new Date(source.getTime());
  if (source instanceof RegExp) return new RegExp(source.source, source.flags);
  if (source instanceof ArrayBuffer) return source.slice(0);
  if (source instanceof Error)
    return new (ERROR_TYPES.find((type) => type.name === source.name) ?? Error)(source.message);
  if (ArrayBuffer.isView(source)) {
    const View: ViewConstructor = Reflect.get(globalThis, tag);
    const length = source instanceof DataView ? source.byteLength : (source as Uint8Array).length;
    return new View(clone(source.buffer) as ArrayBuffer, source.byteOffset, length);
  }
  if (/^(Number|String|Boolean|BigInt)$/.test(tag)) return Object(source.valueOf());
  return /^(Promise|Symbol|URL|Weak)|Generator|Iterator/.test(tag) ? refuse(tag) : {};
}

function copyContents(source: object, copy: object, clone: (value: unknown) => unknown): void {
  if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
    const fields = copy as Record<string, unknown>;
    for (const key of Object.keys(source)) {
      const value = clone((source as Record<string, unknown>)[key]);
      // Assigning to __proto__ would set the prototype.
      if (key !== "__proto__") fields[key] = value;
      else Object.defineProperty(copy, key, { value, writable: true, enumerable: true, configurable: true });
    }
  } else if (copy instanceof Map) {
    for (const [key, value] of source as typeof copy) copy.set(clone(key), clone(value));
  } else if (copy instanceof Set) {
    for (const value of source as typeof copy) copy.add(clone(value));
  } else if (source instanceof Error) {
    defineHidden(copy, { stack: source.stack, ...("cause" in source && { cause: clone(source.cause) }) });
  }
}

export function structuredClone(root: unknown, options?: { transfer?: Iterable<unknown> }): unknown {
  if ([...(options?.transfer ?? [])].length > 0) {
    throw new RangeError("structuredClone: option transfer is not supported. Leave it out, and buffers are copied");
  }
  const copies = new Map<object, object>();
  const clone = (value: unknown): unknown => {
    if (typeof value === "function" || typeof value === "symbol") refuse(typeof value);
    if (typeof value !== "object" || value === null) return value;
    const copy = copies.get(value) ?? emptyCopy(value, clone);
    copies.set(value, copy);
    return copy;
  };
  const result = clone(root);
  // The map grows while it is walked, which needs no stack however deep the value is.
  for (const [source, copy] of copies) copyContents(source, copy, clone);
  return result;
}
