//! What a guest has been told and has said, as bytes. Guests are deterministic, so this rebuilds an instance exactly.

use belljar_base::{Failure, Limit, Limits};

pub struct LoggedEvent {
    pub event: Vec<u8>,
    pub outbox: Vec<u8>,
    /// What the guest burned on it. A replay that burns another amount has gone another way.
    pub fuel: f64,
    /// Whether a time limit cut it short.
    pub ran_out: bool,
}

impl LoggedEvent {
    pub fn bytes(&self) -> usize {
        self.event.len() + self.outbox.len()
    }
}

pub struct EventLog {
    /// `None` once an event did not fit.
    entries: Option<Vec<LoggedEvent>>,
    capacity: usize,
    pub bytes: usize,
}

impl EventLog {
    pub fn new(journal_bytes: u32) -> Self {
        Self { entries: Some(Vec::new()), capacity: journal_bytes as usize, bytes: 0 }
    }

    pub fn has_room_for(&self, event: &[u8]) -> bool {
        self.entries.is_some() && self.bytes + event.len() <= self.capacity
    }

    /// An outbox may overfill the event log: the engine was promised before the step that its instance could be rebuilt.
    pub fn record(&mut self, entry: LoggedEvent) {
        let has_room = self.has_room_for(&entry.event);
        match &mut self.entries {
            Some(entries) if has_room => {
                self.bytes += entry.bytes();
                entries.push(entry);
            }
            _ => (self.entries, self.bytes) = (None, 0),
        }
    }

    /// Every event so far, unless the run has outgrown the event log.
    pub fn entries(&self) -> Option<&[LoggedEvent]> {
        self.entries.as_deref()
    }

    pub fn into_entries(self) -> Option<Vec<LoggedEvent>> {
        self.entries
    }

    /// For when another guest has been through the same events.
    pub fn replace_fuel(&mut self, burned: Vec<f64>) {
        self.entries.iter_mut().flatten().zip(burned).for_each(|(entry, fuel)| entry.fuel = fuel);
    }

    /// What a journal is written from.
    pub fn whole(&self, limits: &Limits) -> Result<&[LoggedEvent], Failure> {
        let entries = self.entries().filter(|_| self.bytes <= self.capacity);
        entries.ok_or_else(|| limits.exceeded(Limit::JournalBytes, "the run's journal"))
    }
}
