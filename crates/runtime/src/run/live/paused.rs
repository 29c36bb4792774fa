//! Keeps a paused run's instance for a while, so that a prompt answer need not repeat the program's work.
//!
//! The run still follows its journal, and is checked against it. Only the guest's part of each step comes from a log.

use super::{EventLog, LiveGuest, LoggedEvent};
use crate::memory::RunMemory;
use belljar_base::Task;
use belljar_base::limits::PAGE_BYTES;
use belljar_sandbox::{Allowance, Guest, Instance, Pages, Replay, Step};
use std::any::Any;
use std::rc::Rc;

pub struct PausedGuest {
    guest: Rc<dyn Guest>,
    has_stdlib: bool,
    pages: Pages,
    /// It has the instance, unless something else has needed the room.
    memory: RunMemory,
}

/// Stands for a new instance. It says again what was said to each of its events, and then goes on as the real one.
struct Rewound {
    instance: Box<dyn Instance>,
    log: std::vec::IntoIter<LoggedEvent>,
    pages: u32,
}

impl Instance for Rewound {
    fn step<'a>(&'a mut self, event: &'a [u8], allowance: Allowance, replay: Replay) -> Task<'a, Option<Step>> {
        let Some(logged) = self.log.next() else { return self.instance.step(event, allowance, replay) };
        let step =
            Step { outbox: logged.outbox, fuel: logged.fuel, ms: Some(0.0), pages: self.pages, ..Step::default() };
        // For any other event it counts as lost, and the run gets an instance that really is new.
        Box::pin(std::future::ready((logged.event == event).then_some(step)))
    }

    fn take_unfinished(&mut self) -> Option<Step> {
        self.instance.take_unfinished()
    }
}

impl PausedGuest {
    pub fn keep(mut live: LiveGuest<'_>, event_log: EventLog) -> Option<Self> {
        let (instance, log_pages) =
            (live.instance.take().or_else(|| live.memory.unpark())?, event_log.bytes as u64 / PAGE_BYTES);
        // One that has been through an earlier pause is not wrapped twice.
        let instance = match (&*instance as &dyn Any).is::<Rewound>() {
            true => (instance as Box<dyn Any>).downcast::<Rewound>().ok()?.instance,
            false => instance,
        };
        let rewound = Rewound { instance, log: event_log.into_entries()?.into_iter(), pages: live.used_pages };
        let LiveGuest { guest, has_stdlib, pages, mut memory, used_pages, .. } = live;
        memory.park_paused(Box::new(rewound), used_pages + log_pages as u32);
        Some(Self { guest, has_stdlib, pages, memory })
    }

    /// For a guest that is about to follow the journal of that pause.
    pub fn hand_to(mut self, live: &mut LiveGuest<'_>) {
        if let Some(instance) = self.memory.unpark() {
            (live.guest, live.has_stdlib, live.pages) = (self.guest, self.has_stdlib, self.pages);
            live.instance = Some(instance);
        }
    }
}
