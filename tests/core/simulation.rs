//! A host whose clock moves only when every task waits, and whose tools keep a log.

use crate::guests::{assemble, guest};
use belljar::ports::{AuditSink, JwtError, JwtVerifier};
use belljar_base::{Clock, Code, Failure, HostError, Payload, Process, ReplyRoom, System, Task};
use belljar_runtime::ports::{Callbacks, CompileError, Compiler, HostCall, RunInfo, Tools};
use belljar_wire::fetch::{Http, HttpError, Incoming, Outgoing};
use futures_channel::oneshot;
use futures_util::stream::{FuturesUnordered, StreamExt};
use futures_util::task::{ArcWake, waker};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

/// A test that waits for longer than this would wait for ever.
const LONGEST_WAIT_MS: f64 = 3_600_000.0;

type OnApproval = dyn Fn(&Value) -> Task<'static, Result<Value, HostError>>;
type OnAudit = dyn Fn(&Value) -> Task<'static, Result<(), HostError>>;
type Network = dyn Fn(Outgoing) -> Task<'static, Result<Incoming, HttpError>>;
type Launcher = dyn Fn() -> Process;

#[derive(Default)]
pub struct Simulation {
    this: Weak<Self>,
    now: Cell<f64>,
    timers: RefCell<Vec<(f64, oneshot::Sender<()>)>>,
    spawned: RefCell<Vec<Task<'static, ()>>>,
    running: RefCell<FuturesUnordered<Task<'static, ()>>>,
    random: RefCell<Option<fastrand::Rng>>,
    /// `NAME at TIME` for each call, and `NAME dropped` for each that was cancelled.
    pub log: Rc<RefCell<Vec<String>>>,
    /// Each call's name and arguments.
    pub sent: RefCell<Vec<(String, Value)>>,
    /// A call with the argument `gate` waits until that is in here.
    pub open_gates: RefCell<HashSet<String>>,
    pub on_approval: RefCell<Option<Rc<OnApproval>>>,
    /// What `onApproval` and `onEvent` were given.
    pub asked: RefCell<Vec<Value>>,
    pub events: RefCell<Vec<Value>>,
    /// What `onAudit` was given, and from now on gives.
    pub audit: RefCell<Vec<Value>>,
    pub on_audit: RefCell<Option<Rc<OnAudit>>>,
    pub compiles: Cell<u32>,
    /// Without one, every request fails.
    pub network: RefCell<Option<Rc<Network>>>,
    /// Without one, there are no child processes.
    pub launcher: RefCell<Option<Rc<Launcher>>>,
    /// As on Node and in a page, and unlike on Cloudflare.
    pub tasks_outlive_requests: Cell<bool>,
    /// As with PostgreSQL. A server reads it when it is made.
    pub has_replicas: Cell<bool>,
}

struct Woken(AtomicBool);

impl ArcWake for Woken {
    fn wake_by_ref(this: &Arc<Self>) {
        this.0.store(true, Ordering::Relaxed);
    }
}

impl Simulation {
    pub fn new() -> Rc<Self> {
        Rc::new_cyclic(|this| Self { this: this.clone(), ..Self::default() })
    }

    /// Spawned tasks go on meanwhile.
    pub fn block_on<T>(&self, task: impl Future<Output = T>) -> T {
        let (woken, began) = (Arc::new(Woken(AtomicBool::new(false))), self.now.get());
        let (waker, mut task) = (waker(woken.clone()), std::pin::pin!(task));
        let context = &mut Context::from_waker(&waker);
        loop {
            if let Poll::Ready(value) = task.as_mut().poll(context) {
                return value;
            }
            let mut running = self.running.borrow_mut();
            running.extend(self.spawned.take());
            while running.poll_next_unpin(context) == Poll::Ready(Some(())) {}
            while !woken.0.swap(false, Ordering::Relaxed) && self.spawned.borrow().is_empty() {
                self.ring_next_timers();
                assert!(self.now.get() - began < LONGEST_WAIT_MS, "the task does not end");
            }
        }
    }

