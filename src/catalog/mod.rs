//! The tools that programs can name: what they are called, how they are declared, and how they are found.

mod declarations;
mod names;
mod search;
mod typescript;

pub use declarations::declare_all;
use indexmap::IndexMap;
pub use names::Path;
use serde::Deserialize;
use serde_json::Value;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

/// A tool as MCP describes one. Other fields are ignored.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolSpec {
    pub description: String,
    pub input_schema: Option<Value>,
    pub output_schema: Option<Value>,
    pub annotations: Annotations,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Annotations {
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
}

impl Annotations {
    /// The annotation at fault.
    pub fn why_not_read_only(&self) -> Option<&'static str> {
        match (self.read_only_hint, self.destructive_hint) {
            (_, Some(true)) => Some("its destructiveHint is true"),
            (Some(true), _) => None,
            (Some(false), _) => Some("its readOnlyHint is false"),
            (None, _) => Some("its readOnlyHint is not set"),
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.why_not_read_only().is_none()
    }
}

pub struct Tool {
    /// `server.tool`, or just the name of a host tool.
    pub name: Rc<str>,
    pub path: Path,
    pub spec: ToolSpec,
}

pub struct Catalog {
    tools: Vec<Tool>,
    /// Every spelling that means exactly one tool.
    spellings: HashMap<String, usize>,
    index: OnceCell<search::Index>,
}

impl Catalog {
    pub fn new(specs: IndexMap<String, ToolSpec>) -> Self {
        let paths = names::assign(&specs.keys().map(String::as_str).collect::<Vec<_>>());
        let tools: Vec<_> =
            specs.into_iter().zip(paths).map(|((name, spec), path)| Tool { name: name.into(), path, spec }).collect();

        let mut short = HashMap::new();
        for (position, tool) in tools.iter().enumerate() {
            for spelling in [names::split(&tool.name).1, &tool.path.member] {
                let owner = short.entry(spelling.to_owned()).or_insert(Some(position));
                *owner = owner.filter(|owner| *owner == position);
            }
        }
        // Later entries win: an exact name over a path, and a path over a short name.
        let mut spellings: HashMap<_, _> = short.into_iter().filter_map(|(name, owner)| Some((name, owner?))).collect();
        spellings.extend(tools.iter().enumerate().map(|(position, tool)| (tool.path.to_string(), position)));
        spellings.extend(tools.iter().enumerate().map(|(position, tool)| (tool.name.to_string(), position)));
        Self { tools, spellings, index: OnceCell::new() }
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// The tool with this full name, this path under `codemode`, or this short name if it is the only one.
    pub fn find(&self, spelling: &str) -> Option<&Tool> {
        self.tools.get(*self.spellings.get(spelling)?)
    }

    /// The tools that fit the words of `query`, best first. An empty query gives all of them.
    pub fn search(&self, query: &str) -> Vec<&Tool> {
        if query.trim().is_empty() {
            return self.tools.iter().collect();
        }
        let ranking = self.index.get_or_init(|| search::Index::new(&self.tools)).rank(query);
        ranking.into_iter().filter_map(|position| self.tools.get(position)).collect()
    }

    /// The full names that a misspelled or ambiguous one may have meant.
    pub fn nearest(&self, spelling: &str) -> Vec<String> {
        const LEAST_SIMILARITY: f64 = 0.5;
        let fold = |name: &str| name.to_lowercase().replace(['_', '-'], "");
        let wanted = fold(crate::text::head(spelling, 128));
        let similarity = |a: &str, b: &str| strsim::normalized_damerau_levenshtein(a, b);
        let mut scored: Vec<_> = (self.tools.iter())
            .map(|tool| {
                let name = fold(&tool.name);
                // A shared server name says little, so the part after it counts double.
                let short = similarity(names::split(&wanted).1, names::split(&name).1);
                ((2.0 * short + similarity(&wanted, &name)) / 3.0, &tool.name)
            })
            .filter(|(score, _)| *score >= LEAST_SIMILARITY)
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.iter().take(3).map(|(_, name)| name.to_string()).collect()
    }
}
