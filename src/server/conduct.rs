//! Sees a run through to its end or its next pause: its calls, its questions, its records and its events.

use super::{Caller, Person, Server, Transport};
use crate::error::Failure;
use crate::history::Tenure;
use crate::json;
use crate::policy::{Rights, Rules, Target};
use crate::ports::{Task, unless};
use crate::run::{
    Account, Answer, Call, CallRecord, Driver, Ending, Entry, Journal, LiveGuest, Origin, Overseer, Question,
    Remainder, Report, Run, Tally,
};
use crate::text::hex;
use crate::workspace::BranchName;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a paused run needs besides its journal. Unlike that, it stays in the store.
#[derive(Deserialize, Serialize)]
pub struct Context {
    pub version: u32,
    pub rights: Rights,
    pub rules: Rules,
    pub budget: Remainder,
    pub branch: Option<BranchName>,
}

pub const CONTEXT_VERSION: u32 = 1;

/// A person's answer: for all the calls, or for each.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected true, false, or one boolean for each call")]
pub enum Choice {
    All(bool),
    Each(Vec<bool>),
}

impl Choice {
    /// # Errors
    /// If it is a list of another length.
    pub fn for_calls(self, count: usize) -> Result<Vec<bool>, String> {
        match self {
            Self::All(is_approved) => Ok(vec![is_approved; count]),
            Self::Each(each) if each.len() == count => Ok(each),
            Self::Each(each) => Err(format!("expected one boolean for each of the {count} calls, not {}", each.len())),
        }
    }
}

pub struct Conductor<'a> {
    pub server: &'a Server,
    pub caller: Caller,
    pub origin: Origin,
    pub tenure: Tenure<'a>,
}

impl Conductor<'_> {
    fn emit(&self, kind: &str, details: impl FnOnce() -> Value) {
        let has_listener = self.server.has_listener && self.caller.chore.is_none();
        if !has_listener && self.caller.watcher.is_none() {
            return;
        }
        let mut event = json!({ "type": kind, "runId": self.tenure.id });
        if let (Value::Object(event), Value::Object(details)) = (&mut event, details()) {
            event.extend(details);
        }
        if has_listener {
            self.server.jar.ports.operator.tell(&event.to_string());
        }
        self.caller.watcher.iter().for_each(|watcher| watcher(&event));
    }

    pub fn announce(&self, kind: &str) {
        self.emit(kind, || json!({ "language": self.origin.language }));
    }

    pub async fn conduct(&self, mut run: Run, mut guest: LiveGuest<'_>, cancellation: Task<'_, ()>) -> Report {
        let (clock, budget) = (&*self.server.jar.ports.clock, run.budget.clone());
        let oversight = Oversight { conductor: self, nested: self.caller.nested(budget.clone()) };
        Driver { clock, overseer: &oversight }.drive(&mut run, &mut guest, cancellation).await;
        let (mut account, tape) = (run.into_account(), guest.into_tape());
        let entries = || tape.whole(&self.origin.limits);
        if matches!(account.outcome.ending, Ending::Paused(_)) {
            match self.pause(&mut account, entries(), budget.remainder(clock.steady_ms())).await {
                Ok((ticket, journal)) => return self.report(account, Some(Ok(journal)), ticket),
                Err(failure) => account.outcome.ending = Ending::Error(failure),
            }
        }
        self.end(account, entries()).await
    }

    /// Gives the ticket and the journal.
    async fn pause(
        &self,
        account: &mut Account,
        entries: Result<&[Entry], Failure>,
        budget: Remainder,
    ) -> Result<(Option<String>, String), Failure> {
        let entries = entries
            .map_err(|it| Failure::new(it.code, format!("The run needs approval and can't pause: {}", it.message)))?;
        let random = self.server.jar.ports.clock.random();
        let (pause_id, ticket) =
            (hex(&random[..8]), matches!(self.caller.person, Person::OnRetry).then(|| hex(&random[8..])));
        if let Ending::Paused(pause) = &mut account.outcome.ending {
            (pause.run_id, pause.pause_id) = (self.tenure.id.clone(), pause_id);
        }
        let rights = self.caller.rights.clone();
        let rules = self.server.jar.gate().policy_for(&rights).written.clone();
        let context = json::text(&Context {
            version: CONTEXT_VERSION,
            rights,
            rules,
            budget,
            branch: self.caller.branch.clone(),
        });
        let journal = Journal::write(&self.origin, entries, account);
        self.tenure.pause(account, ticket.as_deref(), &journal, &context).await?;
        Ok((ticket, journal))
    }

    pub async fn end(&self, account: Account, entries: Result<&[Entry], Failure>) -> Report {
        if self.caller.chore.is_some() {
            return account.into();
        }
        let wants_journal = self.caller.wants_journal || self.server.jar.history.keeps_journals;
        let journal = wants_journal.then(|| entries.map(|entries| Journal::write(&self.origin, entries, &account)));
        self.tenure.end(&account, journal.as_ref().and_then(|journal| journal.as_deref().ok())).await;
        self.report(account, journal, None)
    }

    fn report(&self, account: Account, journal: Option<Result<String, Failure>>, ticket: Option<String>) -> Report {
        let kind = if matches!(account.outcome.ending, Ending::Paused(_)) { "pause" } else { "end" };
        self.emit(kind, || json!(self.tenure.summary()));
        let mut report = Report::of_run(&self.tenure.id, account);
        (report.journal, report.ticket) = (journal.filter(|_| self.caller.wants_journal), ticket);
        report
    }

    async fn find_answer(&self, questions: &[Question]) -> Option<Answer> {
        let jar = &self.server.jar;
        if self.server.has_approver {
            let returned = jar.ports.operator.ask(&json::text(&questions)).await;
            let choice = returned.and_then(|value| Choice::deserialize(value).map_err(|error| error.to_string()));
            return Some(match choice.and_then(|choice| choice.for_calls(questions.len())) {
                Ok(approved) => Answer::of_person(approved),
                Err(problem) => Answer::refusal(format!("onApproval failed: {problem}")),
            });
        }
        let answer = match &self.caller.person {
            Person::OnRetry => return None,
            Person::Present(elicitor) => elicitor.ask(questions).await,
            Person::Absent => None,
        };
        let can_pause = jar.gate().policy_for(&self.caller.rights).can_pause();
        answer.or_else(|| (!can_pause).then(|| Answer::refusal("it needs approval, and no one answered")))
    }
}

