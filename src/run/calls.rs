//! A run's calls, from the guest's request to their end. At most `concurrentCalls` are out at once.

use crate::abi::Style;
use crate::error::{Code, Failure};
use crate::policy::Route;
use serde::Serialize;
use serde_json::value::RawValue;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    Ok,
    Failed,
    Refused,
    /// A read-only call that was stopped on its way.
    Cancelled,
    /// It was sent and may have had an effect, but the run or the connection ended before it answered.
    Unknown,
    NotSent,
}

/// A line of the trace. It holds no payload.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CallRecord {
    pub name: Rc<str>,
    pub status: CallStatus,
    pub ms: f64,
    pub request_bytes: usize,
    pub reply_bytes: usize,
}

/// A call that the policy has let through.
pub struct Call {
    pub id: u32,
    pub route: Route,
    pub style: Style,
    pub arguments: Box<RawValue>,
}

struct Open {
    record: usize,
    read_only: bool,
    sent_at: Option<f64>,
}

#[derive(Default)]
pub struct Calls {
    /// In the order in which the guest asked.
    pub records: Vec<CallRecord>,
    open: BTreeMap<u32, Open>,
    queue: VecDeque<Call>,
    /// The size of the arguments of open calls.
    open_bytes: u64,
}

impl Calls {
    pub fn is_open(&self, id: u32) -> bool {
        self.open.contains_key(&id)
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    pub fn open_bytes(&self) -> u64 {
        self.open_bytes
    }

    pub fn open_reads(&self) -> Vec<u32> {
        self.open.iter().filter(|(_, open)| open.read_only).map(|(id, _)| *id).collect()
    }

    fn record(&mut self, name: Rc<str>, status: CallStatus, arguments: &RawValue) {
        self.records.push(CallRecord { name, status, ms: 0.0, request_bytes: arguments.get().len(), reply_bytes: 0 });
    }

    pub fn refuse(&mut self, failure: &Failure, arguments: &RawValue) {
        let status = if failure.code == Code::PermissionDenied { CallStatus::Refused } else { CallStatus::NotSent };
        self.record(failure.tool_name.as_deref().unwrap_or_default().into(), status, arguments);
    }

    pub fn enqueue(&mut self, call: Call) {
        self.open.insert(call.id, Open { record: self.records.len(), read_only: call.route.read_only, sent_at: None });
        self.record(call.route.name.clone(), CallStatus::NotSent, &call.arguments);
        self.open_bytes += call.arguments.get().len() as u64;
        self.queue.push_back(call);
    }

    /// The next call to send, if fewer than `concurrency` are out.
    pub fn send_next(&mut self, concurrency: u32, now_ms: f64) -> Option<Call> {
        if self.open.len() - self.queue.len() >= concurrency as usize {
            return None;
        }
        let call = self.queue.pop_front()?;
        let open = self.open.get_mut(&call.id)?;
        open.sent_at = Some(now_ms);
        // What the record should say if the run ends now.
        self.records[open.record].status = if open.read_only { CallStatus::Cancelled } else { CallStatus::Unknown };
        Some(call)
    }

    /// Closes a call, and gives its record for the caller to complete.
    pub fn close(&mut self, id: u32, now_ms: f64) -> Option<&mut CallRecord> {
        let open = self.open.remove(&id)?;
        let record = &mut self.records[open.record];
        self.open_bytes -= record.request_bytes as u64;
        match open.sent_at {
            Some(sent_at) => record.ms = super::outcome::round_ms(now_ms - sent_at),
            None => self.queue.retain(|call| call.id != id),
        }
        Some(record)
    }
}
