// Values cross the sandbox's wall unchanged, or in a documented form.
import assert from "node:assert/strict";
import { test } from "node:test";
import { readOnly } from "../support/jars.mjs";
import { overMcp, SHOP, sharedJar, testFailures, testResults } from "./table.mjs";

const BIG = [2n ** 53n + 1n, -(2n ** 63n) - 1n, 10n ** 40n + 1n];
const received = [];
const jar = await sharedJar({
  limits: { resultChars: 1_000_000 },
  tools: {
    ...SHOP,
    ids: readOnly(() => BIG),
    keep: readOnly((args) => received.push(args)),
    parse: readOnly(({ texts }) => texts.map((text) => JSON.parse(text))),
  },
});

testResults(jar, [
  ["[1n, new Date(0), new Date(NaN), new Set([1, 1]), /a/g]", [1, "1970-01-01T00:00:00.000Z", null, [1], "/a/g"]],
  ["[new Map([['a', new Set([1])]]), new Map([[1, 2]])]", [{ a: [1] }, [[1, 2]]]],
  ["[new Uint8Array([1]), new ArrayBuffer(1), new Map([['a', 1]]).keys()]", [[1], [0], ["a"]]],
  ["({ a: undefined, f() {}, list: [undefined, NaN, Infinity, Symbol()] })", { list: [null, null, null, null] }],
  ["Object.assign(new TypeError('no'), { code: 1 })", { name: "TypeError", message: "no", code: 1 }],
  ["codemode.echo({ ids: new Set([1]), at: new Date(0) })", { ids: [1], at: "1970-01-01T00:00:00.000Z" }],
  ["JSON.stringify([new Map([['a', 1]]), new Set([1])])", "[{},{}]"],
  ["const shared = {}; [shared, shared]", [{}, {}]],
  ["typeof (await codemode.echo({ n: Number.MAX_SAFE_INTEGER })).n", "number"],
]);

testFailures(jar, [
  ["const a = {}; a.a = a; return a", "exception", /The result has a circular reference/],
  ["const a = new Map(); a.set('a', a); return a", "exception", /circular reference/],
  ["const a = []; a.push(a); await codemode.echo({ a })", "exception", /argument has a circular reference/],
]);

test("a large integer keeps its digits through a reply, JSON.stringify, a call and the result", async () => {
  const code = `const ids = await codemode.ids(); await codemode.keep({ ids }); console.log(JSON.stringify(ids));
    return [typeof ids[0], ...ids]`;
  assert.deepEqual(await jar.execute({ code }), { stdout: `[${BIG}]\n`, result: ["bigint", ...BIG] });
  assert.deepEqual(received, [{ ids: BIG }]);
  assert.ok((await overMcp(jar, code)).text.includes(`["bigint",${BIG}]`));
  assert.deepEqual((await jar.execute({ code: "input", input: BIG })).result, BIG);
});

const PIECES = String.raw`a 0 é Ã© ÿ 日 😀 \n \b\f\r\t \" \\ \/ \u0000 \u00e9 \u00E9 \ud83d\ude00 \ud800 \udc00`.split(
  " ",
);
const KEYS = String.raw`__proto__ constructor length a \u0061 é Ã© \u00e9 0 1 01 -0 4294967295`.split(" ");
const ATOMS = `true false null 0 -0 -0.0 7 -7 999999999 2147483648 -2147483649 9007199254740991 0.1 1e3 1E+2 -1.5e-7
  1e21 5e-324 1.7976931348623157e308`.split(/\s+/);

function generate(seed) {
  let state = seed;
  const below = (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return (state >>> 8) % bound;
  };
  const pick = (list) => list[below(list.length)];
  const some = (make) => Array.from({ length: below(6) }, make);
  const string = () => `"${some(() => pick(PIECES)).join("")}"`;
  const key = () => (below(2) ? `"${pick(KEYS)}"` : string());
  const value = (depth) =>
    [
      () => pick(ATOMS),
      string,
      () => `[${some(() => value(depth - 1)).join(pick([",", " ,\n\t"]))}]`,
      () => `{${some(() => `${key()}${pick([":", " : "])}${value(depth - 1)}`)}}`,
    ][below(depth > 0 ? 4 : 2)]();
  return Array.from({ length: 150 }, () => value(4));
}

/** Runs on both sides. It shows what JSON would hide: -0, types, prototypes, key order and lone surrogates. */
function spell(value) {
  if (typeof value === "string") return `"${value.split("").map((unit) => unit.charCodeAt(0))}"`;
  if (typeof value !== "object" || !value) return Object.is(value, -0) ? "-0" : `${typeof value} ${value}`;
  const kind = [Object.prototype, Array.prototype].indexOf(Object.getPrototypeOf(value));
  return `${kind}{${Object.keys(value).map((key) => `${spell(key)}:${spell(value[key])}`)}}`;
}

for (const seed of [1, 2, 3]) {
  const texts = generate(seed);

  test(`a reply equals JSON.parse of its text (seed ${seed})`, async () => {
    const code = `${spell}; return (await codemode.parse({ texts: input })).map(spell)`;
    const result = texts.map((text) => spell(JSON.parse(JSON.stringify(JSON.parse(text)))));
    assert.deepEqual(await jar.execute({ code, input: texts }), { stdout: "", result });
  });

  // A host tool's reply is written by JSON.stringify, so duplicate keys and -0 can only come as raw input.
  test(`raw input equals JSON.parse of its text (seed ${seed})`, async () => {
    const code = JSON.stringify(`${spell}; return input.map(spell)`);
    const params = `{"name":"code_execute","arguments":{"code":${code},"input":[${texts}]}}`;
    const reply = await jar.messageText(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`);
    const result = texts.map((text) => spell(JSON.parse(text)));
    assert.deepEqual(JSON.parse(JSON.parse(reply).result.content[0].text), { stdout: "", result });
  });
}
