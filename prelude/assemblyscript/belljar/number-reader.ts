// Decimal text to the nearest f64. The standard library's `parseFloat` can miss it.
import { assign, BIGNUM_BYTES, bitLength, compare, multiplyAdd, scale, trySubtract } from "./bignum";

/** No point halfway between two f64 values has more than 768 digits, so later ones can only break a tie. */
const MAX_DIGITS = 800;
/** An f64 holds integers of this many digits, and powers of ten up to this one, exactly. */
const EXACT_DIGITS = 15;
const EXACT_POWER = 22;

const numerator = memory.data(BIGNUM_BYTES, 4);
const denominator = memory.data(BIGNUM_BYTES, 4);

/** `text` must be a valid JSON number. */
export function readNumber(text: string): f64 {
  let at = changetype<usize>(text);
  const end = at + ((<usize>text.length) << 1);
  const sign: f64 = load<u16>(at) === 0x2d /* - */ ? -1 : 1;
  if (sign < 0) at += 2;

  assign(numerator, 0);
  let approximation: f64 = 0;
  let digits = 0;
  let exponent = 0;
  let inFraction = false;
  let droppedNonzero = false;
  for (; at < end && (load<u16>(at) | 0x20) !== 0x65 /* e */; at += 2) {
    const digit = <u32>load<u16>(at) - 0x30;
    if (digit > 9) {
      inFraction = true;
    } else if (digits < MAX_DIGITS) {
      multiplyAdd(numerator, 10, digit);
      approximation = approximation * 10 + <f64>digit;
      if (approximation > 0) digits++;
      if (inFraction) exponent--;
    } else {
      if (digit > 0) droppedNonzero = true;
      if (!inFraction) exponent++;
    }
  }
  if (at < end) exponent += readExponent(at + 2, end);

  if (digits === 0 || digits + exponent < -324) return sign * 0.0;
  if (digits + exponent > 309) return sign * Infinity;
  if (digits > EXACT_DIGITS || abs(exponent) > EXACT_POWER) return sign * roundExactly(exponent, droppedNonzero);
  let power: f64 = 1;
  for (let i = abs(exponent); i > 0; i--) power *= 10;
  return sign * (exponent < 0 ? approximation / power : approximation * power);
}

function readExponent(start: usize, end: usize): i32 {
  let value: i64 = 0;
  for (let at = start; at < end; at += 2) {
    const digit = <u32>load<u16>(at) - 0x30;
    // The cap is above any string's length, so no run of zeros can make up for it.
    if (digit <= 9) value = min<i64>(value * 10 + digit, 1 << 30);
  }
  return <i32>(load<u16>(start) === 0x2d /* - */ ? -value : value);
}

/** Rounds `numerator` * 10^exponent by long division, one bit at a time; ties go to even. */
function roundExactly(exponent: i32, droppedNonzero: bool): f64 {
  assign(denominator, 1);
  scale(numerator, 10, exponent);
  scale(denominator, 10, -exponent);

  // Bring the quotient into [1, 2), or below 1 for a subnormal.
  let binaryExponent = max(bitLength(numerator) - bitLength(denominator), -1022);
  scale(numerator, 2, -binaryExponent);
  scale(denominator, 2, binaryExponent);
  if (binaryExponent > -1022 && compare(numerator, denominator) < 0) {
    multiplyAdd(numerator, 2, 0);
    binaryExponent--;
  }
  if (binaryExponent > 1023) return Infinity;

  let mantissa: u64 = 0;
  for (let bit = 0; bit < 53; bit++) {
    mantissa = (mantissa << 1) | u64(trySubtract(numerator, denominator));
    multiplyAdd(numerator, 2, 0);
  }
  const pastHalf = compare(numerator, denominator);
  if (pastHalf > 0 || (pastHalf === 0 && (droppedNonzero || (mantissa & 1) === 1))) mantissa++;
  // Adding lets the mantissa's leading bit, and a carry out of it, raise the exponent field.
  return reinterpret<f64>(((<u64>(binaryExponent + 1022)) << 52) + mantissa);
}
