//! One catalog tool called with no program: by the direct route, or as an MCP tool from the `direct` list.

use super::tools::ToolResult;
use super::{Caller, Server};
use crate::policy::Gate;
use crate::ports::Task;
use crate::program::{Kind, Program};
use serde_json::value::RawValue;
use serde_json::{Value, json};

impl Server {
    pub(super) fn is_direct(&self, name: &str) -> bool {
        self.direct.iter().any(|glob| glob.matches(name))
    }

    /// The tools that the `direct` option keeps as ordinary MCP tools.
    pub(super) fn direct_tools(&self, gate: &Gate, caller: &Caller) -> Vec<Value> {
        let tools = gate.catalog.tools().iter().filter(|it| self.is_direct(&it.name) && !self.has_own_tool(&it.name));
        let listed = tools.map(|tool| {
            let refusal = gate.refusal(tool, &caller.rights).map(|reason| format!("NOT CALLABLE: {reason}. "));
            let mut schema = tool.spec.input_schema.clone().filter(Value::is_object).unwrap_or_else(|| json!({}));
            schema["type"] = "object".into();
            let description = refusal.unwrap_or_default() + &tool.spec.description;
            json!({ "name": tool.name, "description": description, "inputSchema": schema, "annotations": tool.spec.annotations })
        });
        listed.collect()
    }

    /// Makes one call, to a catalog tool or one of belljar's own, as a run.
    pub(super) async fn call_directly(
        &self,
        kind: Kind,
        name: &str,
        arguments: Box<RawValue>,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> ToolResult {
        let program = Program { code: name.to_owned(), input: Some(arguments), ..Program::default() };
        self.present(self.start(kind, &program, caller, cancellation).await, kind)
    }
}
