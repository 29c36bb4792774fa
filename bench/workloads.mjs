// What every runner is given: tools, and programs that call them as `codemode.NAME(argument)`.
const customer = (id) => ({
  id,
  region: `r${id % 7}`,
  amount: (id * 37) % 1000,
  active: id % 3 === 0,
  name: `customer-${id}`,
});
const range = (length, item) => Array.from({ length }, (_, index) => item(index));

const pages = range(10, (page) => range(1000, (row) => customer(page * 1000 + row)));
/** So many records are just under 1,000,000 bytes as JSON. */
export const MEGABYTE_ROWS = 4950;
export const records = (count) =>
  range(count, (id) => ({ ...customer(id), tags: [`a${id % 5}`, `b${id % 11}`], note: "lorem ipsum ".repeat(8) }));
const megabyte = records(MEGABYTE_ROWS);

const totals = {};
for (const { region, amount } of pages.flat()) totals[region] = (totals[region] ?? 0) + amount;

export const tools = {
  echo: async (value) => value,
  page: async ({ n }) => pages[n],
  big: async () => megabyte,
};

/** The same, as belljar's `tools` option. */
export const readOnlyTools = Object.fromEntries(
  Object.entries(tools).map(([name, execute]) => [name, { execute, annotations: { readOnlyHint: true } }]),
);

export const workloads = {
  empty: { code: "return 1 + 1;", result: 2 },
  "calls-seq": {
    code: "let s = 0; for (let i = 0; i < 100; i++) s += (await codemode.echo({ i })).i; return s;",
    result: 4950,
  },
  "calls-par": {
    code: `const r = await Promise.all(Array.from({ length: 100 }, (_, i) => codemode.echo({ i })));
      return r.reduce((s, x) => s + x.i, 0);`,
    result: 4950,
  },
  aggregate: {
    code: `const t = {};
      for (let n = 0; n < 10; n++) for (const r of await codemode.page({ n })) t[r.region] = (t[r.region] ?? 0) + r.amount;
      return t;`,
    result: totals,
  },
  "json-1mb": { code: "return (await codemode.big({})).filter((r) => r.active).length;", result: 1650 },
  compute: {
    code: `const N = 1000000, c = new Uint8Array(N + 1); let n = 0;
      for (let i = 2; i <= N; i++) { if (c[i]) continue; n++; for (let j = i * i; j <= N; j += i) c[j] = 1; }
      return n;`,
    result: 78498,
  },
};

/** `compute` in AssemblyScript, with its bounds checks left on. */
export const SIEVE = `export function main(run: Run): void {
  const N = 1000000, c = new Uint8Array(N + 1); let n = 0;
  for (let i = 2; i <= N; i++) { if (c[i]) continue; n++; for (let j = <i64>i * i; j <= N; j += i) c[<i32>j] = 1; }
  run.finish(n);
}`;
