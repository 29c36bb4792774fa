//! The `code_execute` and `code_resume` tools.

use super::builtin::{Builtin, BuiltinCall, ToolResult};
use super::client::Client;
use super::{Server, description};
use belljar_base::{Failure, OrCancel, Task, json};
use belljar_runtime::{Caller, Program, ProgramKind, Report};
use belljar_tools::ToolRouter;
use serde_json::{Value, json};

pub const EXECUTE: &str = "code_execute";
const RESUME: &str = "code_resume";

pub struct ExecuteTool;

impl Builtin for ExecuteTool {
    fn serves(&self, _: &Server, name: &str) -> bool {
        name == EXECUTE
    }

    fn list(&self, server: &Server, router: &ToolRouter, caller: &Caller) -> Vec<Value> {
        let properties = json!({
            "code": { "type": "string", "description": "For wasm, base64" },
            // Some clients send a parameter with no type as a string, and some refuse an array with no `items`.
            "input": { "type": ["object", "array", "string", "number", "boolean", "null"], "items": {} },
            "language": { "type": "string", "enum": ["javascript", "assemblyscript", "wasm"] },
            "dryRun": { "type": "boolean", "description": "Stop at the first writes, and list them" },
            "reuse": { "type": "string" },
        });
        let schema = json!({ "type": "object", "properties": properties, "required": ["code"] });
        let description = description::execute(router, caller, server);
        vec![server.with_session(json!({ "name": EXECUTE, "description": description, "inputSchema": schema }), caller)]
    }

    fn call<'a>(&self, server: &'a Server, call: BuiltinCall<'a>) -> Task<'a, Result<ToolResult, Failure>> {
        Box::pin(async move {
            let program = server.runtime.read_program(call.arguments).await?;
            Ok(server.execute_in_time(program, call.caller, call.cancellation).await)
        })
    }
}

impl Server {
    pub(super) async fn execute_in_time(
        &self,
        program: Program,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> ToolResult {
        let report = self.runtime.answer_in_time(caller, cancellation, async move |it, caller, cancel| {
            it.execute(&program, caller, cancel).await
        });
        self.run_result(report.await, caller).await
    }

    pub(super) async fn resume_in_time(&self, run_id: &str, caller: &Caller, cancellation: Task<'_, ()>) -> Report {
        let (_attending, run_id) = (self.take_forwarded_questions(run_id, caller), run_id.to_owned());
        self.runtime
            .answer_in_time(caller, cancellation, async move |it, caller, cancel| {
                it.resume_or_wait(&run_id, caller, cancel).await
            })
            .await
    }
}

impl Server {
    /// As [`Runtime::resume_or_wait`](belljar_runtime::Runtime::resume_or_wait), but a pause is waited out too.
    async fn resume_when_answered(&self, run_id: &str, caller: &Caller, mut cancellation: Task<'_, ()>) -> Report {
        let client = Client::of(caller.client.clone()).filter(|_| caller.rights.can_ask);
        let has_open_forms = client.as_ref().is_some_and(|client| !client.is_modern());
        let mut may_wait = has_open_forms || self.pause_message.is_some();
        let found = self.runtime.history.find(run_id).await.ok().flatten();
        // A model must hear of each new pause, to tell its user. A form tells them by itself.
        may_wait &= has_open_forms || found.is_some_and(|it| it.record.open_question().is_some());
        loop {
            let mut report = self.runtime.resume_or_wait(run_id, caller, Box::pin(&mut cancellation)).await;
            let Some(pause) = report.run_result.pause().filter(|it| !it.answered) else {
                return report;
            };
            if let Some(client) = client.as_ref().filter(|_| report.ticket.is_none()) {
                report.ticket = self.ask_about(pause, client, caller).await;
            }
            if report.ticket.is_some()
                || !may_wait
                || self.runtime.wait_for_answer(pause, caller).or_cancel(&mut cancellation).await != Some(true)
            {
                return report;
            }
            may_wait = has_open_forms;
        }
    }
}

pub struct ResumeTool;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ResumeArguments {
    run_id: String,
    #[serde(default)]
    cancel: bool,
}

impl Builtin for ResumeTool {
    fn serves(&self, _: &Server, name: &str) -> bool {
        name == RESUME
    }

    fn list(&self, _: &Server, _: &ToolRouter, _: &Caller) -> Vec<Value> {
        let properties = json!({ "runId": { "type": "string" }, "cancel": { "type": "boolean" } });
        let schema = json!({ "type": "object", "properties": properties, "required": ["runId"] });
        vec![json!({ "name": RESUME, "description": description::RESUME, "inputSchema": schema })]
    }

    fn call<'a>(&self, server: &'a Server, call: BuiltinCall<'a>) -> Task<'a, Result<ToolResult, Failure>> {
        Box::pin(async move {
            let ResumeArguments { run_id, cancel } = json::read(call.arguments).map_err(|problem| {
                Failure::invalid_arguments(format!("{problem}. Send {{ runId }}. Only the user can approve a call."))
            })?;
            if cancel && server.runtime.cancel(&run_id, call.caller).await? {
                server.hooks.cancelled(&run_id).await;
            }
            let (this, id) = (server.this.upgrade().ok_or_else(Failure::cancelled)?, run_id.clone());
            let resuming =
                server.runtime.answer_in_time(call.caller, call.cancellation, async move |_, caller, cancel| {
                    this.resume_when_answered(&id, caller, cancel).await
                });
            let attending = server.take_forwarded_questions(&run_id, call.caller);
            let report = resuming.await;
            drop(attending);
            // The result of one of belljar's own tools is a tool's result already.
            let found = server.runtime.history.find(&run_id).await.ok().flatten();
            let kind = found.map(|found| found.record.summary.language).filter(|kind| *kind == ProgramKind::Builtin);
            Ok(server.present(report, kind.unwrap_or(ProgramKind::JavaScript), call.caller).await)
        })
    }
}
