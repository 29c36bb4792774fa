//! Hands one event to one instance of an admitted module, the same way on every engine.

use crate::module::runtime::{self, Cause};
use crate::{Stop, frames};
use belljar_abi::stdlib;
use belljar_base::limits::{FUEL_SLICE, PAGE_BYTES};
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

/// The far end of a stack that grows down to address 0, without the bytes that a null pointer would reach.
const LOWEST_MEMORY: Range<u32> = 1 << 10..16 << 10;

/// Of an outbox that is still being written. It is copied at each look.
const OBSERVED_BYTES: u32 = 256 << 10;

/// The functions that the host calls in an admitted module.
#[derive(Clone, Copy)]
pub enum Export {
    Prepare,
    Start,
    Fuel,
    Cause,
    Outbox,
    Alloc,
    Event,
}

impl Export {
    /// In the order of the variants.
    pub const NAMES: [&str; 7] = [
        runtime::EXPORT_PREPARE,
        runtime::EXPORT_START,
        runtime::EXPORT_FUEL,
        runtime::EXPORT_CAUSE,
        frames::OUTBOX,
        frames::ALLOC,
        frames::EVENT,
    ];
}

/// A trap, in the engine's words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Trap(pub String);

/// An engine's raw instance. Callers keep reads and writes within `memory_bytes`.
pub trait Machine {
    /// Calls with as many of `arguments` as the function takes. A function with no result gives 0.
    fn call(&mut self, export: Export, arguments: [f64; 2]) -> Result<f64, Trap>;
    fn memory_bytes(&self) -> u64;
    fn read(&self, address: u32, length: u32) -> Vec<u8>;
    fn write(&mut self, address: u32, bytes: &[u8]);

    fn read_word(&self, address: u32) -> u32 {
        u32::from_le_bytes(self.read(address, 4).try_into().unwrap_or_default())
    }

    fn clear_word(&mut self, address: u32) {
        self.write(address, &[0; 4]);
    }
}

/// What one event may spend.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Allowance {
    pub fuel: f64,
    /// Of its own compute. Only engines that run in a Worker watch the clock.
    pub ms: f64,
    /// Until the run's deadline, which also draws near while the event waits for a core.
    pub deadline_ms: f64,
}

/// What one event did.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Step {
    #[serde(skip)]
    pub outbox: Vec<u8>,
    /// Why the guest did not return, if it didn't. Its instance is then of no further use.
    pub stop: Option<Stop>,
    /// Whether no event can follow: the guest has stopped, or given its result or its failure.
    pub is_last: bool,
    /// The line and column at which a limit stopped a JavaScript program.
    pub position: Option<(u32, u32)>,
    pub fuel: f64,
    /// How long it computed, and how long it waited for a core, where there is a clock.
    pub ms: Option<f64>,
    pub waited_ms: f64,
    pub pages: u32,
}

impl From<Stop> for Step {
    fn from(stop: Stop) -> Self {
        Self { stop: Some(stop), is_last: true, ..Self::default() }
    }
}

pub struct Sandbox<M> {
    machine: M,
    /// The address of the outbox record, once the guest has started.
    record: Rc<Cell<Option<u32>>>,
    is_javascript: bool,
}

/// Looks at an instance in the middle of a step, and changes nothing in it.
pub struct Observer(Rc<Cell<Option<u32>>>);

impl Observer {
    /// What a step that was given `fuel` has done so far. `machine` is a second handle on its instance.
    pub fn look(&self, mut machine: impl Machine, fuel: f64) -> Step {
        let bytes = machine.memory_bytes();
        let outbox = self.0.get().map(|record| (machine.read_word(record), machine.read_word(record + 4)));
        let outbox = outbox.filter(|(address, length)| u64::from(*address) + u64::from(*length) <= bytes);
        let outbox = outbox.map(|(address, length)| machine.read(address, length.min(OBSERVED_BYTES)));
        let fuel = fuel - machine.call(Export::Fuel, [0.0; 2]).unwrap_or(fuel).max(0.0);
        Step { outbox: outbox.unwrap_or_default(), fuel, pages: (bytes / PAGE_BYTES) as u32, ..Step::default() }
    }
}

impl<M: Machine> Sandbox<M> {
    pub fn new(machine: M) -> Self {
        Self { machine, record: Rc::default(), is_javascript: false }
    }

    pub fn machine(&self) -> &M {
        &self.machine
    }

    pub fn observer(&self) -> Observer {
        Observer(self.record.clone())
    }

