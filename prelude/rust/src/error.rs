//! The ways in which a call and a program go wrong.

use std::fmt;
use std::panic::{Location, PanicHookInfo};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::outbox::{self, Kind};

/// Why a call gave no value. Passing it on with `?` ends the run with that very error.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Failure {
    /// Such as `permission_denied`, `unknown_tool` or `tool_error`.
    pub code: String,
    pub message: String,
    /// Whichever of `toolName`, `reason`, `alternatives` and `data` apply.
    #[serde(flatten)]
    pub details: Box<Value>,
    /// The call that the host failed, or 0 if the failure arose in the guest.
    #[serde(skip)]
    pub(crate) call: u32,
}

impl Failure {
    pub(crate) fn in_guest(code: &str, message: String) -> Self {
        Self { code: code.into(), message, ..Self::default() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// What a program fails with. `?` makes one from any error, and notes the line.
#[derive(Debug)]
pub struct Error {
    code: &'static str,
    message: String,
    line_and_column: Option<(u32, u32)>,
    failed_call: u32,
}

impl Error {
    #[track_caller]
    pub fn new(message: impl fmt::Display) -> Self {
        Self::at(Some(Location::caller()), message.to_string())
    }

    fn at(location: Option<&Location<'_>>, message: String) -> Self {
        let line_and_column = location.map(|location| (location.line(), location.column()));
        Self { code: "exception", message, line_and_column, failed_call: 0 }
    }

    pub(crate) fn without_line(code: &'static str, message: impl fmt::Display) -> Self {
        Self { code, ..Self::at(None, message.to_string()) }
    }

    pub(crate) fn from_panic(panic: &PanicHookInfo<'_>) -> Self {
        let file = panic.location().map_or("the program", Location::file);
        let message = panic.payload_as_str().unwrap_or("no message");
        Self::at(panic.location(), format!("panicked in {file}: {message}"))
    }

    /// Ends the run with this error.
    pub(crate) fn report(&self) {
        let mut payload = json!({ "code": self.code, "message": self.message });
        if let Some((line, column)) = self.line_and_column {
            payload["line"] = line.into();
            payload["column"] = column.into();
        }
        outbox::write(Kind::Fail, self.failed_call, &[payload.to_string().as_bytes()]);
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    #[track_caller]
    fn from(error: E) -> Self {
        let failure = (&error as &dyn std::error::Error).downcast_ref::<Failure>();
        Self { failed_call: failure.map_or(0, |failure| failure.call), ..Self::new(&error) }
    }
}
