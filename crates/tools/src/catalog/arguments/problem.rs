//! One way in which a value does not fit its schema.

use serde_json::Value;

/// Ordered from the near miss to the wrong thing altogether.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Distance {
    Detail,
    Choice,
    Type,
}

pub struct Problem {
    pub path: String,
    pub distance: Distance,
    /// With `got`, what was expected.
    pub text: String,
    pub got: Option<String>,
    /// The member, if it is a null and leaving it out mends the problem.
    pub stray_null: Option<*const Value>,
}

impl Problem {
    pub fn describe(&self) -> String {
        let Self { path, text, got, .. } = self;
        let path = if path.is_empty() { "arguments" } else { path.strip_prefix('.').unwrap_or(path) };
        got.as_ref().map_or_else(|| format!("{path}: {text}"), |got| format!("{path}: expected {text}, got {got}"))
    }
}

/// The problems that leaving out a null does not mend.
pub fn lasting(problems: &[Problem]) -> impl Iterator<Item = &Problem> {
    problems.iter().filter(|problem| problem.stray_null.is_none())
}
