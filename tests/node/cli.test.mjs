// The `belljar` command. What `serve` and `stdio` say on the wire is tested in tests/mcp.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertFailure } from "../support/jars.mjs";
import {
  callOnce,
  ENDLESS_LOOP,
  failWith,
  guest,
  HELLO,
  HELLO_OUTCOME,
  print,
  query,
  WITH_IMPORTS,
} from "../support/modules.mjs";
import { EXAMPLE_AGENT, RUST_STOCK, scratchFile } from "../support/paths.mjs";
import { belljar, CLI, serve, startNode } from "../support/processes.mjs";
import { STOCK_OUTCOME, withMain } from "../support/programs.mjs";

const SHOP = ["--tools", "examples/tools.mjs"];
const hello = scratchFile("hello.wasm", HELLO);
const json = (value) => scratchFile("file.json", JSON.stringify(value));

async function run(args, options) {
  const { code, stdout, stderr } = await belljar(["run", ...args], options);
  assert.equal(stderr, "");
  const outcome = JSON.parse(stdout);
  assert.equal(code, outcome.error ? 1 : 0);
  return outcome;
}

describe("usage", { concurrency: 2 }, () => {
  for (const [args, expected] of [
    [["--help"], /serve.*stdio.*run FILE.*check FILE.*--tools/s],
    [["serve", "--help"], /--port.*--host/s],
    [["run", "-h"], /--input.*--language.*--manifest/s],
    [["--version"], /^\d+\.\d+\.\d+\n$/],
  ]) {
    test(args.join(" "), async () => {
      const { code, stdout } = await belljar(args);
      assert.equal(code, 0);
      assert.match(stdout, expected);
    });
  }

  for (const [name, args, fault] of [
    ["no command", [], /Usage/],
    ["an unknown command", ["fly"], /fly/],
    ["an unknown flag", ["run", hello, "--fast"], /--fast/],
    ["another command's flag", ["run", hello, "--port", "1"], /--port/],
    ["no file", ["run"], /FILE/],
    ["a missing file", ["check", "missing.wasm"], /missing\.wasm/],
    ["input that is not JSON", ["run", hello, "--input", "{"], /--input/],
    ["an unknown language", ["run", hello, "--language", "python"], /python/],
    ["a manifest that is a list", ["run", hello, "--manifest", json(["stock"])], /--manifest/],
    ["a missing tools file", ["run", hello, "--tools", "missing.mjs"], /missing\.mjs/],
    ["a misspelt key in the config", ["stdio", "--config", json({ alow: [] })], /alow/],
    ["an unknown mode", ["stdio", "--unmatched", "always"], /always/],
    ["a timeout in words", ["stdio", "--timeout-ms", "soon"], /--timeout-ms/],
    ["a port out of range", ["serve", "--port", "70000"], /--port/],
  ]) {
    test(`${name} exits with 2`, async () => {
      const { code, stdout, stderr } = await belljar(args);
      assert.deepEqual([code, stdout], [2, ""]);
      assert.match(stderr, fault);
      assert.doesNotMatch(stderr, /^\s+at /m);
    });
  }
});

describe("run", { concurrency: 2 }, () => {
  test("the AssemblyScript example", async () => {
    assert.deepEqual(await run(["examples/stock.ts", ...SHOP]), STOCK_OUTCOME);
  });

  test("the example agent, as its README starts it", async () => {
    const { result } = await run([EXAMPLE_AGENT, "--manifest", "examples/agent/manifest.json", ...SHOP]);
    assert.deepEqual(result.outcome, { stdout: "", result: { left: 12 } });
  });

  test("source on standard input, with a result that is whole and keeps its digits", async () => {
    const stdin = withMain('run.finish([run.input, Json.string("x".repeat(500_000))]);');
    const { stdout } = await belljar(["run", "-", "--input", "12345678901234567890"], { stdin });
    assert.ok(
      stdout === `{"stdout":"","result":[12345678901234567890,"${"x".repeat(500_000)}"]}\n`,
      stdout.slice(0, 99),
    );
  });

  test("a module on standard input, as bytes or as base64", async () => {
    assert.deepEqual(await run(["-"], { stdin: HELLO }), HELLO_OUTCOME);
    assert.deepEqual(await run(["-", "--language", "wasm"], { stdin: `${HELLO.toString("base64")}\n` }), HELLO_OUTCOME);
  });

  test("--manifest narrows", async () => {
    const args = [RUST_STOCK, ...SHOP, "--input", '{"skus":["tea"]}', "--manifest"];
    assert.deepEqual((await run([...args, json({ name: "x", calls: ["stock"] })])).result, { total: 12 });
    assertFailure(await run([...args, json({ name: "x", calls: [] })]), "permission_denied", /stock/);
    assertFailure(await run([...args, json({ name: "x" })]), "invalid_arguments", /manifest.*calls/);
  });

  test("--timeout-ms", async () => {
    const outcome = await run(["-", "--timeout-ms", "100"], { stdin: guest([print("so far"), ENDLESS_LOOP]) });
    assertFailure(outcome, "timeout", /timeoutMs \(100\)/);
    assert.equal(outcome.stdout, "so far");
  });

  for (const [name, flags, status] of [
    ["no rule", [], "refused"],
    ["--allow, twice", ["--allow", "re*", "--allow", "other"], "ok"],
    ["--deny over the config's allow", ["--config", json({ allow: ["*"] }), "--deny", "restock"], "refused"],
    ["the config's deny over --allow", ["--config", json({ deny: ["*"] }), "--deny", "x", "--allow", "*"], "refused"],
  ]) {
    test(`a write is ${status} with ${name}`, async () => {
      const stdin = guest([query(1, "restock", { sku: "tea", count: 1 })], [failWith(1)]);
      assert.deepEqual((await run(["-", ...SHOP, ...flags], { stdin })).calls, [{ name: "restock", status }]);
    });
  }

  test("Ctrl-C prints a cancelled outcome, and a tool's log stays out of it", async () => {
    const file = scratchFile("hang.wasm", callOnce("hang", { tag: "it" }));
    const { stderr, stop } = startNode([CLI, "run", file, "--tools", "tests/support/shop-tools.mjs"]);
    await stderr.until(/called it/);
    const { code, stdout } = await stop("SIGINT");
    assert.equal(code, 1);
    assertFailure(JSON.parse(stdout), "cancelled", /./);
  });
});

describe("check", { concurrency: 2 }, () => {
  for (const [name, file, exit, verdict] of [
    ["the Rust example", RUST_STOCK, 0, /admitted/],
    ["a module with imports", scratchFile("a.wasm", WITH_IMPORTS), 1, /not allowed: env\.readFile/],
    ["an empty file", scratchFile("a.wasm", ""), 1, /refused/],
  ]) {
    test(`${name} exits with ${exit}`, async () => {
      const { code, stdout } = await belljar(["check", file]);
      assert.equal(code, exit);
      assert.match(stdout, verdict);
    });
  }
});

test("serve binds loopback, says when its port is taken, and stops cleanly", async (t) => {
  const server = await serve();
  t.after(() => server.stop());
  const { hostname, port } = new URL(server.url);
  assert.equal(hostname, "127.0.0.1");
  assert.equal((await fetch(new URL("/health", server.url))).status, 200);
  const second = await belljar(["serve", "--port", port]);
  assert.equal(second.code, 1);
  assert.match(second.stderr, /--port/);
  assert.equal((await server.stop()).code, 0);
});
