//! Shares `totalMemoryPages` among runs, by what each really uses.
//!
//! One event may grow a run to its maximum, so a run takes a step only while that would fit beside the others as
//! they are. The run that stepped last can always step again, so runs never wait for each other in a circle.

use crate::error::Failure;
use crate::limits::{Limits, PAGE_BYTES};
use crate::ports::Clock;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

/// Waiting runs look again, rather than being woken: on Cloudflare one request may not run another's code.
const POLL_MS: f64 = 20.0;

pub struct Ledger {
    capacity_pages: u64,
    queue_ms: f64,
    /// For each run, its pages, and the time by which it must have ended.
    runs: RefCell<BTreeMap<u64, (u64, f64)>>,
    total: Cell<u64>,
    last_id: Cell<u64>,
}

/// One run's entry in the ledger.
pub struct Share<'a> {
    ledger: &'a Ledger,
    id: u64,
    pages: u64,
    ends_by_ms: f64,
}

impl Ledger {
    pub fn new(limits: &Limits) -> Self {
        let (capacity_pages, queue_ms) = (limits.total_memory_pages.into(), limits.queue_timeout_ms.into());
        Self { capacity_pages, queue_ms, runs: RefCell::default(), total: Cell::new(0), last_id: Cell::new(0) }
    }

    pub fn open(&self) -> Share<'_> {
        self.last_id.update(|id| id + 1);
        Share { ledger: self, id: self.last_id.get(), pages: 0, ends_by_ms: 0.0 }
    }

    fn set(&self, id: u64, entry: Option<(u64, f64)>) {
        let mut runs = self.runs.borrow_mut();
        let old = match entry {
            Some(entry) => runs.insert(id, entry),
            None => runs.remove(&id),
        };
        self.total.update(|total| total + entry.map_or(0, |it| it.0) - old.map_or(0, |it| it.0));
    }

    /// A host may abandon a request without running it to its end. Its pages must not count for ever.
    fn forget_abandoned(&self, now_ms: f64) {
        for (_, (pages, _)) in self.runs.borrow_mut().extract_if(.., |_, (_, ends_by_ms)| *ends_by_ms < now_ms) {
            self.total.update(|total| total - pages);
        }
    }
}

impl Share<'_> {
    /// Sets the time after which the run counts as abandoned.
    pub fn keep_until(&mut self, ends_by_ms: f64) {
        self.ends_by_ms = ends_by_ms;
        if self.pages > 0 {
            self.ledger.set(self.id, Some((self.pages, ends_by_ms)));
        }
    }

    /// `host_bytes` is what the core holds for the run.
    pub fn record(&mut self, memory_pages: u32, host_bytes: u64) {
        // At least 1, which marks a run that has started.
        let pages = u64::from(memory_pages.max(1)) + host_bytes / PAGE_BYTES;
        if pages != self.pages {
            self.pages = pages;
            self.ledger.set(self.id, Some((pages, self.ends_by_ms)));
        }
    }

    /// Whether the run could grow to `maximum_pages` now. A run that is alone always may.
    pub fn has_room(&self, maximum_pages: u32) -> bool {
        let others = self.ledger.total.get().saturating_sub(self.pages);
        others == 0 || others + u64::from(maximum_pages) <= self.ledger.capacity_pages
    }

    /// # Errors
    /// If a run that has yet to start finds no room within `queueTimeoutMs`. One that has started waits on.
    pub async fn wait_for_room(&self, maximum_pages: u32, clock: &dyn Clock) -> Result<(), Failure> {
        let give_up_at = clock.steady_ms() + self.ledger.queue_ms;
        while !self.has_room(maximum_pages) {
            if self.pages == 0 && clock.steady_ms() >= give_up_at {
                return Err(Failure::busy());
            }
            clock.sleep(POLL_MS).await;
            self.ledger.forget_abandoned(clock.steady_ms());
        }
        Ok(())
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.ledger.set(self.id, None);
    }
}
