// Writes an f64 as JSON.stringify does: the fewest digits that read back as it, and of those the nearest.
// The standard library's `toString` sometimes gives other digits, and writes 1 as "1.0".
import { assign, BIGNUM_BYTES, compare, copy, multiplyAdd, scale, trySubtract } from "./bignum";
import { buffer, claim, cursor, writeByte } from "./outbox";
import { writeText, writeUnsigned } from "./text-writer";

const remainder = memory.data(BIGNUM_BYTES, 4);
const unit = memory.data(BIGNUM_BYTES, 4);
const marginBelow = memory.data(BIGNUM_BYTES, 4);
const marginAbove = memory.data(BIGNUM_BYTES, 4);
const stepUp = memory.data(BIGNUM_BYTES, 4);

// The value being written is digits * 10^exponent.
let digits: u64 = 0;
let exponent: i32 = 0;

export function writeNumber(value: f64): void {
  if (!isFinite(value)) {
    writeText(changetype<usize>("null"));
    return;
  }
  if (value < 0) writeByte(0x2d); // -
  const magnitude = abs(value);
  if (magnitude <= f64.MAX_SAFE_INTEGER && magnitude === floor(magnitude)) {
    writeUnsigned(<u64>magnitude);
    return;
  }
  if (!findFewDigits(magnitude)) findDigitsExactly(magnitude);
  for (; digits % 10 === 0; digits /= 10) exponent++;
  writeDigits();
}

/** At most one decimal of 15 digits reads back as a given f64, so one that does is the answer. */
function findFewDigits(value: f64): bool {
  exponent = 0;
  for (let power: f64 = 1; power <= 1e22 && value * power < 1e15; power *= 10) {
    const candidate = nearest(value * power);
    digits = <u64>candidate;
    if (candidate / power === value) return true;
    exponent--;
  }
  return false;
}

/** Steele and White's method: take digits until what is left lies within the value's rounding margins. */
function findDigitsExactly(value: f64): void {
  const bits = reinterpret<u64>(value);
  const exponentField = <i32>(bits >> 52);
  const fraction = bits & 0xfffffffffffff;
  const binaryExponent = max(exponentField, 1) - 1075;
  // A margin's very end reads back as this value only if the tie goes its way.
  const tieAllowance = i32((bits & 1) === 0);
  // Start at or above the first digit: leading zeros do no harm. 0.30103 is log10(2).
  exponent = <i32>ceil(<f64>(binaryExponent + 53) * 0.30103) + 1;

  assignScaled(remainder, (exponentField ? fraction | 0x10000000000000 : fraction) << 2, binaryExponent, -exponent);
  assignScaled(marginAbove, 2, binaryExponent, -exponent);
  // Below a power of two, f64 values are twice as dense.
  assignScaled(marginBelow, fraction === 0 && exponentField > 1 ? 1 : 2, binaryExponent, -exponent);
  assignScaled(unit, 4, -binaryExponent, exponent);

  digits = 0;
  let canRoundDown = false;
  let canRoundUp = false;
  while (!canRoundDown && !canRoundUp) {
    multiplyAdd(remainder, 10, 0);
    multiplyAdd(marginBelow, 10, 0);
    multiplyAdd(marginAbove, 10, 0);
    exponent--;
    digits *= 10;
    while (trySubtract(remainder, unit)) digits++;
    copy(stepUp, unit);
    trySubtract(stepUp, remainder);
    canRoundDown = compare(remainder, marginBelow) < tieAllowance;
    canRoundUp = compare(stepUp, marginAbove) < tieAllowance;
  }
  if (canRoundUp && (!canRoundDown || compare(stepUp, remainder) < <i32>(digits & 1))) digits++;
}

function assignScaled(big: usize, value: u64, powerOfTwo: i32, powerOfTen: i32): void {
  assign(big, value);
  scale(big, 2, powerOfTwo);
  scale(big, 10, powerOfTen);
}

function writeDigits(): void {
  let count = 0;
  for (let rest = digits; rest > 0; rest /= 10) count++;
  const beforePoint = count + exponent;
  const isScientific = beforePoint > 21 || beforePoint <= -6;
  if (!isScientific && beforePoint <= 0) {
    writeText(changetype<usize>("0."));
    writeZeros(-beforePoint);
  }
  writeUnsigned(digits);
  if (isScientific) {
    insertPoint(count - 1);
    writeText(changetype<usize>(beforePoint > 0 ? "e+" : "e-"));
    writeUnsigned(abs(beforePoint - 1));
  } else if (beforePoint > 0) {
    insertPoint(-exponent);
    writeZeros(exponent);
  }
}

function insertPoint(digitsAfter: i32): void {
  if (digitsAfter <= 0) return;
  claim(1);
  const point = buffer + cursor - 1 - digitsAfter;
  memory.copy(point + 1, point, digitsAfter);
  store<u8>(point, 0x2e);
}

function writeZeros(count: i32): void {
  for (let i = 0; i < count; i++) writeByte(0x30);
}
