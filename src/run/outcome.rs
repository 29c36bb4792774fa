//! How a run ended, in the shapes that callers see.

use super::calls::{CallRecord, CallStatus};
use crate::error::Failure;
use crate::json;
use crate::limits::{REPORTED_CALLS, TRACED_CALLS};
use indexmap::IndexMap;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[derive(Debug)]
pub struct Outcome {
    pub stdout: String,
    pub stdout_truncated: bool,
    pub result_truncated: bool,
    pub ending: Result<Box<RawValue>, Failure>,
}

#[derive(Debug, Default)]
pub struct Usage {
    pub ms: f64,
    pub fuel: u64,
    pub memory_pages: u32,
}

/// Everything that is known of a finished run. It serialises as the outcome.
#[derive(Debug)]
pub struct Report {
    pub outcome: Outcome,
    pub usage: Usage,
    pub calls: Vec<CallRecord>,
}

pub fn round_ms(ms: f64) -> f64 {
    (ms * 100.0).round() / 100.0
}

/// For a program that never started.
impl From<Failure> for Report {
    fn from(failure: Failure) -> Self {
        let outcome =
            Outcome { stdout: String::new(), stdout_truncated: false, result_truncated: false, ending: Err(failure) };
        Self { outcome, usage: Usage::default(), calls: Vec::new() }
    }
}

impl Report {
    pub fn is_error(&self) -> bool {
        self.outcome.ending.is_err()
    }

    /// Makes the result fit for a model: takes out its images, which it returns, and shortens the rest.
    pub fn fit_result(&mut self, chars: u32) -> Vec<json::Image> {
        let mut images = Vec::new();
        let Ok(result) = &mut self.outcome.ending else { return images };
        let lifted = json::lift_images(result.get(), &mut images);
        let pruned = json::prune(&lifted, chars as usize);
        self.outcome.result_truncated = pruned != lifted;
        *result = RawValue::from_string(pruned).unwrap_or_default();
        images
    }

    /// The value of `_meta["belljar/run"]`.
    pub fn meta(&self) -> Value {
        json!({
            "ms": self.usage.ms,
            "fuel": self.usage.fuel,
            "memoryPages": self.usage.memory_pages,
            "callCount": self.calls.len(),
            "calls": self.calls.iter().take(TRACED_CALLS).collect::<Vec<_>>(),
        })
    }

    /// The calls, counted by name and status. If there are too many kinds, those that may have had an unknown
    /// effect are the last to go.
    fn call_summary(&self) -> Vec<Value> {
        let mut counts: IndexMap<(&str, CallStatus), usize> = IndexMap::new();
        for call in &self.calls {
            *counts.entry((&call.name, call.status)).or_default() += 1;
        }
        let mut left_out = 0;
        if counts.len() > REPORTED_CALLS {
            counts.sort_by_key(|(_, status), _| (*status != CallStatus::Unknown, *status != CallStatus::Ok));
            left_out = counts.drain(REPORTED_CALLS..).map(|(_, count)| count).sum();
        }
        let entry = |((name, status), count)| match count {
            1 => json!({ "name": name, "status": status }),
            _ => json!({ "name": name, "status": status, "count": count }),
        };
        counts.into_iter().map(entry).chain((left_out > 0).then(|| json!({ "more": left_out }))).collect()
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let outcome = &self.outcome;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("stdout", &outcome.stdout)?;
        match &outcome.ending {
            Ok(result) => map.serialize_entry("result", result)?,
            Err(failure) => {
                map.serialize_entry("error", &failure.to_string())?;
                map.serialize_entry("errorDetails", failure)?;
                map.serialize_entry("calls", &self.call_summary())?;
            }
        }
        let parts = [("stdout", outcome.stdout_truncated), ("result", outcome.result_truncated)];
        let truncated: Vec<_> = parts.iter().filter(|(_, was_cut)| *was_cut).map(|(part, _)| part).collect();
        if !truncated.is_empty() {
            map.serialize_entry("truncated", &truncated)?;
        }
        map.end()
    }
}
