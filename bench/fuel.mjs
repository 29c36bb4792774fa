// How much fuel different kinds of code burn in a millisecond, from which the engines' rates are chosen.
import { createBelljar } from "belljar";

const PROGRAMS = {
  "JavaScript: arithmetic": "let s = 0; for (let i = 0; i < 5e6; i++) s = (s + i * 3) % 1000003; return s;",
  "JavaScript: objects": "const a = []; for (let i = 0; i < 1e6; i++) a[i % 999] = { i, s: 'k' + i }; return a.length;",
  "JavaScript: sort": "return Array.from({ length: 2e5 }, Math.random).sort((a, b) => a - b).length;",
  "JavaScript: regex": "return /^(a+)+$/.test('a'.repeat(23) + 'b');",
  "AssemblyScript: arithmetic": `export function main(run: Run): void {
    let s = 0; for (let i = 0; i < 50_000_000; i++) s = (s + i * 3) % 1000003; run.finish(s); }`,
};

const jar = await createBelljar({ isolation: "inline", limits: { timeoutMs: 60_000 } });
const table = {};
for (const [name, code] of Object.entries(PROGRAMS)) {
  const rates = [];
  for (let round = 0; round < 5; round++) {
    const params = { name: "code_execute", arguments: { code } };
    const { result } = await jar.message({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    if (result.isError) throw new Error(result.content[0].text);
    rates.push(result._meta["belljar/run"].fuel / result._meta["belljar/run"].ms);
  }
  table[name] = { "million units a ms": Number((rates.sort((a, b) => a - b)[2] / 1e6).toPrecision(2)) };
}
console.table(table);
