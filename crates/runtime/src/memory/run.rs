//! One run's part of the memory budget.

use super::idle::IdleInstance;
use super::reply::Replies;
use super::{MemoryBudget, POLL_MS, Purpose, no_room};
use belljar_base::limits::PAGE_BYTES;
use belljar_base::{Clock, Failure, ReplyRoom};
use belljar_sandbox::Instance;
use std::rc::Rc;
use tokio::sync::OwnedSemaphorePermit;

pub struct RunMemory {
    replies: Rc<Replies>,
    has_started: bool,
    /// For its instance, while that is on the idle list.
    ticket: Option<u64>,
}

fn bytes_of(pages: u32) -> u64 {
    u64::from(pages) * PAGE_BYTES
}

impl MemoryBudget {
    /// For a run that may grow to `maximum_pages`.
    pub fn open(self: &Rc<Self>, maximum_pages: u32, now_ms: f64) -> Result<RunMemory, Failure> {
        self.expire_replies(now_ms);
        let most = self.limits.get().concurrent_runs;
        if self.runs.get() >= most {
            self.forget_abandoned(now_ms);
        }
        if self.runs.get() >= most {
            return Err(Failure::busy(format_args!("other runs take all of concurrentRuns ({most})")));
        }
        let replies = Replies::new(self.add(true, now_ms), bytes_of(maximum_pages));
        Ok(RunMemory { replies, has_started: false, ticket: None })
    }
}

impl RunMemory {
    fn budget(&self) -> &Rc<MemoryBudget> {
        &self.replies.allocation.budget
    }

    /// Sets the time after which the run counts as abandoned.
    pub fn keep_until(&self, ends_by_ms: f64) {
        self.replies.allocation.keep_until(ends_by_ms);
    }

    /// After a step. `core_bytes` is what the core holds for the run, with the replies that the step has read.
    pub fn record(&mut self, memory_pages: u32, core_bytes: u64) {
        self.has_started = true;
        self.replies.allocation.set(Purpose::Instance, bytes_of(memory_pages.max(1)));
        self.replies.allocation.set(Purpose::Run, core_bytes - core_bytes % PAGE_BYTES);
        self.forget_read_replies();
    }

    pub fn forget_read_replies(&self) {
        self.replies.forget_ended();
    }

    pub fn reply_room(&self, call: u32) -> ReplyRoom {
        let replies = Rc::downgrade(&self.replies);
        ReplyRoom::new(move |bytes| replies.upgrade().is_none_or(|replies| replies.try_grow(call, bytes as u64)))
    }

    /// The call wants no more room. What it has counts until the next step.
    pub fn end_reply(&self, call: u32) {
        self.replies.end(call);
    }

    /// Puts the run's instance by until its next event. From `spare_from_ms` on, it may be dropped to make room.
    pub fn park(&mut self, instance: Box<dyn Instance>, pages: u32, spare_from_ms: f64) {
        let owner = self.replies.allocation.id;
        self.put_by(IdleInstance { instance, owner, pages, spare_from_ms, is_paused: false });
    }

    fn put_by(&mut self, idle: IdleInstance) {
        let (budget, owner) = (&self.replies.allocation.budget, idle.owner);
        self.ticket = Some(budget.idle.borrow_mut().put(idle));
        // That of a run that waits for a tool stays: its reply may be here already.
        budget.evict_idle(|| budget.idle.borrow().is_too_full(), |it| it.is_paused || it.owner != owner);
    }

    /// For a run that has paused: it holds nothing but this instance, which may be dropped at any time.
    pub fn park_paused(&mut self, instance: Box<dyn Instance>, pages: u32) {
        let allocation = &self.replies.allocation;
        allocation.end_run();
        allocation.keep_until(f64::MAX);
        allocation.set(Purpose::Instance, bytes_of(pages));
        allocation.set(Purpose::Run, 0);
        self.put_by(IdleInstance { instance, owner: allocation.id, pages, spare_from_ms: f64::MIN, is_paused: true });
    }

    /// The instance that was parked, unless it has been dropped.
    pub fn unpark(&mut self) -> Option<Box<dyn Instance>> {
        let ticket = self.ticket.take()?;
        self.budget().idle.borrow_mut().take(ticket).map(|idle| idle.instance)
    }

    /// To be held from before an instance is made until it has seen the latest event, or computes for long.
    pub async fn start_permit(&self, clock: &dyn Clock) -> Result<OwnedSemaphorePermit, Failure> {
        loop {
            let permit = self.budget().starting.clone().acquire_owned().await;
            if let Some(permit) = permit.ok().filter(|_| self.has_room()) {
                return Ok(permit);
            }
            self.wait_for_room(clock).await?;
        }
    }

    /// Whether the run could grow to its maximum now.
    pub fn has_room(&self) -> bool {
        self.replies.has_room()
    }

    /// Counts what a step is about to take at least, so that runs which step side by side see each other.
    pub fn expect(&self, bytes: u64) {
        let allocation = &self.replies.allocation;
        allocation
            .budget
            .set(allocation.id, Purpose::Instance, |held| (held + bytes).min(self.replies.maximum_bytes).max(held));
    }

    /// Only a run that has yet to start gives up, after `queueTimeoutMs`.
    pub async fn wait_for_room(&self, clock: &dyn Clock) -> Result<(), Failure> {
        let give_up_at = clock.steady_ms() + f64::from(self.budget().limits.get().queue_timeout_ms);
        while !self.has_room() {
            if !self.has_started && clock.steady_ms() >= give_up_at {
                return Err(no_room());
            }
            clock.sleep(POLL_MS).await;
            self.budget().forget_abandoned(clock.steady_ms());
        }
        Ok(())
    }
}

impl Drop for RunMemory {
    fn drop(&mut self) {
        self.unpark();
    }
}
