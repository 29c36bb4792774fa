//! A guest that outlives its instance: one that is lost with its Worker, or given up during a wait, is rebuilt from
//! its event log.

mod paused;
mod stdlib;

use super::budget::Budget;
use super::event_log::{EventLog, LoggedEvent};
use super::review::review;
use super::state::{FrameEffect, Run};
use crate::memory::{MemoryBudget, RunMemory};
use crate::ports::{Ports, RunInfo};
use belljar_base::limits::{HOST_BYTES_PER_MS, PAGE_BYTES};
use belljar_base::{Failure, Limits, Pacer, Payload};
use belljar_sandbox::{Allowance, Guest, Instance, Pages, Replay, Step, Stop, frames};
pub use paused::PausedGuest;
use std::cell::Cell;
use std::rc::Rc;

/// What an event costs the host in a rebuild, besides its fuel.
const EVENT_MS: f64 = 0.1;
/// An event is held by the core, the Worker and the guest, which also makes values of it.
const EVENT_COPIES: u64 = 4;
/// How much JSON takes as long to read as a millisecond of checking arguments.
const BYTES_PER_CHECK_MS: f64 = 50_000.0;
/// An instance that would take longer to rebuild is never given up.
const LONGEST_REBUILD_MS: f64 = 100.0;
/// Once rebuilds have cost a run more than twice its own compute, it pays for the next with a wait this many times as long.
/// Otherwise a run of many calls could be rebuilt for each of them.
const WAIT_PER_REBUILD: f64 = 1_000.0;
/// Each time that a rebuild loses its instance too, the next waits this much longer for a busy Worker.
const LOST_REBUILD_MS: f64 = 100.0;

pub struct LiveGuest<'a> {
    pub guest: Rc<dyn Guest>,
    /// Of the guest that the run began in.
    pub hash: String,
    has_stdlib: bool,
    /// Whether the log's fuel is that of another guest.
    has_moved: bool,
    pages: Pages,
    limits: Limits,
    /// `None` too while the instance is on the idle list.
    instance: Option<Box<dyn Instance>>,
    is_parked: bool,
    /// The instance's size after the last step.
    used_pages: u32,
    event_log: EventLog,
    /// The compute that a replay would repeat.
    replay_ms: f64,
    /// What rebuilds after waits have cost.
    rebuilt_ms: f64,
    pub memory: RunMemory,
    ports: &'a Ports,
}

impl<'a> LiveGuest<'a> {
    pub fn new(
        guest: Rc<dyn Guest>,
        limits: Limits,
        memory: &Rc<MemoryBudget>,
        ports: &'a Ports,
        now_ms: f64,
    ) -> Result<Self, Failure> {
        let (pages, event_log) = (guest.facts().memory(&limits)?, EventLog::new(limits.journal_bytes));
        let memory = memory.open(if guest.shares_memory() { pages.maximum } else { 0 }, now_ms)?;
        Ok(Self {
            hash: guest.facts().hash.clone(),
            guest,
            has_stdlib: false,
            has_moved: false,
            pages,
            limits,
            instance: None,
            is_parked: false,
            used_pages: 0,
            event_log,
            replay_ms: 0.0,
            rebuilt_ms: 0.0,
            memory,
            ports,
        })
    }

    fn shared(&self, pages: u32) -> u32 {
        if self.guest.shares_memory() { pages } else { 0 }
    }

    pub fn entries(&self) -> Result<&[LoggedEvent], Failure> {
        self.event_log.whole(&self.limits)
    }

    /// Whether the host may drop the run's request without running it to its end.
    pub fn may_be_abandoned(&self) -> bool {
        !self.ports.system.keeps_streams()
    }

    /// Gives the log, and the rest for [`PausedGuest::keep`]. Dropping that lets go of the instance and its memory.
    pub fn into_parts(mut self) -> (EventLog, Self) {
        (std::mem::replace(&mut self.event_log, EventLog::new(0)), self)
    }

    /// Gives the guest an event and the run what it says, and then the time. The caller bounds how long that takes.
    pub async fn advance(
        &mut self,
        run: &mut Run,
        event: Vec<u8>,
        allowance: Allowance,
        info: RunInfo<'_>,
    ) -> Result<f64, Failure> {
        if self.guest.shares_memory() {
            self.memory.expect(EVENT_COPIES * event.len() as u64);
        }
        let (step, fuel_per_ms) =
            (self.step_with_stdlib(&event, allowance, &run.budget).await?, self.guest.fuel_per_ms());
        (self.replay_ms, self.used_pages) = (self.replay_ms + step.fuel / fuel_per_ms, step.pages);
        run.budget.spend(&step, fuel_per_ms);
        let said = self.read_outbox(run, &step.outbox, info).await.transpose();
        let now = self.ports.clock.steady_ms();
        run.handle_step(&step, said, now);
        let ran_out = matches!(step.stop, Some(Stop::Fuel | Stop::Clock));
        self.event_log.record(LoggedEvent { event, outbox: step.outbox, fuel: step.fuel, ran_out });
        self.memory.record(
            self.shared(step.pages + self.own_worker_pages()),
            self.event_log.bytes as u64 + run.calls.open_bytes(),
        );
        if !run.is_over() {
            self.park(self.shared(step.pages), now);
        }
        Ok(now)
    }

    /// For a run that is cancelled in the middle of a step.
    pub fn take_unfinished(&mut self) -> Option<Step> {
        self.instance.as_mut()?.take_unfinished()
    }

    /// A run that has outgrown its journal has a Worker to itself, where its events lie until they are collected.
    fn own_worker_pages(&self) -> u32 {
        let has_own = self.guest.has_clock() && self.event_log.entries().is_none();
        if has_own { self.limits.journal_bytes / PAGE_BYTES as u32 } else { 0 }
    }

