//! The tools that programs can name: what they are called, how they are declared, and how they are found.

mod arguments;
mod bytes;
mod declarations;
mod index;
mod likeliest;
mod names;
mod prepare;
mod schema;
mod search;
mod shape;
mod typescript;
mod usage;
mod words;

pub use arguments::{ArgumentRules, Leeway, SchemaMismatch, check as check_arguments};
use belljar_base::offload::LARGE_BYTES;
pub use declarations::declare_all;
pub use index::{Index, NAME_WEIGHT};
use indexmap::IndexMap;
pub use names::{Path, has_word, sanitise};
pub use prepare::PrepareArguments;
pub use schema::Schema;
pub use search::{Hit, Ranking, Relevance};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
pub use usage::may_list_tools;

/// A tool as MCP describes one. Other fields are ignored.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolSpec {
    pub description: String,
    pub input_schema: Option<Schema>,
    pub output_schema: Option<Schema>,
    pub annotations: Annotations,
    /// For a host tool: whether its own code must see a call before a person does.
    pub review: Option<Review>,
    #[serde(skip)]
    pub leeway: Leeway,
    /// What a call with `raw` gives, if the declaration should say so.
    #[serde(skip)]
    pub raw_reply: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Review {
    /// Its schema parses the arguments, and the person must be shown the result.
    Parses,
    /// It also says of each call whether that needs approval.
    MayAsk,
    /// It wants approval for every call.
    Asks,
}

impl ToolSpec {
    pub fn may_ask(&self) -> bool {
        matches!(self.review, Some(Review::MayAsk | Review::Asks))
    }

    /// Of its description, and of the schemas that it keeps as text.
    pub fn text_bytes(&self) -> usize {
        self.description.len()
            + self.input_schema.iter().chain(&self.output_schema).map(Schema::text_bytes).sum::<usize>()
    }

