import assert from "node:assert/strict";
import { test } from "node:test";
import { Guest } from "./guest.mjs";
import { compile, runMain, withMain } from "./programs.mjs";

const echo = await compile(withMain("run.finish(run.input);"));
const parse = await compile(withMain("run.finish(Json.parse(run.input.str).toString());"));
const renumber = await compile(
  withMain(`
    const numbers = Json.array();
    for (let i = 0; i < run.input.length; i++) {
      const value = run.input.at(i).num;
      numbers.push(Json.array().push(reinterpret<u64>(value).toString()).push(Json.number(value).toString()));
    }
    run.finish(numbers);`),
);

/** Gives a function that draws integers below its argument, from a linear congruential generator. */
function seeded(seed) {
  let state = BigInt(seed);
  return (bound) => {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return Number(state >> 32n) % bound;
  };
}

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const bitsOf = (value) => new BigUint64Array(Float64Array.of(value).buffer)[0];
const fromBits = (bits) => new Float64Array(BigUint64Array.of(bits).buffer)[0];
const finiteBits = (draw) => (BigInt(draw(0x7ff00000)) << 32n) | BigInt(draw(2 ** 32));

function assertNumbersMatchJavaScript(texts) {
  const { result } = new Guest(renumber).start(null, { inputText: `[${texts}]` });
  for (const [i, text] of texts.entries()) {
    const value = JSON.parse(text);
    assert.deepEqual([text, ...result[i]], [text, String(bitsOf(value)), JSON.stringify(value)]);
  }
}

test("numbers: edge cases", () => {
  const edges = `0 -0 -0.0 0e999 1E2 1e+2 0.1 1e21 1e20 1e22 1e23 1e-6 1e-7 123456789012345680000 9007199254740991
    9007199254740992 9007199254740993 9007199254740995 5e-324 2.4703282292062327e-324 2.4703282292062328e-324
    2.2250738585072011e-308 2.2250738585072014e-308 1.7976931348623157e308 1.7976931348623158e308
    1.7976931348623159e308 -1e309 1e-400 1e99999999999999999999 1e-99999999999999999999 562949953421312.25`;
  const long = [`0.${"0".repeat(2000)}1e2001`, `1${"0".repeat(2000)}e-2000`, `0.${"9".repeat(2000)}e-323`];
  const powersOfTwo = times(2046, (i) => [-1n, 0n].map((step) => String(fromBits((BigInt(i + 1) << 52n) + step))));
  assertNumbersMatchJavaScript([...edges.split(/\s+/), ...long, ...powersOfTwo.flat()]);
});

test("numbers: random doubles and random decimals", () => {
  const draw = seeded(1);
  const digits = (count) => times(count, () => draw(10)).join("");
  assertNumbersMatchJavaScript([
    ...times(4000, () => String(fromBits(finiteBits(draw)))),
    ...times(4000, () => String(draw(2 ** 32) / (1 + draw(1000)))),
    ...times(4000, () => `-${draw(1000)}.${digits(1 + draw(25))}e${draw(660) - 335}`),
    ...times(4000, () => `${draw(100000)}.${digits(1 + draw(12))}e${draw(50) - 25}`),
  ]);
});

test("numbers: at, just below and just above the midpoint of two doubles", () => {
  const draw = seeded(2);
  const texts = times(200, (i) => {
    const bits = i < 20 ? BigInt(draw(2 ** 32)) : finiteBits(draw);
    const field = bits >> 52n;
    const mantissa = (bits & (2n ** 52n - 1n)) + (field ? 2n ** 52n : 0n);
    // The midpoint times 10^1200, which is an integer.
    const scaled = ((2n * mantissa + 1n) * 10n ** 1200n * 2n ** (field || 1n)) / 2n ** 1076n;
    return [-1n, 0n, 1n].map((step) => `${scaled + step}e-1200`);
  });
  assertNumbersMatchJavaScript(texts.flat());
});

test("a parsed number keeps its text", () => {
  const inputText = "[12345678901234567890123,1.10,-0,1E400,-999999999999999]";
  assert.equal(new Guest(echo).start(null, { inputText }).resultText, inputText);
});

test("random documents come back as JSON.stringify writes them", () => {
  const draw = seeded(3);
  const characters = [...'ab/"\\\b\f\n\r\t\v\0\x1f\x7f\x80é\u07ff\u0800\u2028\uffff😀\u{10ffff}', "\ud800", "\udfff"];
  const text = () => times(draw(6), () => characters[draw(characters.length)]).join("");
  const value = (depth) =>
    [
      () => [null, true, false][draw(3)],
      () => (draw(2000) - 1000) / (1 + draw(8)),
      text,
      () => times(draw(5), () => value(depth + 1)),
      () => Object.fromEntries(times(draw(24), () => [text(), value(depth + 1)])),
    ][draw(depth < 3 ? 5 : 3)]();
  const documents = times(600, () => value(0));
  const expected = JSON.stringify(documents);
  const escaped = expected.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  for (const inputText of [expected, escaped, JSON.stringify(documents, null, "\t")]) {
    assert.equal(new Guest(echo).start(null, { inputText }).resultText, expected);
    assert.equal(new Guest(parse).start(inputText).result, expected);
  }
});