    fn ring_next_timers(&self) {
        let mut timers = self.timers.borrow_mut();
        timers.retain(|timer| !timer.1.is_canceled());
        let next = timers.iter().map(|timer| timer.0).reduce(f64::min).expect("the task waits for nothing");
        self.now.set(next);
        timers.extract_if(.., |timer| timer.0 <= next).for_each(|timer| _ = timer.1.send(()));
    }

    /// Runs `task` in the background. Gives the way to wait for its value.
    pub fn start<T: 'static>(self: &Rc<Self>, task: impl Future<Output = T> + 'static) -> impl FnOnce() -> T + 'static {
        let ((sender, receiver), this) = (oneshot::channel(), self.clone());
        self.spawn(Box::pin(async { _ = sender.send(task.await) }));
        move || this.block_on(receiver).expect("the task is not dropped")
    }

    pub fn until(&self, condition: impl FnMut() -> bool) {
        self.block_on((self as &dyn Clock).wait_until(condition));
    }

    pub fn pass(&self, mut ms: f64) {
        while ms > LONGEST_WAIT_MS / 2.0 {
            self.pass(LONGEST_WAIT_MS / 2.0);
            ms -= LONGEST_WAIT_MS / 2.0;
        }
        self.block_on(self.sleep(ms));
    }

    /// Ends every background task where it stands, as the end of a process does.
    pub fn kill(&self) {
        drop((self.running.take(), self.spawned.take()));
    }

    pub fn open_gate(&self, name: &str) {
        self.open_gates.borrow_mut().insert(name.to_owned());
    }

    /// Ends once the gate is open.
    pub fn gate(&self, name: &str) -> Task<'static, ()> {
        let (this, name) = (self.this.upgrade().expect("it is in use"), name.to_owned());
        Box::pin(async move { (&*this as &dyn Clock).wait_until(|| this.open_gates.borrow().contains(&name)).await })
    }

    /// How many calls have come to the gate.
    pub fn visits(&self, gate: &str) -> usize {
        self.sent.borrow().iter().filter(|(_, arguments)| arguments["gate"] == gate).count()
    }
}

impl Clock for Simulation {
    fn epoch_ms(&self) -> f64 {
        self.now.get()
    }

    fn steady_ms(&self) -> f64 {
        self.now.get()
    }

    fn sleep(&self, ms: f64) -> Task<'static, ()> {
        let (sender, receiver) = oneshot::channel();
        self.timers.borrow_mut().push((self.now.get() + ms, sender));
        Box::pin(async { _ = receiver.await })
    }

    fn random(&self) -> [u8; 32] {
        std::array::from_fn(|_| self.random.borrow_mut().get_or_insert_with(|| fastrand::Rng::with_seed(7)).u8(..))
    }
}

struct Unanswered(Option<String>, Rc<RefCell<Vec<String>>>);

impl Drop for Unanswered {
    fn drop(&mut self) {
        self.1.borrow_mut().extend(self.0.take().map(|name| format!("{name} dropped")));
    }
}

