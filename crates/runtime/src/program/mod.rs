//! From what a caller sent to a module that an engine has loaded.

mod admit;
mod cache;
pub mod detect;
pub mod fence;
mod guests;
mod imports;
mod javascript;
mod one_call;
mod wasm;

pub use admit::{Admit, Hash};
use belljar_base::{Failure, Job, Limits, Part, Payload, Task, json};
use belljar_sandbox::Guest;
use belljar_tools::Manifest;
pub use guests::Guests;
pub(crate) use imports::may_import;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::rc::Rc;
pub use wasm::compile;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[serde(alias = "typescript", alias = "js", alias = "ts")]
    JavaScript,
    AssemblyScript,
    Wasm,
}

/// What a run's `code` is.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProgramKind {
    JavaScript,
    AssemblyScript,
    Wasm,
    /// The name of a catalog tool, to be called with the input.
    Call,
    /// The same for one of belljar's own tools.
    #[serde(rename = "own")]
    Builtin,
}

pub struct Loaded<'a> {
    pub guest: Rc<dyn Guest>,
    /// For a guest that is an interpreter, the text that it is to run.
    pub source: Option<Cow<'a, str>>,
}

pub trait GuestLoader {
    /// Fails with whatever keeps the program from starting: its size, the compiler's log, or admission.
    fn load<'a>(&'a self, code: &'a str) -> Task<'a, Result<Loaded<'a>, Failure>>;
}

/// The arguments of `code_execute`.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Program {
    pub code: String,
    pub input: Option<Payload>,
    pub language: Option<Language>,
    /// Comes with the code, so it can narrow what the run may call and grants nothing.
    #[serde(default, deserialize_with = "json::small")]
    pub manifest: Option<Manifest>,
    pub dry_run: Option<bool>,
    /// The id of a failed run, whose replies it gets in place of making those calls.
    #[serde(default, deserialize_with = "json::small")]
    pub reuse: Option<String>,
    /// The branch that it imports from, in place of its caller's.
    pub session: Option<belljar_base::BranchName>,
}

impl Program {
    pub fn kind(&self, limits: &Limits) -> ProgramKind {
        match self.language {
            Some(Language::Wasm) => ProgramKind::Wasm,
            Some(Language::AssemblyScript) => ProgramKind::AssemblyScript,
            None if self.code.len() <= limits.source_bytes as usize
                && detect::is_assemblyscript(&fence::blank(&self.code)) =>
            {
                ProgramKind::AssemblyScript
            }
            _ => ProgramKind::JavaScript,
        }
    }

    pub fn read(arguments: &str) -> Result<Self, Failure> {
        json::read(arguments).map_err(|problem| {
            let repaired = json::well_formed(arguments);
            Failure::invalid_arguments(if repaired != arguments && json::read::<Self>(&repaired).is_ok() {
                "The program has a lone surrogate, such as half of an emoji. Write it as a \\u escape.".into()
            } else {
                format!("{problem}. Send {{ code, input?, language? }} with `code` as a string.")
            })
        })
    }
}

#[derive(Deserialize, Serialize)]
pub struct ReadProgram;

impl Job for ReadProgram {
    const NAME: &str = "read program";
    type Output = Result<Program, Failure>;

    fn run(&self, arguments: &str) -> Self::Output {
        Program::read(arguments)
    }

    fn parts(program: &mut Self::Output) -> Vec<Part<'_>> {
        let Ok(Program { code, input, .. }) = program else { return Vec::new() };
        input.iter_mut().map(Part::Json).chain([Part::Text(code)]).collect()
    }
}
