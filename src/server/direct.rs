//! One catalog tool called with no program: by the direct route, or as an MCP tool from the `direct` list.

use super::tools::ToolResult;
use super::{Caller, Server};
use crate::abi::Style;
use crate::error::Failure;
use crate::limits::Limit;
use crate::policy::Gate;
use crate::ports::{Task, unless};
use crate::run::{Budget, Call};
use serde_json::value::RawValue;
use serde_json::{Value, json};

impl Server {
    pub(super) fn is_direct(&self, name: &str) -> bool {
        self.direct.iter().any(|glob| glob.matches(name))
    }

    /// The tools that the `direct` option keeps as ordinary MCP tools.
    pub(super) fn direct_tools(&self, gate: &Gate, caller: &Caller) -> Vec<Value> {
        let tools =
            gate.catalog.tools().iter().filter(|it| self.is_direct(&it.name) && !super::tools::is_own_tool(&it.name));
        let listed = tools.map(|tool| {
            let refusal = gate.refusal(tool, &caller.rights).map(|reason| format!("NOT CALLABLE: {reason}. "));
            let mut schema = tool.spec.input_schema.clone().filter(Value::is_object).unwrap_or_else(|| json!({}));
            schema["type"] = "object".into();
            let description = refusal.unwrap_or_default() + &tool.spec.description;
            json!({ "name": tool.name, "description": description, "inputSchema": schema, "annotations": tool.spec.annotations })
        });
        listed.collect()
    }

    /// Passes the same gate and limits as a program's call.
    pub(super) async fn call_directly(
        &self,
        name: &str,
        arguments: Box<RawValue>,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> ToolResult {
        let (limits, clock) = (self.jar.limits, &self.jar.ports.clock);
        let calling = async {
            limits.check_json(Limit::RequestBytes, "the argument", arguments.get())?;
            caller.take_call()?;
            let route = self.jar.gate_for(name).await.pass_call(name, &arguments, &caller.rights)?;
            let name = route.name.clone();
            let reply = self.jar.call(Call { id: 1, route, style: Style::Query, arguments });
            let reply = unless(clock.sleep(limits.run_timeout_ms.into()), reply).await;
            let reply = reply.unwrap_or_else(|| Err(Budget::new(limits, 0.0).timeout()));
            let checked =
                reply.and_then(|json| limits.check_json(Limit::ReplyBytes, "the reply", &json).map(|()| json));
            checked.map_err(|failure| failure.of_tool(&name))
        };
        match unless(cancellation, calling).await.unwrap_or_else(|| Err(Failure::cancelled())) {
            Ok(json) => {
                let mut images = Vec::new();
                let json = crate::json::lift_images(&json, &mut images);
                ToolResult::text(&serde_json::from_str::<String>(&json).unwrap_or(json), false).with_images(images)
            }
            Err(failure) => self.run_result(failure.into()),
        }
    }
}
