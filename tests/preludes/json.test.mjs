// Each prelude reads what serde_json reads, and writes text in which serde_json reads the same again.
import assert from "node:assert/strict";
import { test } from "node:test";
import { frame, Guest } from "../compiler/guest.mjs";
import { recordingServer } from "../gateway/config-support.mjs";
import { openJar } from "../support/jars.mjs";
import { compileAll } from "../support/programs.mjs";
import { documents } from "./documents.mjs";
import { asBits, assertAgrees, fromBits, ORACLE, revise, serdeReads, withStandIns } from "./serde.mjs";

const SEEDS = Array.from({ length: Number(process.env.JSON_SEEDS ?? 3) }, (_, index) => index + 1);
const REPLY = 4;

const casesOf = (seed) =>
  documents(seed, 24).map((text, index) => ({
    text,
    read: serdeReads(text),
    name: `document ${index} of seed ${seed}`,
  }));
const batches = SEEDS.map(casesOf);

/** JavaScript has BigInts only beyond the safe integers, and lists the keys that are array indices first. */
const AS_JAVASCRIPT = {
  integer: (digits) => (Number.isSafeInteger(Number(digits)) ? asBits(digits) : undefined),
  object: (members) => [
    "object",
    Object.values(Object.fromEntries(members.map((member) => [String.fromCharCode(...member[0]), member]))),
  ],
};

/** JSON.stringify writes -0 as 0, and a whole number below 1e21 with no exponent. */
function asStringified(bits) {
  const text = JSON.stringify(fromBits(bits));
  return /^-?\d+$/.test(text) && BigInt(text) >= -(2n ** 63n) && BigInt(text) < 2n ** 64n
    ? ["integer", text]
    : undefined;
}

/** Runs in the guest. Anything but a plain array or object of plain members is a kind that the oracle never gives. */
function describe(value) {
  const units = (text) => text.split("").map((unit) => unit.charCodeAt(0));
  if (typeof value === "string") return ["string", units(value)];
  if (typeof value === "bigint" && value >= -(2n ** 63n) && value < 2n ** 64n) return ["integer", String(value)];
  if (typeof value === "bigint" || typeof value === "number") return asBits(value);
  if (value === null || typeof value === "boolean") return ["literal", value];
  if (Object.getPrototypeOf(value) === Array.prototype) return ["array", value.map(describe)];
  if (Object.getPrototypeOf(value) !== Object.prototype) return ["an object with another prototype", null];
  const member = (key) => {
    // A key that is spelled anew must find the member too.
    const found = Object.getOwnPropertyDescriptor(value, String.fromCharCode(...units(key)));
    const isPlain = found?.writable && found.enumerable && found.configurable;
    return [units(key), isPlain ? describe(found.value) : ["an odd member", null]];
  };
  return ["object", Reflect.ownKeys(value).map(member)];
}

/** Runs in the guest. Records may share their layout, so a change to one must not show in the others. */
function disturb(records) {
  for (const [index, record] of records.entries()) {
    if (index % 4 === 1) delete record[Object.keys(record)[0]];
    if (index % 4 === 2) record.added = null;
  }
  return records;
}

function disturbed([, records]) {
  const added = [[..."added"].map((letter) => letter.charCodeAt(0)), ["literal", null]];
  const change = (members, index) => [members, members.slice(1), [...members, added], members][index % 4];
  return ["array", records.map(([, members], index) => ["object", change(members, index)])];
}

const IN_GUEST = `const asBits = ${asBits}; const describe = ${describe}; const disturb = ${disturb};`;