    pub fn step(&mut self, event: &[u8], fuel: f64) -> Step {
        let delivered = self.deliver(event, fuel);
        let (mut outbox, mut stop) = match self.take_outbox() {
            Ok(outbox) => (outbox, delivered.err()),
            Err(stop) => (Vec::new(), delivered.err().or(Some(stop))),
        };
        if self.is_javascript && stop.is_some() && outbox == stdlib::NEEDED {
            return Stop::NeedsStdlib.into();
        }
        let is_last = match frames::check(&mut outbox) {
            Ok(has_ended) => has_ended || stop.is_some(),
            // A guest that ran out of memory may have left half a frame.
            Err(violation) => {
                stop = stop.filter(|stop| *stop == Stop::Memory).or(Some(Stop::Abi(violation)));
                true
            }
        };
        let left = self.machine.call(Export::Fuel, [0.0; 2]).unwrap_or(0.0);
        let pages = (self.machine.memory_bytes() / PAGE_BYTES) as u32;
        let position = stop.as_ref().and_then(|stop| self.locate(stop));
        Step { stop, is_last, position, outbox, fuel: fuel - left.max(0.0), ms: None, waited_ms: 0.0, pages }
    }

    /// The JavaScript guest answers an empty event by writing where it stands after its outbox record.
    fn locate(&mut self, stop: &Stop) -> Option<(u32, u32)> {
        let is_at_limit = matches!(stop, Stop::Fuel | Stop::Clock | Stop::Memory | Stop::Stack);
        let record = self.record.get().filter(|_| self.is_javascript && is_at_limit)?;
        // Within one slice of fuel the clock is not asked, whose time may be up.
        self.call(Export::Prepare, [FUEL_SLICE as f64, 0.0]).ok()?;
        self.call(Export::Event, [0.0; 2]).ok()?;
        let (line, column) = (self.machine.read_word(record + 8), self.machine.read_word(record + 12));
        (line > 0).then_some((line, column))
    }

    fn deliver(&mut self, event: &[u8], fuel: f64) -> Result<(), Stop> {
        self.call(Export::Prepare, [fuel, 0.0])?;
        if self.record.get().is_none() {
            self.call(Export::Start, [0.0; 2])?;
            let record = self.call(Export::Outbox, [0.0; 2])?;
            self.check_range("the outbox record", record, 8)?;
            self.record.set(Some(record));
            self.is_javascript = frames::Event::source(event).is_some();
        }
        let length = event.len() as u32;
        let address = self.call(Export::Alloc, [length.into(), 0.0])?;
        self.check_range("the buffer for the event", address, length)?;
        self.machine.write(address, event);
        self.call(Export::Event, [address.into(), length.into()])?;
        Ok(())
    }

    fn call(&mut self, export: Export, arguments: [f64; 2]) -> Result<u32, Stop> {
        match self.machine.call(export, arguments) {
            Ok(result) => Ok(result as i32 as u32),
            Err(trap) => Err(match self.machine.call(Export::Cause, [0.0; 2]).unwrap_or(0.0) as i32 {
                cause if cause == Cause::Fuel as i32 => Stop::Fuel,
                cause if cause == Cause::Clock as i32 => Stop::Clock,
                cause if cause == Cause::Stack as i32 => Stop::Stack,
                cause if cause == Cause::Memory as i32 => Stop::Memory,
                _ => Stop::from_trap(&trap.0, || self.has_used_lowest_memory()),
            }),
        }
    }

    fn has_used_lowest_memory(&self) -> bool {
        let Range { start, end } = LOWEST_MEMORY;
        self.machine.memory_bytes() >= end.into() && self.machine.read(start, end - start).iter().any(|byte| *byte != 0)
    }

    fn take_outbox(&mut self) -> Result<Vec<u8>, Stop> {
        let Some(record) = self.record.get() else { return Ok(Vec::new()) };
        let (address, length) = (self.machine.read_word(record), self.machine.read_word(record + 4));
        if length == 0 {
            return Ok(Vec::new());
        }
        self.check_range("the outbox", address, length)?;
        let outbox = self.machine.read(address, length);
        self.machine.clear_word(record + 4);
        Ok(outbox)
    }

    fn check_range(&self, subject: &str, address: u32, length: u32) -> Result<(), Stop> {
        if u64::from(address) + u64::from(length) > self.machine.memory_bytes() {
            let rule = format!("{subject} ({length} bytes at address {address}) is outside its memory");
            return Err(Stop::Abi(frames::violation(rule)));
        }
        Ok(())
    }
}
