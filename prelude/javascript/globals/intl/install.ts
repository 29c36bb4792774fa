import { defineHidden } from "../define";
import { collate, createCollator, readCollatorOptions } from "./collator";
import { createDateFormat } from "./date-format";
import type { Shown } from "./date-pattern";
import { createNumberFormat } from "./number-format";
import { checkLocale, unsupported } from "./options";

const REFUSED_MEMBERS =
  "DisplayNames DurationFormat ListFormat Locale PluralRules RelativeTimeFormat Segmenter getCanonicalLocales supportedValuesOf";
const NO_OPTIONS = {};

/** Members that throw, whether they are called or constructed. */
function refusals(owner: string, names: string, supported: string): Record<string, unknown> {
  const refusal = (name: string) =>
    function refuse() {
      unsupported(`${owner}.${name}`, supported);
    };
  return Object.fromEntries(names.split(" ").map((name) => [name, refusal(name)]));
}

/** A constructor that, like the standard ones, works without `new` and whose methods need no receiver. */
function service(
  name: string,
  create: (locales: unknown, options: unknown) => object,
  method: string,
  refused?: string,
) {
  function Service(locales?: unknown, options?: unknown): object {
    return Object.assign(Object.create((new.target ?? Service).prototype), create(locales, options));
  }
  Object.defineProperty(Service, "name", { value: name });
  defineHidden(Service, refusals(`Intl.${name}`, "supportedLocalesOf", "the locale en-US"));
  if (refused) defineHidden(Service.prototype, refusals(`Intl.${name}`, refused, method));
  return Service;
}

function installNamespace(): void {
  const namespace = {};
  defineHidden(namespace, {
    Collator: service("Collator", createCollator, "compare"),
    DateTimeFormat: service(
      "DateTimeFormat",
      createDateFormat,
      "format, formatToParts",
      "formatRange formatRangeToParts",
    ),
    NumberFormat: service("NumberFormat", createNumberFormat, "format", "formatToParts formatRange formatRangeToParts"),
    ...refusals("Intl", REFUSED_MEMBERS, "Intl.NumberFormat, Intl.DateTimeFormat, Intl.Collator"),
  });
  defineHidden(globalThis, { Intl: namespace });
}

function dateMethod(shown: Shown) {
  return function (this: Date, locales?: unknown, options?: unknown): string {
    const time = this.getTime();
    return Number.isNaN(time) ? "Invalid Date" : createDateFormat(locales, options, shown).format(time);
  };
}

function installMethods(): void {
  const plainNumbers = createNumberFormat();
  const numberMethods = {
    toLocaleString(this: number | bigint, locales?: unknown, options?: unknown): string {
      const isPlain = locales === undefined && options === undefined;
      return (isPlain ? plainNumbers : createNumberFormat(locales, options)).format(this.valueOf());
    },
  };
  defineHidden(Number.prototype, numberMethods);
  defineHidden(BigInt.prototype, numberMethods);

  const listMethods = {
    toLocaleString(this: ArrayLike<{ toLocaleString(...args: unknown[]): string } | null>, ...args: unknown[]): string {
      return Array.from(this, (item) => item?.toLocaleString(...args)).join(",");
    },
  };
  defineHidden(Array.prototype, listMethods);
  defineHidden(Object.getPrototypeOf(Uint8Array.prototype), listMethods);

  defineHidden(Date.prototype, {
    toLocaleString: dateMethod("both"),
    toLocaleDateString: dateMethod("date"),
    toLocaleTimeString: dateMethod("time"),
  });

  defineHidden(String.prototype, {
    localeCompare(this: string, other: unknown, locales?: unknown, options?: unknown): number {
      const isPlain = locales === undefined && options === undefined;
      return collate(`${this}`, `${other}`, isPlain ? NO_OPTIONS : readCollatorOptions(locales, options));
    },
    toLocaleUpperCase(this: string, locales?: unknown): string {
      checkLocale(locales);
      return `${this}`.toUpperCase();
    },
    toLocaleLowerCase(this: string, locales?: unknown): string {
      checkLocale(locales);
      return `${this}`.toLowerCase();
    },
  });
}

export function installIntl(): void {
  installNamespace();
  installMethods();
}
