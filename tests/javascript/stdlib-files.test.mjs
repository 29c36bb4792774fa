// CSV, YAML and XML, as people save them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFailure, readOnly } from "../support/jars.mjs";
import { seeded } from "./globals-oracle.mjs";
import { BY_FUEL, sharedJar, testResults, titleOf } from "./table.mjs";

const jar = await sharedJar();

/** Each row is a file, as text or bytes, and its value or a pattern for its error. */
function testFiles(format, rows) {
  for (const [file, expected] of rows) {
    test(`${format}: ${titleOf(String(file))}`, async () => {
      const code = `${format}.parse(typeof input === "string" ? input : new Uint8Array(input))`;
      const outcome = await jar.execute({ code, input: typeof file === "string" ? file : [...file] });
      if (expected instanceof RegExp) assertFailure(outcome, "exception", expected);
      else assert.deepEqual(outcome, { stdout: "", result: expected });
    });
  }
}

const TABLE = [
  { name: "Müller, Ann", cents: "12" },
  { name: 'Say "hi"', cents: "-3" },
];
const CLEAN = 'name,cents\n"Müller, Ann",12\n"Say ""hi""",-3\n';
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");

testFiles("CSV", [
  ...[
    CLEAN,
    CLEAN.trim(),
    `\ufeff${CLEAN}`,
    CLEAN.replaceAll("\n", "\r\n"),
    CLEAN.replaceAll("\n", "\r"),
    CLEAN.replaceAll("\n", ",\n"),
    `\n${CLEAN.replace("12\n", "12\n\n  \n,\n")},\n\n`,
    CLEAN.replace("name,cents", "name , cents "),
    `sep=,\r\n${CLEAN}`,
    'name;cents\nMüller, Ann;12\n"Say ""hi""";-3',
    'name\tcents\nMüller, Ann\t12\nSay "hi"\t-3',
    '"name", "cents"\n"Müller, Ann", "12"\n"Say ""hi""", "-3"\n',
    Buffer.from(CLEAN),
    utf16(CLEAN),
  ].map((file) => [file, TABLE]),
  ["", []],
  ["a,b\n", []],
  ['"a;b;c",d\n1,2', [{ "a;b;c": "1", d: "2" }]],
  [",a,a,a_3\n1,2,3,4", [{ column_1: "1", a: "2", a_4: "3", a_3: "4" }]],
  ["__proto__,2,1\na,b,c", [JSON.parse('{ "__proto__": "a", "2": "b", "1": "c" }')]],
  ['a,b\n"x\ny",1\n2,"open\n3,4\n', /CSV line 4: a quote is never closed/],
  ['a,b\r\n1,"open\r\n2,"closed"\r\n', /CSV line 2: a quote is never closed/],
  ["a,b\n1,2\n\n3,4,5\n", /CSV line 4: the row has 3 cells, and the header has 2/],
  ["a,b\n1\n", /CSV line 2: the row has 1 cell, and/],
  ["Sales, March\n\nid,name,cents\n1,a,2", /CSV line 3: .*title above the header/],
  [Buffer.from("a\nMüller", "latin1"), /CSV line 2: the bytes are not valid UTF-8.*windows-1252/],
  [utf16(CLEAN).toString(), /UTF-16/],
  [`\`\`\`csv\n${CLEAN}\`\`\``, /CSV line 2/],
]);

testFiles("YAML", [
  ["\ufeff---\r\na: 1\r\nb: |\r\n  x\r\n  y\r\n", { a: 1, b: "x\ny\n" }],
  ["on: push\nday: 2026-01-02\nzip: '007'\nnone: ~", { on: "push", day: "2026-01-02", zip: "007", none: null }],
  ["a: &a { x: 1 }\nb: &b { y: 2 }\nc: { <<: [*a, *b] }", { a: { x: 1 }, b: { y: 2 }, c: { x: 1, y: 2 } }],
  ["id: 9007199254740993", { id: 9007199254740993n }],
  [utf16("é: 1"), { é: 1 }],
  ["# nothing\n", null],
  ["a: 1\n---\n", { a: 1 }],
  ["a: 1\n---\nb: 2", /2 documents.*parseAll/],
  ["a: 1\nb:\n\tc: 2", /YAML line 3: tab/],
  ["a: 1\nb: 2\na: 3", /YAML line 3: duplicated/],
  ["a: 1\nb: *none", /YAML line 2/],
]);

