//! Shares `totalMemoryPages` among runs, requests and responses, by what each really uses, and bounds the runs' number.
//!
//! One event may grow a run to its maximum, so a run grows only while that would fit beside the others as they are.
//! To make that room, the small instances of runs that wait are dropped first.
//! Runs that step side by side may overshoot together, so the largest can always go on, and none wait in a circle.

mod idle;
mod kept;
mod reply;
mod request;
mod run;

use belljar_base::limits::PAGE_BYTES;
use belljar_base::{Clock, Failure, Limits};
use idle::{IdleInstance, IdleInstances};
pub use request::Reservation;
pub use run::RunMemory;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// How often those who wait for memory look again.
const POLL_MS: f64 = 20.0;
/// At most this many instances start at once, and no more than could all grow to their maximum. Queued runs hold no
/// guest memory.
const MOST_STARTING: usize = 48;
/// The core's own memory is 32-bit and never shrinks, so it gets a quarter of the budget, and no more than this.
const CORE_BYTES: u64 = 1 << 30;
/// A dropped instance takes its memory until the host collects it. So one of more than this part of the budget is not
/// dropped to make room.
const SMALL_SHARE: u32 = 16;

/// What memory is used for. All but the first is in the core.
#[derive(Clone, Copy)]
enum Purpose {
    Instance,
    /// A run's journal, and the arguments of its calls.
    Run,
    /// Replies that a guest has yet to read.
    Reply,
    /// A request that is arriving, or waits for room.
    Queued,
    /// A request that is being answered.
    Request,
    /// A result on its way to its caller.
    Response,
}

#[derive(Clone, Copy, Default)]
struct Usage([u64; 6]);

impl Usage {
    fn of(&self, uses: &[Purpose]) -> u64 {
        uses.iter().map(|it| self.0[*it as usize]).sum()
    }

    fn less(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] - other.0[at]))
    }

    /// Without queued requests, which have a bound of their own and may never be let in.
    fn admitted(&self) -> u64 {
        self.of(&[Purpose::Instance]) + self.in_core()
    }

    fn in_core(&self) -> u64 {
        self.of(&[Purpose::Run, Purpose::Reply, Purpose::Request, Purpose::Response])
    }
}

struct Holding {
    usage: Usage,
    is_run: bool,
    /// After this it counts as abandoned.
    ends_by_ms: f64,
}

pub struct MemoryBudget {
    limits: Cell<Limits>,
    clock: Rc<dyn Clock>,
    /// What the upstreams' documents take.
    document_bytes: Cell<u64>,
    holdings: RefCell<FxHashMap<u64, Holding>>,
    total: Cell<Usage>,
    runs: Cell<u32>,
    last_id: Cell<u64>,
    idle: RefCell<IdleInstances>,
    kept: RefCell<kept::KeptReplies>,
    starting: Arc<Semaphore>,
}

fn no_room() -> Failure {
    Failure::busy("other runs and requests hold all of totalMemoryPages")
}

impl MemoryBudget {
    pub fn new(limits: &Limits, clock: Rc<dyn Clock>) -> Rc<Self> {
        Rc::new(Self {
            limits: Cell::new(*limits),
            clock,
            document_bytes: Cell::new(0),
            holdings: RefCell::default(),
            total: Cell::default(),
            runs: Cell::new(0),
            last_id: Cell::new(0),
            idle: IdleInstances::new(limits.waiting_memory_pages).into(),
            kept: RefCell::default(),
            starting: Semaphore::new(
                ((limits.total_memory_pages / limits.memory_pages) as usize).clamp(2, MOST_STARTING),
            )
            .into(),
        })
    }

    /// `totalMemoryPages` and `waitingMemoryPages` must be as they were.
    pub fn set_limits(&self, limits: Limits) {
        self.limits.set(limits);
    }

    /// They stay for as long as their upstreams do, so all else gets that much less.
    pub fn set_documents(&self, bytes: usize) {
        self.document_bytes.set(bytes as u64 - bytes as u64 % PAGE_BYTES);
    }

    fn total_bytes(&self) -> u64 {
        u64::from(self.limits.get().total_memory_pages) * PAGE_BYTES
    }

    fn capacity(&self) -> u64 {
        self.total_bytes().saturating_sub(self.document_bytes.get())
    }

    fn core_capacity(&self) -> u64 {
        CORE_BYTES.min(self.total_bytes() / 4)
    }

    fn make_room(&self, for_id: u64, is_too_full: impl Fn() -> bool) {
        let small_pages = self.limits.get().total_memory_pages / SMALL_SHARE;
        self.evict_idle(is_too_full, |it| it.owner != for_id && (it.is_paused || it.pages <= small_pages));
    }

