//! Asks the person behind an MCP client for approval, in both eras of the protocol.

use super::builtin::ToolResult;
use super::client::{Client, NoResult, Patience};
use super::{Server, form};
use belljar_base::{Failure, Task};
use belljar_runtime::history::StoredRun;
use belljar_runtime::ports::RunInfo;
use belljar_runtime::run::{ApprovalAnswer, Pause, Question, QuestionDetails, Running};
use belljar_runtime::{ApprovalChannel, Approver, Caller, Ending, NoAnswer, Report, Runtime, name_of_owner};
use belljar_store::StoreError;
use belljar_wire::jsonrpc::Error;
use belljar_wire::mcp::ELICIT;
use serde_json::{Value, json};
use std::rc::Rc;

/// The one key of `inputRequests`.
const REQUEST_KEY: &str = "approval";
/// A run whose form is cut pauses after this long, because only then can the rest be read in the inbox.
const CUT_FORM_MS: f64 = 3_000.0;

/// Asks by a request of the server's own, as the legacy era does.
struct Elicitor(Rc<Client>, Rc<Runtime>);

impl Approver for Elicitor {
    fn ask<'a>(
        &'a self,
        run: RunInfo<'a>,
        question: &'a Question,
        details: QuestionDetails,
    ) -> Task<'a, Result<ApprovalAnswer, NoAnswer>> {
        Box::pin(async move {
            let (Self(client, runtime), _asking) = (self, self.0.hold_request());
            let form = form::write(&question.calls, &details, &runtime.ports).await.map_err(|_| NoAnswer::Failed)?;
            let left_ms =
                client.arrived_ms + f64::from(runtime.limits.yield_after_ms) - runtime.ports.clock.steady_ms();
            let limits = [runtime.limits.can_yield().then_some(left_ms), form.is_cut.then_some(CUT_FORM_MS)];
            let patience = Patience { run_id: run.id, ms: limits.into_iter().flatten().reduce(f64::min) };
            match client.request_within(ELICIT, form.params, question.can_pause.then_some(patience)).await {
                Ok(result) => {
                    form::read(&result, &question.calls, run.caller.map(str::to_owned)).ok_or(NoAnswer::Failed)
                }
                Err(NoResult::LeftOpen(ticket)) => Err(NoAnswer::NotYet { ticket }),
                Err(NoResult::Failed | NoResult::NotDelivered) => Err(NoAnswer::Failed),
            }
        })
    }
}

impl Server {
    /// How a person can be asked during this request.
    pub(super) fn channel_for(&self, client: Option<&Rc<Client>>) -> ApprovalChannel {
        match client.filter(|client| client.capabilities.forms) {
            Some(client) if client.is_modern() => ApprovalChannel::OnRetry,
            Some(client) => ApprovalChannel::Present(Rc::new(Elicitor(client.clone(), self.runtime.clone()))),
            None => ApprovalChannel::Absent,
        }
    }

    async fn form_of(&self, pause: &Pause) -> Result<Value, Failure> {
        let details = self.runtime.question_details(&pause.run_id).await;
        Ok(form::write(&pause.calls, &details, &self.runtime.ports).await?.params)
    }

    /// The modern era's way to ask: the client repeats its request with the answer and this state.
    async fn input_required(&self, pause: &Pause, ticket: &str, round: u32) -> Result<ToolResult, Failure> {
        let request = json!({ "method": ELICIT, "params": self.form_of(pause).await? });
        let (state, requests) = (format!("{} {ticket} {round}", pause.run_id), json!({ REQUEST_KEY: request }));
        Ok(json!({ "resultType": "input_required", "requestState": state, "inputRequests": requests }).into())
    }

    /// What a modern client gets in place of a pause. If no form can be made, the run can be answered in the other ways.
    pub(super) async fn ask_on_retry(&self, report: &mut Report, caller: &Caller) -> Option<ToolResult> {
        let (Some(pause), Some(ticket)) = (report.run_result.pause(), &report.ticket) else {
            return None;
        };
        if let Some(round) = Client::of(caller.client.clone())?.next_round() {
            return self.input_required(pause, ticket, round).await.ok();
        }
        // The model's `code_resume` gets the form.
        self.runtime.revoke_ticket(&pause.run_id, ticket).await.ok()?;
        let running =
            Running { run_id: pause.run_id.clone(), calls: report.run_result.calls.len() - pause.calls.len() };
        report.run_result.outcome.ending = Ending::Running(running);
        None
    }

    /// Asks about a pause that was reached while no request waited. Gives the ticket, for a modern client.
    pub(super) async fn ask_about(&self, pause: &Pause, client: &Client, caller: &Caller) -> Option<String> {
        let ticket = client.new_id();
        self.runtime.issue_ticket(pause, &ticket, caller).await.ok()?.then_some(())?;
        if client.is_modern() {
            return Some(ticket);
        }
        client.send_form(&ticket, &pause.run_id, self.form_of(pause).await.ok()?).await;
        None
    }

    /// Stores a form's result as the answer to the run's pause. If it is no answer, gives that pause.
    pub(super) async fn answer_by_form(&self, found: StoredRun, result: &Value) -> Result<Option<Pause>, StoreError> {
        let (history, caller) = (&self.runtime.history, found.record.owner.as_deref().map(name_of_owner));
        let ending = history.run_result(found.record.id()).await?.map(|run_result| run_result.outcome.ending);
        let is_current = |pause: &Pause| found.record.open_question().is_some_and(|it| it.pause_id == pause.pause_id);
        match ending {
            Some(Ending::Paused(pause)) if is_current(&pause) => match form::read(result, &pause.calls, caller) {
                Some(answer) => {
                    history.answer(found, answer, &self.runtime.router().policy.written).await.map(|_| None)
                }
                None => Ok(Some(pause)),
            },
            _ => Ok(None),
        }
    }

    /// Goes on with a request that was answered with [`Server::input_required`].
    pub(super) async fn continue_with_approval(
        &self,
        state: &Value,
        responses: Option<&Value>,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> Result<ToolResult, Error> {
        let invalid =
            || Error::invalid_params("params.requestState is unknown or has expired. Make the call again without it.");
        let store_failed = |cause| Error::new(Error::SERVER, format!("The store failed: {cause}"));
        let (run_id, ticket) = state.as_str().and_then(|state| state.split_once(' ')).ok_or_else(invalid)?;
        let (ticket, round) = ticket.split_once(' ').unwrap_or((ticket, "0"));
        let round = round.parse().map_err(|_| invalid())?;
        Client::of(caller.client.clone()).iter().for_each(|client| client.rounds.set(round));
        let found = self.runtime.history.find(run_id).await.map_err(store_failed)?;
        let found = found.filter(|found| found.record.owner.as_deref() == caller.owner()).ok_or_else(invalid)?;
        let language = found.record.summary.language;
        // Once its pause is over, a state approves nothing: it only collects, as `code_resume` would.
        if found.record.open_question().is_some() {
            if !found.record.accepts(ticket) {
                let advice = format!("Don't run the program again: call code_resume with the runId {run_id}");
                return Err(Error::invalid_params(format!("params.requestState is unknown or has expired. {advice}.")));
            }
            let result = &responses.unwrap_or(&Value::Null)[REQUEST_KEY];
            if let Some(pause) = self.answer_by_form(found, result).await.map_err(store_failed)? {
                let asking = self.input_required(&pause, ticket, round).await;
                return asking.map_err(|failure| Error::new(Error::SERVER, &failure.message));
            }
        }
        Ok(self.present(self.resume_in_time(run_id, caller, cancellation).await, language, caller).await)
    }
}
