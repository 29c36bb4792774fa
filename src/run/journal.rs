//! The journal: a run as JSON, from which any host can rebuild it. `docs/replay.md` specifies the format.

use super::outcome::Account;
use super::tape::Entry;
use crate::abi::{self, Event, GuestFrame, HostFrame, Style};
use crate::error::Failure;
use crate::json;
use crate::limits::Limits;
use crate::program::Kind;
use crate::store::records::read_versioned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::borrow::Cow;

const FORMAT: &str = "belljar-journal";
const VERSION: u32 = 1;

/// All that a run starts from.
#[derive(Clone, Deserialize, Serialize)]
pub struct Origin {
    pub language: Kind,
    pub code: String,
    pub input: Box<RawValue>,
    /// In hex.
    pub seed: String,
    /// What a JavaScript program is told of the catalog, as JSON text.
    pub tools: Option<String>,
    pub limits: Limits,
    /// The hash of the module that ran.
    pub guest: String,
}

#[derive(Deserialize, Serialize)]
pub struct Journal<'a> {
    format: Cow<'a, str>,
    version: u32,
    /// The release that wrote it.
    belljar: Cow<'a, str>,
    pub origin: Cow<'a, Origin>,
    pub steps: Vec<Step<'a>>,
    pub account: Cow<'a, Account>,
}

/// One event, and the calls that the guest made on it.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step<'a> {
    /// In milliseconds since 1970.
    pub at: f64,
    pub told: Vec<Told<'a>>,
    pub calls: Vec<Request<'a>>,
    pub fuel: f64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ran_out: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Told<'a> {
    Reply { id: u32, value: Cow<'a, RawValue> },
    Failure { id: u32, error: Cow<'a, RawValue> },
    Wake {},
    Held {},
}

/// A call in the program's own spelling.
#[derive(Deserialize, Serialize)]
pub struct Request<'a> {
    pub id: u32,
    pub name: Cow<'a, str>,
    pub style: Style,
    pub args: Cow<'a, RawValue>,
}

impl Request<'_> {
    pub fn is_same(&self, other: &Request) -> bool {
        (self.id, &self.name, self.style) == (other.id, &other.name, other.style)
            && json::is_same(self.args.get(), other.args.get())
    }
}

impl<'a> Step<'a> {
    pub fn of(entry: &'a Entry) -> Self {
        let (mut at, mut told) = (0.0, Vec::new());
        for (kind, id, payload) in Event::frames(&entry.event) {
            let value = || Cow::Borrowed(serde_json::from_slice(payload).unwrap_or(RawValue::NULL));
            match kind {
                _ if kind == HostFrame::Clock as u32 => at = payload.try_into().map_or(0.0, f64::from_le_bytes),
                _ if kind == HostFrame::Reply as u32 => told.push(Told::Reply { id, value: value() }),
                _ if kind == HostFrame::Failure as u32 => told.push(Told::Failure { id, error: value() }),
                _ if kind == HostFrame::Wake as u32 => told.push(Told::Wake {}),
                _ if kind == HostFrame::Held as u32 => told.push(Told::Held {}),
                _ => {}
            }
        }
        let calls = abi::frames(&entry.outbox).filter_map(|frame| match frame {
            Ok(GuestFrame::Call { id, style, name, arguments }) => {
                Some(Request { id, name: name.into(), style, args: Cow::Borrowed(arguments) })
            }
            _ => None,
        });
        Self { at, told, calls: calls.collect(), fuel: entry.fuel, ran_out: entry.ran_out }
    }
}

impl Journal<'_> {
    pub fn write(origin: &Origin, entries: &[Entry], account: &Account) -> String {
        json::text(&Journal {
            format: FORMAT.into(),
            version: VERSION,
            belljar: env!("CARGO_PKG_VERSION").into(),
            origin: Cow::Borrowed(origin),
            steps: entries.iter().map(Step::of).collect(),
            account: Cow::Borrowed(account),
        })
    }

    /// # Errors
    /// `invalid_arguments`, saying what is wrong with the text.
    pub fn read(text: &str) -> Result<Journal<'static>, Failure> {
        let invalid = |problem: String| Failure::invalid_arguments(problem).because("unreadable");
        let journal: Journal = read_versioned("The journal", text, VERSION).map_err(invalid)?;
        let mut problems = journal.origin.limits.problems();
        problems.extend((journal.format != FORMAT).then(|| format!("format: it must be {FORMAT}")));
        problems.extend(
            crate::text::unhex::<32>(&journal.origin.seed)
                .is_none()
                .then(|| "origin.seed: it must be 32 bytes in hex".to_owned()),
        );
        if !problems.is_empty() {
            return Err(invalid(format!("The journal can't be read: {}", problems.join("; "))));
        }
        Ok(journal)
    }
}
