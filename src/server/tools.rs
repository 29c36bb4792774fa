//! belljar's own MCP tools.

use super::{Caller, Server, description};
use crate::error::Failure;
use crate::json;
use crate::ports::Task;
use crate::program::Program;
use crate::run::Report;
use crate::wire::jsonrpc::Error;
use crate::wire::mcp::Params;
use serde_json::{Value, json};

const EXECUTE: &str = "code_execute";
const SEARCH: &str = "code_search";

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

    pub fn with_images(mut self, images: Vec<json::Image>) -> Self {
        if let Some(content) = self.value["content"].as_array_mut() {
            content.extend(images.iter().map(|image| json!(image)));
        }
        self
    }
}

pub fn is_own_tool(name: &str) -> bool {
    [EXECUTE, SEARCH].contains(&name)
}

impl Server {
    pub(super) async fn list_tools(&self, caller: &Caller) -> Vec<Value> {
        let gate = self.jar.gate_for("").await;
        let own = [
            json!({
                "name": EXECUTE,
                "description": description::execute(&gate, &caller.rights),
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "code": { "type": "string", "description": "The program; for wasm, the module in base64" },
                        "input": { "description": "Any JSON, handed to the program" },
                        "language": { "type": "string", "enum": ["javascript", "assemblyscript", "wasm"] },
                    },
                    "required": ["code"],
                },
            }),
            json!({
                "name": SEARCH,
                "description": description::SEARCH,
                "inputSchema": { "type": "object", "properties": { "query": { "type": "string" }, "code": { "type": "string" } } },
                "annotations": { "readOnlyHint": true, "openWorldHint": false },
            }),
        ];
        own.into_iter().chain(self.direct_tools(&gate, caller)).collect()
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
        let arguments = params.arguments.clone().unwrap_or_else(|| json::raw(&json!({})));
        if is_own_tool(name) {
            return Ok(self.call_own_tool(name, arguments.get(), caller, cancellation).await);
        }
        if !self.is_direct(name)
            || self.jar.gate_for(name).await.catalog.find(name).is_none_or(|tool| &*tool.name != name)
        {
            return Err(Error::invalid_params(format!("Unknown tool: {name}. Call it from a {EXECUTE} program.")));
        }
        Ok(self.call_directly(name, arguments, caller, cancellation).await)
    }

    pub(super) async fn call_own_tool(
        &self,
        name: &str,
        arguments: &str,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> ToolResult {
        let result = async {
            self.jar.gate().policy.decide_own(name).permit().map_err(|reason| Failure::denied(name, reason))?;
            if name == SEARCH {
                return self.search_tool(arguments, caller, cancellation).await;
            }
            Ok(self.run_result(self.execute(&Program::read(arguments)?, caller, cancellation).await))
        };
        result.await.unwrap_or_else(|failure| self.run_result(failure.into()))
    }

    pub(super) fn run_result(&self, mut report: Report) -> ToolResult {
        let images = report.fit_result(self.jar.limits.result_chars);
        let mut result = ToolResult::text(&json::text(&report), report.is_error()).with_images(images);
        result.is_busy = report.outcome.ending.as_ref().is_err_and(|failure| failure.is_busy);
        result.value["_meta"]["belljar/run"] = report.meta();
        result
    }
}
