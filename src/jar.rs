//! One configured belljar: its catalog, policy and limits, and the runs that it starts.

use crate::catalog::{self, Catalog, Tool};
use crate::error::Failure;
use crate::json;
use crate::limits::{Limits, TOOL_NAME_BYTES};
use crate::options::Options;
use crate::policy::{Gate, MCP_MESSAGE, Policy, Rights};
use crate::ports::Ports;
use crate::program::Loader;
use crate::run::Ledger;
use indexmap::IndexMap;
use serde::Serialize;
use std::rc::Rc;

pub struct Jar {
    pub limits: Limits,
    pub ports: Ports,
    pub loader: Loader,
    pub gate: Rc<Gate>,
    pub memory: Ledger,
    /// From each tool's full name to its path under `codemode`, as JSON.
    paths: String,
}

/// A tool as a search shows it.
#[derive(Serialize)]
pub struct Found<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub declaration: String,
    pub callable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Jar {
    /// Adds a sentence to `problems` for each option that is wrong.
    pub fn new(options: &mut Options, defaults: Limits, ports: Ports, problems: &mut Vec<String>) -> Self {
        let limits = options.limits.or(defaults);
        problems.extend(limits.problems());
        for name in options.tools.keys() {
            if name.is_empty() || name.len() > TOOL_NAME_BYTES || name == MCP_MESSAGE {
                problems.push(format!("tools: a tool can't be named {name:?}"));
            }
        }
        let gate = Gate {
            policy: Policy::new(options, problems),
            catalog: Catalog::new(std::mem::take(&mut options.tools)),
            has_catch_all: options.call,
        };
        let paths: IndexMap<_, _> =
            gate.catalog.tools().iter().map(|tool| (&tool.name, tool.path.to_string())).collect();
        Self {
            paths: json::text(&paths),
            limits,
            memory: Ledger::default(),
            loader: Loader::new(ports.clone(), limits),
            ports,
            gate: Rc::new(gate),
        }
    }

    /// Why a run with these rights could not call the tool, if it could not.
    pub fn refusal(&self, tool: &Tool, rights: &Rights) -> Option<String> {
        self.gate.pass(&tool.name, rights).err().and_then(|failure: Failure| failure.reason.clone())
    }

    pub fn describe<'a>(&self, tool: &'a Tool, rights: &Rights) -> Found<'a> {
        let reason = self.refusal(tool, rights);
        let declaration = tool.declaration(reason.as_deref());
        Found { name: &tool.name, description: &tool.spec.description, declaration, callable: reason.is_none(), reason }
    }

    pub fn search(&self, query: &str, limit: usize, rights: &Rights) -> Vec<Found<'_>> {
        self.gate.catalog.search(query).into_iter().take(limit).map(|tool| self.describe(tool, rights)).collect()
    }

    /// What a JavaScript program knows of the catalog. Declarations are large, so it gets them only if it may ask.
    pub fn catalog_for(&self, source: &str, rights: &Rights) -> String {
        if !source.contains("describeTools") {
            return format!(r#"{{"paths":{}}}"#, self.paths);
        }
        let declared =
            self.gate.catalog.tools().iter().map(|tool| (&tool.name, self.describe(tool, rights).declaration));
        format!(r#"{{"paths":{},"declarations":{}}}"#, self.paths, json::text(&declared.collect::<IndexMap<_, _>>()))
    }

    pub fn declarations(&self) -> String {
        let tools = self.gate.catalog.tools().iter();
        catalog::declare_all(tools.map(|tool| (tool, self.refusal(tool, &Rights::default()))))
    }
}
