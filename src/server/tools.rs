//! belljar's own MCP tools.

use super::{Caller, Server, description};
use crate::error::{Code, Failure};
use crate::json;
use crate::ports::Task;
use crate::program::Program;
use crate::run::Report;
use crate::wire::jsonrpc::Error;
use crate::wire::mcp::Params;
use serde::Deserialize;
use serde_json::{Value, json};

const EXECUTE: &str = "code_execute";
const SEARCH: &str = "code_search";

/// The arguments of `code_search` and `jar.search`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub query: Option<String>,
    #[serde(default = "Search::default_limit")]
    pub limit: usize,
}

impl Search {
    fn default_limit() -> usize {
        10
    }
}

pub struct ToolResult {
    /// MCP's `CallToolResult`.
    pub value: Value,
    /// Whether the server had no room for it, which HTTP says with a 503.
    pub is_busy: bool,
}

impl ToolResult {
    pub fn text(text: &str, is_error: bool) -> Self {
        Self { value: json!({ "content": [{ "type": "text", "text": text }], "isError": is_error }), is_busy: false }
    }
}

pub fn is_own_tool(name: &str) -> bool {
    [EXECUTE, SEARCH].contains(&name)
}

impl Server {
    pub(super) fn list_tools(&self, caller: &Caller) -> Value {
        json!([
            {
                "name": EXECUTE,
                "description": description::execute(&self.jar, &caller.rights),
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "code": { "type": "string", "description": "The program; for wasm, the module in base64" },
                        "input": { "description": "Any JSON, handed to the program" },
                        "language": { "type": "string", "enum": ["javascript", "assemblyscript", "wasm"] },
                    },
                    "required": ["code"],
                },
            },
            {
                "name": SEARCH,
                "description": description::SEARCH,
                "inputSchema": { "type": "object", "properties": { "query": { "type": "string" } } },
                "annotations": { "readOnlyHint": true, "openWorldHint": false },
            },
        ])
    }

    /// # Errors
    /// Only for a tool that does not exist. A tool's own failure is a result with `isError`.
    pub(super) async fn call_tool(
        &self,
        params: &Params,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> Result<ToolResult, Error> {
        let name = params.name.as_deref().ok_or_else(|| Error::invalid_params("tools/call needs params.name"))?;
        if !is_own_tool(name) {
            return Err(Error::invalid_params(format!("Unknown tool: {name}. There are {EXECUTE} and {SEARCH}.")));
        }
        let arguments = params.arguments.as_ref().map_or("{}", |arguments| arguments.get());
        Ok(self.call_own_tool(name, arguments, caller, cancellation).await)
    }

    pub(super) async fn call_own_tool(
        &self,
        name: &str,
        arguments: &str,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> ToolResult {
        let result = async {
            self.jar.gate.policy.decide_own(name).permit().map_err(|reason| Failure::denied(name, reason))?;
            if name == SEARCH {
                return self.search_tool(arguments, caller);
            }
            Ok(self.run_result(self.execute(&Program::read(arguments)?, caller, cancellation).await))
        };
        result.await.unwrap_or_else(|failure| self.run_result(failure.into()))
    }

    pub(super) fn run_result(&self, mut report: Report) -> ToolResult {
        report.prune_result(self.jar.limits.result_chars);
        let mut result = ToolResult::text(&json::text(&report), report.is_error());
        result.is_busy = report.outcome.ending.as_ref().is_err_and(|failure| failure.is_busy);
        result.value["_meta"]["belljar/run"] = report.meta();
        result
    }

    fn search_tool(&self, arguments: &str, caller: &Caller) -> Result<ToolResult, Failure> {
        let search: Search = json::read(arguments).map_err(Failure::invalid_arguments)?;
        if self.jar.gate.catalog.tools().iter().all(|tool| self.jar.refusal(tool, &caller.rights).is_some()) {
            let message = "No tool can be called here. Ask the user to add tools, or to allow them with --allow.";
            return Err(Failure::new(Code::NoEligibleTools, message));
        }
        let tools = self.jar.search(search.query.as_deref().unwrap_or_default(), search.limit, &caller.rights);
        Ok(ToolResult::text(
            &json::prune(&json::text(&json!({ "tools": tools })), self.jar.limits.result_chars as usize),
            false,
        ))
    }
}
