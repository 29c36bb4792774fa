import { inspect } from "../inspect";

interface Range {
  min: number;
  max: number;
}

/** What each supported option may be. */
type Schema = Record<string, readonly (string | boolean)[] | Range | "flag" | "text">;

export type Options<Rules extends Schema> = {
  [Name in keyof Rules]?: Rules[Name] extends readonly (infer Choice)[]
    ? Choice
    : Rules[Name] extends Range
      ? number
      : Rules[Name] extends "flag"
        ? boolean
        : string;
};

export const COMMON_OPTIONS = { localeMatcher: ["lookup", "best fit"] } as const;

export function unsupported(what: string, supported: string): never {
  throw new RangeError(`${what} is not supported. Supported: ${supported}`);
}

export function checkLocale(locales: unknown): void {
  const locale = Array.isArray(locales) ? locales[0] : locales;
  if (locale === undefined || locale === "en" || locale === "en-US") return;
  // "default" is a widespread way to ask for the host's locale.
  if (!/^(en|en-US|default)$/i.test(String(locale))) unsupported(`Locale ${inspect(locale)}`, "en-US");
}

function readOption(name: string, value: unknown, rule: Schema[string]): unknown {
  if (rule === "flag") return Boolean(value);
  if (rule === "text") return String(value);
  if ("min" in rule) {
    const number = Number(value);
    if (number >= rule.min && number <= rule.max) return Math.floor(number);
    return unsupported(`Option ${name}: ${inspect(value)}`, `${rule.min} to ${rule.max}`);
  }
  return rule.includes(value as string) ? value : unsupported(`Option ${name}: ${inspect(value)}`, rule.join(", "));
}

export function readOptions<Rules extends Schema>(locales: unknown, given: unknown, schema: Rules): Options<Rules> {
  checkLocale(locales);
  const options: Record<string, unknown> = {};
  for (const name in given as object) {
    const value = (given as Record<string, unknown>)[name];
    if (value === undefined) continue;
    if (!Object.hasOwn(schema, name)) unsupported(`Option ${name}`, Object.keys(schema).join(", "));
    options[name] = readOption(name, value, schema[name]);
  }
  return options as Options<Rules>;
}
