//! Runs as tool results, at a size that their caller can take.

use super::Server;
use super::builtin::ToolResult;
use belljar_base::json::{self, Attachment, Lift};
use belljar_base::{Cause, Job, Part};
use belljar_runtime::run::{FitResult, Fitted};
use belljar_runtime::{Caller, Ending, ProgramKind, Report};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A common client moves a longer reply to a file, where its model does not see it.
const INLINE_CHARS: usize = 50_000;
/// What the result may take of that. The rest is left for the output.
const INLINE_RESULT_CHARS: usize = 45_000;

/// A module, or a program on the session routes, is none.
fn is_mcp_client(caller: &Caller) -> bool {
    caller.request_id.is_some() && !caller.is_nested()
}

impl Server {
    fn must_inline(&self, caller: &Caller) -> bool {
        is_mcp_client(caller) && !self.has_own_result_chars
    }

    pub(super) fn result_chars(&self, caller: &Caller) -> usize {
        if self.must_inline(caller) { INLINE_RESULT_CHARS } else { self.runtime.limits.result_chars as usize }
    }

    fn fit_for(&self, caller: &Caller) -> FitResult {
        let chars = self.result_chars(caller);
        FitResult { chars, lift: if is_mcp_client(caller) { Lift::All(chars / 2) } else { Lift::Images } }
    }

    /// A run's report as the request that started it expects: a direct call gives what its tool gave.
    pub(super) async fn present(&self, report: Report, kind: ProgramKind, caller: &Caller) -> ToolResult {
        let (Ending::Result(value), ProgramKind::Builtin | ProgramKind::Call) =
            (&report.run_result.outcome.ending, kind)
        else {
            return self.run_result(report, caller).await;
        };
        if kind == ProgramKind::Builtin {
            return serde_json::from_str::<Value>(value.get()).unwrap_or_default().into();
        }
        let whole = FitResult { chars: u32::MAX as usize, lift: Lift::Images };
        let fit = if is_mcp_client(caller) { self.fit_for(caller) } else { whole };
        match self.runtime.ports.jobs.run(ReadDirectReply(fit), value.get()).await {
            Ok((text, attachments)) => {
                let result = ToolResult::text(text, false).with_attachments(attachments);
                ToolResult { reservation: report.reservation, ..result }
            }
            Err(_) => self.run_result(report, caller).await,
        }
    }

    pub(super) async fn run_result(&self, mut report: Report, caller: &Caller) -> ToolResult {
        if let Some(result) = self.ask_on_retry(&mut report, caller).await {
            return ToolResult { reservation: report.reservation, ..result };
        }
        if is_mcp_client(caller) && report.run_result.pause().is_some_and(|it| !it.answered) {
            report.tell_user.clone_from(&self.pause_message);
        }
        let attachments = report.fit_result(self.fit_for(caller), &self.runtime.ports).await;
        if self.must_inline(caller) {
            report.fit_stdout(INLINE_CHARS, &attachments);
        }
        let failure = report.run_result.failure();
        let mut result = ToolResult::text(json::text(&report), failure.is_some()).with_attachments(attachments);
        result.is_busy = failure.is_some_and(|failure| failure.is(Cause::Busy));
        result.retry_after_ms = failure.and_then(|failure| failure.retry_after_ms);
        if let Ending::Running(running) = &report.run_result.outcome.ending {
            result.running = Some(running.run_id.clone());
        }
        result.value["_meta"]["belljar/run"] = report.meta();
        ToolResult { reservation: report.reservation, ..result }
    }
}

/// From a tool's value to the text and attachments that a client is given.
#[derive(Deserialize, Serialize)]
pub struct ReadDirectReply(FitResult);

impl Job for ReadDirectReply {
    const NAME: &str = "read direct reply";
    type Output = (String, Vec<Attachment>);

    fn run(&self, reply: &str) -> Self::Output {
        let Fitted { json, attachments, .. } = self.0.run(reply);
        (serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()), attachments)
    }

    fn parts((text, attachments): &mut Self::Output) -> Vec<Part<'_>> {
        attachments.iter_mut().map(|it| &mut it.data).chain([text]).map(Part::Text).collect()
    }
}
