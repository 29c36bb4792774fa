//! Code mode: one tool that runs a script, in which the agent's other tools are functions.

use super::{Tool, Work, spec, string};
use belljar_base::text::abridge;
use belljar_tools::{Catalog, CatalogEntry, ToolSpec};
use std::rc::Rc;

pub const NAME: &str = "run_tools_with_javascript";
const DESCRIPTION: &str = "Runs `script`, the body of an async function in JavaScript or TypeScript, in a sandbox with \
    no network or files. Return the answer: only that and what it logs come back, so loop, filter and combine there. \
    These functions are its globals. Each gives its tool's output as a string (use JSON.parse where that is JSON), or \
    throws. Calls in one Promise.all run together.";

pub fn catalog(tools: &[Rc<Tool>]) -> Catalog {
    let entry = |tool: &Rc<Tool>| {
        // The session reviews each call, as it does the model's own.
        let mut spec = ToolSpec { review: None, ..ToolSpec::clone(&tool.spec) };
        if let Some(schema) = spec.output_schema.replace(string().into()) {
            spec.description +=
                &format!(" Its output is JSON with the schema {}", abridge(&schema.read().to_string(), 1_000));
        }
        CatalogEntry::of_host(&tool.name, spec)
    };
    Catalog::new(tools.iter().map(entry).collect(), &Catalog::default())
}

/// It counts as read-only, because each call that a script makes is judged by itself.
pub fn tool(scripted: &[Rc<Tool>]) -> Rc<Tool> {
    let declarations: Vec<_> = catalog(scripted).tools().iter().map(|tool| tool.global_declaration()).collect();
    let description = format!("{DESCRIPTION}\n\n{}", declarations.join("\n"));
    Tool::own(NAME, spec(&description, true, &[("script", string())]), Work::Script)
}
