//! The `code_search` tool.

use super::tools::ToolResult;
use super::{Caller, Server};
use crate::error::{Code, Failure};
use crate::json;
use crate::policy::Manifest;
use crate::ports::Task;
use crate::program::{Language, Program};
use serde::Deserialize;
use serde_json::json;

/// The arguments of `code_search` and `jar.search`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub query: Option<String>,
    pub limit: Option<usize>,
    code: Option<String>,
}

impl Search {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(10)
    }
}

impl Server {
    pub(super) async fn search_tool(
        &self,
        arguments: &str,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> Result<ToolResult, Failure> {
        let search: Search = json::read(arguments).map_err(Failure::invalid_arguments)?;
        let (gate, rights) = (self.jar.gate_for(arguments).await, &caller.rights);
        if gate.catalog.tools().iter().all(|tool| gate.refusal(tool, rights).is_some()) {
            let advice = "No tool can be called here. Ask the user to add tools, or to allow them with --allow.";
            return Err(Failure::new(Code::NoEligibleTools, advice.to_owned() + &super::description::outages(&gate)));
        }
        let query = search.query.as_deref().unwrap_or_default();
        if let Some(code) = search.code {
            let tools = gate.search(query, usize::MAX, rights);
            let program = Program {
                code,
                input: Some(json::raw(&json!({ "tools": tools }))),
                language: Some(Language::JavaScript),
                manifest: Some(Manifest { name: "code_search".to_owned(), calls: Vec::new() }),
            };
            return Ok(self.run_result(self.execute(&program, caller, cancellation).await));
        }
        // A declaration holds the description and any refusal, so a model need not read them twice.
        let found = gate.search(query, search.limit(), rights).into_iter();
        let tools: Vec<_> = found
            .map(|it| json!({ "name": it.name, "declaration": it.declaration, "callable": it.callable }))
            .collect();
        let mut answer = json!({ "tools": tools });
        if !gate.outages.is_empty() {
            answer["unavailable"] = json!(gate.outages);
        }
        Ok(ToolResult::text(&json::prune(&answer.to_string(), self.jar.limits.result_chars as usize), false))
    }
}
