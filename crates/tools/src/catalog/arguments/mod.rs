//! Checks a call's arguments against its JSON Schema. Only what is surely wrong is refused: the tool has the last word.

mod checker;
mod pattern;
mod problem;
#[cfg(test)]
mod tests;
mod values;

use belljar_base::json;
use problem::{Problem, lasting};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::borrow::Cow;

const MOST_DEPTH: usize = 96;
/// A step takes about 100 ns.
const MOST_STEPS: usize = 200_000;
const STEPS_PER_MS: f64 = 10_000.0;
/// How much of a huge argument is read as a tree.
const MOST_VALUES: usize = 50_000;
const MOST_PROBLEMS: usize = 3;

/// What an upstream takes beyond what its schema can say. Each list names top-level arguments.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Leeway {
    /// The operator has set these, so a program's value has no effect.
    pub ignored: Vec<String>,
    /// These travel as text, in which `7`, `"7"` and `[7]` are the same.
    pub as_text: Vec<String>,
}

/// All that decides whether a tool's arguments pass.
#[derive(Deserialize, Serialize)]
pub struct ArgumentRules<'a> {
    pub schema: Cow<'a, Value>,
    pub leeway: Cow<'a, Leeway>,
    /// Whether an optional field that is null, and can't be, counts as left out.
    pub omits_nulls: bool,
}

pub(super) struct Verdict {
    pub mismatch: Option<SchemaMismatch>,
    /// About how long the check took.
    pub ms: f64,
    /// The arguments, or a sample of them.
    pub tree: Value,
    /// The members of `tree` that count as left out.
    pub stray_nulls: Vec<*const Value>,
}

/// The fields that don't fit a schema.
#[derive(Debug, Deserialize, PartialEq, Serialize, thiserror::Error)]
#[error("{0}")]
pub struct SchemaMismatch(String);

pub fn check(schema: &Value, arguments: &str) -> Result<(), SchemaMismatch> {
    let rules = ArgumentRules { schema: Cow::Borrowed(schema), leeway: Cow::default(), omits_nulls: false };
    rules.check(arguments).0.map_or(Ok(()), Err)
}

impl ArgumentRules<'_> {
    /// The fields at fault if there are any, and about how many milliseconds the check took.
    pub fn check(&self, arguments: &str) -> (Option<SchemaMismatch>, f64) {
        let Verdict { mismatch, ms, .. } = self.judge(arguments);
        (mismatch, ms)
    }

    pub(super) fn judge(&self, arguments: &str) -> Verdict {
        let sampled =
            || serde_json::from_str(&json::sample(&json::well_formed(arguments), MOST_DEPTH + 2, MOST_VALUES));
        let whole = (arguments.len() <= MOST_VALUES).then(|| serde_json::from_str(arguments).ok()).flatten();
        let tree = match whole.map_or_else(sampled, Ok) {
            Ok(tree) => tree,
            Err(error) => {
                let mismatch = Some(SchemaMismatch(format!("arguments: {error}")));
                return Verdict { mismatch, ms: 0.0, tree: Value::Null, stray_nulls: Vec::new() };
            }
        };
        let (problems, steps) = checker::problems_of(self, &tree);
        let shown: Vec<_> = lasting(&problems).take(MOST_PROBLEMS).map(Problem::describe).collect();
        let steps = steps + (arguments.len() / 2).min(MOST_VALUES);
        Verdict {
            mismatch: (!shown.is_empty()).then(|| SchemaMismatch(shown.join("; "))),
            ms: steps as f64 / STEPS_PER_MS,
            stray_nulls: problems.iter().filter_map(|problem| problem.stray_null).collect(),
            tree,
        }
    }
}