/** A service whose replies and requests are raw text, which a host tool's are not. */
async function openService(t, cases) {
  const { origin, requests } = await recordingServer(t, ({ method, url }) =>
    method === "GET" ? { body: cases[url.slice(1)].text } : {},
  );
  const requestBody = { required: true, content: { "application/json": {} } };
  const paths = { "/{index}": { get: { operationId: "read" }, put: { operationId: "write", requestBody } } };
  const jar = await openJar(t, {
    openapi: { service: { spec: { openapi: "3.1.0", servers: [{ url: origin }], paths } } },
    allow: ["service.write"],
    limits: { resultChars: 50_000_000, timeoutMs: 120_000, runTimeoutMs: 300_000 },
  });
  /** The text of the outcome. */
  const run = async (code, inputText) => {
    const params = `{"name":"code_execute","arguments":{"code":${JSON.stringify(code)},"input":${inputText}}}`;
    const { result } = JSON.parse(
      await jar.messageText(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`),
    );
    assert.ok(!result.isError, result.content[0].text);
    return result.content[0].text;
  };
  return { run, written: () => requests.filter(({ method }) => method === "PUT").map(({ body }) => body) };
}

for (const [batch, cases] of batches.entries()) {
  const inputText = `[${cases.map(({ text }) => text)}]`;
  const expected = cases.map(({ read }) => revise(read, AS_JAVASCRIPT));

  test(`JavaScript reads input and replies as serde_json does (seed ${SEEDS[batch]})`, async (t) => {
    const { run } = await openService(t, cases);
    const code = `${IN_GUEST}
      const replies = [];
      for (const index of input.keys()) replies.push(await codemode.read({ index: String(index) }));
      const changed = replies.map((it) => (Array.isArray(it) && typeof it[0] === "object" ? disturb(it) : it));
      return JSON.stringify([input.map(describe), changed.map(describe)]);`;
    const [input, replies] = JSON.parse(JSON.parse(await run(code, inputText)).result);
    for (const [index, { name }] of cases.entries()) {
      const isRecords = expected[index][0] === "array" && expected[index][1][0]?.[0] === "object";
      assertAgrees(revise(input[index]), expected[index], `${name}, as input`);
      assertAgrees(
        revise(replies[index]),
        isRecords ? disturbed(expected[index]) : expected[index],
        `${name}, as a reply`,
      );
    }
  });

  test(`JavaScript writes arguments and results that serde_json reads back (seed ${SEEDS[batch]})`, async (t) => {
    const { run, written } = await openService(t, cases);
    const code = "for (const body of input) await codemode.write({ index: '0', body }); return input;";
    const [, [, [, [, results]]]] = serdeReads(await run(code, inputText));
    for (const [index, { name, read }] of cases.entries()) {
      const again = revise(read, { object: AS_JAVASCRIPT.object, bits: asStringified });
      assertAgrees(serdeReads(written()[index]), again, `${name}, as an argument`);
      assertAgrees(results[index], again, `${name}, as the result`);
    }
  });
}

const DESCRIBE_IN_ASSEMBLYSCRIPT = `
function units(text: string): Json {
  const list = Json.array();
  for (let i = 0; i < text.length; i++) list.push(text.charCodeAt(i));
  return list;
}

function describe(value: Json): Json {
  const node = Json.array();
  const content = Json.array();
  if (value.isNumber) return node.push("bits").push(reinterpret<u64>(value.num).toString());
  if (value.isString) return node.push("string").push(units(value.str));
  if (!value.isArray && !value.isObject) return node.push("literal").push(value);
  const keys = value.keys;
  for (let i = 0; i < value.length; i++) {
    content.push(value.isArray ? describe(value.at(i)) : Json.array().push(units(keys[i])).push(describe(value.get(keys[i]))));
  }
  return node.push(value.isArray ? "array" : "object").push(content);
}

export function main(run: Run): void {
  if (run.start) run.query("id", "read", run.input);
  else run.finish(Json.object().set("input", describe(run.input)).set("reply", describe(run.output)).set("written", run.output));
}`;

/** Gives the module the text as its input and as a reply. It describes both, and writes the reply back. */
function assertModuleAgrees(module, { name, read }, text, changes) {
  const guest = new Guest(module);
  const [call] = guest.start(null, { inputText: text }).calls;
  const { result, resultText } = guest.send(frame(REPLY, call.id, text));
  assertAgrees(revise(result.input), revise(read, changes), `${name}, as input`);
  assertAgrees(revise(result.reply), revise(read, changes), `${name}, as a reply`);
  const written = resultText.slice(resultText.indexOf(',"written":') + ',"written":'.length, -1);
  assertAgrees(serdeReads(written), read, `${name}, written back`);
}

test("AssemblyScript reads and writes as serde_json does", async () => {
  const module = new WebAssembly.Module((await compileAll(DESCRIBE_IN_ASSEMBLYSCRIPT))[0]);
  for (const one of batches.flat()) assertModuleAgrees(module, one, one.text, { integer: asBits });
});

test("the Rust library reads and writes as serde_json does", () => {
  for (const one of batches[0]) assertModuleAgrees(ORACLE, one, withStandIns(one.text));
});
