//! Lends out Workers. It stays small, and grows when every Worker is stuck, so that a runaway holds up no one.

use super::clock::{sleep, timer};
use super::host::Host;
use super::steady_ms;
use super::worker::Worker;
use belljar_base::{HostError, OrCancel};
use futures_channel::oneshot;
use js_sys::Array;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use wasm_bindgen::JsValue;

const START_TIMEOUT_MS: f64 = 60_000.0;
/// How long a Worker may go on with a message that nobody wants answered any more.
const ABANDONED_MS: f64 = 250.0;
/// Each so many waiting runs add `stuck_ms` to the time after which a Worker counts as stuck.
const WAITERS_PER_EXTENSION: usize = 64;
/// A Worker that has no work collects no garbage, and wasm memory never shrinks. So after this long it is ended.
const IDLE_MS: f64 = 90_000.0;

pub struct Sizing {
    /// Tells the host which script to start.
    pub kind: &'static str,
    /// How many start as soon as there is work for them, and stay when there is none.
    pub usual: usize,
    pub most: usize,
    /// A Worker that has been on one message for this long is not worth waiting for.
    pub stuck_ms: f64,
    /// Whether a new Worker takes the place of those that were ended for being idle.
    pub has_standby: bool,
}

pub struct Pool {
    host: Host,
    sizing: Sizing,
    workers: RefCell<Vec<Rc<Worker>>>,
    waiters: RefCell<VecDeque<Waiter>>,
    /// When a Worker last came free. Set while a task waits to end the idle ones.
    used_at: Cell<Option<f64>>,
}

struct Waiter {
    /// The only Worker that will do, if any.
    home: Option<Rc<Worker>>,
    sender: oneshot::Sender<Lease>,
}

/// The right to send a Worker a message.
pub struct Lease {
    pool: Rc<Pool>,
    pub worker: Rc<Worker>,
}

pub enum WorkerError {
    TimedOut,
    Died(HostError),
}

impl Pool {
    pub fn new(host: Host, sizing: Sizing) -> Rc<Self> {
        let (workers, waiters, used_at) = Default::default();
        Rc::new(Self { host, sizing, workers, waiters, used_at })
    }

    fn lend(self: &Rc<Self>, worker: Rc<Worker>) -> Lease {
        worker.is_leased.set(true);
        Lease { pool: self.clone(), worker }
    }

    fn wait(&self, home: Option<Rc<Worker>>) -> oneshot::Receiver<Lease> {
        let (sender, receiver) = oneshot::channel();
        self.waiters.borrow_mut().push_back(Waiter { home, sender });
        receiver
    }

    /// It is longer while many runs are queued, because a busy main thread reads a Worker's replies late.
    fn stuck_after_ms(&self) -> f64 {
        self.sizing.stuck_ms * (1 + self.waiters.borrow().len() / WAITERS_PER_EXTENSION) as f64
    }

    fn is_stuck(worker: &Worker, stuck_after_ms: f64) -> bool {
        worker.busy_since.get().is_some_and(|since| steady_ms() - since >= stuck_after_ms)
    }