    /// Those that have waited longest go first.
    fn evict_idle(&self, is_too_full: impl Fn() -> bool, may_go: impl Fn(&IdleInstance) -> bool) {
        let next = || {
            let now_ms = self.clock.steady_ms();
            self.idle.borrow_mut().take_oldest(|it| it.spare_from_ms <= now_ms && may_go(it))
        };
        while is_too_full()
            && let Some(IdleInstance { owner, pages, .. }) = next()
        {
            self.set(owner, Purpose::Instance, |bytes| bytes.saturating_sub(u64::from(pages) * PAGE_BYTES));
        }
    }

    fn add(self: &Rc<Self>, is_run: bool, ends_by_ms: f64) -> Allocation {
        self.last_id.update(|id| id + 1);
        self.runs.update(|runs| runs + u32::from(is_run));
        let id = self.last_id.get();
        self.holdings.borrow_mut().insert(id, Holding { usage: Usage::default(), is_run, ends_by_ms });
        Allocation { budget: self.clone(), id }
    }

    fn set(&self, id: u64, purpose: Purpose, bytes: impl FnOnce(u64) -> u64) {
        let mut holdings = self.holdings.borrow_mut();
        let Some(held) = holdings.get_mut(&id).map(|holding| &mut holding.usage.0[purpose as usize]) else { return };
        let (before, mut total) = (*held, self.total.get());
        *held = bytes(before);
        total.0[purpose as usize] = total.0[purpose as usize] - before + *held;
        self.total.set(total);
        self.evict_replies();
    }

    fn subtract(&self, holding: &Holding) {
        self.total.update(|total| total.less(holding.usage));
        self.runs.update(|runs| runs - u32::from(holding.is_run));
    }

    /// A host may abandon a request without running it to its end. It must not count for ever.
    fn forget_abandoned(&self, now_ms: f64) {
        for (_, holding) in self.holdings.borrow_mut().extract_if(|_, holding| holding.ends_by_ms < now_ms) {
            self.subtract(&holding);
        }
    }

    /// Whether `bytes` more fit in the core for that holding, and leave `spare` for a run to grow by.
    fn fits(&self, id: u64, bytes: u64, spare: u64) -> bool {
        let in_core = self.total.get().in_core();
        if in_core > 0 && in_core + bytes > self.core_capacity() {
            return false;
        }
        let is_too_full = || {
            let total = self.total.get();
            total.admitted() + total.of(&[Purpose::Queued]) + bytes + spare > self.capacity()
        };
        self.make_room(id, is_too_full);
        !is_too_full()
    }
}

/// A holding in the budget, until this is dropped.
struct Allocation {
    budget: Rc<MemoryBudget>,
    id: u64,
}

impl Allocation {
    fn set(&self, purpose: Purpose, bytes: u64) {
        self.budget.set(self.id, purpose, |_| bytes);
    }

    fn usage(&self) -> Usage {
        self.budget.holdings.borrow().get(&self.id).map(|holding| holding.usage).unwrap_or_default()
    }

    /// From now on it does not count towards `concurrentRuns`.
    fn end_run(&self) {
        let mut holdings = self.budget.holdings.borrow_mut();
        let was_run = holdings.get_mut(&self.id).is_some_and(|holding| std::mem::take(&mut holding.is_run));
        self.budget.runs.update(|runs| runs - u32::from(was_run));
    }

    fn keep_until(&self, ends_by_ms: f64) {
        if let Some(holding) = self.budget.holdings.borrow_mut().get_mut(&self.id) {
            holding.ends_by_ms = ends_by_ms;
        }
    }

    /// Whether its run could grow to `bytes` now. A run that is alone always may.
    fn has_room(&self, bytes: u64) -> bool {
        let others = || self.budget.total.get().less(self.usage());
        self.budget.make_room(self.id, || others().admitted() + bytes > self.budget.capacity());
        let others = others();
        others.admitted() == others.of(&[Purpose::Request])
            || (others.admitted() + bytes <= self.budget.capacity() && others.in_core() <= self.budget.core_capacity())
            || (others.of(&[Purpose::Response]) <= self.budget.core_capacity() / 2 && self.is_largest_run())
    }

    fn is_largest_run(&self) -> bool {
        let (own, holdings) = ((self.usage().admitted(), self.id), self.budget.holdings.borrow());
        own.0 > 0 && holdings.iter().all(|(id, other)| !other.is_run || (other.usage.admitted(), *id) <= own)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(holding) = self.budget.holdings.borrow_mut().remove(&self.id) {
            self.budget.subtract(&holding);
        }
    }
}