testFiles("XML", [
  [
    '\ufeff\n<?xml version="1.0"?>\r\n<!DOCTYPE a><!-- c --><a>\r\n <b>1</b>\r\n <c/>\r\n</a>\r\n',
    { a: { b: "1", c: "" } },
  ],
  [
    "<a:b xmlns:a=\"u\" c='&lt;'>x &#233;&#x1F600;&nbsp;y</a:b>",
    { "a:b": { "@xmlns:a": "u", "@c": "<", "#text": "x é😀\u00a0y" } },
  ],
  ["<a>\n <![CDATA[ x\r\n]]>\n</a>", { a: " x\n" }],
  ["<a><b>1</b><c>2</c><b>3</b></a>", { a: { b: ["1", "3"], c: "2" } }],
  ["<__proto__><x/></__proto__>", JSON.parse('{ "__proto__": { "x": "" } }')],
  [Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>', "latin1"), { a: "é" }],
  [utf16('<?xml version="1.0" encoding="UTF-16"?><a>é</a>'), { a: "é" }],
  ["<a>\n<b>\n</a>", /XML line 3: .*b/],
  ["<a>\n<b>x</b>\n<c>", /XML line 3: <c> is never closed/],
  ["<a>\nR & D</a>", /XML line 2/],
  ['<a>\n\n<b c="1" c="2"/></a>', /XML line 3/],
  ['<!DOCTYPE a [<!ENTITY x SYSTEM "file:///x">]>\n<a>&x;</a>', /XML line 2: .*entity/],
  ["Not found", /XML line 1: there is text outside/],
  ["", /no element/],
]);

testResults(jar, [
  [`CSV.parse("a|b\\n1", { header: false, delimiter: "|" })`, [["a", "b"], ["1"]]],
  [`CSV.rows("a\\n1\\n2").map((row) => row.a).toArray()`, ["1", "2"]],
  [
    `CSV.stringify([{ a: 1n, b: null }, { c: new Date(0), a: [1, 2] }])`,
    'a,b,c\n1,,\n"[1,2]",,1970-01-01T00:00:00.000Z\n',
  ],
  [
    `CSV.stringify([["=1+1", "@a", "-5", "+1 (555) 0100", "-1e-7", "-cmd"]])`,
    "'=1+1,'@a,-5,+1 (555) 0100,-1e-7,'-cmd\n",
  ],
  [`CSV.stringify([["=1", "a;b"]], { escapeFormulas: false, delimiter: ";" })`, '=1;"a;b"\n'],
  [
    `YAML.stringify({ a: ["no", "1", 2n ** 60n], b: undefined, c: "x\\ny" })`,
    "a:\n  - 'no'\n  - '1'\n  - 1152921504606846976\nc: |-\n  x\n  y\n",
  ],
  [`YAML.parseAll("1\\n---\\n2")`, [1, 2]],
]);

test("what CSV.stringify writes is read back, across the pieces of a large file", async () => {
  const { below, pick } = seeded(7);
  const cell = () => Array.from({ length: below(9) }, () => pick([...'ab ,;\t"\r\né😀'])).join("");
  const rows = Array.from({ length: 30_000 }, () => ({ a: cell(), b: cell(), c: cell() }));
  rows[9000].b = "long\n".repeat(200_000);
  const code = `const text = CSV.stringify(input, { escapeFormulas: false });
    if (JSON.stringify(CSV.parse(text)) !== JSON.stringify(input)) return "differs";
    try { CSV.parse(text + "1,2") } catch (error) { return [error.message.split(":")[0], text.split(/\\r\\n?|\\n/).length] }`;
  const { result, error } = await jar.execute({ code, input: rows });
  assert.equal(result?.[0], `CSV line ${result?.[1]}`, error ?? result);
});

test("a reply of 10 MB is grouped and summed at the default limits", async () => {
  const line = (n) => `${1e6 + n},2026-01-${10 + (n % 19)},Zürich ${n % 3},"Müller, Ann ${n}",${n % 1000}.25`;
  const text = ["id,day,city,name,amount", ...Array.from({ length: 190_000 }, (_, n) => line(n))].join("\r\n");
  assert.ok(text.length > 1e7);
  const exporting = await sharedJar({ ...BY_FUEL, tools: { export: readOnly(() => text) } });
  for (const method of ["parse", "rows"]) {
    const code = `const sums = {};
      for (const row of CSV.${method}(await codemode.export())) sums[row.city] = (sums[row.city] ?? 0) + Number(row.amount);
      Object.values(sums).reduce((a, b) => a + b)`;
    assert.deepEqual(await exporting.execute({ code }), { stdout: "", result: 190_000 * 499.75 });
  }
});
