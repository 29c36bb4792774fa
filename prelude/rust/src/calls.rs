//! Matches the host's answers to the calls that wait for them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use serde::Serialize;
use serde_json::Value;

use crate::Failure;
use crate::outbox::{self, Kind};

type Answer = Result<Value, Failure>;

#[derive(Default)]
struct Slot {
    answer: Cell<Option<Answer>>,
    waker: Cell<Option<Waker>>,
}

/// A call that has been made. Await it for the tool's value; dropping it does not take the call back.
#[must_use = "the call is made anyway, but its failure would go unseen"]
pub struct Call(Rc<Slot>);

impl Future for Call {
    type Output = Answer;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Answer> {
        self.0.waker.set(Some(context.waker().clone()));
        self.0.answer.take().map_or(Poll::Pending, Poll::Ready)
    }
}

#[derive(Default)]
pub(crate) struct Calls {
    last_id: Cell<u32>,
    unanswered: RefCell<BTreeMap<u32, Rc<Slot>>>,
}

impl Calls {
    pub fn make(&self, kind: Kind, name: &str, arguments: impl Serialize) -> Call {
        let slot = Rc::new(Slot::default());
        match serde_json::to_vec(&arguments) {
            Ok(json) => {
                // Ids are never reused, so that a failure can name its call however late it is reported.
                let id = self.last_id.get() + 1;
                self.last_id.set(id);
                self.unanswered.borrow_mut().insert(id, slot.clone());
                outbox::write(kind, id, &[&(name.len() as u32).to_le_bytes(), name.as_bytes(), &json]);
            }
            Err(error) => {
                let message = format!("the arguments for {name} are not JSON: {error}");
                slot.answer.set(Some(Err(Failure::in_guest("invalid_arguments", message))));
            }
        }
        Call(slot)
    }

    pub fn answer(&self, id: u32, answer: Answer) {
        let Some(slot) = self.unanswered.borrow_mut().remove(&id) else { return };
        slot.answer.set(Some(answer));
        if let Some(waker) = slot.waker.take() {
            waker.wake();
        }
    }

    pub fn all_answered(&self) -> bool {
        self.unanswered.borrow().is_empty()
    }
}