/// Every tool waits for `ms` or at `gate`, and then echoes its arguments. `broken` fails, as does a call with `fail`.
impl Tools for Simulation {
    /// Parses as a schema with a default would, and asks about more than 100 cents.
    fn review(&self, _: &str, json: &RawValue, _: RunInfo<'_>) -> Task<'static, Result<String, Failure>> {
        let mut args: Value = serde_json::from_str(json.get()).expect("it is JSON");
        args["cents"] = args["cents"].as_u64().unwrap_or(500).into();
        Box::pin(
            async move { Ok(json!({ "needsApproval": args["cents"].as_u64() > Some(100), "args": args }).to_string()) },
        )
    }

    fn call(&self, call: HostCall<'_>, _: ReplyRoom) -> Task<'static, Result<String, Failure>> {
        let (name, json) = (call.name, call.approved.unwrap_or(call.arguments));
        let arguments: Value = serde_json::from_str(&belljar_base::json::well_formed(json.get())).expect("it is JSON");
        let wait = match arguments["gate"].as_str() {
            Some(gate) => self.gate(gate),
            None => self.sleep(arguments["ms"].as_f64().unwrap_or(0.0)),
        };
        let reply = match (name, arguments["fail"].as_str()) {
            ("broken", _) => {
                Err(Failure::new(Code::ToolError, "till closed").with_data(Some(Payload::from_valid(r#"{"opens":9}"#))))
            }
            (_, Some(message)) => Err(Failure::new(Code::ToolError, message)),
            _ => Ok(json.get().to_owned()),
        };
        self.log.borrow_mut().push(format!("{name} at {}", self.now.get()));
        self.sent.borrow_mut().push((name.to_owned(), arguments));
        let unanswered = Unanswered(Some(name.to_owned()), self.log.clone());
        Box::pin(async move {
            let mut unanswered = unanswered;
            wait.await;
            unanswered.0 = None;
            reply
        })
    }
}

impl Callbacks for Simulation {
    fn ask(&self, calls: &str, _: RunInfo<'_>) -> Task<'static, Result<Value, HostError>> {
        let calls = serde_json::from_str(calls).expect("it is JSON");
        let answer = self
            .on_approval
            .borrow()
            .as_ref()
            .map_or_else(|| Box::pin(async { Ok(json!(true)) }) as _, |it| it(&calls));
        self.asked.borrow_mut().push(calls);
        answer
    }

    fn tell(&self, event: &str, _: RunInfo<'_>) {
        self.events.borrow_mut().push(serde_json::from_str(event).expect("it is JSON"));
    }
}

impl Compiler for Simulation {
    fn compile<'a>(&'a self, _: &'a str, _: u32) -> Task<'a, Result<Vec<u8>, CompileError>> {
        self.compiles.update(|count| count + 1);
        Box::pin(async { Ok(assemble(&guest("", ""))) })
    }
}

impl AuditSink for Simulation {
    fn write(&self, record: &str, _: bool, _: RunInfo<'_>) -> Task<'static, Result<(), HostError>> {
        let record = serde_json::from_str(record).expect("it is JSON");
        let written = self.on_audit.borrow().as_ref().map(|on_audit| on_audit(&record));
        self.audit.borrow_mut().push(record);
        written.unwrap_or_else(|| Box::pin(async { Ok(()) }))
    }
}

/// A token is its claims, as JSON.
impl JwtVerifier for Simulation {
    fn verify(&self, token: &str, _: &str) -> Task<'_, Result<Value, JwtError>> {
        Box::pin(std::future::ready(serde_json::from_str(token).map_err(|_| JwtError::KeysUnavailable)))
    }
}

fn offline() -> HostError {
    HostError("offline".to_owned())
}

/// The protocols are tested on the built package, against real servers.
impl Http for Simulation {
    fn send(&self, request: Outgoing) -> Task<'static, Result<Incoming, HttpError>> {
        self.network.borrow().as_ref().map_or_else(|| Box::pin(async { Err(offline().into()) }) as _, |it| it(request))
    }

    fn resolve(&self, _: &str) -> Task<'static, Result<Vec<std::net::IpAddr>, HostError>> {
        Box::pin(async { Err(offline()) })
    }
}

impl System for Simulation {
    fn spawn(&self, task: Task<'static, ()>) {
        self.spawned.borrow_mut().push(task);
    }

    fn log(&self, _: &str) {}

    fn keeps_streams(&self) -> bool {
        self.tasks_outlive_requests.get()
    }

    fn has_replicas(&self) -> bool {
        self.has_replicas.get()
    }

    fn is_local(&self) -> bool {
        self.launcher.borrow().is_some()
    }

    fn start_process(&self, _: &str, _: &str) -> Result<Process, HostError> {
        self.launcher.borrow().as_ref().map(|launch| launch()).ok_or_else(offline)
    }

    fn read_file(&self, _: &str) -> Task<'static, Result<Vec<Vec<u8>>, HostError>> {
        Box::pin(async { Err(offline()) })
    }
}
