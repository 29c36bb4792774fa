import { COMMON_OPTIONS, type Options, unsupported } from "./options";

const DIGITS = ["numeric", "2-digit"] as const;
const NAMES = ["long", "short", "narrow"] as const;
const STYLES = ["full", "long", "medium", "short"] as const;

export const DATE_SCHEMA = {
  ...COMMON_OPTIONS,
  dateStyle: STYLES,
  timeStyle: STYLES,
  weekday: NAMES,
  year: DIGITS,
  month: [...DIGITS, ...NAMES],
  day: DIGITS,
  hour: DIGITS,
  minute: DIGITS,
  second: DIGITS,
  fractionalSecondDigits: { min: 1, max: 3 },
  hour12: "flag",
  hourCycle: ["h12", "h23"],
  timeZone: "text",
  timeZoneName: ["short", "long"],
  calendar: ["gregory"],
  numberingSystem: ["latn"],
} as const;
export type DateOptions = Options<typeof DATE_SCHEMA>;

/** What a caller shows when the options name no fields; "any" is Intl.DateTimeFormat itself. */
export type Shown = "date" | "time" | "both" | "any";

const DATE_STYLES: Record<string, DateOptions> = {
  full: { weekday: "long", year: "numeric", month: "long", day: "numeric" },
  long: { year: "numeric", month: "long", day: "numeric" },
  medium: { year: "numeric", month: "short", day: "numeric" },
  short: { year: "2-digit", month: "numeric", day: "numeric" },
};
const FULL_DATE: DateOptions = { year: "numeric", month: "numeric", day: "numeric" };
const FULL_TIME: DateOptions = { hour: "numeric", minute: "2-digit", second: "2-digit" };
const TIME_STYLES: Record<string, DateOptions> = {
  full: { ...FULL_TIME, timeZoneName: "long" },
  long: { ...FULL_TIME, timeZoneName: "short" },
  medium: FULL_TIME,
  short: { hour: "numeric", minute: "2-digit" },
};

/** The options with styles and defaults spelled out as fields. */
export function resolveFields(options: DateOptions, shown: Shown): DateOptions {
  const { dateStyle = "", timeStyle = "" } = options;
  const hasDate = options.weekday || options.year || options.month || options.day;
  const hasTime = options.hour || options.minute || options.second || options.fractionalSecondDigits;
  const fields = { ...options, hour12: options.hour12 ?? options.hourCycle !== "h23" };
  if (dateStyle || timeStyle) {
    if (hasDate || hasTime || options.timeZoneName) {
      throw new TypeError("dateStyle and timeStyle can't be combined with options for single fields");
    }
    if ((shown === "date" && timeStyle) || (shown === "time" && dateStyle)) {
      throw new TypeError(`Use toLocaleString to apply ${shown === "date" ? "timeStyle" : "dateStyle"}`);
    }
    return { ...fields, ...DATE_STYLES[dateStyle], ...TIME_STYLES[timeStyle] };
  }
  if ((hasDate && shown !== "time") || (hasTime && shown !== "date")) return fields;
  return { ...fields, ...(shown !== "time" && FULL_DATE), ...((shown === "time" || shown === "both") && FULL_TIME) };
}

function refuseCombination(fields: DateOptions, names: (keyof DateOptions)[], supported: string): never {
  return unsupported(`The combination of ${names.filter((name) => fields[name]).join(", ")}`, supported);
}

function datePattern(fields: DateOptions): string {
  const { weekday, year, month, day } = fields;
  const present = (["month", "day", "year"] as const).filter((name) => fields[name]).map((name) => `{${name}}`);
  if (weekday && present.length === 0) return "{weekday}";
  if (weekday ? !(month && day) : year && day && !month) {
    refuseCombination(
      fields,
      ["weekday", "year", "month", "day"],
      "one date field, month with day or year or both, and weekday with month and day",
    );
  }
  const isNumeric = month === "numeric" || month === "2-digit";
  const date = present.join(isNumeric ? "/" : " ").replace("{day} ", "{day}, ");
  return weekday ? `{weekday}, ${date}` : date;
}

function timePattern(fields: DateOptions): string {
  const { hour, minute, second, fractionalSecondDigits } = fields;
  if ((!minute && second) || (minute && !hour && !second) || (fractionalSecondDigits && !second)) {
    refuseCombination(
      fields,
      ["hour", "minute", "second", "fractionalSecondDigits"],
      "hour, hour with minute, and minute with second (with or without hour and fractionalSecondDigits)",
    );
  }
  const present = (["hour", "minute", "second"] as const).filter((name) => fields[name]).map((name) => `{${name}}`);
  const fraction = fractionalSecondDigits ? ".{fractionalSecond}" : "";
  return present.join(":") + fraction + (hour && fields.hour12 ? " {dayPeriod}" : "");
}

/** The layout that ICU gives these fields in en-US, with each field's name in braces. */
export function choosePattern(fields: DateOptions): string {
  const date = datePattern(fields);
  const time = [timePattern(fields), fields.timeZoneName && "{timeZoneName}"].filter(Boolean).join(" ");
  // Releases of ICU lay these out differently.
  if (fields.hour && !fields.minute && (date === "{weekday}" || (fields.timeZoneName && !fields.hour12))) {
    refuseCombination(fields, ["weekday", "hour", "timeZoneName"], "the same with minute");
  }
  if (!date || !time) return date + time;
  const isPlainClock = fields.hour && fields.minute && !fields.fractionalSecondDigits && !fields.timeZoneName;
  if (date === "{weekday}" && isPlainClock) return `${date} ${time}`;
  return date + (fields.month === "long" ? " at " : ", ") + time;
}
