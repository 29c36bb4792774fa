//! The kinds of upstream. A new one implements [`Source`], and [`Gateway::new`](crate::Gateway::new) makes it from its
//! settings.

use crate::caller::CallerInfo;
use crate::oauth::OAuth;
use crate::questions::Asker;
use crate::rejection::Remedy;
use belljar_base::{CallMonitor, Failure, Payload, ReplyRoom, Task};
use belljar_tools::ToolSpec;
use std::cell::Cell;
use std::rc::Rc;

pub struct ToolCall<'a> {
    /// The name that the upstream knows the tool by.
    pub tool: &'a str,
    pub spec: &'a ToolSpec,
    pub arguments: &'a Payload,
    /// Whether the whole reply is wanted, and not only its value.
    pub is_raw: bool,
    /// Whether it may be sent more than once.
    pub is_repeatable: bool,
    /// The longest wait that the upstream may ask of it.
    pub patience_ms: f64,
    pub room: ReplyRoom,
    pub monitor: Rc<CallMonitor>,
    pub asker: Option<&'a dyn Asker>,
}

pub struct CallError {
    pub failure: Failure,
    pub remedy: Remedy,
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        Self { failure, remedy: Remedy::None }
    }
}

/// Why an upstream's tools could not be listed.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ListError {
    pub cause: Box<dyn std::error::Error>,
    pub needs_login: bool,
    pub remedy: Remedy,
}

impl ListError {
    pub fn new(cause: impl Into<Box<dyn std::error::Error>>) -> Self {
        Self { cause: cause.into(), needs_login: false, remedy: Remedy::None }
    }
}

pub trait Source: std::any::Any {
    fn list(&self) -> Task<'_, Result<Vec<(String, ToolSpec)>, ListError>>;

    /// Sends the call once, and gives JSON.
    fn call<'a>(&'a self, call: &'a ToolCall<'a>) -> Task<'a, Result<String, CallError>>;

    /// What the last listing left out.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// About how much memory the last listing takes, if that can be much.
    fn held_bytes(&self) -> usize {
        0
    }

    /// How long a listing stays fresh.
    fn relist_ms(&self) -> f64 {
        f64::INFINITY
    }

    fn oauth(&self) -> Option<&OAuth> {
        None
    }

    /// A copy that reaches the upstream as this caller. `None` if it is the same for all callers.
    fn for_caller(&self, _caller: &CallerInfo, _is_stale: &Rc<Cell<bool>>) -> Option<Box<dyn Source>> {
        None
    }

    /// Whether its tools are the same for every caller, so that one listing serves all copies.
    fn has_common_tools(&self) -> bool {
        false
    }

    /// Whether only a copy for a caller can make calls.
    fn lacks_caller(&self) -> bool {
        false
    }

    /// Whether it may keep something for this process alone.
    fn has_state(&self) -> bool {
        false
    }

    /// What may explain its silence, to follow a sentence that says so.
    fn last_words(&self) -> String {
        String::new()
    }

    fn disconnect(&self) {}
}
