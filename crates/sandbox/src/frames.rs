//! The guest ABI, version 1: its exports and its frames. `docs/guest-abi.md` is the specification.

use belljar_abi::{guest_frame, host_frame};
use belljar_base::{Code, Failure, json};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub const MEMORY: &str = "memory";
pub const OUTBOX: &str = "belljar_v1_outbox";
pub const ALLOC: &str = "belljar_v1_alloc";
pub const EVENT: &str = "belljar_v1_event";

const WHITE_SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

/// An event being written.
#[derive(Default)]
pub struct Event(Vec<u8>);

impl Event {
    const HEADER_BYTES: usize = 12;
    const CLOCK_BYTES: usize = Self::HEADER_BYTES + size_of::<f64>();

    pub fn push(&mut self, kind: u32, id: u32, payload: &[u8]) {
        if self.0.is_empty() {
            self.0.reserve(Self::CLOCK_BYTES + Self::HEADER_BYTES + payload.len());
            self.append(host_frame::CLOCK, 0, &0f64.to_le_bytes());
        }
        self.append(kind, id, payload);
    }

    fn append(&mut self, kind: u32, id: u32, payload: &[u8]) {
        for word in [kind, id, payload.len() as u32] {
            self.0.extend(word.to_le_bytes());
        }
        self.0.extend_from_slice(payload);
    }

    pub fn push_failure(&mut self, id: u32, failure: &Failure) {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Payload<'a> {
            code: Code,
            message: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            tool_name: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            reason: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            remedy: Option<&'a str>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            alternatives: &'a [String],
            #[serde(skip_serializing_if = "Option::is_none")]
            data: Option<&'a RawValue>,
        }
        let payload = Payload {
            code: failure.code,
            message: &failure.message,
            tool_name: failure.tool_name.as_deref(),
            reason: failure.reason.as_deref(),
            remedy: failure.remedy.as_deref(),
            alternatives: &failure.alternatives,
            data: failure.data.as_deref(),
        };
        self.push(host_frame::FAILURE, id, json::text(&payload).as_bytes());
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The kind, id and payload of each frame in an event that the host wrote.
    pub fn frames(mut event: &[u8]) -> impl Iterator<Item = (u32, u32, &[u8])> {
        std::iter::from_fn(move || {
            Some((take_word(&mut event).ok()?, take_word(&mut event).ok()?, take_counted(&mut event).ok()?))
        })
    }

    /// The program's text, which the first event has if the guest is an interpreter.
    pub fn source(event: &[u8]) -> Option<&[u8]> {
        Self::frames(event).find(|(kind, ..)| *kind == host_frame::SOURCE).map(|(.., source)| source)
    }

    /// The event's bytes, with the time filled in.
    pub fn stamp(mut self, epoch_ms: f64) -> Vec<u8> {
        if let Some(time) = self.0.get_mut(Self::HEADER_BYTES..Self::CLOCK_BYTES) {
            time.copy_from_slice(&epoch_ms.to_le_bytes());
        }
        self.0
    }
}

/// Under which key the catch-all `call` option receives the arguments.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    Query,
    Call,
    /// A query that wants an upstream's whole reply.
    Raw,
}

/// A `fail` frame's payload.
#[derive(Debug, Deserialize)]
pub struct GuestError {
    pub code: Option<Code>,
    pub message: String,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

/// What a guest tells the host. Arguments and results are JSON, once the outbox has passed [`check`].
#[derive(Debug)]
pub enum GuestFrame<'a> {
    Print(&'a str),
    Call {
        id: u32,
        style: Style,
        name: &'a str,
        arguments: &'a str,
    },
    Finish(&'a str),
    /// Sets the alarm to so many milliseconds from now, or clears it.
    Sleep(Option<f64>),
    Fail {
        call: u32,
        guest_error: GuestError,
    },
}

impl GuestFrame<'_> {
    pub fn payload_bytes(&self) -> usize {
        match self {
            Self::Print(text) | Self::Call { arguments: text, .. } | Self::Finish(text) => text.len(),
            Self::Sleep(_) | Self::Fail { .. } => 0,
        }
    }
}

/// The rule of the ABI that a guest has broken.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Violation(String);

pub fn violation(rule: impl std::fmt::Display) -> Violation {
    Violation(rule.to_string())
}

impl From<Violation> for Failure {
    fn from(Violation(rule): Violation) -> Self {
        Self::invalid_module(format!("the module broke the guest ABI: {rule}"))
    }
}

/// The frames in an outbox, with the rule that the first bad one breaks. Nothing follows that.
pub fn frames(mut outbox: &[u8]) -> impl Iterator<Item = Result<GuestFrame<'_>, Violation>> {
    std::iter::from_fn(move || {
        if outbox.is_empty() {
            return None;
        }
        let frame = read_frame(&mut outbox);
        if frame.is_err() {
            outbox = &[];
        }
        Some(frame)
    })
}

