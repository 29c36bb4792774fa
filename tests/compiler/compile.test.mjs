import assert from "node:assert/strict";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { loadCompiler } from "./bundle.mjs";

// Node's figures leave out wasm memory, so note the compiler's as it loads.
const compilerMemories = [];
const { instantiate } = WebAssembly;
WebAssembly.instantiate = async (...args) => {
  const loaded = await instantiate(...args);
  const { exports } = loaded.instance ?? loaded;
  compilerMemories.push(...Object.values(exports).filter((value) => value instanceof WebAssembly.Memory));
  return loaded;
};
const { compileAssemblyScript, compileError, runMain, warmUp, withMain } = await import("./programs.mjs");
const { RECURSIVE_GENERIC } = await import("../support/programs.mjs");
await warmUp();
WebAssembly.instantiate = instantiate;

const ORDINARY = withMain(`
  const totals = new Map<string, f64>().set("a", Math.sqrt(run.input.num));
  print(totals.keys().map<string>((key) => key.toUpperCase()).join());
  run.finish(Json.parse("{}").set("a", totals.get("a")));`);

test("an error shows the program's own line, without colours", async () => {
  const log = await compileError(withMain('const n: i32 = "text";'));
  assert.match(log, /^ERROR TS2322: .*const n: i32 = "text";.*code\.ts\(2,16\)$/s);
  assert.ok(!log.includes("\x1b"));
  assert.match(await compileError(withMain("const = ;")), /code\.ts\(2,/);
});

test("a value that is not JSON is explained at the program's line", async () => {
  assert.match(await compileError(withMain("run.finish({ a: 1 });")), /Json.*object literal.*code\.ts\(2,/s);
  assert.match(await compileError(withMain("run.finish(new Set<i32>());")), /Expected a Json.*code\.ts\(2,/s);
});

test("a missing or mistyped main is explained", async () => {
  for (const source of ["", "function main(run: Run): void {}"]) {
    const expected = "ERROR: code.ts exports no main. Write: export function main(run: Run): void { ... }";
    assert.equal(await compileError(source), expected);
  }
  for (const declaration of [
    "function main(): void {}",
    "function main(run: Json): void {}",
    "function main(run: Run): i32 { return 0; }",
    "function main<T>(run: Run): void {}",
    "const    main = 1;",
  ]) {
    const expected = "ERROR: main must be declared as: export function main(run: Run): void\n in code.ts(2,17)";
    assert.equal(await compileError(`\nexport ${declaration}`), expected);
  }
});

test("only the library can be imported", async () => {
  for (const path of ["fs", "../x", "/etc/x", "./package", "assemblyscript/std/assembly/map", "__proto__"]) {
    const log = await compileError(`import { x } from "${path}";\n${withMain("")}`);
    assert.match(log, /^ERROR TS6054: File '.*' not found\..*code\.ts\(1,/s, path);
  }
  const topLevel = 'import { isSpace } from "util/string";';
  assert.equal((await runMain("run.finish(isSpace(32));", { topLevel })).result, true);
});

test("features that admission refuses are compile errors", async () => {
  assert.match(await compileError(withMain("atomic.load<i32>(8);")), /'threads' is not enabled/);
  assert.match(await compileError(withMain("i8x16.relaxed_swizzle(i8x16.splat(0), i8x16.splat(0));")), /relaxed-simd/);
});

test("the log is bounded", async () => {
  const name = "x".repeat(5000);
  const log = await compileError(withMain(Array.from({ length: 40 }, (_, i) => `${name}${i}();`).join(" ")));
  assert.ok(log.length < 8200, `${log.length} characters`);
  assert.match(log, /code\.ts\(2,1\).*and 30 more errors$/s);
});

test("no program changes the next one's module", async () => {
  const expected = await (await loadCompiler()).compileAssemblyScript(ORDINARY);
  assert.ok(expected.module.length > 0);
  for (const odd of [
    withMain("print(1);", "@global function print(n: i32): void {}"),
    withMain("print(Math.sqrt(4));", "@global namespace NativeMath { export function extra(): void {} }"),
    withMain("new Mine().push(1);", "class Mine extends Array<i32> { push(n: i32): i32 { return 0; } }"),
    withMain("new Json(0);", "class Json { constructor(n: i32) {} }"),
    withMain("let a: A;", "type A = Map<A, A>;"),
    withMain("new Map<void, void>().set(1, 2); [run].sort();"),
    withMain("", 'import * as all from "array"; export * from "belljar/entry"; import "rt/index-stub";'),
    "class {{{ `${",
  ]) {
    await compileAssemblyScript(odd);
    assert.deepEqual(await compileAssemblyScript(ORDINARY), expected, odd);
  }
  for (const crash of [RECURSIVE_GENERIC, withMain(`${"(".repeat(50_000)}1${")".repeat(50_000)};`)]) {
    await assert.rejects(compileAssemblyScript(crash), RangeError);
    assert.deepEqual(await compileAssemblyScript(ORDINARY), expected);
  }
});

test("memory stays flat over 200 compiles", async () => {
  assert.ok(compilerMemories.length > 0);
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const compileMany = async (from, to) => {
    for (let i = from; i < to; i++) {
      const call = i % 4 === 0 ? `missing${i}()` : `helper${i}()`;
      const result = await compileAssemblyScript(
        withMain(`${call};`, `function helper${i}(): void { print("${i}"); }`),
      );
      assert.equal("error" in result, i % 4 === 0);
    }
    collectGarbage();
    return compilerMemories.reduce((sum, { buffer }) => sum + buffer.byteLength, process.memoryUsage().heapUsed);
  };
  const before = await compileMany(0, 20);
  const growth = (await compileMany(20, 220)) - before;
  assert.ok(growth < 8 << 20, `grew by ${growth} bytes`);
});
