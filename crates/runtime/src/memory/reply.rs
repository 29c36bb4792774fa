//! Counts the replies that a run's guest has yet to read.

use super::{Allocation, Purpose};
use std::cell::RefCell;
use std::rc::Rc;

struct Unread {
    call: u32,
    bytes: u64,
    has_ended: bool,
}

/// A run's allocation in the budget, with the replies that its guest has yet to read, oldest first.
pub(super) struct Replies {
    pub allocation: Allocation,
    /// Of the run's instance.
    pub maximum_bytes: u64,
    unread: RefCell<Vec<Unread>>,
}

impl Replies {
    pub fn new(allocation: Allocation, maximum_bytes: u64) -> Rc<Self> {
        Rc::new(Self { allocation, maximum_bytes, unread: RefCell::default() })
    }

    pub fn has_room(&self) -> bool {
        self.allocation.has_room(self.maximum_bytes)
    }

    pub fn end(&self, call: u32) {
        self.unread.borrow_mut().iter_mut().filter(|it| it.call == call).for_each(|it| it.has_ended = true);
    }

    pub fn forget_ended(&self) {
        let freed: u64 = self.unread.borrow_mut().extract_if(.., |it| it.has_ended).map(|it| it.bytes).sum();
        if freed > 0 {
            self.allocation.budget.set(self.allocation.id, Purpose::Reply, |bytes| bytes - freed);
        }
    }

    pub fn try_grow(&self, call: u32, bytes: u64) -> bool {
        let mut unread = self.unread.borrow_mut();
        let position = unread.iter().position(|it| it.call == call && !it.has_ended);
        let more = bytes.saturating_sub(position.map_or(0, |at| unread[at].bytes));
        // A run that may take a step may also take in one reply for it, so a full budget slows it and never stops it.
        let is_next = unread.is_empty() || position == Some(0);
        if more > 0
            && !(is_next && self.has_room())
            && !self.allocation.budget.fits(self.allocation.id, more, self.maximum_bytes)
        {
            return false;
        }
        match position {
            Some(at) => unread[at].bytes += more,
            None => unread.push(Unread { call, bytes, has_ended: false }),
        }
        self.allocation.budget.set(self.allocation.id, Purpose::Reply, |held| held + more);
        true
    }
}
