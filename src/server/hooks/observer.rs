//! Follows one run, for the audit and its trace.

use super::audit::{Audit, Source};
use super::outbox::Entry;
use super::spans::{self, Scope};
use super::{Hooks, writes};
use crate::ports::Span;
use belljar_base::{Failure, Task, TraceContext};
use belljar_runtime::history::{Status, Summary};
use belljar_runtime::hooks::{Reply, RunObserver, SendCall};
use belljar_runtime::ports::Ports;
use belljar_runtime::run::{CallDecision, CallRecord};
use belljar_runtime::{Call, CallContext, Caller, Runtime};
use belljar_store::Durability;
use belljar_tools::Target;
use futures_util::future::{FutureExt, Shared, join_all};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

/// What one process tells the next about a stored run.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Notes {
    pub is_audited: bool,
    /// Its span, or where there is none, its caller's.
    trace: Option<Rc<TraceContext>>,
    stored_at: Option<f64>,
}

impl Notes {
    pub fn read(notes: &Value) -> Self {
        Self::deserialize(notes).unwrap_or_default()
    }
}

pub struct Observer {
    audit: Option<Rc<Audit>>,
    source: Source,
    ports: Ports,
    runtime: Weak<Runtime>,
    /// Inside the run's span.
    scope: Scope,
    span: Cell<Option<Box<dyn Span>>>,
    /// Of the calls that are out, by id.
    call_spans: RefCell<HashMap<u32, Box<dyn Span>>>,
    /// Of the writes that are out, by id.
    outbox_ids: RefCell<HashMap<u32, String>>,
    /// For a run that goes on from the store: the scope that it was stored in, and when.
    stored: Option<(Scope, Option<f64>)>,
    /// Whether the store may hold records for a pause that the run is not at.
    has_stale_records: Cell<bool>,
    /// The calls that it has stopped at.
    unsent: RefCell<Vec<CallRecord>>,
    unfinished: RefCell<Vec<Shared<Task<'static, ()>>>>,
}

impl Observer {
    pub fn new(hooks: &Hooks, run: &Summary, caller: &mut Caller, notes: Option<Notes>) -> Self {
        // A run stays in the trace that it began in, whoever takes it up.
        let parent = notes.as_ref().and_then(|notes| notes.trace.clone()).or_else(|| caller.trace.clone());
        let outer = hooks.scope(parent);
        let span = outer.run(run, caller, notes.is_some());
        let scope = outer.inside(span.as_deref());
        caller.trace.clone_from(&scope.parent);
        Self {
            audit: hooks.audit.clone(),
            source: Source::new(Some(&run.run_id), caller),
            ports: hooks.ports.clone(),
            runtime: hooks.runtime.borrow().clone(),
            scope,
            span: span.into(),
            call_spans: RefCell::default(),
            outbox_ids: RefCell::default(),
            stored: notes.filter(|notes| notes.trace.is_some()).map(|notes| (outer, notes.stored_at)),
            has_stale_records: Cell::new(false),
            unsent: RefCell::default(),
            unfinished: RefCell::default(),
        }
    }

    /// Starts `work` now, so that records keep their order. The run goes on meanwhile, but its outcome waits.
    pub fn before_end(&self, mut work: Task<'static, ()>) {
        if (&mut work).now_or_never().is_some() {
            return;
        }
        let (work, mut unfinished) = (work.shared(), self.unfinished.borrow_mut());
        self.ports.system.spawn_lasting(Box::pin(work.clone()));
        if unfinished.len() == unfinished.capacity() {
            unfinished.retain(|work| work.peek().is_none());
        }
        unfinished.push(work);
    }

    fn pause(&self) -> Entry {
        Entry::Pause(self.source.run_id.clone().unwrap_or_default())
    }

    async fn forget_stale_records(&self) {
        if let Some(runtime) = self.runtime.upgrade().filter(|_| self.has_stale_records.get()) {
            self.has_stale_records.set(self.pause().remove(&runtime).await.is_err());
        }
    }