    /// The Workers that take new work: the first that are not stuck. Others run empty and end, or else steady work
    /// would keep every Worker that a bad moment ever started.
    fn active<'a>(&self, workers: &'a [Rc<Worker>]) -> impl Iterator<Item = &'a Rc<Worker>> {
        let stuck_after_ms = self.stuck_after_ms();
        let is_fit =
            move |it: &&Rc<Worker>| !it.is_dead() && !it.is_reserved.get() && !Self::is_stuck(it, stuck_after_ms);
        workers.iter().filter(is_fit).take(self.sizing.usual)
    }

    /// Any Worker.
    pub async fn lease(self: &Rc<Self>) -> Result<Lease, HostError> {
        let mut turn = None;
        let lease = loop {
            if let Some(worker) = self.idle_or_new()? {
                break self.lend(worker);
            }
            let turn = turn.get_or_insert_with(|| self.wait(None));
            if let Some(Ok(lease)) = turn.or_cancel(sleep(self.stuck_after_ms())).await {
                break lease;
            }
        };
        drop(turn);
        if !lease.worker.is_ready.get() {
            let started = lease.worker.receive().or_cancel(sleep(START_TIMEOUT_MS)).await;
            let started = started.unwrap_or_else(|| Err(HostError("its Worker never became ready".to_owned())));
            started.inspect_err(|_| lease.worker.terminate())?;
            lease.worker.is_ready.set(true);
        }
        Ok(lease)
    }

    fn idle_or_new(&self) -> Result<Option<Rc<Worker>>, HostError> {
        let mut workers = self.workers.borrow_mut();
        workers.retain(|worker| !worker.is_dead());
        let open = || workers.iter().filter(|worker| !worker.is_reserved.get());
        if let Some(idle) = self.active(&workers).filter(|it| !it.is_leased.get()).min_by_key(|it| it.residents.get()) {
            return Ok(Some(idle.clone()));
        }
        let responsive = self.active(&workers).count();
        // Reserved Workers have a bound of their own, so that their runs can't crowd out the rest.
        let is_full = open().count() >= self.sizing.most || workers.len() >= 4 * self.sizing.most;
        if is_full || (responsive > 0 && open().count() >= self.sizing.usual) {
            return Ok(None);
        }
        let worker = Rc::new(Worker::spawn(&self.host, self.sizing.kind)?);
        workers.push(worker.clone());
        Ok(Some(worker))
    }

    /// This Worker, unless it is dead, or stuck for longer than both the pool's own bound and `stuck_after_ms`.
    pub async fn lease_home(self: &Rc<Self>, home: &Rc<Worker>, stuck_after_ms: f64) -> Option<Lease> {
        let mut turn = None;
        while !home.is_dead() && !Self::is_stuck(home, stuck_after_ms.max(self.stuck_after_ms())) {
            if !home.is_leased.get() {
                return Some(self.lend(home.clone()));
            }
            let turn = turn.get_or_insert_with(|| self.wait(Some(home.clone())));
            if let Some(lease) = turn.or_cancel(sleep(self.stuck_after_ms())).await {
                return lease.ok();
            }
        }
        None
    }

    /// Hands a Worker that is free to whoever has waited longest for it.
    fn release(self: &Rc<Self>, worker: &Rc<Worker>) {
        let is_active = self.active(&self.workers.borrow()).any(|it| Rc::ptr_eq(it, worker));
        let fits = |waiter: &Waiter| match &waiter.home {
            Some(home) => Rc::ptr_eq(home, worker),
            None => is_active,
        };
        let next = {
            let mut waiters = self.waiters.borrow_mut();
            waiters.retain(|waiter| !waiter.sender.is_canceled());
            waiters.iter().position(fits).filter(|_| !worker.is_dead()).and_then(|position| waiters.remove(position))
        };
        worker.is_leased.set(false);
        match next {
            Some(waiter) => _ = waiter.sender.send(self.lend(worker.clone())),
            None => self.shrink(),
        }
    }

    /// Ends the Workers that are empty and beyond the usual number.
    pub fn shrink(self: &Rc<Self>) {
        self.end_empty_beyond(self.sizing.usual);
        if self.used_at.replace(Some(steady_ms())).is_none() {
            let pool = Rc::downgrade(self);
            super::tasks::spawn(async move {
                while let Some(ms) = pool.upgrade().and_then(|pool| pool.retire_if_idle()) {
                    timer(ms, true).await;
                }
            });
        }
    }

    fn end_empty_beyond(&self, most: usize) {
        let mut kept = 0;
        self.workers.borrow_mut().retain(|worker| {
            let is_empty = !worker.is_leased.get() && worker.residents.get() == 0;
            kept += usize::from(is_empty && !worker.is_dead());
            !worker.is_dead() && (!is_empty || kept <= most)
        });
    }

    /// Gives how long it is too early by, if it is.
    fn retire_if_idle(&self) -> Option<f64> {
        let left_ms = self.used_at.get()? + IDLE_MS - steady_ms();
        if left_ms > 0.0 {
            return Some(left_ms);
        }
        self.used_at.set(None);
        self.end_empty_beyond(0);
        if self.sizing.has_standby && self.workers.borrow().is_empty() {
            // If it can't start, the next run tries again and says why.
            let _ = self.idle_or_new();
        }
        None
    }
}

impl Lease {
    /// If no answer comes, the Worker is gone.
    pub async fn exchange(&self, message: &JsValue, transfer: &Array, timeout_ms: f64) -> Result<JsValue, WorkerError> {
        self.worker.post(message, transfer);
        self.answer(timeout_ms, (timeout_ms, &|| {})).await
    }

    /// For a message that has just been sent. Calls `tick` every `tick_ms` meanwhile. `timeout_ms` counts from the
    /// Worker's last word.
    pub async fn answer(&self, timeout_ms: f64, (tick_ms, tick): (f64, &dyn Fn())) -> Result<JsValue, WorkerError> {
        let (worker, began) = (&self.worker, steady_ms());
        worker.busy_since.set(Some(began));
        let (mut left_ms, mut is_overdue) = (timeout_ms, false);
        let answer = loop {
            if let Some(answer) = worker.receive().or_cancel(sleep(tick_ms.min(left_ms))).await {
                break answer.map_err(WorkerError::Died);
            }
            left_ms = began.max(worker.heard_at.get()) + timeout_ms - steady_ms();
            // After a stall of this thread, timers go off before the messages that came meanwhile are read.
            if std::mem::replace(&mut is_overdue, left_ms <= 0.0) && is_overdue {
                break Err(WorkerError::TimedOut);
            }
            tick();
        };
        worker.busy_since.set(None);
        answer.inspect_err(|_| self.worker.terminate())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (pool, worker) = (self.pool.clone(), self.worker.clone());
        if worker.busy_since.get().is_none() || worker.is_dead() {
            return pool.release(&worker);
        }
        // The exchange was cancelled. Its answer must not be taken for the next one's.
        super::tasks::spawn(async move {
            if !matches!(worker.receive().or_cancel(sleep(ABANDONED_MS)).await, Some(Ok(_))) {
                worker.terminate();
            }
            worker.busy_since.set(None);
            pool.release(&worker);
        });
    }
}
