//! Shares `totalMemoryPages` among runs, by what each really uses, and bounds their number.
//!
//! One event may grow a run to its maximum, so a run takes a step only while that would fit beside the others as
//! they are. The run that stepped last can always step again, so runs never wait for each other in a circle.

use super::shelf::{Shelf, Shelved};
use super::turnstile::{Turn, Turnstile};
use crate::error::Failure;
use crate::limits::{Limits, PAGE_BYTES};
use crate::ports::{Clock, Instance};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

/// Waiting runs look again, rather than being woken: on Cloudflare one request may not run another's code.
const POLL_MS: f64 = 20.0;
/// How many runs are getting an instance at once. If a thousand queued for the Workers, each would hold its instance
/// until all had one. It is more than there are Workers, so runaways fill those first.
const ARRIVALS: usize = 48;

pub struct Ledger {
    capacity_pages: u64,
    most_runs: u32,
    queue_ms: f64,
    runs: RefCell<BTreeMap<u64, Holding>>,
    total: Cell<u64>,
    last_id: Cell<u64>,
    shelf: RefCell<Shelf>,
    arrivals: Rc<Turnstile>,
}

#[derive(Clone, Copy)]
struct Holding {
    pages: u64,
    /// After this the run counts as abandoned.
    ends_by_ms: f64,
}

/// One run's entry in the ledger.
pub struct Share<'a> {
    ledger: &'a Ledger,
    id: u64,
    ends_by_ms: f64,
    has_started: bool,
    /// For its instance, while that is on the shelf.
    ticket: Option<u64>,
}

impl Ledger {
    pub fn new(limits: &Limits) -> Self {
        Self {
            capacity_pages: limits.total_memory_pages.into(),
            most_runs: limits.concurrent_runs,
            queue_ms: limits.queue_timeout_ms.into(),
            runs: RefCell::default(),
            total: Cell::new(0),
            last_id: Cell::new(0),
            shelf: Shelf::new(limits.waiting_memory_pages).into(),
            arrivals: Turnstile::new(ARRIVALS),
        }
    }

    /// # Errors
    /// If there are `concurrentRuns` already.
    pub fn open(&self, now_ms: f64) -> Result<Share<'_>, Failure> {
        let is_full = || self.runs.borrow().len() >= self.most_runs as usize;
        if is_full() {
            self.forget_abandoned(now_ms);
        }
        if is_full() {
            return Err(Failure::busy(format_args!("other runs take all of concurrentRuns ({})", self.most_runs)));
        }
        self.last_id.update(|id| id + 1);
        let share =
            Share { ledger: self, id: self.last_id.get(), ends_by_ms: now_ms, has_started: false, ticket: None };
        share.hold(0);
        Ok(share)
    }

    fn set(&self, id: u64, holding: Option<Holding>) {
        let mut runs = self.runs.borrow_mut();
        let old = match holding {
            Some(holding) => runs.insert(id, holding),
            None => runs.remove(&id),
        };
        self.total.update(|total| total + holding.map_or(0, |it| it.pages) - old.map_or(0, |it| it.pages));
    }

    /// A host may abandon a request without running it to its end. It must not count for ever.
    fn forget_abandoned(&self, now_ms: f64) {
        for (_, holding) in self.runs.borrow_mut().extract_if(.., |_, holding| holding.ends_by_ms < now_ms) {
            self.total.update(|total| total - holding.pages);
        }
    }

    fn make_room_on_shelf(&self, now_ms: f64) {
        let next = || self.shelf.borrow_mut().take_surplus(now_ms);
        while let Some(Shelved { owner, pages, .. }) = next() {
            let holding = self.runs.borrow().get(&owner).copied();
            self.set(owner, holding.map(|it| Holding { pages: it.pages.saturating_sub(pages.into()), ..it }));
        }
    }
}

impl Share<'_> {
    fn pages(&self) -> u64 {
        self.ledger.runs.borrow().get(&self.id).map_or(0, |holding| holding.pages)
    }

    fn hold(&self, pages: u64) {
        self.ledger.set(self.id, Some(Holding { pages, ends_by_ms: self.ends_by_ms }));
    }

    /// Sets the time after which the run counts as abandoned.
    pub fn keep_until(&mut self, ends_by_ms: f64) {
        self.ends_by_ms = ends_by_ms;
        self.hold(self.pages());
    }

    /// `host_bytes` is what the core holds for the run.
    pub fn record(&mut self, memory_pages: u32, host_bytes: u64) {
        self.has_started = true;
        self.hold(u64::from(memory_pages.max(1)) + host_bytes / PAGE_BYTES);
    }

    /// Puts the run's instance by until its next event. From `spare_from_ms` on, it may be dropped to make room.
    pub fn shelve(&mut self, instance: Box<dyn Instance>, pages: u32, spare_from_ms: f64, now_ms: f64) {
        let shelved = Shelved { instance, owner: self.id, pages, spare_from_ms };
        self.ticket = Some(self.ledger.shelf.borrow_mut().put(shelved));
        self.ledger.make_room_on_shelf(now_ms);
    }

    /// The instance that was shelved, unless it has been dropped.
    pub fn unshelve(&mut self) -> Option<Box<dyn Instance>> {
        self.ledger.shelf.borrow_mut().take(self.ticket.take()?).map(|shelved| shelved.instance)
    }

    /// To be held from before an instance is made until it has seen the latest event.
    pub async fn turn_to_arrive(&self) -> Turn {
        self.ledger.arrivals.enter().await
    }

    /// Whether the run could grow to `maximum_pages` now. A run that is alone always may.
    pub fn has_room(&self, maximum_pages: u32) -> bool {
        let others = self.ledger.total.get().saturating_sub(self.pages());
        others == 0 || others + u64::from(maximum_pages) <= self.ledger.capacity_pages
    }

    /// # Errors
    /// If a run that has yet to start finds no room within `queueTimeoutMs`. One that has started waits on.
    pub async fn wait_for_room(&self, maximum_pages: u32, clock: &dyn Clock) -> Result<(), Failure> {
        let give_up_at = clock.steady_ms() + self.ledger.queue_ms;
        while !self.has_room(maximum_pages) {
            if !self.has_started && clock.steady_ms() >= give_up_at {
                return Err(Failure::busy("other runs hold all of totalMemoryPages"));
            }
            clock.sleep(POLL_MS).await;
            self.ledger.forget_abandoned(clock.steady_ms());
        }
        Ok(())
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.unshelve();
        self.ledger.set(self.id, None);
    }
}
