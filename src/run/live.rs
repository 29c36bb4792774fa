//! A guest that outlives its instance: one that is lost with its Worker is rebuilt from the journal.

use super::journal::{Entry, Journal};
use crate::error::{Code, Failure};
use crate::limits::Limits;
use crate::module::Pages;
use crate::ports::{Guest, Instance, Replay};
use crate::sandbox::{Allowance, Step};
use std::rc::Rc;

pub struct LiveGuest {
    guest: Rc<dyn Guest>,
    pages: Pages,
    limits: Limits,
    instance: Option<Box<dyn Instance>>,
    journal: Journal,
    /// The compute that a replay would repeat.
    replay_ms: f64,
}

impl LiveGuest {
    /// # Errors
    /// If the module needs more memory than the limits give.
    pub fn new(guest: Rc<dyn Guest>, limits: Limits) -> Result<Self, Failure> {
        let pages = guest.facts().memory(&limits)?;
        Ok(Self { guest, pages, limits, instance: None, journal: Journal::new(limits.journal_bytes), replay_ms: 0.0 })
    }

    pub fn maximum_pages(&self) -> u32 {
        self.pages.maximum
    }

    pub fn journal_bytes(&self) -> usize {
        self.journal.bytes
    }

    /// Ends only when the event has been handled: the caller bounds the time.
    ///
    /// # Errors
    /// If no instance can be made, or a lost one can't be rebuilt.
    pub async fn step(&mut self, event: Vec<u8>, allowance: Allowance) -> Result<Step, Failure> {
        let replay = if self.journal.has_room_for(&event) { Replay::Takes(self.replay_ms) } else { Replay::Impossible };
        loop {
            if let Some(instance) = &mut self.instance
                && let Some(step) = instance.step(&event, allowance, replay).await
            {
                self.replay_ms += step.fuel / self.guest.fuel_per_ms();
                self.journal.record(Entry { event, fuel: step.fuel });
                return Ok(step);
            }
            self.instance = None;
            self.instance = self.rebuild().await?;
        }
    }

    /// A new instance that has seen every event so far, or `None` if that one was lost too. What it says on the
    /// way has been heard already, so no call is made again.
    async fn rebuild(&self) -> Result<Option<Box<dyn Instance>>, Failure> {
        let interrupted = |why: &str| {
            let advice = "Check `calls` for what it did before you run it again.";
            Failure::new(Code::Interrupted, format!("The run lost its Worker and {why}. {advice}"))
        };
        let outgrown = || interrupted(&format!("has outgrown journalBytes ({})", self.limits.journal_bytes));
        let entries = self.journal.entries().ok_or_else(outgrown)?;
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
