// `search` and `declarations`.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { createBelljar } from "belljar";
import shop from "../../examples/tools.mjs";
import { assertFailure, openJar, readOnly } from "../support/jars.mjs";
import { inCheckout, scratchFolder } from "../support/paths.mjs";
import { runNode } from "../support/processes.mjs";

const tool = (rest) => ({ ...readOnly(() => {}), ...rest });
const node = { type: "object", properties: { children: { type: "array", items: { $ref: "#/$defs/node" } } } };
const jar = await createBelljar({
  tools: {
    ...shop,
    "get-weather": tool({ description: "Ends a comment */ early,\nover two lines." }),
    "3d": tool(),
    delete: tool(),
    new: tool(),
    listTools: tool(),
    tree: tool({ inputSchema: { $defs: { node }, $ref: "#/$defs/node" } }),
    paint: tool({
      inputSchema: {
        type: "object",
        properties: {
          "a-b": { enum: ['"red"', 1, null] },
          sizes: { type: "array", items: { anyOf: [{ type: "string" }, { type: "integer" }] } },
        },
        required: ["a-b"],
        additionalProperties: { type: "boolean" },
      },
    }),
  },
});
after(() => jar.close());

test("search puts the best match first, and says what can be called", async () => {
  for (const [query, name, callable] of [
    ["stock", "stock", true],
    ["how many are left", "stock", true],
    ["weather", "get-weather", true],
    ["restock", "restock", false],
  ]) {
    const [best] = (await jar.search({ query })).tools;
    assert.deepEqual([best.name, best.callable], [name, callable]);
    assert.ok(best.description && best.declaration.includes("codemode."));
  }
  assert.deepEqual(await jar.search({ query: "zebra" }), { tools: [] });
});

test("the declarations compile under tsc --strict, and catch mistakes", async () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "codemode.d.ts"), await jar.declarations());
  writeFileSync(
    join(cwd, "program.ts"),
    `async function program(): Promise<number> {
      const [sku]: string[] = await codemode.products();
      await codemode.tree({ children: [{ children: [] }] });
      await codemode.paint({ "a-b": null, sizes: ["s", 1] });
      await codemode.callTool("get-weather");
      // @ts-expect-error
      await codemode.stock({ sku: 7 });
      // @ts-expect-error
      await codemode.stock();
      return (await codemode.stock({ sku })).left;
    }`,
  );
  const tsc = [inCheckout("node_modules/typescript/bin/tsc"), "--strict", "--noEmit", "--lib", "es2015"];
  const { code, stdout } = await runNode([...tsc, "--typeRoots", cwd, "codemode.d.ts", "program.ts"], { cwd });
  assert.deepEqual([code, stdout], [0, ""]);
});

test("a long list of tools goes only to a program that may read it", async (t) => {
  const names = Array.from({ length: 1000 }, (_, n) => `shop${n % 10}.get_${n}`);
  const tools = Object.fromEntries(names.map((name) => [name, readOnly(() => name)]));
  const large = await openJar(t, { tools, isolation: "inline", keepJournals: true });
  const run = (code) => large.execute({ code });

  assert.equal((await run("return codemode.get_17()")).result, "shop7.get_17");
  const journal = await large.journal((await large.runs())[0].runId);
  assert.ok(JSON.stringify(journal).length < 5000);
  assert.equal((await large.replay(journal)).result, "shop7.get_17");

  assert.deepEqual((await run("return codemode.listTools()")).result, names);
  assert.equal((await run("return Object.keys(codemode.shop7).length")).result, 100);
  const hidden = 'return Object.keys((() => {})["con" + "structor"]("return code" + "mode")())';
  assertFailure(await run(hidden), "exception", /write codemode\.listTools\(\)/);
});

test("a program can walk and describe 10,000 tools within the default limits", async (t) => {
  const names = Array.from({ length: 10_000 }, (_, n) => (n % 2 ? `api.get_${n}` : `shop${n}.get_${n}`));
  const tools = Object.fromEntries(names.map((name) => [name, readOnly(() => name)]));
  const jar = await openJar(t, { tools, isolation: "inline" });
  const code = `
    const walked = Object.keys(codemode).flatMap((group) => Object.keys(codemode[group]));
    const declared = walked.filter((name) => codemode.describeTools(name).includes(name + "("));
    return [declared.length, codemode.describeTools().match(/codemode\\./g).length]`;
  assert.deepEqual(await jar.execute({ code }), { stdout: "", result: [10_000, 10_000] });
});