/// Cuts `outbox` off at its first bad frame. This reads every payload, so it is done on the guest's thread.
/// Frames after the end of the run are not checked. Gives whether it has that end.
pub fn check(outbox: &mut Vec<u8>) -> Result<bool, Violation> {
    let check_json = |text, subject| parse::<&RawValue>(text, subject).map(drop);
    let (mut rest, mut has_ended) = (&outbox[..], false);
    while !rest.is_empty() {
        let start = outbox.len() - rest.len();
        let checked = read_frame(&mut rest).and_then(|frame| match frame {
            GuestFrame::Call { arguments, .. } => check_json(arguments, "a call's argument"),
            GuestFrame::Finish(result) => check_json(result, "the result").map(|()| has_ended = true),
            frame => {
                has_ended |= matches!(frame, GuestFrame::Fail { .. });
                Ok(())
            }
        });
        if checked.is_err() {
            outbox.truncate(start);
            return if has_ended { Ok(true) } else { checked.map(|()| false) };
        }
    }
    Ok(has_ended)
}

fn read_frame<'a>(rest: &mut &'a [u8]) -> Result<GuestFrame<'a>, Violation> {
    let (kind, id) = (take_word(rest)?, take_word(rest)?);
    let mut payload = take_counted(rest)?;
    Ok(match kind {
        guest_frame::PRINT => GuestFrame::Print(utf8(payload, "printed text")?),
        guest_frame::QUERY | guest_frame::CALL | guest_frame::RAW_QUERY => GuestFrame::Call {
            id,
            style: match kind {
                guest_frame::QUERY => Style::Query,
                guest_frame::CALL => Style::Call,
                _ => Style::Raw,
            },
            name: utf8(take_counted(&mut payload)?, "a tool's name")?,
            arguments: utf8(payload, "a call's argument")?.trim_matches(WHITE_SPACE),
        },
        guest_frame::FINISH => GuestFrame::Finish(utf8(payload, "the result")?.trim_matches(WHITE_SPACE)),
        guest_frame::FAIL => {
            GuestFrame::Fail { call: id, guest_error: parse(utf8(payload, "a fail frame")?, "a fail frame")? }
        }
        guest_frame::SLEEP if payload.is_empty() => GuestFrame::Sleep(None),
        guest_frame::SLEEP => {
            let ms = payload.try_into().map(f64::from_le_bytes).ok().filter(|ms| *ms >= 0.0);
            GuestFrame::Sleep(Some(ms.ok_or_else(|| violation("a sleep frame holds no length of time"))?))
        }
        _ => return Err(violation(format_args!("{kind} is no kind of frame"))),
    })
}

fn take_word(rest: &mut &[u8]) -> Result<u32, Violation> {
    let (word, tail) = rest.split_first_chunk().ok_or_else(|| violation("a frame is cut short"))?;
    *rest = tail;
    Ok(u32::from_le_bytes(*word))
}

fn take_counted<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Violation> {
    let length = take_word(rest)? as usize;
    let left = rest.len();
    rest.split_off(..length)
        .ok_or_else(|| violation(format_args!("a frame claims {length} bytes where {left} are left")))
}

fn utf8<'a>(bytes: &'a [u8], subject: &str) -> Result<&'a str, Violation> {
    str::from_utf8(bytes).map_err(|_| violation(format_args!("{subject} is not valid UTF-8")))
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str, subject: &str) -> Result<T, Violation> {
    serde_json::from_str(json).map_err(|error| violation(format_args!("{subject} is not valid JSON: {error}")))
}