    pub fn argument_rules(&self) -> Option<ArgumentRules<'_>> {
        let (schema, leeway) = (Cow::Borrowed(self.input_schema.as_ref()?.tree()), Cow::Borrowed(&self.leeway));
        // To a write, null may mean "clear this field", and leaving it out would quietly do something else.
        Some(ArgumentRules { schema, leeway, omits_nulls: self.annotations.is_read_only() })
    }

    /// MCP has no field for this, so servers say it in a sentence. One that only mentions the word does not count.
    fn is_deprecated(&self) -> bool {
        let text = self.description.to_ascii_lowercase();
        let says_so = |sentence: &str| {
            let sentence = sentence.trim_start_matches(|c: char| !c.is_alphanumeric());
            let subjects = ["", "this tool is ", "this endpoint is ", "this operation is ", "this method is "];
            subjects.iter().filter_map(|it| sentence.strip_prefix(it)).any(|rest| rest.starts_with("deprecated"))
        };
        text.contains("deprecated") && text.split(['.', '\n', '(', '[']).any(says_so)
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Annotations {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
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

/// A tool as its source gives it.
#[derive(Clone)]
pub struct CatalogEntry {
    pub server: Option<String>,
    pub member: String,
    pub spec: Rc<ToolSpec>,
    /// Its place among the gateway's upstreams, unless it is a host tool.
    pub upstream: Option<usize>,
}

impl CatalogEntry {
    pub fn of_host(name: &str, spec: ToolSpec) -> Self {
        let (server, member) = names::split(name);
        Self { server: server.map(str::to_owned), member: member.to_owned(), spec: Rc::new(spec), upstream: None }
    }

    fn full_name(&self) -> Rc<str> {
        let member = &self.member;
        self.server.as_ref().map_or_else(|| member.as_str().into(), |server| format!("{server}.{member}").into())
    }
}

/// Learning reads a reply as a tree, which is worth it only for the first few.
const OBSERVED_REPLIES: u8 = 5;
/// For each tool. Past this, the caller who began first starts to learn again.
const OBSERVING_CALLERS: usize = 64;

/// One of an authorization server's users. `None` is the operator, however they came in.
pub type Owner = Option<Rc<str>>;

#[derive(Clone, Default)]
struct Observed {
    shape: Option<Rc<Value>>,
    replies: u8,
}

pub struct Tool {
    /// `server.tool`, or just the name of a host tool.
    pub name: Rc<str>,
    pub path: Path,
    entry: CatalogEntry,
    /// Kept apart by caller, because the keys in a reply are that caller's data too.
    observed: RefCell<IndexMap<Owner, Observed>>,
    takes_bytes: OnceCell<bool>,
}

impl std::ops::Deref for Tool {
    type Target = CatalogEntry;

    fn deref(&self) -> &CatalogEntry {
        &self.entry
    }
}

impl Tool {
    /// The job that makes these arguments ready to send, if they may need that.
    pub fn preparation(&self, arguments: &str) -> Option<PrepareArguments<'_>> {
        let mut rules = self.spec.argument_rules()?;
        let takes_bytes = *self.takes_bytes.get_or_init(|| bytes::takes_bytes(&rules.schema));
        // A large argument is searched in the job, off the core's thread.
        rules.omits_nulls = rules.omits_nulls && (arguments.len() > LARGE_BYTES || arguments.contains("null"));
        (takes_bytes || rules.omits_nulls).then_some(PrepareArguments { rules, takes_bytes })
    }

    fn observed(&self, owner: &Owner) -> Observed {
        self.observed.borrow().get(owner).cloned().unwrap_or_default()
    }

    pub fn is_learning(&self, owner: &Owner) -> bool {
        self.spec.output_schema.is_none() && self.observed(owner).replies < OBSERVED_REPLIES
    }

    pub fn observe(&self, reply: &str, owner: &Owner) {
        if !self.is_learning(owner) {
            return;
        }
        let Observed { shape, replies } = self.observed(owner);
        let merged = shape::observe(shape.as_deref(), reply);
        let mut observed = self.observed.borrow_mut();
        observed.insert(owner.clone(), Observed { shape: merged.map(Rc::new).or(shape), replies: replies + 1 });
        if observed.len() > OBSERVING_CALLERS {
            observed.shift_remove_index(0);
        }
    }
}

#[derive(Default)]
pub struct Catalog {
    tools: Vec<Rc<Tool>>,
    /// Every spelling that means exactly one tool.
    spellings: HashMap<String, usize>,
    /// From each tool's full name to its path under `codemode`.
    pub paths_json: String,
    index: OnceCell<search::ToolIndex>,
    likeliest: OnceCell<Vec<usize>>,
}

impl Catalog {
    /// Of entries with one full name, the first counts. What `previous` has observed is kept.
    pub fn new(mut entries: Vec<CatalogEntry>, previous: &Self) -> Self {
        let mut seen = std::collections::HashSet::new();
        entries.retain(|entry| seen.insert(entry.full_name()));
        let paths =
            names::assign(&entries.iter().map(|it| (it.server.as_deref(), it.member.as_str())).collect::<Vec<_>>());
        let tool = |(entry, path): (CatalogEntry, Path)| {
            let name = entry.full_name();
            let observed = previous.find(&name).filter(|old| old.name == name).map(|old| old.observed.clone());
            Rc::new(Tool { name, path, entry, observed: observed.unwrap_or_default(), takes_bytes: OnceCell::new() })
        };
        let tools: Vec<_> = entries.into_iter().zip(paths).map(tool).collect();

        let mut short = HashMap::new();
        for (position, tool) in tools.iter().enumerate() {
            for spelling in [&tool.member, &tool.path.member] {
                let owner = short.entry(spelling.to_owned()).or_insert(Some(position));
                *owner = owner.filter(|owner| *owner == position);
            }
        }
        // Later entries win: an exact name over a path, and a path over a short name.
        let mut spellings: HashMap<_, _> = short.into_iter().filter_map(|(name, owner)| Some((name, owner?))).collect();
        spellings.extend(tools.iter().enumerate().map(|(position, tool)| (tool.path.to_string(), position)));
        spellings.extend(tools.iter().enumerate().map(|(position, tool)| (tool.name.to_string(), position)));
        let paths: IndexMap<_, _> = tools.iter().map(|tool| (&tool.name, tool.path.to_string())).collect();
        Self { paths_json: belljar_base::json::text(&paths), tools, spellings, ..Self::default() }
    }

    pub fn tools(&self) -> &[Rc<Tool>] {
        &self.tools
    }

    /// The tool with this full name, this path under `codemode`, or this short name if it is the only one.
    pub fn find(&self, spelling: &str) -> Option<&Rc<Tool>> {
        self.tools.get(*self.spellings.get(spelling)?)
    }

    /// The full names that a misspelled or ambiguous one may have meant.
    pub fn nearest(&self, spelling: &str) -> Vec<String> {
        const LEAST_SIMILARITY: f64 = 0.5;
        const MOST_COMPARED: usize = 200;
        let fold = |name: &str| name.to_lowercase().replace(['_', '-'], "");
        let wanted = fold(belljar_base::text::head(spelling, 128));
        let (wanted_member, similarity) = (names::split(&wanted).1, strsim::normalized_damerau_levenshtein);
        // Comparing is slow, so in a large catalog only the names with the most letters in common are compared.
        let mut candidates: Vec<_> = self.tools.iter().map(|tool| (fold(&tool.name), &tool.name)).collect();
        if candidates.len() > MOST_COMPARED {
            candidates.sort_by_cached_key(|(name, _)| names::letters_apart(wanted_member, names::split(name).1));
            candidates.truncate(MOST_COMPARED);
        }
        let mut scored: Vec<_> = (candidates.into_iter())
            .map(|(name, full_name)| {
                // A shared server name says little, so the part after it counts double.
                let short = similarity(wanted_member, names::split(&name).1);
                ((2.0 * short + similarity(&wanted, &name)) / 3.0, full_name)
            })
            .filter(|(score, _)| *score >= LEAST_SIMILARITY)
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.iter().take(3).map(|(_, name)| name.to_string()).collect()
    }
}