struct Oversight<'a> {
    conductor: &'a Conductor<'a>,
    nested: Caller,
}

impl Overseer for Oversight<'_> {
    fn dispatch(&self, call: Call) -> Task<'_, Result<String, Failure>> {
        let Conductor { server, caller, .. } = self.conductor;
        if let Some((steward, outer)) = caller.steward.as_ref().zip(self.nested.outer.as_ref()) {
            return steward.call(call, outer.budget.clone());
        }
        match call.route.target {
            Target::Tool(_) | Target::CatchAll => server.jar.call(call),
            _ if crate::IS_STARTER => Box::pin(std::future::ready(Err(Failure::unavailable(crate::NOT_IN_STARTER)))),
            Target::Message => Box::pin(async move {
                let reply = server.message(call.arguments.get(), &self.nested, &Transport::default()).await;
                Ok(reply.map_or_else(|| "null".to_owned(), |reply| reply.text))
            }),
            Target::Import => Box::pin(async move { server.import(call.arguments.get(), caller).await }),
            Target::Own => Box::pin(async move {
                let never = Box::pin(std::future::pending());
                Ok(server.use_own_tool(&call.route.name, call.arguments.get(), caller, never).await.value.to_string())
            }),
        }
    }

    fn ask(&self, questions: Vec<Question>) -> Task<'_, Option<Answer>> {
        let ms = self.conductor.origin.limits.pause_timeout_ms;
        Box::pin(async move {
            let expiry = self.conductor.server.jar.ports.clock.sleep(ms.into());
            let unanswered = || Some(Answer::refusal(format!("no one answered within pauseTimeoutMs ({ms})")));
            unless(expiry, self.conductor.find_answer(&questions)).await.unwrap_or_else(unanswered)
        })
    }

    fn wants_intents(&self) -> bool {
        self.conductor.server.jar.history.is_durable || self.wants_heartbeats()
    }

    fn wants_heartbeats(&self) -> bool {
        self.conductor.tenure.is_stored()
    }

    fn note(&self, calls: Tally) -> Task<'_, Result<(), Failure>> {
        Box::pin(self.conductor.tenure.note(calls))
    }

    fn call_ended(&self, record: &CallRecord) {
        self.conductor.emit("call", || json!(record));
    }
}