    /// Gives the result, if the guest has one.
    async fn read_outbox(&self, run: &mut Run, outbox: &[u8], info: RunInfo<'_>) -> Result<Option<Payload>, Failure> {
        let mut pacer = Pacer::new(&*self.ports.clock);
        for frame in frames::frames(outbox) {
            let frame = frame?;
            pacer.pace(frame.payload_bytes()).await;
            match run.handle_frame(frame)? {
                FrameEffect::Nothing => {}
                FrameEffect::Result(result) => return Ok(Some(result)),
                FrameEffect::Call(call) if call.reused.is_some() => run.handle_check(call, Ok(()), 0.0)?,
                FrameEffect::Call(mut call) => {
                    let (mut verdict, ms) = call.route.check(call.arguments.get(), run.owner(), &self.ports.jobs).await;
                    if verdict.is_ok() && call.needs_review() {
                        verdict = Box::pin(review(&mut call, info, self.ports)).await;
                    }
                    run.handle_check(call, verdict, ms)?;
                    pacer.pace((ms * BYTES_PER_CHECK_MS) as usize).await;
                }
            }
        }
        Ok(None)
    }

    /// About how long a rebuild would take, if one is possible.
    fn rebuild_ms(&self) -> Option<f64> {
        let events = self.event_log.entries()?.len() as f64;
        Some(self.replay_ms + events * EVENT_MS + self.event_log.bytes as f64 / HOST_BYTES_PER_MS)
    }

    /// Offers the instance's memory to other runs, should they need it before the next event.
    fn park(&mut self, pages: u32, now_ms: f64) {
        let Some(cost_ms) = self.rebuild_ms().filter(|ms| pages > 0 && *ms <= LONGEST_REBUILD_MS) else { return };
        let Some(instance) = self.instance.take() else { return };
        let wait_ms = if self.rebuilt_ms <= 2.0 * cost_ms { 0.0 } else { WAIT_PER_REBUILD * cost_ms };
        self.memory.park(instance, pages, now_ms + wait_ms);
        self.is_parked = true;
    }

    fn unpark(&mut self) {
        self.instance = self.memory.unpark();
        if self.instance.is_none() {
            self.rebuilt_ms += self.rebuild_ms().unwrap_or_default();
        }
    }

    async fn step(&mut self, event: &[u8], allowance: Allowance, budget: &Budget) -> Result<Step, Failure> {
        if std::mem::take(&mut self.is_parked) {
            self.unpark();
        }
        let permit = Rc::new(Cell::new(None));
        // Or else a crowd of runaways would hold every permit, and keep all other runs from starting.
        let held = Rc::downgrade(&permit);
        let release_permit: Rc<dyn Fn()> = Rc::new(move || drop(held.upgrade().map(|permit| permit.take())));
        let (mut loss_ms, mut is_first) = (self.replay_ms, true);
        loop {
            // Waiting for a permit, a Worker or a rebuild has brought the deadline nearer.
            let allowance = Allowance { deadline_ms: budget.remaining_ms(self.ports.clock.steady_ms()), ..allowance };
            let replay = if self.event_log.has_room_for(event) { Replay::Takes(loss_ms) } else { Replay::Impossible };
            if let Some(instance) = &mut self.instance
                && let Some(step) = instance.step(event, allowance, replay).await
            {
                return Ok(step);
            }
            self.instance = None;
            if !std::mem::take(&mut is_first) {
                loss_ms += LOST_REBUILD_MS;
            }
            if self.shared(self.pages.maximum) > 0 {
                permit.take();
                permit.set(Some(self.memory.start_permit(&*self.ports.clock).await?));
            }
            self.instance = self.rebuild(loss_ms, release_permit.clone(), budget).await?;
        }
    }

    /// A new instance that has seen every event so far, or `None` if that one was lost too. What it says on the
    /// way has been heard already, so no call is made again.
    async fn rebuild(
        &mut self,
        loss_ms: f64,
        release_permit: Rc<dyn Fn()>,
        budget: &Budget,
    ) -> Result<Option<Box<dyn Instance>>, Failure> {
        let cause = if self.has_moved { "loaded the standard library" } else { "lost its Worker" };
        let interrupted = |why: &str| Failure::interrupted(format_args!("The run {cause} and {why}"));
        let outgrown = || interrupted(&format!("has outgrown journalBytes ({})", self.limits.journal_bytes));
        let entries = self.event_log.entries().ok_or_else(outgrown)?;
        let mut instance =
            self.guest.clone().instantiate(self.pages).map_err(|stop| stop.into_failure(&self.limits))?;
        instance.on_long_step(release_permit);
        let mut burned = Vec::with_capacity(entries.len());
        for entry in entries {
            // The fuel already bounds it, and a busier machine must not fail what once succeeded.
            let ms = self.limits.run_timeout_ms.into();
            let fuel = entry.fuel + if self.has_moved { budget.most_fuel(&*self.guest) } else { 1.0 };
            let allowance = Allowance { fuel, ms, deadline_ms: ms };
            let Some(step) = instance.step(&entry.event, allowance, Replay::Takes(loss_ms)).await else {
                return Ok(None);
            };
            let is_same = if self.has_moved {
                stdlib::has_same_calls(&step.outbox, &entry.outbox)
            } else {
                step.fuel == entry.fuel
            };
            match step.stop {
                None if is_same => burned.push(step.fuel),
                Some(stop @ Stop::Memory) => return Err(stop.into_failure(&self.limits)),
                _ => return Err(interrupted("did not replay as it ran")),
            }
        }
        self.event_log.replace_fuel(burned);
        self.has_moved = false;
        Ok(Some(instance))
    }
}
