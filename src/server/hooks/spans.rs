//! The spans of runs, calls and waits. They hold names, decisions and sizes, and never a payload or an error's text.

use crate::ports::{Span, SpanStart, Tracer};
use belljar_base::{CallStatus, TraceContext};
use belljar_runtime::Caller;
use belljar_runtime::history::Summary;
use belljar_runtime::run::CallRecord;
use serde_json::{Value, json};
use std::rc::Rc;

/// The place in a trace under which new spans go.
#[derive(Clone)]
pub struct Scope {
    pub tracer: Option<Rc<dyn Tracer>>,
    /// Without one, they go under the host's active span.
    pub parent: Option<Rc<TraceContext>>,
}

impl Scope {
    fn start(&self, name: &str, is_client: bool, since_ms: Option<f64>, attributes: Value) -> Option<Box<dyn Span>> {
        self.tracer.as_ref()?.start(&SpanStart {
            name,
            is_client,
            parent: self.parent.as_deref(),
            since_ms,
            attributes,
        })
    }

    /// The scope inside `span`. Where nothing is recorded, the caller's trace is still passed on.
    pub fn inside(&self, span: Option<&dyn Span>) -> Self {
        let tracer = self.tracer.clone().filter(|_| span.is_some_and(Span::is_recording));
        Self { tracer, parent: span.and_then(Span::context).map(Rc::new).or_else(|| self.parent.clone()) }
    }

    pub fn run(&self, run: &Summary, caller: &Caller, is_resumed: bool) -> Option<Box<dyn Span>> {
        self.tracer.as_ref()?;
        let attributes = json!({
            "belljar.run.id": run.run_id,
            "belljar.run.language": run.language,
            "belljar.run.resumed": is_resumed,
            "enduser.id": caller.name(),
        });
        self.start("belljar.run", false, None, attributes)
    }

    /// Named as OpenTelemetry's conventions for generative AI name a tool's call. `tool` is `None` for an unknown one.
    pub fn call(&self, tool: Option<&str>, is_upstream: bool) -> Option<Box<dyn Span>> {
        self.tracer.as_ref()?;
        let attributes = json!({ "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool });
        self.start(format!("execute_tool {}", tool.unwrap_or_default()).trim_end(), is_upstream, None, attributes)
    }

    /// `since_ms` counts from 1970, and is for a wait that is over already.
    pub fn wait(&self, what: &str, since_ms: Option<f64>, tool: Option<&str>) -> Option<Box<dyn Span>> {
        self.tracer.as_ref()?;
        self.start(&format!("belljar.wait {what}"), false, since_ms, json!({ "gen_ai.tool.name": tool }))
    }
}

pub fn end_run(span: Box<dyn Span>, run: &Summary) {
    if span.is_recording() {
        span.set(&json!({ "belljar.run.status": run.status, "error.type": run.error }));
    }
}

pub fn end_call(span: Box<dyn Span>, call: &CallRecord) {
    let is_error = !matches!(call.status, CallStatus::Ok | CallStatus::Cancelled);
    span.set(&json!({
        "belljar.call.decision": call.decision,
        "belljar.call.status": call.status,
        "belljar.call.approver": call.answered_by.as_ref().map(|by| &by.approver),
        "belljar.call.reused": call.reused.then_some(true),
        "belljar.call.retries": (call.retries > 0).then_some(call.retries),
        "error.type": is_error.then_some(call.status),
    }));
}
