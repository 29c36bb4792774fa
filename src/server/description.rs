//! What a model is told. Every word here costs tokens on each of its turns.

use crate::jar::Jar;
use crate::policy::Rights;

/// A catalog whose declarations are longer than this is left to `code_search`.
const DECLARED_CHARS: usize = 4_000;

pub const INSTRUCTIONS: &str = "Do multi-step tool work in one code_execute program: loop, filter and combine there, \
    and return only what you need. Find tools with code_search.";

pub const SEARCH: &str =
    "Finds the tools that code_execute programs can call, best match first, with their declarations.";

const EXECUTE: &str = "\
Runs a program in a sandbox with no network or files. It can call tools; you get back only { stdout, result }.

JavaScript or TypeScript (the default): the body of an async function, with `input` and `console`. Return the answer. \
`await codemode.server.tool(args)` calls a tool; calls in one Promise.all run together; a failed one throws an Error \
with `code`. No fetch, import or require. Integers past 2^53 arrive as BigInt.

AssemblyScript: `export function main(run: Run): void` is called at the start (run.start, run.input) and once per \
reply (run.id, run.ok, run.output, run.error). run.query(id, name, params) calls a tool, run.state keeps a Json \
between events, run.finish(json) ends, print(s) logs. Json.object() .array() .string(s) .number(n) .bool(b) .parse(s); \
set(key, v) push(v) get(key) at(i) has(key) .keys .items .length .str .num .bool .isNull .isBool .isNumber .isString \
.isArray .isObject. No imports, closures or Math.random.";

pub fn execute(jar: &Jar, rights: &Rights) -> String {
    let tools = jar.gate.catalog.tools();
    if tools.is_empty() {
        return EXECUTE.to_owned();
    }
    let mut declarations = String::new();
    for tool in tools {
        declarations += &format!("\n{}", jar.describe(tool, rights).declaration);
        if declarations.len() > DECLARED_CHARS {
            return format!("{EXECUTE}\n\nThere are {} tools. Find them with code_search first.", tools.len());
        }
    }
    format!("{EXECUTE}\n\nTools:{declarations}")
}
