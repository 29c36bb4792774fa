import { choosePattern, DATE_SCHEMA, type DateOptions, resolveFields, type Shown } from "./date-pattern";
import { readOptions, unsupported } from "./options";

const MONTHS = "January February March April May June July August September October November December".split(" ");
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

const pad = (number: number, length = 2): string => String(number).padStart(length, "0");
const writeNumber = (number: number, width?: string): string => (width === "2-digit" ? pad(number % 100) : `${number}`);
const writeName = (name: string, width?: string): string =>
  width === "long" ? name : name.slice(0, width === "short" ? 3 : 1);

const FIELD_WRITERS: Record<string, (date: Date, fields: DateOptions) => string> = {
  weekday: (date, { weekday }) => writeName(WEEKDAYS[date.getUTCDay()], weekday),
  // Years before 1 count backwards from 1 BC.
  year: (date, { year }) => writeNumber(Math.max(date.getUTCFullYear(), 1 - date.getUTCFullYear()), year),
  month: (date, { month }) =>
    month === "numeric" || month === "2-digit"
      ? writeNumber(date.getUTCMonth() + 1, month)
      : writeName(MONTHS[date.getUTCMonth()], month),
  day: (date, { day }) => writeNumber(date.getUTCDate(), day),
  hour: (date, { hour, hour12 }) =>
    hour12 ? writeNumber(date.getUTCHours() % 12 || 12, hour) : pad(date.getUTCHours()),
  minute: (date) => pad(date.getUTCMinutes()),
  second: (date) => pad(date.getUTCSeconds()),
  fractionalSecond: (date, fields) => pad(date.getUTCMilliseconds(), 3).slice(0, fields.fractionalSecondDigits),
  dayPeriod: (date) => (date.getUTCHours() < 12 ? "AM" : "PM"),
  timeZoneName: (_date, { timeZoneName }) => (timeZoneName === "long" ? "Coordinated Universal Time" : "UTC"),
};

export function createDateFormat(locales?: unknown, given?: unknown, shown: Shown = "any") {
  const options = readOptions(locales, given, DATE_SCHEMA);
  if (!/^(Etc\/)?UTC$/i.test(options.timeZone ?? "UTC")) unsupported(`Time zone '${options.timeZone}'`, "UTC");
  const fields = resolveFields(options, shown);
  // Literals land at even indices, and field names at odd ones.
  const pieces = choosePattern(fields).split(/[{}]/);

  function formatToParts(time: unknown = Date.now()): { type: string; value: string }[] {
    const date = new Date(Number(time));
    if (Number.isNaN(date.getTime())) throw new RangeError("Invalid time value");
    const parts = pieces.map((piece, index) =>
      index % 2 ? { type: piece, value: FIELD_WRITERS[piece](date, fields) } : { type: "literal", value: piece },
    );
    return parts.filter((part) => part.value);
  }

  return {
    formatToParts,
    format: (time?: unknown): string => formatToParts(time).reduce((text, part) => text + part.value, ""),
    resolvedOptions: () => ({
      locale: "en-US",
      calendar: "gregory",
      numberingSystem: "latn",
      ...(options.dateStyle || options.timeStyle ? options : fields),
      timeZone: "UTC",
    }),
  };
}
