// What the soak sends. Each honest result depends on its run's own number, so a crossed one shows.
import { createHash } from "node:crypto";
import { asArguments, ENDLESS_LOOP, finish, guest, query, WITH_IMPORTS } from "../tests/support/modules.mjs";
import { compileAll, RELAY } from "../tests/support/programs.mjs";

const [relay] = (await compileAll(RELAY)).map(asArguments);

const gives = (code, result, stdout = "") => [{ code }, { stdout, result }];
const caught = (call, result) => gives(`try { await ${call} } catch (error) { return [error.code, input] }`, result);

const STORES = "const key = 'k' + input; await store(key, [input]); const it = await load(key); await store(key)";
const PARSES = "const [row] = CSV.parse('n\\n' + input)";
const sha256 = (n) => createHash("sha256").update(`${n}`).digest("hex");

const approved = (outcome, server) => server.approve(outcome.paused);

/** The tool gives a new number each time, so the same one shows that the call was not made again. */
async function mended({ stdout, runId }, server) {
  const { result } = await server.execute({ code: "return codemode.ticket()", reuse: runId });
  return { stdout: "", result: `${result}\n` === stdout };
}

/**
 * How often each comes, and its arguments, its outcome, and what the client must do to get from the first outcome to
 * that one. The input is the run's number unless it says otherwise.
 */
const HONEST = [
  [8, (n) => gives(`return input + ${n}`, 2 * n)],
  [8, (n) => gives("return (await codemode.echo({ n: input })).n", n)],
  [4, (n) => gives("return Promise.all([0, 1, 2].map((i) => codemode.echo([input + i])))", [[n], [n + 1], [n + 2]])],
  [4, (n) => gives("const seen = globalThis.mark; globalThis.mark = input; return [seen ?? null, input]", [null, n])],
  [2, (n) => gives("console.log('run', input)", null, `run ${n}\n`)],
  [2, (n) => gives(`enum E { A = ${n} } const same = <T,>(it: T): T => it; return same<number>(E.A)`, n)],
  [2, (n) => gives("await new Promise((wake) => setTimeout(wake, 5)); return input", n)],
  [1, (n) => gives("return Promise.race([codemode.never(), codemode.echo([input])])", [n])],
  [1, (n) => gives("return (await codemode.save({ n: input })).n", n)],
  [1, (n) => caught("codemode.missing({})", ["unknown_tool", n])],
  [1, (n) => caught("codemode.forbidden({})", ["permission_denied", n])],
  [2, (n) => gives("return codemode.fail({ n: input }).catch((error) => error.message)", `no order ${n}`)],
  [2, (n) => gives("return codemode.everything.echo({ message: 'm' + input })", `Echo: m${n}`)],
  [2, (n) => gives("return codemode.shop.order({ id: input })", { id: n })],
  [1, (n) => gives(`${STORES}; return it`, [n])],
  // This one moves to the full guest after its call.
  [
    1,
    (n) =>
      gives(
        `await codemode.echo({}); ${PARSES}; return require("crypto").createHash("sha256").update(row.n).digest("hex")`,
        sha256(n),
      ),
  ],
  [
    1,
    (n) => [...gives("const it = await codemode.echo([input]); return codemode.refund({ it })", { it: [n] }), approved],
  ],
  [1, () => [...gives("console.log(await codemode.ticket()); mistyped", true), mended]],
  // This reply makes the guest's memory grow.
  [1, (n) => gives("return (await codemode.rows({ n: input, count: 5000 })).reduce((s, r) => s + r.n, 0)", 5000 * n)],
  [
    2,
    (n) => [
      { ...relay, input: [{ name: "echo", args: { n } }] },
      { stdout: "", result: [{ value: { n } }] },
    ],
  ],
  // A module that is new each time, so that the cache of modules turns over.
  [1, (n) => [asArguments(guest([query(1, "echo")], [finish(n)])), { stdout: "", result: n }]],
].flatMap(([weight, program]) => Array(weight).fill(program));

/** Each with the error that it must end with. */
const HOSTILE = [
  [{ code: "for (;;);" }, "timeout"],
  [{ code: "const all = []; for (;;) all.push(new Uint8Array(1 << 20))" }, "out_of_memory"],
  [{ code: "const f = () => f() + 1; return f()" }, "trap"],
  [{ code: "await new Promise(() => {})" }, "stalled"],
  [{ code: "return (((" }, "compile_error"],
  [{ code: "let deep = []; for (let i = 0; i < 200; i++) deep = [deep]; return deep" }, "limit_exceeded"],
  [{ code: "Object.prototype.mark = 1; Array.prototype.map = null; throw new Error('spoiled')" }, "exception"],
  [asArguments(guest([ENDLESS_LOOP])), "timeout"],
  [asArguments(WITH_IMPORTS), "invalid_module"],
];

export const honest = (n) => HONEST[n % HONEST.length](n);
export const hostile = (n) => HOSTILE[n % HOSTILE.length];
