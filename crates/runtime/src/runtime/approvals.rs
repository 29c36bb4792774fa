//! What the person who approves can do: see runs and answer paused ones. No model's credential leads here.

use super::Runtime;
use super::answer::Answer;
use crate::caller::{Caller, name_of_owner};
use crate::history::{RunPart, RunRecord, Status, StoredRun, Summary};
use crate::program::ProgramKind;
use crate::run::{Answerer, CallRecord, Ending, Pause, Report, RunResult, Via};
use belljar_base::{Cause, Payload, json};
use serde::Serialize;

/// Room for a decision on each of a hundred thousand calls.
const ANSWER_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ApprovalError {
    #[error("No such run")]
    NotFound,
    /// The pause has been answered, has expired, is not the run's, or is about another server of the same name.
    #[error("Nothing was approved or rejected: {0}")]
    Stale(String),
    #[error("Send {{ pauseId, decision }}: {0}")]
    Invalid(String),
    #[error("The store failed: {0}")]
    Store(#[from] belljar_store::StoreError),
}

impl ApprovalError {
    /// The `code` of the library's error.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotFound => "not_found",
            Self::Stale(_) => "stale",
            Self::Invalid(_) => "invalid",
            Self::Store(_) => "store",
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pause_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paused: Option<Pause>,
    /// Its [`QuestionDetails`](crate::run::QuestionDetails).
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<Payload>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<Vec<CallRecord>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Report>,
}

impl RunView {
    fn new(record: RunRecord, run_result: Option<&RunResult>) -> Self {
        let paused = run_result.and_then(RunResult::pause).filter(|_| record.summary.status == Status::Paused).cloned();
        let pause_id = record.open_question().filter(|_| paused.is_none()).map(|asked| asked.pause_id.clone());
        let (expires_at, RunRecord { summary, owner, .. }) =
            (record.asked.as_ref().map(|it| it.expires_at as u64), record);
        let caller = owner.as_deref().map(name_of_owner);
        Self { summary, owner, caller, pause_id, paused, question: None, expires_at, calls: None, outcome: None }
    }
}

/// In each of these, `approver` is `None` for the operator, who answers for everyone.
impl Runtime {
    async fn run_of(&self, run_id: &str, approver: Option<&str>) -> Result<StoredRun, ApprovalError> {
        let found = self.history.find(run_id).await?;
        found
            .filter(|found| approver.is_none() || found.record.owner.as_deref() == approver)
            .ok_or(ApprovalError::NotFound)
    }

    async fn run_result(&self, record: &RunRecord) -> Result<Option<RunResult>, ApprovalError> {
        let mut run_result = self.history.run_result(record.id()).await?;
        // A failure's cause is not stored.
        if record.summary.language == ProgramKind::AssemblyScript
            && let Some(Ending::Error(failure)) = run_result.as_mut().map(|it| &mut it.outcome.ending)
        {
            *failure = failure.clone().caused_by(Cause::CompilerLog);
        }
        Ok(run_result)
    }

    /// Newest first.
    pub async fn runs(&self, approver: Option<&str>) -> Result<Vec<RunView>, ApprovalError> {
        self.views(self.history.list(approver).await?, false).await
    }

    /// If `is_minimal`, they have only the id of each pause, which is cheap enough to poll.
    pub async fn views(&self, records: Vec<RunRecord>, is_minimal: bool) -> Result<Vec<RunView>, ApprovalError> {
        let mut views = Vec::new();
        for record in records {
            let shows_calls = record.summary.status == Status::Paused && !is_minimal;
            let run_result = if shows_calls { self.run_result(&record).await? } else { None };
            views.push(RunView::new(record, run_result.as_ref()));
        }
        Ok(views)
    }

    pub async fn inspect(&self, run_id: &str, approver: Option<&str>) -> Result<RunView, ApprovalError> {
        let StoredRun { record, .. } = self.run_of(run_id, approver).await?;
        let is_under_way = matches!(record.summary.status, Status::Running | Status::Answered);
        let run_result = self.run_result(&record).await?;
        let calls = match &run_result {
            Some(run_result) => run_result.trace().to_vec(),
            None => self.history.trace(run_id).await?,
        };
        let mut view = RunView::new(record, run_result.as_ref());
        if view.paused.is_some() {
            let question = self.history.text(run_id, RunPart::Question).await?;
            view.question = question.and_then(|text| serde_json::from_str(&text).ok());
        }
        Ok(RunView { calls: Some(calls), outcome: run_result.filter(|_| !is_under_way).map(Report::from), ..view })
    }

    /// That of a paused run, or with `keepJournals` of any.
    pub async fn journal(&self, run_id: &str, approver: Option<&str>) -> Result<Option<String>, ApprovalError> {
        self.run_of(run_id, approver).await?;
        Ok(self.history.text(run_id, RunPart::Journal).await?)
    }

    /// Stores the answer, and takes the run on to its end or its next pause.
    pub async fn approve(&self, run_id: &str, approval: &str, caller: Caller) -> Result<Report, ApprovalError> {
        let caller = self.answer(run_id, approval, caller).await?;
        Ok(self.resume_or_wait(run_id, &caller, Box::pin(std::future::pending())).await)
    }

    /// Only stores the answer of `caller`'s owner. Gives the caller as whom the run is to go on.
    pub async fn answer(&self, run_id: &str, approval: &str, caller: Caller) -> Result<Caller, ApprovalError> {
        let found = self.run_of(run_id, caller.owner()).await?;
        if approval.len() > ANSWER_BYTES {
            return Err(ApprovalError::Invalid(format!("it exceeds the limit of {ANSWER_BYTES} bytes")));
        }
        let mut answer: Answer = json::read(approval).map_err(|error| ApprovalError::Invalid(error.to_string()))?;
        let pause_id =
            answer.pause_id.take().ok_or_else(|| ApprovalError::Invalid("missing field `pauseId`".into()))?;
        if answer.approver.is_some() && caller.answerer.is_some() {
            return Err(ApprovalError::Invalid(
                "`approver` can't be set here: your credential says who you are".into(),
            ));
        }
        let by = caller.answerer.clone().unwrap_or_else(|| Answerer::new(caller.name(), Via::Library));
        let stale = |why: &str| ApprovalError::Stale(why.to_owned());
        let asked = match (found.record.summary.status, &found.record.asked) {
            (Status::Paused, Some(asked)) if asked.pause_id == pause_id => asked,
            (Status::Paused, _) => return Err(stale("the run is at another pause")),
            (Status::Expired, _) => return Err(stale("the pause has expired")),
            _ => return Err(stale("the run is not waiting for an answer")),
        };
        let answer = answer
            .for_calls(asked.calls, by)
            .map_err(|problem| ApprovalError::Invalid(format!("decision: {problem}")))?;
        let context = self.context_of(run_id).await?;
        if let Some(conflict) = context.and_then(|context| self.compare_upstreams(run_id, &context).conflict) {
            return Err(ApprovalError::Stale(conflict));
        }
        let caller = caller.owned_by(found.record.owner.as_deref());
        if !self.history.answer(found, answer, &self.router().policy.written).await? {
            return Err(stale("someone else answered first"));
        }
        Ok(caller)
    }
}
