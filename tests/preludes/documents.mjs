// Seeded JSON texts, written token by token so that they hold what JSON.stringify would never write.
import { seeded } from "../support/seeded.mjs";

const words = (text) => text.trim().split(/\s+/);

/** Letters stand beside the lone surrogates, so that no two of them make a pair. */
const PIECES = words(String.raw`a Z 0 é Ã© ÿ Ā 日 😀 \n \b\f\r\t \" \\ \\u0041 \/ \u0000 \u001f \u007f \u0080 \u00e9
  \u00E9 \u07ff \u0800 \u2028 \uffff \ud83d\ude00 \uDBFF\uDFFF \ud800x x\udc00 , : } ] abcdefghijklmnopq`);
const KEYS = words(String.raw`id i d ab ba abc name Name nam\u0065 a \u0061 é Ã© \u00e9 日 😀 a\"b a\\ __proto__
  __proto\u005f_ constructor toString toJSON hasOwnProperty length then 0 1 \u0031 2 10 01 -0 -1 1.5 1e3 2147483647
  2147483648 4294967294 4294967295 4294967296 a_key_longer_than_sixteen_a a_key_longer_than_sixteen_b`);
const NUMBERS = words(`0 -0 -0.0 0.0 0e0 -0e-5 1 -1 1.0 1.10 0.1 0.30000000000000004 999999999 1000000000 2147483647
  2147483648 -2147483648 -2147483649 4294967296 999999999999999 9007199254740991 -9007199254740991 9007199254740992
  9007199254740993 -9007199254740993 9007199254740993.0 9223372036854775807 -9223372036854775808 -9223372036854775809
  18446744073709551615 18446744073709551616 123456789012345678901234567890 1e3 1E+2 1e-0 12e00002 1e18 1e21 1e22 1e23
  1e-6 1e-7 -1.5e-7 5e-324 2.4703282292062327e-324 2.2250738585072011e-308 1e-400 1.7976931348623157e308`);

/** Gives `count` documents, most of them arrays of records that are nearly alike. */
export function documents(seed, count) {
  const { below, pick, times } = seeded(seed);
  const digits = (most) => times(1 + below(most), () => below(10)).join("");
  const whole = (most) => `${pick("", "-")}${1 + below(9)}${digits(most).slice(1)}`;
  const number = () =>
    pick(
      () => pick(...NUMBERS),
      () => whole(4),
      () => whole(22),
      () => `${whole(6)}.${digits(3)}`,
      () => `${pick("0", "-0", whole(10))}.${digits(20)}`,
      () => `${whole(18)}${pick("", `.${digits(6)}`)}${pick("e", "E")}${pick("", "+", "-")}${below(pick(25, 290))}`,
    )();
  const letters = () => times(below(pick(3, 6, 40)), () => (below(3) ? "x" : pick(...PIECES))).join("");
  const string = () => `"${below(4) ? letters() : pick(...KEYS)}"`;
  const key = () => `"${below(5) ? pick(...KEYS) : pick("", letters())}"`;

  let isSpaced = false;
  const space = () => (isSpaced ? pick("", "", " ", "\n  ", "\t", "\r\n") : "");
  const join = (items) => items.map((item) => space() + item + space()).join(",") || space();
  const array = (items) => `[${join(items)}]`;
  const object = (keys, depth) => `{${join(keys.map((key) => `${key}${space()}:${space()}${value(depth)}`))}}`;

  const CHANGES = [
    (keys) => keys.toSpliced(below(keys.length), 1),
    (keys) => keys.slice(0, below(keys.length)),
    (keys) => keys.toSpliced(below(keys.length + 1), 0, key()),
    (keys) => keys.toSpliced(below(keys.length), 1, key()),
    (keys) => keys.toSpliced(below(keys.length + 1), 0, keys[below(keys.length)] ?? key()),
    (keys) => [...keys, keys[0] ?? key()],
    (keys) => [...keys.slice(1), ...keys.slice(0, 1)],
    (keys) => keys.toReversed(),
  ];
  /** Shared by all the documents, so that what a reader keeps from one meets the next, and meets itself nested. */
  const layouts = times(5, () => times(1 + below(9), key));
  const records = (most, depth) => {
    let usual = below(3) ? pick(...layouts) : times(below(12), key);
    const record = () => {
      const keys = below(3) ? usual : pick(...CHANGES)(usual);
      if (below(8) === 0) usual = keys;
      return object(keys, depth);
    };
    return array(times(below(most), record));
  };
  function value(depth) {
    if (depth === 0 || below(8)) return pick(number, number, string, () => pick("true", "false", "null"))();
    return pick(
      () => array(times(below(6), () => value(depth - 1))),
      () => object(times(below(5), key), depth - 1),
      () => object(pick(...layouts), depth - 1),
      () => records(4, depth - 1),
    )();
  }
  const distinctKeys = (count) => times(count, (index) => `"${pick("k", "k", "é", "")}${index * 7}"`);
  const wide = () => {
    const keys = distinctKeys(pick(17, 65, 300));
    return array([keys, keys, pick(...CHANGES)(keys)].map((keys) => object(keys, 0)));
  };
  const manyLayouts = () => {
    const keys = distinctKeys(300);
    return array([...keys, ...keys].map((key) => object(below(2) ? [key] : ['"id"', key], 0)));
  };
  const KINDS = [wide, manyLayouts, () => array(times(300, number)), () => array(times(100, string)), string, number];
  return times(count, (index) => {
    isSpaced = below(4) === 0;
    return index % 4 === 3 ? KINDS[(index >> 2) % KINDS.length]() : records(24, 3);
  });
}
