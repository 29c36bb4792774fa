//! The executor: one future, polled after each event until it has to wait.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use serde::Serialize;

use crate::event::{self, Frame, parse_json};
use crate::outbox::{self, Kind};
use crate::{Error, Failure, Run};

struct Task {
    run: Run,
    /// Gives the result as JSON.
    program: Pin<Box<dyn Future<Output = Result<Vec<u8>, Error>>>>,
    woken: Arc<Woken>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

thread_local! {
    static WAITING: Cell<Option<Task>> = const { Cell::new(None) };
}

pub fn handle_event<T: Serialize, F: Future<Output = Result<T, Error>> + 'static>(
    event: Vec<u8>,
    main: impl FnOnce(Run) -> F + 'static,
) {
    let task = event::frames(&event).and_then(|frames| {
        let task = WAITING.take().or_else(|| Task::start(&frames, main))?;
        task.receive(&frames);
        Some(task)
    });
    // An event can be megabytes long, and the program may need the room.
    drop(event);
    match task {
        Some(task) => task.advance(),
        None => Error::without_line("exception", "the host's event does not follow version 1 of the ABI").report(),
    }
}

impl Task {
    fn start<T: Serialize, F: Future<Output = Result<T, Error>> + 'static>(
        frames: &[Frame<'_>],
        main: impl FnOnce(Run) -> F + 'static,
    ) -> Option<Self> {
        let (mut settings, mut input) = (None, None);
        for frame in frames {
            match *frame {
                Frame::Settings(given) => settings = Some(given),
                Frame::Start(json) => input = Some(json),
                _ => {}
            }
        }
        let run = Run::new(settings?, input?);
        let handle = run.clone();
        let program = Box::pin(async move {
            serde_json::to_vec(&main(handle).await?)
                .map_err(|error| Error::without_line("exception", format_args!("the result is not JSON: {error}")))
        });
        Some(Self { run, program, woken: Arc::new(Woken(AtomicBool::new(true))) })
    }

    fn receive(&self, frames: &[Frame<'_>]) {
        // Valid JSON can still hold what Rust can't: half a surrogate pair, or a number beyond f64.
        let unreadable = |error| Failure::in_guest("tool_error", format!("the tool's answer is unreadable: {error}"));
        let state = &self.run.0;
        for frame in frames {
            match *frame {
                Frame::Clock(now_ms) => state.now_ms.set(now_ms),
                Frame::Reply(id, json) => state.calls.answer(id, parse_json(json).map_err(unreadable)),
                Frame::Failure(id, json) => {
                    state.calls.answer(id, Err(Failure { call: id, ..parse_json(json).unwrap_or_else(unreadable) }));
                }
                Frame::Settings(_) | Frame::Start(_) | Frame::Unknown => {}
            }
        }
    }

    fn advance(mut self) {
        let waker = Waker::from(self.woken.clone());
        while self.woken.0.swap(false, Ordering::Relaxed) {
            match self.program.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(Ok(result)) => return outbox::write(Kind::Finish, 0, &[&result]),
                Poll::Ready(Err(error)) => return error.report(),
                Poll::Pending => {}
            }
        }
        if self.run.0.calls.all_answered() {
            Error::without_line("stalled", "the program waits for something that is not a tool call").report();
        } else {
            WAITING.set(Some(self));
        }
    }
}
