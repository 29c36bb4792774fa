//! What a wasm engine must provide: it loads a module as a guest, whose instances take events.

use crate::{Admitted, Allowance, Facts, Machine, Pages, Sandbox, Step, Stop};
use belljar_base::{Failure, Task};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// Every JavaScript run starts in the small guest, and moves to the full one if it uses the standard library.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub enum Edition {
    Small,
    Full,
}

pub trait Engine {
    fn load(&self, module: Admitted) -> Task<'_, Result<Rc<dyn Guest>, Failure>>;

    /// The QuickJS guest, which was admitted at build time.
    fn javascript(&self, _edition: Edition) -> Task<'_, Result<Rc<dyn Guest>, Failure>> {
        Box::pin(async { Err(Failure::unavailable("this engine has no JavaScript guest")) })
    }
}

/// A module that an engine has loaded.
pub trait Guest {
    fn facts(&self) -> &Facts;
    /// The fuel that this engine burns in a millisecond, by which time limits become fuel.
    fn fuel_per_ms(&self) -> f64;
    /// Whether its instances watch a clock. If not, only fuel stops them.
    fn has_clock(&self) -> bool {
        false
    }

    /// Whether its instances take their memory from `totalMemoryPages`.
    fn shares_memory(&self) -> bool {
        true
    }
    fn instantiate(self: Rc<Self>, pages: Pages) -> Result<Box<dyn Instance>, Stop>;
}

pub trait Instance: std::any::Any {
    /// Gives `None` if the instance was lost, through no fault of its own, before it saw the event.
    fn step<'a>(&'a mut self, event: &'a [u8], allowance: Allowance, replay: Replay) -> Task<'a, Option<Step>>;

    /// `notify` is to be called when a step turns out to compute for long.
    fn on_long_step(&mut self, _notify: Rc<dyn Fn()>) {}

    /// What was last heard of a long step that was dropped before its end. Its outbox is not checked.
    fn take_unfinished(&mut self) -> Option<Step> {
        None
    }
}

/// What losing an instance would cost, for an engine whose instances share Workers.
#[derive(Clone, Copy, Debug)]
pub enum Replay {
    /// The journal can rebuild it in about this many milliseconds.
    Takes(f64),
    /// The journal has no room for this event: from here on nothing can rebuild it.
    Impossible,
}

/// A sandbox on the caller's own thread is never lost.
impl<M: Machine + 'static> Instance for Sandbox<M> {
    fn step<'a>(&'a mut self, event: &'a [u8], allowance: Allowance, _: Replay) -> Task<'a, Option<Step>> {
        Box::pin(async move { Some(Sandbox::step(self, event, allowance.fuel)) })
    }
}
