// A small shop, and tables of programs to run against it.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createBelljar } from "belljar";
import { assertFailure, readOnly } from "../support/jars.mjs";

export const ISOLATIONS = ["worker", "inline"];

export const SHOP = {
  "shop.count": readOnly(() => 3),
  "shop.echo": readOnly((args) => args),
  "shop.pay": readOnly(() => {
    throw new Error("till closed");
  }),
  "shop.silent": readOnly(() => new Promise(() => {})),
  "shop.refund": { execute: () => "refunded" },
};

/** In a Worker the limit is by the clock, and a busy machine is several times slower. */
const PATIENT = { timeoutMs: 30_000 };

/** The default limits, counted in fuel, which no other process can use up. */
export const BY_FUEL = { isolation: "inline", limits: {} };

/** A jar for all the tests of a file. */
export async function sharedJar(options) {
  const jar = await createBelljar({ tools: SHOP, limits: PATIENT, ...options });
  after(() => jar.close());
  return jar;
}

export const titleOf = (code) => JSON.stringify(code).slice(1, -1).slice(0, 120) || "(empty)";

/** Each row is a program, its result and its output. */
export function testResults(jar, rows, input) {
  for (const [code, result, stdout = ""] of rows) {
    test(titleOf(code), async () => assert.deepEqual(await jar.execute({ code, input }), { stdout, result }));
  }
}

/** Each row is a program, its error's code, a pattern for its message, and some of its `errorDetails`. */
export function testFailures(jar, rows) {
  for (const [code, error, message, details = {}] of rows) {
    test(`${error}: ${titleOf(code)}`, async () => {
      const outcome = await jar.execute({ code });
      assertFailure(outcome, error, message);
      assert.deepEqual(outcome.errorDetails, { ...outcome.errorDetails, ...details });
    });
  }
}

/** The MCP result of a program, which has its `_meta`, and its text with no number rounded. */
export async function overMcp(jar, code) {
  const params = { name: "code_execute", arguments: { code } };
  const { result } = await jar.message({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  return { text: result.content[0].text, meta: result._meta["belljar/run"] };
}
