// The `codemode` global. Any path can be called: the host resolves the name, and says if there is no such tool.
import { callTool } from "./calls.js";
import { defineGlobal, natives } from "./natives.js";
import { STDLIB_GLOBALS } from "./stdlib.js";

interface Catalog {
  /** From each full name to its path under `codemode`. A long list is null for a program that only seems to call. */
  paths: Record<string, string>;
  /** By full name. Sent only to a program whose text has the word `describeTools`. */
  declarations?: Record<string, string>;
}

/** JavaScript looks these up on any object, and must not find a tool there. */
const NO_TOOLS = new Set(["then", "toJSON", "toString", "valueOf", "constructor", "__proto__"]);

/** The globals that a tool of the same name takes the place of. */
const REPLACEABLE = new Set(["fetch", "store", "load", ...STDLIB_GLOBALS.filter((name) => name !== "Buffer")]);

const { parse } = JSON;
let parsed: Catalog | undefined;

function catalog(): Catalog {
  parsed ??= parse(natives.catalog()) as Catalog;
  if (!parsed.paths) throw new TypeError("To list the tools, write codemode.listTools() in the program's own text");
  return parsed;
}

type Index = Map<string, Set<string>>;

/** Groups the pairs that `pairsOf` gives for each tool, on first use. A search for each name would be quadratic. */
function index(pairsOf: (full: string, path: string) => [key: string, value: string][]): () => Index {
  let made: Index | undefined;
  return () => {
    if (made) return made;
    const pairs = Object.entries(catalog().paths).flatMap(([full, path]) => pairsOf(full, path));
    made = new Map();
    for (const [key, value] of pairs) made.set(key, (made.get(key) ?? new Set<string>()).add(value));
    return made;
  };
}

const byName = index((full, path) => [full, path].map((name) => [name, full]));
const byEnding = index((full) => full.split(".").map((_, at, parts) => [parts.slice(at).join("."), full]));
const byPrefix = index((_, path) =>
  path.split(".").map((name, at, parts) => [[...parts.slice(0, at), ""].join("."), name]),
);

/** The members directly under `prefix`, for `Object.keys` and `in`. */
const members = (prefix: string) => byPrefix().get(prefix) ?? new Set<string>();

function describeTools(wanted?: string | string[]): string {
  const { paths, declarations } = catalog();
  if (!declarations) throw new TypeError("Call codemode.describeTools by that name, not by a computed one");
  const describe = (name: string) => {
    const found = [...(byName().get(name) ?? byEnding().get(name) ?? [])];
    return found.map((full) => declarations[full]).join("\n") || `// There is no tool named ${JSON.stringify(name)}.`;
  };
  return [wanted ?? Object.keys(paths)].flat().map(describe).join("\n");
}

function namespace(prefix: string, target: object, known: Map<string | symbol, unknown>): object {
  const find = (key: string | symbol): unknown => {
    // Making a function into a string reads its `name`, which here is a function too.
    if (key === Symbol.toPrimitive) return () => `codemode.${prefix}`.slice(0, -1);
    if (typeof key === "symbol" || NO_TOOLS.has(key)) return Reflect.get(target, key);
    const name = prefix + key;
    const call = (args: unknown): unknown => callTool(name, args, call);
    const member = namespace(`${name}.`, call, new Map());
    known.set(key, member);
    return member;
  };
  const get = (_: object, key: string | symbol) => known.get(key) ?? find(key);
  const has = (_: object, key: string | symbol) => members(prefix).has(key as string);
  return new Proxy(target, {
    get,
    has,
    ownKeys: () => [...members(prefix)],
    getOwnPropertyDescriptor: (_, key) =>
      has(_, key) ? { value: get(_, key), enumerable: true, configurable: true } : undefined,
  });
}

const callByName = (name: unknown, args: unknown, options?: { raw?: unknown }): unknown =>
  callTool(String(name), args, callByName, options?.raw === true);

/** In an agent's scripts each tool is a global too, also in PascalCase. It replaces none that a program needs. */
export function defineToolGlobals(): void {
  if (!natives.hasToolGlobals()) return;
  const pascal = (name: string) => name.replace(/(?:^|_+)([a-z\d])/gi, (_, first: string) => first.toUpperCase());
  for (const spell of [String, pascal]) {
    for (const [name, path] of Object.entries(catalog().paths)) {
      const call = (args: unknown): unknown => callTool(name, args, call);
      if (!(spell(path) in globalThis) || REPLACEABLE.has(spell(path))) defineGlobal(spell(path), call);
    }
  }
}

export const codemode = namespace(
  "",
  {},
  new Map<string, unknown>([
    ["callTool", callByName],
    ["listTools", () => Object.keys(catalog().paths)],
    ["describeTools", describeTools],
  ]),
);
