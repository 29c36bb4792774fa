//! Shares the cores among the steps that compute for long, so that short ones never queue behind them.
//!
//! Those that have computed least run, and the others stand still at their gates. While short steps keep coming, one
//! core is left to them.

use super::clock::sleep;
use super::steady_ms;
use super::worker::Worker;
use belljar_base::OrCancel;
use futures_channel::oneshot;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

/// A step is long once it has taken this much time, which is also how often the long ones change places.
pub const QUANTUM_MS: f64 = 25.0;
/// How long after a step has begun a core is kept for the next.
const RESERVED_MS: f64 = 200.0;

struct LongStep {
    worker: Rc<Worker>,
    /// How long its gate has been open.
    served_ms: f64,
    is_running: bool,
}

pub struct Scheduler {
    cores: usize,
    /// With this many steps under way, the Workers that are left are only for short ones.
    most_long: usize,
    steps: Cell<usize>,
    long: RefCell<Vec<LongStep>>,
    /// The long steps that have found no Worker.
    queue: RefCell<VecDeque<oneshot::Sender<()>>>,
    last_began_at: Cell<f64>,
    balanced_at: Cell<f64>,
}

/// A step that is under way, until this is dropped.
pub struct Stepping<'a> {
    scheduler: &'a Scheduler,
    worker: &'a Rc<Worker>,
    is_long: Cell<bool>,
}

impl Scheduler {
    pub fn new(cores: usize, most_long: usize) -> Self {
        let (steps, long, queue, last_began_at, balanced_at) = Default::default();
        Self { cores, most_long, steps, long, queue, last_began_at, balanced_at }
    }

    /// Whether one more step would have to give its Worker back, should it turn out long.
    pub fn is_crowded(&self) -> bool {
        self.steps.get() >= self.most_long
    }

    /// Whether just one step is under way, and there is a core each for its Worker and for this thread.
    pub fn is_quiet(&self) -> bool {
        self.steps.get() == 1 && self.cores > 1
    }

    /// Ends when there may be a Worker for one more long step.
    pub async fn wait_for_place(&self) {
        let (sender, mut receiver) = oneshot::channel();
        self.queue.borrow_mut().push_back(sender);
        // One that was given the place may not have taken it.
        while self.is_crowded() && (&mut receiver).or_cancel(sleep(RESERVED_MS)).await.is_none() {}
    }

    pub fn begin<'a>(&'a self, worker: &'a Rc<Worker>) -> Stepping<'a> {
        self.steps.update(|steps| steps + 1);
        if !self.long.borrow().is_empty() && steady_ms() - self.last_began_at.replace(steady_ms()) >= RESERVED_MS {
            self.balance();
        }
        Stepping { scheduler: self, worker, is_long: Cell::new(false) }
    }

    fn balance(&self) {
        let (now, mut long) = (steady_ms(), self.long.borrow_mut());
        let elapsed_ms = now - self.balanced_at.replace(now);
        long.iter_mut().filter(|step| step.is_running).for_each(|step| step.served_ms += elapsed_ms);
        long.sort_by(|a, b| a.served_ms.total_cmp(&b.served_ms));
        let reserved = usize::from(now - self.last_began_at.get() < RESERVED_MS);
        for (rank, step) in long.iter_mut().enumerate() {
            step.is_running = rank < (self.cores - reserved).max(1);
            step.worker.set_gate(step.is_running);
        }
    }
}

impl Stepping<'_> {
    /// After each quantum in which the step has not ended.
    pub fn tick(&self) {
        let scheduler = self.scheduler;
        if !self.is_long.replace(true) {
            let step = LongStep { worker: self.worker.clone(), served_ms: 0.0, is_running: false };
            scheduler.long.borrow_mut().push(step);
            scheduler.balance();
        } else if steady_ms() - scheduler.balanced_at.get() >= QUANTUM_MS {
            scheduler.balance();
        }
    }
}

impl Drop for Stepping<'_> {
    fn drop(&mut self) {
        let scheduler = self.scheduler;
        scheduler.steps.update(|steps| steps - 1);
        if self.is_long.get() {
            scheduler.long.borrow_mut().retain(|step| !Rc::ptr_eq(&step.worker, self.worker));
            self.worker.set_gate(true);
            scheduler.balance();
        }
        if !scheduler.is_crowded() {
            std::iter::from_fn(|| scheduler.queue.borrow_mut().pop_front()).find_map(|waiter| waiter.send(()).ok());
        }
    }
}
