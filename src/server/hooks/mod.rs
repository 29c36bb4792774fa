//! What the server adds to every run and call: limits for each caller, the audit, and traces.

mod audit;
mod caller_limits;
mod observer;
mod outbox;
mod single_calls;
mod spans;
mod writes;

use crate::options::Options;
use crate::ports::{Ports, Tracer};
use audit::Audit;
use belljar_base::limits::DAY_MS;
use belljar_base::{Failure, Limits, OrCancel, Task, TraceContext};
use belljar_runtime::history::Summary;
use belljar_runtime::hooks::{RunHooks, RunObserver};
use belljar_runtime::{Caller, ProgramKind, Runtime};
pub use caller_limits::Admission;
use caller_limits::CallerLimits;
use futures_util::future::{FutureExt, OptionFuture};
use observer::{Notes, Observer};
use outbox::Entry;
pub use outbox::mark_unknown;
use serde_json::Value;
pub use single_calls::SingleCall;
use spans::Scope;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

/// Past this many, they are forgotten, and so only listed again sooner.
const REMEMBERED_OWNERS: usize = 4_096;
const SWEEP_EVERY_MS: f64 = 5_000.0;

pub struct Hooks {
    pub limits: CallerLimits,
    audit: Option<Rc<Audit>>,
    tracer: Option<Rc<dyn Tracer>>,
    ports: belljar_runtime::ports::Ports,
    /// The runtime holds these hooks.
    runtime: RefCell<Weak<Runtime>>,
    /// When this process last looked into the outbox.
    swept_at: Cell<Option<f64>>,
    /// When each owner was last put in the history's list of callers.
    listed_at: Rc<RefCell<HashMap<String, f64>>>,
}

impl Hooks {
    /// `previous` are those from before a reload.
    pub fn new(options: &Options, limits: Limits, ports: &Ports, previous: Option<&Self>) -> Rc<Self> {
        Rc::new(Self {
            limits: CallerLimits::new(limits, &ports.runtime, previous.map(|it| &it.limits)),
            audit: options.on_audit.then(|| Rc::new(Audit::new(options, ports))),
            tracer: ports.tracer.clone(),
            ports: ports.runtime.clone(),
            runtime: RefCell::default(),
            swept_at: Cell::new(None),
            listed_at: Rc::default(),
        })
    }

    pub fn attach(self: &Rc<Self>, runtime: &Rc<Runtime>) {
        self.runtime.replace(Rc::downgrade(runtime));
        runtime.hooks.get_or_init(|| self.clone());
        if self.audit.is_some() && self.ports.system.keeps_streams() {
            let (hooks, clock) = (Rc::downgrade(self), self.ports.clock.clone());
            let sweeping = async move {
                loop {
                    clock.sleep_in_background(SWEEP_EVERY_MS).await;
                    let Some(sweep) = hooks.upgrade().map(|hooks| hooks.sweep(0.0)) else { return };
                    OptionFuture::from(sweep).await;
                }
            };
            self.ports.system.spawn(Box::pin(sweeping.or_cancel(runtime.closed()).map(drop)));
        }
    }

    fn scope(&self, parent: Option<Rc<TraceContext>>) -> Scope {
        Scope { tracer: self.tracer.clone().filter(|tracer| tracer.is_active()), parent }
    }

    /// The work that writes overdue audit records, unless it was done within the last `ms`.
    fn sweep(&self, ms: f64) -> Option<Task<'static, ()>> {
        let ((audit, runtime), now) =
            (self.audit.clone().zip(self.runtime.borrow().upgrade())?, self.ports.clock.epoch_ms());
        if self.swept_at.get().is_some_and(|at| now - at < ms) {
            return None;
        }
        self.swept_at.set(Some(now));
        // Whatever fails is tried again by the next one.
        Some(Box::pin(async move { _ = outbox::sweep(&audit, &runtime).await }))
    }

    /// Someone has cancelled a run. If it was paused, its calls will never be sent.
    pub async fn cancelled(&self, run_id: &str) {
        let runtime = self.runtime.borrow().upgrade();
        if let Some((audit, runtime)) = self.audit.as_ref().zip(runtime) {
            let _ = Entry::Pause(run_id.to_owned()).deliver_if_abandoned(audit, &runtime).await;
        }
    }

    /// The work that lets an admin find this caller's runs, unless it was done lately.
    fn list_owner(&self, runtime: Rc<Runtime>, caller: &Caller) -> Option<Task<'static, ()>> {
        let (owner, now, mut listed_at) = (caller.owner()?, self.ports.clock.epoch_ms(), self.listed_at.borrow_mut());
        if listed_at.get(owner).is_some_and(|at| now - at < DAY_MS) {
            return None;
        }
        if listed_at.len() >= REMEMBERED_OWNERS {
            listed_at.clear();
        }
        let (owner, listed_at) = (owner.to_owned(), self.listed_at.clone());
        Some(Box::pin(async move {
            // If the store fails, the caller's next run tries again.
            if runtime.history.list_owner(&owner).await.is_ok() {
                listed_at.borrow_mut().insert(owner, now);
            }
        }))
    }
}

impl RunHooks for Hooks {
    fn admit(&self, caller: &Caller, kind: ProgramKind) -> Result<Option<Box<dyn Any>>, Failure> {
        // belljar's own tools count themselves where they run code.
        if caller.is_internal() || kind == ProgramKind::Builtin {
            return Ok(None);
        }
        Ok(self.limits.admit(caller)?.map(|admission| Box::new(admission) as _))
    }

    fn objection(&self, notes: &Value) -> Option<&'static str> {
        (Notes::read(notes).is_audited && self.audit.is_none())
            .then_some("it began with an audit, and there is none here. Nothing was sent. Resume it with --audit")
    }

    fn observe(&self, run: &Summary, caller: &mut Caller, notes: Option<&Value>) -> Box<dyn RunObserver> {
        let observer = Observer::new(self, run, caller, notes.map(Notes::read));
        if let Some(runtime) = self.runtime.borrow().upgrade() {
            // Cloudflare has no timer between requests.
            let sweep = (!self.ports.system.keeps_streams()).then(|| self.sweep(SWEEP_EVERY_MS)).flatten();
            self.list_owner(runtime, caller).into_iter().chain(sweep).for_each(|work| observer.before_end(work));
        }
        Box::new(observer)
    }
}
