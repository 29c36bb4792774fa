// Unsigned integers big enough to convert between decimal text and f64 exactly. Each is the address of a
// limb count and then 32-bit limbs, lowest first, with no leading zero limb.

/** The largest is near 10^1125 (3,738 bits): 800 digits that end at the smallest f64. */
export const BIGNUM_BYTES = 512;

export function assign(big: usize, value: u64): void {
  store<u32>(big, value >> 32 ? 2 : value ? 1 : 0);
  store<u64>(big, value, 4);
}

export function copy(to: usize, from: usize): void {
  for (let offset = (<usize>load<u32>(from)) << 2; offset > 0; offset -= 4)
    store<u32>(to + offset, load<u32>(from + offset));
  store<u32>(to, load<u32>(from));
}

export function bitLength(big: usize): i32 {
  const limbs = load<i32>(big);
  return (limbs << 5) - clz(load<i32>(big + ((<usize>limbs) << 2)));
}

/** Negative, zero or positive, as `a` is less than, equal to or greater than `b`. */
export function compare(a: usize, b: usize): i32 {
  const limbs = load<i32>(a);
  if (limbs !== load<i32>(b)) return limbs - load<i32>(b);
  for (let offset = (<usize>limbs) << 2; offset > 0; offset -= 4) {
    const left = load<u32>(a + offset);
    const right = load<u32>(b + offset);
    if (left !== right) return left > right ? 1 : -1;
  }
  return 0;
}

export function multiplyAdd(big: usize, factor: u32, addend: u32): void {
  const limbs = load<u32>(big);
  const last = big + ((<usize>limbs) << 2);
  let carry = <u64>addend;
  for (let limb = big + 4; limb <= last; limb += 4) {
    carry += <u64>load<u32>(limb) * factor;
    store<u32>(limb, <u32>carry);
    carry >>= 32;
  }
  if (carry === 0) return;
  store<u32>(last + 4, <u32>carry);
  store<u32>(big, limbs + 1);
}

/** Multiplies by `base` to the power of `exponent`. An exponent below 1 changes nothing. */
export function scale(big: usize, base: u32, exponent: i32): void {
  let left = exponent;
  while (left > 0) {
    let factor: u32 = 1;
    for (; left > 0 && factor <= u32.MAX_VALUE / 10; left--) factor *= base;
    multiplyAdd(big, factor, 0);
  }
}

/** Takes `b` from `a` if it fits, and says whether it did. */
export function trySubtract(a: usize, b: usize): bool {
  if (compare(a, b) < 0) return false;
  const aBytes = (<usize>load<u32>(a)) << 2;
  const bBytes = (<usize>load<u32>(b)) << 2;
  let borrow: i64 = 0;
  let limbs: usize = 0;
  for (let offset: usize = 4; offset <= aBytes; offset += 4) {
    borrow += <i64>load<u32>(a + offset);
    if (offset <= bBytes) borrow -= <i64>load<u32>(b + offset);
    store<u32>(a + offset, <u32>borrow);
    if (<u32>borrow) limbs = offset >> 2;
    borrow >>= 32;
  }
  store<u32>(a, limbs);
  return true;
}
