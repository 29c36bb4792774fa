//! The events that a guest has seen. Guests are deterministic, so these rebuild an instance exactly.

pub struct Entry {
    pub event: Vec<u8>,
    /// What the guest burned on it. A replay that burns another amount has gone another way.
    pub fuel: f64,
}

pub struct Journal {
    entries: Vec<Entry>,
    /// The bytes that are left of `journalBytes`, or `None` once an event did not fit.
    room: Option<usize>,
    pub bytes: usize,
}

impl Journal {
    pub fn new(journal_bytes: u32) -> Self {
        Self { entries: Vec::new(), room: Some(journal_bytes as usize), bytes: 0 }
    }

    pub fn has_room_for(&self, event: &[u8]) -> bool {
        self.room.is_some_and(|room| event.len() <= room)
    }

    pub fn record(&mut self, entry: Entry) {
        self.room = self.room.and_then(|room| room.checked_sub(entry.event.len()));
        match self.room {
            Some(_) => {
                self.bytes += entry.event.len();
                self.entries.push(entry);
            }
            None => (self.entries, self.bytes) = (Vec::new(), 0),
        }
    }

    /// Every event so far, unless the run has outgrown its journal.
    pub fn entries(&self) -> Option<&[Entry]> {
        self.room.map(|_| &self.entries[..])
    }
}