    /// Starts the call's span, and sends the call inside it.
    fn send<'a>(&self, call: Call, context: CallContext<'a>, send: SendCall<'a>) -> Reply<'a> {
        let (id, name) = (call.id, Some(&*call.route.name));
        let is_upstream = matches!(&call.route.target, Target::Tool(tool) if tool.upstream.is_some());
        if let wait_ms @ 1.0.. = context.dispatch.record.wait_ms {
            drop(self.scope.wait("queue", Some(self.ports.clock.epoch_ms() - wait_ms), name));
        }
        let span = self.scope.call(name, is_upstream);
        if is_upstream && let Some(trace) = self.scope.inside(span.as_deref()).parent {
            context.dispatch.monitor.trace.get_or_init(|| (*trace).clone());
        }
        let Some(span) = span else { return send(call, context) };
        let (mut unsent, mut reply) = (Some((send, call, context)), None);
        span.enter(&mut || reply = unsent.take().map(|(send, call, context)| send(call, context)));
        self.call_spans.borrow_mut().insert(id, span);
        // A tracer that is broken must not lose the call.
        let reply = reply.or_else(|| unsent.map(|(send, call, context)| send(call, context)));
        reply.unwrap_or_else(|| Box::pin(std::future::pending()))
    }
}

impl RunObserver for Observer {
    fn notes(&self) -> Value {
        let (is_audited, trace) = (self.audit.is_some(), self.scope.parent.clone());
        if !is_audited && trace.is_none() {
            return Value::Null;
        }
        json!(Notes { is_audited, trace, stored_at: Some(self.ports.clock.epoch_ms()) })
    }

    fn unpaused(&self) -> Task<'_, ()> {
        drop(self.stored.as_ref().map(|(scope, since_ms)| scope.wait("pause", *since_ms, None)));
        self.has_stale_records.set(self.audit.is_some());
        Box::pin(self.forget_stale_records())
    }

    fn dispatch<'a>(&'a self, call: Call, context: CallContext<'a>, send: SendCall<'a>) -> Reply<'a> {
        let Some(audit) = self.audit.as_ref().filter(|_| context.dispatch.record.write_args.is_some()) else {
            return self.send(call, context, send);
        };
        Box::pin(async move {
            let runtime = self.runtime.upgrade().ok_or_else(Failure::cancelled)?;
            let record = &context.dispatch.record;
            let id = writes::id_of(&runtime, &self.source, record);
            // It is noted first, since the call may be given up while its entry is being stored.
            self.outbox_ids.borrow_mut().insert(record.id, id.clone());
            let stored = writes::before(audit, &runtime, &self.source, record, id).await;
            stored.inspect_err(|_| _ = self.outbox_ids.borrow_mut().remove(&record.id))?;
            self.send(call, context, send).await
        })
    }

    fn call_ended(&self, record: &CallRecord) {
        // A program chooses the name of a tool that does not exist.
        let name =
            Some(&*record.name).filter(|_| record.decision != CallDecision::Invalid || record.write_args.is_some());
        let span = self.call_spans.borrow_mut().remove(&record.id).or_else(|| self.scope.call(name, false));
        span.into_iter().for_each(|span| spans::end_call(span, record));
        if let Some(audit) = self.audit.clone() {
            let (source, record) = (self.source.clone(), record.clone());
            let sent = self.outbox_ids.borrow_mut().remove(&record.id).zip(self.runtime.upgrade());
            self.before_end(Box::pin(async move {
                match sent {
                    Some((id, runtime)) => writes::after(&audit, &runtime, &source, &record, id).await,
                    None => audit.after_call(&source, &record, None).await,
                }
            }));
        }
    }

    fn asking(&self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.scope.wait("approval", None, None)?))
    }

    fn stopped_at(&self, calls: Vec<CallRecord>, will_pause: bool) -> Task<'_, ()> {
        Box::pin(async move {
            let audit = self.audit.as_ref().filter(|_| will_pause && !calls.is_empty());
            if let Some((audit, runtime)) = audit.zip(self.runtime.upgrade()) {
                let mut records = Vec::new();
                for call in &calls {
                    records.extend(audit.record_of(&self.source, call).await.map_err(|cause| audit.log_failure(cause)));
                }
                // A store that fails now will most likely fail the pause too, and `finish` then writes them.
                let due = self.ports.clock.epoch_ms() + f64::from(runtime.limits.pause_timeout_ms);
                let _ = self.pause().put(&runtime, &records, (due, Durability::Strict)).await;
                self.has_stale_records.set(true);
            }
            self.unsent.replace(calls);
        })
    }

    fn finish(&self, run: Summary) -> Task<'_, ()> {
        Box::pin(async move {
            if run.status != Status::Paused {
                self.unsent.take().iter().for_each(|call| self.call_ended(call));
                self.forget_stale_records().await;
            }
            self.span.take().into_iter().for_each(|span| spans::end_run(span, &run));
            join_all(self.unfinished.take()).await;
        })
    }
}
