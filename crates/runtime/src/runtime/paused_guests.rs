//! The instances of the runs that have paused here lately, by the id of the pause.

use super::Runtime;
use crate::run::PausedGuest;
use belljar_base::OrCancel;
use futures_channel::oneshot;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

/// Someone who is at their screen answers within this. Later, a replay is a small part of the wait.
const KEPT_MS: f64 = 60_000.0;

/// Dropping the sender ends the timer.
#[derive(Default)]
pub struct PausedGuests(RefCell<HashMap<String, (PausedGuest, oneshot::Sender<()>)>>);

impl PausedGuests {
    pub fn take(&self, pause_id: &str) -> Option<PausedGuest> {
        self.0.borrow_mut().remove(pause_id).map(|(guest, _)| guest)
    }
}

impl Runtime {
    pub(super) fn keep_paused_guest(&self, pause_id: String, guest: PausedGuest) {
        let ((sender, taken), guests) = (oneshot::channel(), Rc::downgrade(&self.paused_guests));
        self.paused_guests.0.borrow_mut().insert(pause_id.clone(), (guest, sender));
        let expiry = self.ports.clock.sleep_in_background(KEPT_MS);
        self.ports.system.spawn(Box::pin(async move {
            taken.or_cancel(expiry).await;
            drop(guests.upgrade().and_then(|guests| guests.take(&pause_id)));
        }));
    }
}
