//! One catalog tool called with no program: by the direct route, or as an MCP tool from the `direct` list.

use super::Server;
use super::builtin::ToolResult;
use super::hooks::SingleCall;
use super::names::{client_names, is_under};
use belljar_base::{Payload, Task};
use belljar_runtime::run::CallDecision;
use belljar_runtime::{Caller, Program, ProgramKind};
use belljar_tools::ToolRouter;
use belljar_tools::catalog::Tool;
use serde_json::{Value, json};
use std::rc::Rc;

impl Server {
    /// The tools that the `direct` option keeps as ordinary MCP tools, each with the name that it is listed under.
    fn direct_names<'a>(&self, router: &'a ToolRouter) -> Vec<(String, &'a Rc<Tool>)> {
        let is_direct = |name: &str| self.direct.iter().any(|glob| glob.matches(name)) && !self.has_builtin(name);
        let tools: Vec<_> = router.catalog.tools().iter().filter(|tool| is_direct(&tool.name)).collect();
        let full_names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
        client_names(&full_names, |name| self.has_builtin(name)).into_iter().zip(tools).collect()
    }

    /// The full name of the direct tool that has this one, or is listed under it.
    pub(super) async fn find_direct(&self, name: &str, caller: &Caller) -> Option<Rc<str>> {
        if self.direct.is_empty() {
            return None;
        }
        let provider = self.runtime.provider_for(caller);
        provider.refresh(&|server| is_under(name, server)).await;
        let router = provider.router();
        let found = self.direct_names(&router).into_iter().find(|(listed, tool)| listed == name || *tool.name == *name);
        found.map(|(_, tool)| tool.name.clone())
    }

    /// Why a name that may be a direct tool's is not known, if that is for want of the caller's login.
    pub(super) fn direct_login_advice(&self, name: &str, caller: &Caller) -> Option<String> {
        let tools = self.tools_of(caller);
        let mut upstreams = tools.gateway.upstreams.iter().filter(|it| is_under(name, &it.name));
        let upstream = upstreams.find(|it| it.logs_in_per_caller() && it.needs_login() && !self.direct.is_empty())?;
        Some(format!("{} is unavailable: {}", upstream.name, upstream.problem()?))
    }

    pub(super) fn direct_tools(&self, router: &ToolRouter, caller: &Caller) -> Vec<Value> {
        let listed = self.direct_names(router).into_iter().map(|(name, tool)| {
            let refusal = router.refusal(tool, &caller.rights).map(|reason| format!("NOT CALLABLE: {reason}. "));
            let schema = tool.spec.input_schema.as_ref().map(|schema| schema.read().into_owned());
            let mut schema = schema.filter(Value::is_object).unwrap_or_else(|| json!({}));
            schema["type"] = "object".into();
            let description = refusal.unwrap_or_default() + &tool.spec.description;
            json!({ "name": name, "description": description, "inputSchema": schema, "annotations": tool.spec.annotations })
        });
        listed.collect()
    }

    /// Makes one call, to a catalog tool or one of belljar's own, as a run.
    pub(super) async fn call_directly(
        &self,
        kind: ProgramKind,
        name: &str,
        arguments: Payload,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> ToolResult {
        let program = Program { code: name.to_owned(), input: Some(arguments.clone()), ..Program::default() };
        let report = match kind {
            // belljar's own tools keep their own time.
            ProgramKind::Builtin => self.runtime.start(kind, &program, caller, cancellation).await,
            _ => {
                self.runtime
                    .answer_in_time(caller, cancellation, async move |it, caller, cancel| {
                        it.start(kind, &program, caller, cancel).await
                    })
                    .await
            }
        };
        if report.run_result.failure().is_some_and(|failure| failure.retry_after_ms.is_some()) {
            let router = self.runtime.provider_for(caller).router();
            let is_read = router.catalog.find(name).is_some_and(|it| it.spec.annotations.is_read_only());
            let call = SingleCall { caller, tool: name, write_args: Some(arguments).filter(|_| !is_read) };
            self.hooks.refused(call, CallDecision::Denied, Some("limit")).await;
        }
        self.present(report, kind, caller).await
    }
}
