//! How a run ended, in the shapes that callers see.

use super::question::PendingCall;
use super::trace::{CallCounts, CallDecision, CallRecord, count_into, sort_by_consequence};
use crate::memory::Reservation;
use belljar_base::limits::{REPORTED_CALLS, TRACED_CALLS};
use belljar_base::{CallStatus, Failure, Job, Part, Payload};
use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::rc::Rc;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    pub run_id: String,
    pub pause_id: String,
    pub calls: Vec<PendingCall>,
    /// The answer is stored, but this process lacks the tools to go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub answered: bool,
}

/// A run that goes on after its request has been answered.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Running {
    pub run_id: String,
    /// How many calls have ended.
    pub calls: usize,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Result(Payload),
    Error(Failure),
    Paused(Pause),
    DryRun(Vec<PendingCall>),
    /// Only in a report.
    #[serde(skip)]
    Running(Running),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub stdout: String,
    pub stdout_truncated: bool,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Without the waits for a person.
    pub ms: f64,
    pub fuel: u64,
    pub memory_pages: u32,
}

/// Everything that is known of a run that has ended or paused. Journals and the store hold it in this form.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RunResult {
    pub outcome: Outcome,
    pub usage: Usage,
    pub calls: Vec<CallRecord>,
    /// The run's id, if it failed and its replies were kept.
    #[serde(default, rename = "runId", skip_serializing_if = "Option::is_none")]
    pub reusable_as: Option<String>,
}

/// A result on its way to a caller. It serialises as the outcome.
#[derive(Debug)]
pub struct Report {
    pub run_result: RunResult,
    pub run_id: Option<String>,
    /// If it was asked for: the journal, or why there is none.
    pub journal: Option<Result<String, Failure>>,
    /// For a pause: the secret with which the client that is asked now may answer.
    pub ticket: Option<String>,
    /// For a pause: what a model should say to its user.
    pub tell_user: Option<String>,
    /// Which part was shortened for a model.
    pub(crate) shortened: Option<&'static str>,
    /// Counts a large outcome until it has been handed over.
    pub reservation: Option<Reservation>,
}

/// Reads a stored [`RunResult`].
#[derive(Deserialize, Serialize)]
pub struct ReadRunResult;

impl Job for ReadRunResult {
    const NAME: &str = "read account";
    type Output = Option<RunResult>;

    fn run(&self, text: &str) -> Option<RunResult> {
        serde_json::from_str(text).ok()
    }

    fn parts(run_result: &mut Option<RunResult>) -> Vec<Part<'_>> {
        run_result.iter_mut().flat_map(RunResult::parts).collect()
    }
}

/// For a program that never started.
impl From<Failure> for RunResult {
    fn from(failure: Failure) -> Self {
        let outcome = Outcome { stdout: String::new(), stdout_truncated: false, ending: Ending::Error(failure) };
        Self { outcome, usage: Usage::default(), calls: Vec::new(), reusable_as: None }
    }
}

impl RunResult {
    /// For a run of whose calls only a count is left.
    pub fn of_lost_run(failure: Failure, tally: &[(Rc<str>, CallStatus, usize)]) -> Self {
        let calls = tally.iter().flat_map(|(name, status, count)| {
            let decision = if *status == CallStatus::Refused { CallDecision::Denied } else { CallDecision::Allowed };
            std::iter::repeat_n(CallRecord::new(0, name.clone(), decision, *status, 0), *count)
        });
        Self { calls: calls.collect(), ..failure.into() }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Ending::Error(failure) = &self.outcome.ending { Some(failure) } else { None }
    }

    pub fn pause(&self) -> Option<&Pause> {
        if let Ending::Paused(pause) = &self.outcome.ending { Some(pause) } else { None }
    }

