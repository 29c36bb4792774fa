//! A guest that outlives its instance: one that is lost with its Worker is rebuilt from its tape.

use super::memory::{Ledger, Share};
use super::state::Run;
use super::tape::{Entry, Tape};
use crate::error::Failure;
use crate::limits::Limits;
use crate::module::Pages;
use crate::ports::{Clock, Guest, Instance, Replay};
use crate::sandbox::{Allowance, Step, Stop};
use std::rc::Rc;

pub struct LiveGuest<'a> {
    pub guest: Rc<dyn Guest>,
    pages: Pages,
    limits: Limits,
    instance: Option<Box<dyn Instance>>,
    tape: Tape,
    /// The compute that a replay would repeat.
    replay_ms: f64,
    pub share: Share<'a>,
}

impl<'a> LiveGuest<'a> {
    /// # Errors
    /// If the module needs more memory than the limits give.
    pub fn new(guest: Rc<dyn Guest>, limits: Limits, memory: &'a Ledger) -> Result<Self, Failure> {
        let (pages, tape) = (guest.facts().memory(&limits)?, Tape::new(limits.journal_bytes));
        Ok(Self { guest, pages, limits, instance: None, tape, replay_ms: 0.0, share: memory.open() })
    }

    fn shared(&self, pages: u32) -> u32 {
        if self.guest.shares_memory() { pages } else { 0 }
    }

    /// Whether the instance could grow to its maximum now.
    pub fn has_room(&self) -> bool {
        self.share.has_room(self.shared(self.pages.maximum))
    }

    /// # Errors
    /// If a run that has yet to start finds no room in time.
    pub async fn wait_for_room(&self, clock: &dyn Clock) -> Result<(), Failure> {
        self.share.wait_for_room(self.shared(self.pages.maximum), clock).await
    }

    /// # Errors
    /// If the run has outgrown `journalBytes`.
    pub fn entries(&self) -> Result<&[Entry], Failure> {
        self.tape.whole(&self.limits)
    }

    /// Lets go of the instance and its memory.
    pub fn into_tape(self) -> Tape {
        self.tape
    }

    /// Gives the guest an event and the run what it says, and then the time. The caller bounds how long that takes.
    ///
    /// # Errors
    /// If no instance can be made, or a lost one can't be rebuilt.
    pub async fn advance(
        &mut self,
        run: &mut Run,
        event: Vec<u8>,
        allowance: Allowance,
        clock: &dyn Clock,
    ) -> Result<f64, Failure> {
        let step = self.step(&event, allowance).await?;
        let (fuel_per_ms, now) = (self.guest.fuel_per_ms(), clock.steady_ms());
        self.replay_ms += step.fuel / fuel_per_ms;
        run.budget.spend(&step, fuel_per_ms);
        run.handle_step(&step, now);
        let ran_out = matches!(step.stop, Some(Stop::Fuel | Stop::Clock));
        self.tape.record(Entry { event, outbox: step.outbox, fuel: step.fuel, ran_out });
        self.share.record(self.shared(step.pages), self.tape.bytes as u64 + run.calls.open_bytes());
        Ok(now)
    }

    async fn step(&mut self, event: &[u8], allowance: Allowance) -> Result<Step, Failure> {
        let replay = if self.tape.has_room_for(event) { Replay::Takes(self.replay_ms) } else { Replay::Impossible };
        loop {
            if let Some(instance) = &mut self.instance
                && let Some(step) = instance.step(event, allowance, replay).await
            {
                return Ok(step);
            }
            self.instance = None;
            self.instance = self.rebuild().await?;
        }
    }

    /// A new instance that has seen every event so far, or `None` if that one was lost too. What it says on the
    /// way has been heard already, so no call is made again.
    async fn rebuild(&self) -> Result<Option<Box<dyn Instance>>, Failure> {
        let interrupted = |why: &str| Failure::interrupted(format_args!("The run lost its Worker and {why}"));
        let outgrown = || interrupted(&format!("has outgrown journalBytes ({})", self.limits.journal_bytes));
        let entries = self.tape.entries().ok_or_else(outgrown)?;
        let mut instance =
            self.guest.clone().instantiate(self.pages).map_err(|stop| stop.into_failure(&self.limits))?;
        for entry in entries {
            // The fuel already bounds it, and a busier machine must not fail what once succeeded.
            let allowance = Allowance { fuel: entry.fuel + 1.0, ms: self.limits.run_timeout_ms.into() };
            match instance.step(&entry.event, allowance, Replay::Takes(self.replay_ms)).await {
                Some(step) if step.stop.is_none() && step.fuel == entry.fuel => {}
                Some(_) => return Err(interrupted("did not replay as it ran")),
                None => return Ok(None),
            }
        }
        Ok(Some(instance))
    }
}
