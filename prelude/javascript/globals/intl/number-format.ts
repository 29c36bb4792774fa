import { findCurrency } from "./currencies";
import { type Decimal, fractionDigits, parseDecimal, round, shift, wholeDigits } from "./decimal";
import { COMMON_OPTIONS, type Options, readOptions, unsupported } from "./options";

const SCHEMA = {
  ...COMMON_OPTIONS,
  style: ["decimal", "percent", "currency"],
  currency: "text",
  currencyDisplay: ["symbol", "narrowSymbol", "code"],
  currencySign: ["standard", "accounting"],
  notation: ["standard", "compact"],
  compactDisplay: ["short", "long"],
  signDisplay: ["auto", "always", "exceptZero", "negative", "never"],
  useGrouping: [true, false, "auto", "always", "min2"],
  minimumIntegerDigits: { min: 1, max: 21 },
  minimumFractionDigits: { min: 0, max: 20 },
  maximumFractionDigits: { min: 0, max: 20 },
  minimumSignificantDigits: { min: 1, max: 21 },
  maximumSignificantDigits: { min: 1, max: 21 },
  trailingZeroDisplay: ["auto", "stripIfInteger"],
  roundingMode: ["halfExpand"],
  numberingSystem: ["latn"],
} as const;
type NumberOptions = Options<typeof SCHEMA>;

const SHORT_SCALE = ["", "K", "M", "B", "T"];
const LONG_SCALE = ["", " thousand", " million", " billion", " trillion"];

interface Precision {
  /** How many leading digits survive rounding. */
  kept(value: Decimal): number;
  leastFraction(rounded: Decimal): number;
  resolved: NumberOptions;
}

function checkOrder(least: number, most: number, kind: string): void {
  if (least > most) throw new RangeError(`minimum${kind}Digits ${least} is above maximum${kind}Digits ${most}`);
}

function choosePrecision(options: NumberOptions, currencyDigits?: number): Precision {
  if (options.minimumSignificantDigits || options.maximumSignificantDigits) {
    const { minimumSignificantDigits = 1, maximumSignificantDigits = 21 } = options;
    checkOrder(minimumSignificantDigits, maximumSignificantDigits, "Significant");
    return {
      kept: () => maximumSignificantDigits,
      leastFraction: ({ point }) => minimumSignificantDigits - point,
      resolved: { minimumSignificantDigits, maximumSignificantDigits },
    };
  }
  if (
    options.notation === "compact" &&
    (options.minimumFractionDigits ?? options.maximumFractionDigits) === undefined
  ) {
    return { kept: ({ point }) => Math.max(point, 2), leastFraction: () => 0, resolved: {} };
  }
  const {
    minimumFractionDigits = Math.min(currencyDigits ?? 0, options.maximumFractionDigits ?? Infinity),
    maximumFractionDigits = Math.max(currencyDigits ?? (options.style === "percent" ? 0 : 3), minimumFractionDigits),
  } = options;
  checkOrder(minimumFractionDigits, maximumFractionDigits, "Fraction");
  return {
    kept: ({ point }) => point + maximumFractionDigits,
    leastFraction: () => minimumFractionDigits,
    resolved: { minimumFractionDigits, maximumFractionDigits },
  };
}

/** Rounds in units of 1000^scale, moving up a unit when rounding reaches it: 999,999 is 1M. */
function roundCompact(value: Decimal, precision: Precision): [rounded: Decimal, scale: number] {
  const largest = SHORT_SCALE.length - 1;
  const scale = Math.min(Math.max(Math.floor((value.point - 1) / 3), 0), largest);
  const scaled = shift(value, -3 * scale);
  const rounded = round(scaled, precision.kept(scaled));
  return rounded.point > 3 && scale < largest ? [shift(rounded, -3), scale + 1] : [rounded, scale];
}

function writeDigits(value: Decimal, precision: Precision, options: NumberOptions): string {
  const { useGrouping = "auto", minimumIntegerDigits = 1 } = options;
  let whole = wholeDigits(value).padStart(minimumIntegerDigits, "0");
  const groupsLate = useGrouping === "min2" || (useGrouping === "auto" && options.notation === "compact");
  if (useGrouping && whole.length > (groupsLate ? 4 : 3)) {
    for (let at = whole.length - 3; at > 0; at -= 3) whole = `${whole.slice(0, at)},${whole.slice(at)}`;
  }
  let fraction = fractionDigits(value);
  if (fraction || options.trailingZeroDisplay !== "stripIfInteger") {
    fraction = fraction.padEnd(precision.leastFraction(value), "0");
  }
  return fraction ? `${whole}.${fraction}` : whole;
}

function chooseSign(negative: boolean, zero: boolean, display: NumberOptions["signDisplay"]): string {
  if (display === "never" || (zero && (display === "exceptZero" || display === "negative"))) return "";
  if (negative) return "-";
  return display === "always" || display === "exceptZero" ? "+" : "";
}

/** BigInts and decimal strings keep all their digits. As in ICU, a double counts as its shortest form. */
function exactText(value: unknown): string {
  if (typeof value === "bigint") return String(value);
  const number = Number(value);
  if (typeof value === "string" && number && Number.isFinite(number) && /^-?[\d.]+$/.test(value)) return value;
  return Object.is(number, -0) ? "-0" : String(number);
}

export function createNumberFormat(locales?: unknown, given?: unknown) {
  const options = readOptions(locales, given, SCHEMA);
  const { style = "decimal", notation = "standard" } = options;
  const isCompact = notation === "compact";
  if (style === "currency" && options.currency === undefined) {
    throw new TypeError("Option currency is required with style: 'currency'");
  }
  const currency = style === "currency" ? findCurrency(`${options.currency}`, options.currencyDisplay) : undefined;
  const isAccounting = currency && options.currencySign === "accounting";
  if (isCompact && (style === "percent" || isAccounting)) {
    unsupported(
      `Compact notation with ${isAccounting ? "accounting" : style}`,
      "compact decimals and standard currency",
    );
  }
  const precision = choosePrecision(options, currency?.fractionDigits);
  const scaleNames = options.compactDisplay === "long" && !currency ? LONG_SCALE : SHORT_SCALE;
  const symbol = currency?.symbol ?? "";
  const gap = /[A-Za-zčł]$/.test(symbol) ? "\u00a0" : "";

  function writeMagnitude(text: string): [text: string, isZero: boolean] {
    if (text === "NaN") return [symbol + text, true];
    if (text === "Infinity") return [`${symbol}∞`, false];
    const value = shift(parseDecimal(text), style === "percent" ? 2 : 0);
    const [rounded, scale] = isCompact ? roundCompact(value, precision) : [round(value, precision.kept(value)), 0];
    return [symbol + gap + writeDigits(rounded, precision, options) + scaleNames[scale], !rounded.digits];
  }

  return {
    format(value: unknown): string {
      const text = exactText(value);
      const negative = text[0] === "-";
      const [magnitude, isZero] = writeMagnitude(negative ? text.slice(1) : text);
      const sign = chooseSign(negative, isZero, options.signDisplay);
      if (isAccounting && sign === "-") return `(${magnitude})`;
      return sign + magnitude + (style === "percent" ? "%" : "");
    },
    resolvedOptions: () => ({
      locale: "en-US",
      numberingSystem: "latn",
      ...options,
      style,
      notation,
      ...precision.resolved,
    }),
  };
}
