import { Members } from "./json-members";
import { readJson } from "./json-reader";
import { integerText, jsonText } from "./json-writer";
import { readNumber } from "./number-reader";

export const enum Kind {
  Null,
  Bool,
  Number,
  String,
  Array,
  Object,
}

/** A JSON value. Members that start with `__` are for the prelude's other files. */
@final
export class Json {
  /** A number or a boolean. NaN beside `__text` means that the text has not been converted yet. */
  __number: f64 = 0;
  /** A string, or a number as it was written. */
  __text: string | null = null;
  __items: Json[] | null = null;
  __members: Members | null = null;
  __isBeingWritten: bool = false;

  constructor(readonly __kind: Kind) {}

  static null(): Json {
    return new Json(Kind.Null);
  }

  static bool(value: bool): Json {
    const json = new Json(Kind.Bool);
    json.__number = value ? 1 : 0;
    return json;
  }

  static number(value: f64): Json {
    const json = new Json(Kind.Number);
    json.__number = value;
    return json;
  }

  static __numberFromText(text: string): Json {
    const json = Json.number(NaN);
    json.__text = text;
    return json;
  }

  static string(value: string): Json {
    const json = new Json(Kind.String);
    json.__text = value;
    return json;
  }

  static array(): Json {
    const json = new Json(Kind.Array);
    json.__items = new Array<Json>();
    return json;
  }

  static object(): Json {
    const json = new Json(Kind.Object);
    json.__members = new Members();
    return json;
  }

  static parse(text: string): Json {
    // This encoding keeps lone surrogates, and the reader restores them.
    const length = String.UTF8.byteLength(text);
    const bytes = heap.alloc(length);
    String.UTF8.encodeUnsafe(changetype<usize>(text), text.length, bytes);
    const json = readJson(bytes, length);
    heap.free(bytes);
    return json;
  }

  /** Converts a string, a number, a boolean, null or an array of them. A Json is returned as it is. */
  static from<T>(value: T): Json {
    if (isBoolean<T>()) {
      return Json.bool(<bool>value);
    } else if (isFloat<T>()) {
      return Json.number(<f64>value);
    } else if (isInteger<T>()) {
      if (sizeof<T>() === 8) return Json.__numberFromText(integerText(<u64>value, value < 0));
      // The compiler gives a bare `null` the type usize.
      if (changetype<usize>(nameof<T>()) === changetype<usize>("usize") && !value) return Json.null();
      return Json.number(<f64>value);
    } else if (isNullable<T>()) {
      return changetype<usize>(value) ? Json.from(value!) : Json.null();
    } else if (isString<T>()) {
      return Json.string(changetype<string>(value));
    } else if (isArrayLike<T>() && idof<T>() !== idof<Json>()) {
      const array = Json.array();
      for (let i = 0; i < value.length; i++) array.push(value[i]);
      return array;
    } else {
      if (idof<T>() !== idof<Json>()) ERROR("Expected a Json, a string, a number, a boolean or an array of them.");
      return changetype<Json>(value);
    }
  }

  get isNull(): bool {
    return this.__kind === Kind.Null;
  }

  get isBool(): bool {
    return this.__kind === Kind.Bool;
  }

  get isNumber(): bool {
    return this.__kind === Kind.Number;
  }

  get isString(): bool {
    return this.__kind === Kind.String;
  }

  get isArray(): bool {
    return this.__kind === Kind.Array;
  }

  get isObject(): bool {
    return this.__kind === Kind.Object;
  }

  get bool(): bool {
    return this.__kind === Kind.Bool && this.__number !== 0;
  }

  get num(): f64 {
    if (this.__kind !== Kind.Number) return 0;
    if (isNaN(this.__number) && changetype<usize>(this.__text)) this.__number = readNumber(this.__text!);
    return this.__number;
  }

  get str(): string {
    return this.__kind === Kind.String ? changetype<string>(this.__text) : "";
  }

  get length(): i32 {
    if (this.__kind === Kind.Array) return changetype<Json[]>(this.__items).length;
    if (this.__kind === Kind.Object) return changetype<Members>(this.__members).names.length;
    return this.str.length;
  }

  get keys(): string[] {
    const members = this.__members;
    return members ? members.copyOfNames() : new Array<string>();
  }

  /** An array's own items, or a copy of an object's values. */
  get items(): Json[] {
    const items = this.__items;
    if (items) return items;
    const members = this.__members;
    return members ? members.copyOfValues() : new Array<Json>();
  }

  has(key: string): bool {
    const members = this.__members;
    return members ? members.find(key) >= 0 : false;
  }

  get(key: string): Json {
    const members = this.__members;
    if (!members) return Json.null();
    const position = members.find(key);
    return position >= 0 ? members.values[position] : Json.null();
  }

  at(index: i32): Json {
    const items = this.__items;
    if (!items) return Json.null();
    return <u32>index < <u32>items.length ? items[index] : Json.null();
  }

  set<T = Json>(key: string, value: T): Json {
    const members = this.__members;
    if (!members) throw new Error(`set("${key}") needs a Json object: start from Json.object()`);
    members.put(key, Json.from<T>(value));
    return this;
  }

  push<T = Json>(value: T): Json {
    const items = this.__items;
    if (!items) throw new Error("push needs a Json array: start from Json.array()");
    items.push(Json.from<T>(value));
    return this;
  }

  /** The value as JSON text. */
  toString(): string {
    return jsonText(this);
  }
}