    pub(super) fn parts(&mut self) -> Vec<Part<'_>> {
        match &mut self.outcome.ending {
            Ending::Result(result) => vec![Part::Json(result)],
            Ending::Paused(Pause { calls, .. }) | Ending::DryRun(calls) => {
                calls.iter_mut().map(|call| Part::Json(&mut call.args)).collect()
            }
            Ending::Error(_) | Ending::Running(_) => Vec::new(),
        }
    }

    /// The size of its result, or of the arguments that it asks about.
    pub fn payload_bytes(&self) -> usize {
        match &self.outcome.ending {
            Ending::Result(result) => result.get().len(),
            Ending::Paused(Pause { calls, .. }) | Ending::DryRun(calls) => {
                calls.iter().map(|call| call.args.get().len()).sum()
            }
            Ending::Error(_) | Ending::Running(_) => 0,
        }
    }

    pub fn trace(&self) -> &[CallRecord] {
        &self.calls[..self.calls.len().min(TRACED_CALLS)]
    }

    /// The calls, counted by name and status. If there are too many kinds, those that may have had an unknown
    /// effect are the last to go.
    fn call_summary(&self) -> Vec<Value> {
        let mut counts = CallCounts::new();
        count_into(&mut counts, &self.calls);
        let mut left_out = 0;
        if counts.len() > REPORTED_CALLS {
            sort_by_consequence(&mut counts);
            left_out = counts.drain(REPORTED_CALLS..).map(|(_, count)| count).sum();
        }
        let entry = |((name, status), count)| match count {
            1 => json!({ "name": name, "status": status }),
            _ => json!({ "name": name, "status": status, "count": count }),
        };
        counts.into_iter().map(entry).chain((left_out > 0).then(|| json!({ "more": left_out }))).collect()
    }
}

impl From<RunResult> for Report {
    fn from(run_result: RunResult) -> Self {
        Self {
            run_result,
            run_id: None,
            journal: None,
            ticket: None,
            tell_user: None,
            shortened: None,
            reservation: None,
        }
    }
}

impl From<Failure> for Report {
    fn from(failure: Failure) -> Self {
        RunResult::from(failure).into()
    }
}

impl Report {
    pub fn running(running: Running, stdout: String, stdout_truncated: bool) -> Self {
        let run_id = Some(running.run_id.clone());
        let outcome = Outcome { stdout, stdout_truncated, ending: Ending::Running(running) };
        Self { run_id, ..RunResult { outcome, usage: Usage::default(), calls: Vec::new(), reusable_as: None }.into() }
    }

    /// The value of `_meta["belljar/run"]`.
    pub fn meta(&self) -> Value {
        if let Ending::Running(running) = &self.run_result.outcome.ending {
            return json!({ "runId": running.run_id, "callCount": running.calls });
        }
        let mut meta = json!(self.run_result.usage);
        meta["callCount"] = self.run_result.calls.len().into();
        meta["calls"] = json!(self.run_result.trace());
        if let Some(id) = &self.run_id {
            meta["runId"] = id.as_str().into();
        }
        meta
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct DryRun<'a> {
            calls: &'a [PendingCall],
        }
        let outcome = &self.run_result.outcome;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("stdout", &outcome.stdout)?;
        match &outcome.ending {
            Ending::Result(result) => map.serialize_entry("result", result)?,
            Ending::Paused(pause) => map.serialize_entry("paused", pause)?,
            Ending::DryRun(calls) => map.serialize_entry("dryRun", &DryRun { calls })?,
            Ending::Running(running) => map.serialize_entry("running", running)?,
            Ending::Error(failure) => {
                let reusable = self.run_result.reusable_as.as_ref();
                let advice = reusable.map(|id| {
                    format!("\nTo try again, pass reuse: \"{id}\". A call that succeeded is then not made again, if its arguments are the same.")
                });
                map.serialize_entry("error", &format!("{failure}{}", advice.unwrap_or_default()))?;
                map.serialize_entry("errorDetails", failure)?;
                map.serialize_entry("calls", &self.run_result.call_summary())?;
                reusable.map(|id| map.serialize_entry("runId", id)).transpose()?;
            }
        }
        self.tell_user.as_ref().map(|text| map.serialize_entry("tellUser", text)).transpose()?;
        let truncated: Vec<_> =
            outcome.stdout_truncated.then_some("stdout").into_iter().chain(self.shortened).collect();
        if !truncated.is_empty() {
            map.serialize_entry("truncated", &truncated)?;
        }
        match &self.journal {
            Some(Ok(journal)) => map.serialize_entry("journal", journal)?,
            Some(Err(failure)) => map.serialize_entry("journalError", &failure.message)?,
            None => {}
        }
        map.end()
    }
}
