// Names and schemas as declarations.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFailure, openJar, readOnly } from "../support/jars.mjs";
import { listed, namingServer } from "./config-support.mjs";
import { complaints } from "./types-support.mjs";

const CLASHING = ["stock-level", "stock.level", "stock_level"];
const ODD = [
  "switch",
  "new",
  "export",
  "then",
  "constructor",
  "__proto__",
  "toString",
  "2fa",
  "a b",
  "价格",
  "库存",
  "$",
];

async function declaredPaths(jar) {
  const { tools } = await jar.search({ limit: 1000 });
  return Object.fromEntries(tools.map((it) => [it.name, it.declaration.match(/(codemode\.[\w$.]+)\(args/)[1]]));
}

test("any name compiles, and is callable exactly as declared", async (t) => {
  const names = [...CLASHING, ...ODD];
  const { url } = await namingServer(
    t,
    names.map((name) => listed(name)),
  );
  const servers = ["default", "my-shop", "my_shop", "callTool", "new"];
  const hostNames = [
    "default",
    "delete",
    "listTools",
    "then",
    "name",
    "default.length",
    "default.name",
    "default.call",
  ];
  const jar = await openJar(t, {
    mcpServers: Object.fromEntries(servers.map((server) => [server, { url }])),
    tools: Object.fromEntries(hostNames.map((name) => [name, readOnly(() => name)])),
  });
  const paths = await declaredPaths(jar);
  const expected = [
    ...hostNames.map((name) => [name, name]),
    ...servers.flatMap((server) => names.map((name) => [`${server}.${name}`, name])),
  ];
  assert.equal(new Set(Object.values(paths)).size, expected.length);
  const calls = expected.map(([name]) => `await ${paths[name]}({})`);
  assert.deepEqual(await jar.execute({ code: `return [${calls}]` }), {
    stdout: "",
    result: expected.map(([, reply]) => reply),
  });
  assert.deepEqual(await complaints(await jar.declarations(), calls), []);
});

test("clashing names keep their paths in any order, and rules follow the original", async (t) => {
  const open = async (names) => {
    const { url } = await namingServer(
      t,
      names.map((name) => listed(name)),
    );
    return openJar(t, { mcpServers: { shop: { url } }, deny: ["shop.stock-level"] });
  };
  const [jar, reversed] = [await open(CLASHING), await open([...CLASHING].reverse())];
  const paths = await declaredPaths(jar);
  assert.deepEqual(await declaredPaths(reversed), paths);
  const call = (name) => jar.execute({ code: `return ${paths[`shop.${name}`]}({})` });
  assertFailure(await call("stock-level"), "permission_denied", /shop\.stock-level/);
  for (const name of CLASHING.slice(1)) assert.equal((await call(name)).result, name);
});

const [string, number] = [{ type: "string" }, { type: "number" }];
const record = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const ref = (name) => ({ $ref: `#/$defs/${name}` });
const crate = (tag) => ({
  Crate: { type: "object", properties: { tag, inside: { type: "array", items: ref("Crate") } } },
});

/** A schema, values that it accepts, values that it rejects, and its definitions. */
const SCHEMAS = [
  [ref("Crate"), [{ tag: "a", inside: [{ inside: [{ tag: "b" }] }] }], [{ inside: [{ tag: 1 }] }], crate(string)],
  [ref("Crate"), [{ inside: [{ tag: 1 }] }], [{ tag: "a" }], crate(number)],
  [{ ...ref("Code"), nullable: true }, ["a", null], [1], { Code: string }],
  [{ anyOf: [ref("Code"), { type: "null" }] }, ["a", null], [1], { Code: string }],
  [{ type: ["string", "null"] }, ["a", null], [1]],
  [
    { enum: ['5" nail', "two\nlines", "\\", "\u2028"], description: "Tidies logs/*/old nightly" },
    ['5" nail', "two\nlines", "\\", "\u2028"],
    ["5 nail"],
  ],
  [{ const: -1.5 }, [-1.5], [1.5]],
  [
    { oneOf: [record({ kind: { const: "a" }, n: number }), record({ kind: { const: "b" }, s: string })] },
    [
      { kind: "a", n: 1 },
      { kind: "b", s: "" },
    ],
    [{ kind: "a", s: "" }],
  ],
  [{ allOf: [record({ a: string }), record({ b: number })] }, [{ a: "", b: 1 }], [{ a: "" }]],
  [
    { type: "array", prefixItems: [string, number], items: false, minItems: 1 },
    [["a"], ["a", 1]],
    [[], [1], ["a", 1, 2]],
  ],
  [{ type: "array", items: [string], additionalItems: number }, [["a", 1, 2]], [["a", "b"]]],
  [{ type: "array", items: { type: ["string", "integer"] } }, [["a", 1]], ["a", [true]]],
  [{ type: "object", additionalProperties: number }, [{}, { any: 1 }], [{ any: "a" }]],
  [{ ...record({ "a-b": string }), additionalProperties: number }, [{ "a-b": "", more: 1 }], [{ more: 1 }]],
  [{ type: "object", properties: { constructor: string } }, [{}, { constructor: "a" }], [{ constructor: 1 }]],
  [
    ref("Json"),
    [1, [[1]], { a: [{ b: 1 }] }],
    [["a"]],
    {
      Json: {
        anyOf: [number, { type: "array", items: ref("Json") }, { type: "object", additionalProperties: ref("Json") }],
      },
    },
  ],
  [ref("A"), [1], [], { A: ref("B"), B: ref("A") }],
  [ref("Missing"), [1, "a"], []],
  [true, [null, {}], []],
];

test("types and argument checks accept what a schema accepts, and reject the rest", async (t) => {
  const tools = { empty: { ...readOnly(() => 1), description: "a */ b", inputSchema: record({ v: { enum: [] } }) } };
  const [good, bad] = [[], []];
  for (const [index, [v, accepted, rejected, $defs]] of SCHEMAS.entries()) {
    const schema = { ...record({ v }), $defs };
    tools[`t${index}`] = { ...readOnly((args) => args), inputSchema: schema, outputSchema: schema };
    const call = (value) => `await codemode.t${index}({ v: ${JSON.stringify(value).replace("\u2028", "\\u2028")} });`;
    good.push(...accepted.map(call));
    bad.push(...rejected.map(call));
  }
  const jar = await openJar(t, { tools });
  const declarations = await jar.declarations();
  assert.match(declarations, /v: never/);
  assert.match(declarations, /\/\*\* Tidies logs\/\*\\\/old nightly \*\//);
  const typed = "const tag: string | undefined = (await codemode.t0({ v: {} })).v.inside?.[0].tag;";
  const found = await complaints(declarations, [...good, typed, ...bad]);
  assert.deepEqual([...new Set(found.map(({ line, message }) => line ?? message))], bad);

  assert.deepEqual(await jar.execute({ code: `${good.join("\n")} return 1` }), { stdout: "", result: 1 });
  for (const code of bad) assertFailure(await jar.execute({ code }), "invalid_arguments", /: v\b/);
});

test("a shape is learned from replies and marked, and holds no value", async (t) => {
  const replies = [
    { id: 48151623, owner: "Wilhelmina", seen: { "wil@shop.test": true } },
    { id: 42424242, owner: null, seen: {}, tags: ["confidential"] },
  ];
  const jar = await openJar(t, { tools: { "shop.order": readOnly(() => replies.shift()) } });
  assert.match(await jar.declarations(), /no output schema/);
  await jar.execute({ code: "await codemode.shop.order(); await codemode.shop.order();" });
  const declarations = await jar.declarations();
  const shape = "{ id: number; owner: null | string; seen: { [key: string]: boolean }; tags?: string[] } /* observed";
  assert.ok(declarations.includes(shape), declarations);
  assert.doesNotMatch(declarations, /4815|4242|Wilhelmina|wil@|confidential/);
  assert.equal((await jar.status()).typed, 0);
});
