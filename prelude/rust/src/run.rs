//! What a program can do.

use std::cell::Cell;
use std::fmt::Display;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::calls::Calls;
use crate::event::{Settings, parse_json};
use crate::outbox::{self, Kind};
use crate::{Call, Error};

/// A program's only link to the world. Clones are cheap and all stand for the same run.
#[derive(Clone)]
pub struct Run(pub(crate) Rc<State>);

pub(crate) struct State {
    pub calls: Calls,
    pub now_ms: Cell<f64>,
    input: Vec<u8>,
    print_bytes_left: Cell<usize>,
    seed: [u8; 32],
}

impl Run {
    pub(crate) fn new(settings: Settings, input: &[u8]) -> Self {
        Self(Rc::new(State {
            calls: Calls::default(),
            now_ms: Cell::default(),
            input: input.to_vec(),
            print_bytes_left: Cell::new(settings.print_bytes),
            seed: settings.seed,
        }))
    }

    /// The caller's input, as a [`Value`](crate::Value) or a type of your own. No input is `null`.
    ///
    /// # Errors
    ///
    /// If the input does not have the shape of `T`.
    #[track_caller]
    pub fn input<T: DeserializeOwned>(&self) -> Result<T, Error> {
        match parse_json(&self.0.input) {
            Ok(input) => Ok(input),
            Err(error) => Err(Error::new(format_args!("unexpected input: {error}"))),
        }
    }

    /// Appends `line` and a newline to the run's output. Past the host's limit it does nothing.
    pub fn print(&self, line: impl Display) {
        if self.0.print_bytes_left.get() == 0 {
            return;
        }
        let text = format!("{line}\n");
        let left = self.0.print_bytes_left.get();
        let kept = &text[..text.ceil_char_boundary(left)];
        self.0.print_bytes_left.set(left.saturating_sub(kept.len()));
        outbox::write(Kind::Print, 0, &[kept.as_bytes()]);
    }

    /// Calls a tool. All the calls made before the program next has to wait go out together.
    pub fn query(&self, name: &str, arguments: impl Serialize) -> Call {
        self.0.calls.make(Kind::Query, name, arguments)
    }

    /// Like [`query`](Self::query), but a host's catch-all gets the arguments as `input`, not as `params`.
    pub fn call(&self, name: &str, arguments: impl Serialize) -> Call {
        self.0.calls.make(Kind::Call, name, arguments)
    }

    /// Milliseconds since 1970. The clock moves only while the program waits for a call.
    pub fn now_ms(&self) -> f64 {
        self.0.now_ms.get()
    }

    /// Random bytes to seed a generator with: new for each run, and the same when it is replayed.
    pub fn seed(&self) -> [u8; 32] {
        self.0.seed
    }
}