test("Json.parse keeps raw lone surrogates, and the last of duplicate keys", () => {
  assert.equal(new Guest(parse).start('"\udc00\\/\\u00E9\ud800"').result, '"\\udc00/é\\ud800"');
  assert.equal(new Guest(parse).start('{"a":1,"b":2,"\\u0061":3}').result, '{"a":3,"b":2}');
});

test("Json.parse refuses what JSON.parse refuses, and says where", () => {
  const invalid = `|[|[1,]|[1 2]|{|{"a|{"a"}|{"a":}|{a:1}|{"a":1,}|{"\n":1}|"a|"\\|"\\x"|"\\u12"|"\\u12g4"|"\n"|'a'|01|-|+1|1.|.5|1e|1e+|tru|nul|NaN|1 1|\0`;
  for (const text of invalid.split("|")) {
    assert.throws(() => JSON.parse(text));
    assert.match(new Guest(parse).start(text).fail.message, /^Json\.parse: expected .* at position \d+$/, text);
  }
  const { fail } = new Guest(parse).start('["é😀", 12345 6]');
  assert.equal(fail.message, "Json.parse: expected ',' or ']' at position 14");
});

test("nesting stops at jsonDepth, in reading and in writing", async () => {
  const nest = await compile(
    withMain("let v = Json.null(); for (let i = 0; i < run.input.num; i++) v = Json.array().push(v); run.finish(v);"),
  );
  const brackets = (depth) => `${"[".repeat(depth)}null${"]".repeat(depth)}`;
  const tooDeep = { code: "limit_exceeded", message: "JSON nesting exceeds jsonDepth (128)" };
  assert.equal(new Guest(nest).start(128).resultText, brackets(128));
  assert.equal(new Guest(parse).start(brackets(128)).result, brackets(128));
  assert.deepEqual(new Guest(nest).start(129).fail, tooDeep);
  assert.deepEqual(new Guest(parse).start(brackets(129)).fail, tooDeep);
});

test("a circular value fails, and a shared one does not", async () => {
  const { stdout, fail } = await runMain(`
    const shared = Json.object();
    const list = Json.array().push(shared).push(shared);
    print(list);
    run.finish(shared.set("list", list));`);
  assert.equal(stdout, "[{},{}]\n");
  assert.match(fail.message, /circular/);
});

test("readers answer for every kind", async () => {
  const body = `
    const rows = Json.array();
    for (let i = 0; i < run.input.items.length; i++) {
      const v = run.input.items[i];
      rows.push(Json.array()
        .push([v.isNull, v.isBool, v.isNumber, v.isString, v.isArray, v.isObject].indexOf(true))
        .push(v.length).push(v.str).push(v.num).push(v.bool).push(v.keys).push(v.items)
        .push(v.has("k")).push(v.get("k")).push(v.at(0)).push(v.at(-1).isNull && v.at(1).get("x").isNull));
    }
    run.finish(rows);`;
  const { result } = await runMain(body, { input: [null, true, 1.5, "é😀", [7], { k: 8 }] });
  assert.deepEqual(result, [
    [0, 0, "", 0, false, [], [], false, null, null, true],
    [1, 0, "", 0, true, [], [], false, null, null, true],
    [2, 0, "", 1.5, false, [], [], false, null, null, true],
    [3, 3, "é😀", 0, false, [], [], false, null, null, true],
    [4, 1, "", 0, false, [], [7], false, null, 7, true],
    [5, 1, "", 0, false, ["k"], [8], true, 8, null, true],
  ]);
});

test("constructors and conversions", async () => {
  const { resultText } = await runMain(`
    const count = 3;
    const byName = new Map<string, Json>().set("a", Json.bool(false));
    const maybe: Json | null = run.start ? Json.string("s") : null;
    run.finish(Json.array()
      .push(Json.number(count)).push(Json.number(1 / 2)).push(Json.number(-0.0)).push(NaN).push(-Infinity)
      .push(i64.MIN_VALUE).push(null).push(Json.null()).push(maybe).push(maybe!).push(byName.get("a"))
      .push(count > 2 ? Json.array() : Json.object()).push([["x"]]).push(Json.object().set("a", 1).set("a", 2)));`);
  assert.equal(resultText, '[3,0.5,0,null,null,-9223372036854775808,null,null,"s","s",false,[],[["x"]],{"a":2}]');
});

test("sorting an object's keys leaves the object whole", async () => {
  const body = 'print(run.input.keys.sort()); run.input.set("c", 3); print(run.input.keys); run.finish(run.input);';
  const { stdout, resultText } = await runMain(body, { input: { b: 1, a: 2 } });
  assert.deepEqual([stdout, resultText], ["a,b\nb,a,c\n", '{"b":1,"a":2,"c":3}']);
});

// With a scan or a copy for each key, this would take minutes.
test("an object of 100,000 keys is read and rebuilt", async () => {
  const input = Object.fromEntries(times(100_000, (i) => [`key${i}`, i]));
  const body = `
    const copy = Json.object();
    for (let i = 0; i < run.input.keys.length; i++) copy.set(run.input.keys[i], run.input.get(run.input.keys[i]));
    run.finish(copy);`;
  assert.equal((await runMain(body, { input })).resultText, JSON.stringify(input));
});
