// What is made ten times as large. A case takes a size and `open(options)`, which makes a jar, and gives the work to
// measure. That work checks its own result.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { dump } from "js-yaml";
import { scratchFolder } from "../tests/support/paths.mjs";
import { generatedDocument } from "./generated-document.mjs";
import { generatedTool } from "./generated-tool.mjs";
import { MEGABYTE_ROWS, records } from "./workloads.mjs";

const READ_ONLY = { readOnlyHint: true };
const echo = (args) => args;

const running = (jar, code, input, result) => async () =>
  assert.deepEqual(await jar.execute({ code, input }), { stdout: "", result });

const reply = (code, resultOf) => async (size, open) => {
  const rows = records(size);
  const jar = await open({ tools: { rows: { annotations: READ_ONLY, execute: () => rows } } });
  return running(jar, code, null, resultOf(rows));
};

const IN_SEQUENCE = "let s = 0; for (let i = 0; i < input; i++) s += (await codemode.echo({ i })).i; return s;";
const STARTED = "const all = Array.from({ length: input }, (_, i) => codemode.echo({ i }));";
const AT_ONCE = `${STARTED} return (await Promise.all(all)).reduce((s, { i }) => s + i, 0);`;

const sumBelow = (size) => (size * (size - 1)) / 2;

/** Each batch of writes waits for the disk, whose speed is not what is judged. */
const ON_DISK = { allow: ["echo"] };

const calls =
  (code, tool, resultOf = sumBelow) =>
  async (size, open) => {
    const jar = await open({ tools: { echo: tool }, state: scratchFolder(), ...(tool.annotations ? {} : ON_DISK) });
    return running(jar, code, size, resultOf(size));
  };

let lastAnswer = Promise.resolve();
const READ = { annotations: READ_ONLY, execute: echo };
const WRITE = { execute: echo };
/** As a real service does, it answers calls at different times. */
const TRICKLING_WRITE = {
  execute(args) {
    lastAnswer = lastAnswer.then(() => setImmediate(args));
    return lastAnswer;
  },
};

function catalog(size) {
  const tool = (n) => {
    const [server, noun] = [`service${n % 100}`, `thing${Math.floor(n / 100)}`];
    return [`${server}.get_${noun}`, { ...generatedTool(server, "get", noun), execute: echo }];
  };
  return { tools: Object.fromEntries(Array.from({ length: size }, (_, n) => tool(n))) };
}

const CALL = "return (await codemode.service7.get_thing0({ thing0Id: input })).thing0Id";
const MISSPELLED =
  "try { await codemode.service7.get_thng0({}) } catch (error) { return error.message.match(/mean (\\S+)/)[1] }";

const searching = (jar) => async () =>
  assert.equal((await jar.search({ query: "get thing0 in service7" })).tools[0].name, "service7.get_thing0");

const withCatalog = (work) => async (size, open) => work(await open(catalog(size)), size);

const withNewJar = (work) => (size, open) => {
  const options = catalog(size);
  return async () => {
    const jar = await open(options);
    await work(jar, size);
    await jar.close();
  };
};

/** Each write pauses the run, which goes on when that is approved. */
const pauses = (work) => async (size, open) => {
  const jar = await open({ tools: { echo: WRITE }, ask: ["echo"], state: scratchFolder() });
  const code = `let s = 0; for (let i = 0; i < input; i++) { ${work} s += (await codemode.echo({ i })).i; } return s;`;
  return async () => {
    let outcome = await jar.execute({ code, input: size });
    for (let pause = 0; pause < size; pause++) {
      outcome = await jar.approve(outcome.paused.runId, { pauseId: outcome.paused.pauseId, decision: true });
    }
    assert.deepEqual(outcome, { stdout: "", result: sumBelow(size) });
  };
};

const lines = (lineOf) => async (size, open) => {
  const code = `let s = 0;\n${Array.from({ length: size }, (_, n) => lineOf(n)).join("\n")}\nreturn s;`;
  return running(await open({}), code, null, sumBelow(size));
};

const document = (write) => (size, open) => {
  const spec = join(scratchFolder(), "document");
  writeFileSync(spec, write(generatedDocument(size)));
  return async () => {
    const jar = await open({ openapi: { things: { spec, baseUrl: "http://127.0.0.1:9" } } });
    assert.equal((await jar.status()).tools, size);
    await jar.close();
  };
};

const USUAL_PAUSES = 20;
const USUAL_LINES = 500;
const USUAL_OPERATIONS = 120;
const USUAL_CALLS = 1_000;
const USUAL_TOOLS = 1_000;

/** Each with its usual size. */
export const cases = {
  "reply: filtered": [
    MEGABYTE_ROWS,
    reply("return (await codemode.rows()).filter((r) => r.active).length", (rows) => Math.ceil(rows.length / 3)),
  ],
  "reply: returned whole": [MEGABYTE_ROWS, reply("return codemode.rows()", (rows) => rows)],
  "calls: reads in sequence": [USUAL_CALLS, calls(IN_SEQUENCE, READ)],
  "calls: reads at once": [USUAL_CALLS, calls(AT_ONCE, READ)],
  "calls: reads given up": [USUAL_CALLS, calls(`${STARTED} return (await all[1]).i;`, READ, () => 1)],
  "calls: writes in sequence": [USUAL_CALLS, calls(IN_SEQUENCE, WRITE)],
  "calls: writes at once": [USUAL_CALLS, calls(AT_ONCE, WRITE)],
  "calls: writes at once, answered in turn": [USUAL_CALLS, calls(AT_ONCE, TRICKLING_WRITE)],
  "pauses: one after another": [USUAL_PAUSES, pauses("")],
  "pauses: with work between": [USUAL_PAUSES, pauses("for (let j = 0; j < 20000; j++);")],
  "source: statements": [USUAL_LINES, lines((n) => `s += Math.abs(${n});`)],
  "source: constants": [USUAL_LINES, lines((n) => `const c${n} = ${n}; s += c${n};`)],
  "source: functions": [USUAL_LINES, lines((n) => `function f${n}() { return ${n} } s += f${n}();`)],
  "source: blocks": [USUAL_LINES, lines((n) => `for (const n of [${n}]) { s += n; }`)],
  "document: JSON": [USUAL_OPERATIONS, document((value) => JSON.stringify(value, null, 2))],
  "document: YAML": [USUAL_OPERATIONS, document((value) => dump(value))],
  "catalog: start-up": [USUAL_TOOLS, withNewJar(async (jar, size) => assert.equal((await jar.status()).tools, size))],
  "catalog: start-up and a search": [USUAL_TOOLS, withNewJar((jar) => searching(jar)())],
  "catalog: a search": [USUAL_TOOLS, withCatalog(searching)],
  "catalog: a run": [USUAL_TOOLS, withCatalog((jar) => running(jar, CALL, "a", "a"))],
  "catalog: a run that lists it": [
    USUAL_TOOLS,
    withCatalog((jar, size) => running(jar, "return codemode.listTools().length", null, size)),
  ],
  "catalog: a run that describes a tool": [
    USUAL_TOOLS,
    withCatalog((jar) =>
      running(jar, "return /thing0Id/.test(codemode.describeTools([input]))", "service7.get_thing0", true),
    ),
  ],
  "catalog: a misspelled name": [
    USUAL_TOOLS,
    withCatalog((jar) => running(jar, MISSPELLED, null, "service7.get_thing0")),
  ],
};
