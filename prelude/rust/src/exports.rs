//! The functions behind the exports that [`program!`](crate::program) writes.

use std::cell::RefCell;

use serde::Serialize;

use crate::{Error, Run, outbox, task};

thread_local! {
    static INBOX: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// The host calls this once, before any event, which makes it the place to start listening for panics.
pub fn outbox() -> usize {
    std::panic::set_hook(Box::new(|panic| Error::from_panic(panic).report()));
    outbox::record_address()
}

pub fn alloc(length: usize) -> usize {
    INBOX.with_borrow_mut(|inbox| {
        inbox.resize(length, 0);
        inbox.as_mut_ptr().expose_provenance()
    })
}

pub fn event<T: Serialize, F: Future<Output = Result<T, Error>> + 'static>(main: impl FnOnce(Run) -> F + 'static) {
    task::handle_event(INBOX.take(), main);
}
