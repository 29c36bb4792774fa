//! The instances of runs that are between events. Those that have waited longest go first.

use belljar_sandbox::Instance;
use std::collections::BTreeMap;

pub struct IdleInstance {
    pub instance: Box<dyn Instance>,
    /// Its run, in the budget.
    pub owner: u64,
    pub pages: u32,
    /// Until then, rebuilding it would cost more than its memory is worth.
    pub spare_from_ms: f64,
    /// Its run does not count on having it.
    pub is_paused: bool,
}

pub struct IdleInstances {
    capacity_pages: u64,
    pages: u64,
    /// By ticket, and so the oldest first.
    instances: BTreeMap<u64, IdleInstance>,
    last_ticket: u64,
}

impl IdleInstances {
    pub fn new(capacity_pages: u32) -> Self {
        Self { capacity_pages: capacity_pages.into(), pages: 0, instances: BTreeMap::new(), last_ticket: 0 }
    }

    pub fn put(&mut self, idle: IdleInstance) -> u64 {
        self.last_ticket += 1;
        self.pages += u64::from(idle.pages);
        self.instances.insert(self.last_ticket, idle);
        self.last_ticket
    }

    pub fn take(&mut self, ticket: u64) -> Option<IdleInstance> {
        self.instances.remove(&ticket).inspect(|idle| self.pages -= u64::from(idle.pages))
    }

    pub fn is_too_full(&self) -> bool {
        self.pages > self.capacity_pages
    }

    pub fn take_oldest(&mut self, may_go: impl Fn(&IdleInstance) -> bool) -> Option<IdleInstance> {
        let (ticket, _) = self.instances.iter().find(|(_, it)| may_go(it))?;
        self.take(*ticket)
    }
}
