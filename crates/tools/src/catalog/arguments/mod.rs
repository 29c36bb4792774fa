//! Checks a call's arguments against its JSON Schema. Only what is surely wrong is refused: the tool has the last word.

use super::bytes::Encoding;
use super::schema::{TYPE_NAMES, expand, ignores_ref_siblings, list, may_omit, resolve, type_name};
use belljar_base::json;
use belljar_base::text::head;
use regex_lite::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ptr;

const MOST_DEPTH: usize = 96;
/// A step takes about 100 ns.
const MOST_STEPS: usize = 200_000;
const STEPS_PER_MS: f64 = 10_000.0;
/// How much of a huge argument is read as a tree.
const MOST_VALUES: usize = 50_000;
/// The sizes that a compiled pattern is tried in. Matching costs in proportion to that size and the text's.
const PATTERN_BYTES: [usize; 4] = [1 << 10, 1 << 12, 1 << 14, 1 << 16];
const PATTERN_BYTES_PER_STEP: usize = 256;
/// Leaving a null out reads the text again at each level above it.
const MOST_NULL_LEVELS: usize = 8;
const MOST_PROBLEMS: usize = 3;
const SHOWN_CHARS: usize = 80;
/// From here on, neighbouring integers are one float.
const INEXACT: f64 = 9_007_199_254_740_992.0;

/// Ordered from the near miss to the wrong thing altogether.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Distance {
    Detail,
    Choice,
    Type,
}

struct Problem {
    path: String,
    distance: Distance,
    /// With `got`, what was expected.
    text: String,
    got: Option<String>,
    /// The member, if it is a null and leaving it out mends the problem.
    stray_null: Option<*const Value>,
}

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

struct Checker<'a> {
    root: &'a Value,
    rules: &'a ArgumentRules<'a>,
    steps: usize,
    /// The schemas that are being applied, outermost first. From `own_from` on, they are those of the current value.
    applied: Vec<&'a Value>,
    own_from: usize,
    /// How many objects and arrays hold the current value.
    level: usize,
    /// Whether it is in an argument that travels as text.
    is_text: bool,
    /// Each with the steps that it takes for one character.
    patterns: HashMap<&'a str, Option<(Regex, usize)>>,
    problems: Vec<Problem>,
}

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
        let mut checker = Checker {
            root: &self.schema,
            rules: self,
            steps: 0,
            applied: Vec::new(),
            own_from: 0,
            level: 0,
            is_text: false,
            patterns: HashMap::new(),
            problems: Vec::new(),
        };
        checker.value(&self.schema, &tree, "");
        let describe = |Problem { path, text, got, .. }: &Problem| {
            let path = if path.is_empty() { "arguments" } else { path.strip_prefix('.').unwrap_or(path) };
            got.as_ref().map_or_else(|| format!("{path}: {text}"), |got| format!("{path}: expected {text}, got {got}"))
        };
        let problems: Vec<_> = lasting(&checker.problems).take(MOST_PROBLEMS).map(describe).collect();
        let steps = checker.steps.min(MOST_STEPS) + (arguments.len() / 2).min(MOST_VALUES);
        Verdict {
            mismatch: (!problems.is_empty()).then(|| SchemaMismatch(problems.join("; "))),
            ms: steps as f64 / STEPS_PER_MS,
            stray_nulls: checker.problems.iter().filter_map(|problem| problem.stray_null).collect(),
            tree,
        }
    }
}

/// The problems that leaving out a null does not mend.
fn lasting(problems: &[Problem]) -> impl Iterator<Item = &Problem> {
    problems.iter().filter(|problem| problem.stray_null.is_none())
}

fn is_bytes(array: &Value) -> bool {
    let items = list(array);
    items[..items.len() - usize::from(json::is_cut(array))].iter().all(|item| item.as_u64().is_some_and(|it| it < 256))
}

impl<'a> Checker<'a> {
    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_add(steps);
        self.steps <= MOST_STEPS
    }

    fn report(&mut self, path: &str, distance: Distance, text: String) {
        self.report_unexpected(path, distance, text, None);
    }

    fn report_unexpected(&mut self, path: &str, distance: Distance, text: String, got: Option<String>) {
        self.spend(10);
        self.problems.push(Problem { path: path.to_owned(), distance, text, got, stray_null: None });
    }

    fn value(&mut self, schema: &'a Value, value: &Value, path: &str) {
        if *schema == false {
            return self.report(path, Distance::Type, "not allowed".to_owned());
        }
        // An inner `$id` changes what the references under it mean.
        let is_other_document = schema["$id"].is_string() && !ptr::eq(schema, self.root);
        if !self.spend(1 + path.len() / 64)
            || self.applied.len() == MOST_DEPTH
            || !schema.is_object()
            || is_other_document
            // With a discriminator, a parent lists its children and each child includes the parent.
            || self.is_applied(schema)
            || (value.is_null() && self.parts(schema, false).iter().any(|part| part["nullable"] == true))
            // MCP says how a null is sent for such a parameter, so its server takes one.
            || (value.is_null() && schema["x-mcp-header"].is_string())
            || (value.is_array() && Encoding::of(schema).is_some() && is_bytes(value))
        {
            return;
        }
        self.applied.push(schema);
        if let Some(target) = schema["$ref"].as_str().and_then(|reference| resolve(self.root, reference)) {
            self.value(target, value, path);
        }
        if !ignores_ref_siblings(self.root, schema) && self.fits_type_and_choices(schema, value, path) {
            match value {
                Value::Number(number) => self.number(schema, number.as_f64().unwrap_or_default(), path),
                Value::String(text) => self.string(schema, text, path),
                Value::Array(items) => self.array(schema, items, json::is_cut(value), path),
                Value::Object(members) => self.object(schema, members, json::is_cut(value), path),
                _ => {}
            }
            list(&schema["allOf"]).iter().for_each(|part| self.value(part, value, path));
            self.union(list(&schema["anyOf"]), value, path);
            self.union(list(&schema["oneOf"]), value, path);
        }
        self.applied.pop();
    }

    /// Checks another value than the current one.
    fn inner(&mut self, schema: &'a Value, value: &Value, path: &str) {
        let outer_from = std::mem::replace(&mut self.own_from, self.applied.len());
        self.level += 1;
        self.value(schema, value, path);
        self.level -= 1;
        self.own_from = outer_from;
    }

    fn is_applied(&self, schema: &Value) -> bool {
        self.applied[self.own_from..].iter().any(|known| ptr::eq(*known, schema))
    }

    /// `schema` and those that it is composed of. A union gives the branch that is being tried. One that is not being
    /// tried gives all of its branches, or none.
    fn parts(&mut self, schema: &'a Value, has_other_unions: bool) -> Vec<&'a Value> {
        let own = &self.applied[self.own_from..];
        let parts = expand(self.root, vec![schema], &|all| match own
            .iter()
            .find(|one| all.as_ptr_range().contains(&ptr::from_ref(**one)))
        {
            Some(tried) => std::slice::from_ref(*tried),
            None if has_other_unions => all,
            None => &[],
        });
        self.spend(parts.len());
        parts
    }

    /// The parts of all that describes the current value.
    fn all_parts(&mut self, has_other_unions: bool) -> Vec<&'a Value> {
        self.parts(self.applied[self.own_from], has_other_unions)
    }

    /// Whether the schema's other keywords are still to be checked.
    fn fits_type_and_choices(&mut self, schema: &'a Value, value: &Value, path: &str) -> bool {
        let choices = schema.get("const").map_or(list(&schema["enum"]), std::slice::from_ref);
        if !self.spend(choices.len() / 16) || choices.iter().any(|choice| same(choice, value)) {
            return true;
        }
        if !fits_type(schema, value) {
            // Generators call a schema an object when they don't know, beside the parts that say what it is.
            let says_so = |part: &&Value| !types(part).is_empty() && fits_type(part, value);
            if schema["type"] == "object" && self.parts(schema, true).iter().any(says_so) {
                return true;
            }
            // JSON APIs take a 64-bit integer both bare and in quotes.
            let is_long = matches!(schema["format"].as_str(), Some("int64" | "uint64")) && types(schema).len() == 1;
            if let Some(other) = (self.is_text || is_long).then(|| respelled(schema, value)).flatten() {
                self.spend(list(&other).len());
                self.inner(schema, &other, path);
                return false;
            }
            let names: Vec<_> = types(schema).iter().filter_map(Value::as_str).collect();
            self.report_unexpected(path, Distance::Type, names.join(" or "), Some(type_name(value).to_owned()));
            return false;
        }
        // Authors forget null in an enum, put an array's enum beside its `items`, and leave the quotes off in YAML.
        let is_as_text = |choice: &Value| respelled(schema, choice).is_some_and(|it| same(&it, value));
        if (value.is_null() && !types(schema).is_empty())
            || !choices.iter().any(|choice| fits_type(schema, choice))
            || choices.iter().any(|choice| !fits_type(schema, choice) && is_as_text(choice))
        {
            return true;
        }
        let mut shown: Vec<_> = choices.iter().take(12).map(brief).collect();
        shown.extend((choices.len() > shown.len()).then(|| "…".to_owned()));
        self.report_unexpected(path, Distance::Choice, shown.join(" or "), Some(brief(value)));
        false
    }

    fn union(&mut self, branches: &'a [Value], value: &Value, path: &str) {
        let (start, mut failures) = (self.problems.len(), Vec::new());
        for branch in branches {
            self.value(branch, value, path);
            if self.problems.len() == start {
                return;
            }
            failures.push(self.problems.split_off(start));
        }
        // The wrong type is furthest, and then a wrong tag, which says that another branch was meant.
        let distance = |problems: &Vec<Problem>| {
            let here = lasting(problems).filter(|one| one.path == path).map(|one| one.distance).max();
            let is_tag = |one: &&Problem| one.distance == Distance::Choice && one.path.rfind('.') == Some(path.len());
            (here.unwrap_or(Distance::Detail), lasting(problems).filter(is_tag).count(), lasting(problems).count())
        };
        failures.sort_by_cached_key(distance);
        let mut failures = failures.into_iter();
        let mut closest = failures.next().unwrap_or_default();
        // Branches that fail alike at one place are all worth naming.
        if let [best] = closest.as_mut_slice() {
            for other in failures.flatten().filter(|one| one.path == best.path && one.distance == best.distance).take(8)
            {
                if best.got.is_some() && other.got.is_some() && !best.text.contains(&other.text) {
                    best.text += &format!(" or {}", other.text);
                }
            }
        }
        self.problems.append(&mut closest);
    }

    fn number(&mut self, schema: &Value, number: f64, path: &str) {
        for (key, exclusive_key, sign, within, beyond) in [
            ("minimum", "exclusiveMinimum", 1.0, "at least", "more than"),
            ("maximum", "exclusiveMaximum", -1.0, "at most", "less than"),
        ] {
            for (key, is_exclusive) in [(key, schema[exclusive_key] == true), (exclusive_key, true)] {
                let Some(bound) = schema[key].as_f64() else { continue };
                if sign * number < sign * bound || (is_exclusive && number == bound && number.abs() < INEXACT) {
                    let relation = if is_exclusive { beyond } else { within };
                    self.report(path, Distance::Detail, format!("must be {relation} {}", schema[key]));
                }
            }
        }
        // Validators disagree about fractional steps.
        let step = schema["multipleOf"].as_u64().filter(|step| *step > 0 && number.abs() < INEXACT);
        if let Some(step) = step.filter(|step| number % *step as f64 != 0.0) {
            self.report(path, Distance::Detail, format!("must be a multiple of {step}"));
        }
    }

    /// `keys` are the keywords for the least and the most. A value that has been cut is larger than `size`.
    fn size(&mut self, schema: &Value, keys: [&str; 2], size: usize, is_cut: bool, unit: &str, path: &str) {
        let [least, most] = keys.map(|key| schema[key].as_u64());
        if let Some(least) = least.filter(|least| !is_cut && (size as u64) < *least) {
            self.report(path, Distance::Detail, format!("needs at least {least} {unit}, has {size}"));
        }
        if let Some(most) = most.filter(|most| size as u64 > *most) {
            let more = if is_cut { "more than " } else { "" };
            self.report(path, Distance::Detail, format!("takes at most {most} {unit}, has {more}{size}"));
        }
    }

    fn string(&mut self, schema: &'a Value, text: &str, path: &str) {
        self.spend(text.len() / 256);
        // JavaScript and Java count an emoji as two characters.
        let (length, least) = (text.chars().count(), schema["minLength"].as_u64().unwrap_or(0) as usize);
        let length = if length < least { text.encode_utf16().count().min(least) } else { length };
        self.size(schema, ["minLength", "maxLength"], length, false, "characters", path);
        if schema["pattern"].as_str().and_then(|pattern| self.matches(pattern, text)) == Some(false) {
            self.report(path, Distance::Detail, format!("must match {}", brief(&schema["pattern"])));
        }
    }

    /// `None` where regex dialects could disagree, as they do beyond printable ASCII.
    fn matches(&mut self, pattern: &'a str, text: &str) -> Option<bool> {
        if text.len() > 1024
            || !self.spend(1 + text.len() / 64)
            || !text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        {
            return None;
        }
        let (regex, steps_per_character) = (self.patterns.entry(pattern))
            .or_insert_with(|| {
                let compiled = portable_regex(pattern);
                self.steps += 200 + compiled.as_ref().map_or(PATTERN_BYTES[3] / PATTERN_BYTES_PER_STEP, |it| it.1) * 20;
                compiled
            })
            .as_ref()?;
        // A match that would cost too much is skipped, so that the rest of the argument is still checked.
        let steps = self.steps + text.len() * steps_per_character;
        (steps <= MOST_STEPS).then(|| {
            self.steps = steps;
            regex.is_match(text)
        })
    }

    fn array(&mut self, schema: &'a Value, items: &[Value], is_cut: bool, path: &str) {
        let items = &items[..items.len() - usize::from(is_cut)];
        self.size(schema, ["minItems", "maxItems"], items.len(), is_cut, "items", path);
        let (leading, rest) = match schema["items"].as_array() {
            Some(leading) => (leading.as_slice(), &schema["additionalItems"]),
            None => (list(&schema["prefixItems"]), &schema["items"]),
        };
        let mut seen = HashSet::new();
        for (position, item) in items.iter().enumerate() {
            let path = format!("{path}[{position}]");
            self.inner(leading.get(position).unwrap_or(rest), item, &path);
            if self.steps > MOST_STEPS {
                return;
            }
            // Long numbers that differ may have been parsed to one float, so only strings and integers count.
            if schema["uniqueItems"] == true && (item.is_string() || item.is_i64()) && !seen.insert(item) {
                self.report(&path, Distance::Detail, "repeats an earlier item".to_owned());
            }
        }
    }

    fn object(&mut self, schema: &'a Value, members: &Map<String, Value>, is_cut: bool, path: &str) {
        let (properties, required) = (&schema["properties"], list(&schema["required"]));
        if !self.spend(members.len() + required.len()) {
            return;
        }
        let count = members.len() - usize::from(is_cut);
        self.size(schema, ["minProperties", "maxProperties"], count, is_cut, "fields", path);
        let place = |name: &str| format!("{path}.{}", head(name, 64));
        for name in required.iter().filter_map(Value::as_str).filter(|name| !is_cut && !members.contains_key(*name)) {
            if !self.may_omit(name) {
                let given = self.nearest(name, members.keys().filter(|given| properties.get(given).is_none()));
                let hint = given.map(|given| format!(" (got {given:?})")).unwrap_or_default();
                self.report(&place(name), Distance::Detail, format!("missing required field{hint}"));
            }
        }
        for (name, member) in members.iter().filter(|(name, _)| *name != json::CUT) {
            if self.level == 0 {
                if self.rules.leeway.ignored.contains(name) {
                    continue;
                }
                self.is_text = self.rules.leeway.as_text.contains(name);
            }
            let mut rules: Vec<_> = properties.get(name).into_iter().collect();
            for (pattern, rule) in schema["patternProperties"].as_object().into_iter().flatten() {
                match self.matches(pattern, name) {
                    Some(true) => rules.push(rule),
                    Some(false) => {}
                    None => rules.push(&Value::Bool(true)),
                }
                if !self.spend(1) {
                    return;
                }
            }
            if rules.is_empty() && schema["additionalProperties"] == false {
                if !self.is_known_elsewhere(name) {
                    let meant = self.nearest(name, properties.as_object().into_iter().flat_map(Map::keys));
                    let hint = meant.map(|meant| format!(" (did you mean {meant:?}?)")).unwrap_or_default();
                    self.report(&place(name), Distance::Detail, format!("unknown field{hint}"));
                }
                continue;
            }
            if rules.is_empty() {
                rules.push(&schema["additionalProperties"]);
            }
            let start = self.problems.len();
            rules.into_iter().for_each(|rule| self.inner(rule, member, &place(name)));
            if member.is_null() && self.problems.len() > start && self.omits_null(name) {
                self.problems[start..].iter_mut().for_each(|problem| problem.stray_null = Some(member));
            }
        }
    }

    fn may_omit(&mut self, name: &str) -> bool {
        let parts = self.all_parts(true);
        let mut properties = parts.iter().filter_map(|part| part["properties"].get(name));
        properties.any(|property| !self.spend(1) || may_omit(&self.parts(property, false)))
    }

    fn omits_null(&mut self, name: &str) -> bool {
        self.rules.omits_nulls
            && self.level < MOST_NULL_LEVELS
            && (!self.all_parts(false).iter().any(|part| self.requires(part, name)) || self.may_omit(name))
    }

    fn requires(&mut self, schema: &Value, name: &str) -> bool {
        let required = list(&schema["required"]);
        self.spend(required.len() / 16) && required.iter().any(|it| it == name)
    }

    /// By the letter, a closed part of an `allOf` refuses the fields of the other parts. No author means that.
    fn is_known_elsewhere(&mut self, name: &str) -> bool {
        let parts = self.all_parts(true);
        // A discriminator with no union stands for children that are defined elsewhere, with fields of their own.
        let has_union = parts.iter().any(|part| part["anyOf"].is_array() || part["oneOf"].is_array());
        parts.iter().any(|&part| {
            let mut patterns = part["patternProperties"].as_object().into_iter().flat_map(Map::keys);
            part["properties"].get(name).is_some()
                || self.requires(part, name)
                || part["discriminator"]["propertyName"].as_str().is_some_and(|tag| tag == name || !has_union)
                || patterns.any(|pattern| self.matches(pattern, name) != Some(false))
        })
    }

    fn nearest<'n>(&mut self, name: &str, names: impl Iterator<Item = &'n String>) -> Option<&'n str> {
        let fold = |name: &str| head(name, 64).to_lowercase().replace(['_', '-'], "");
        let wanted = fold(name);
        let scored = (names.take(200).take_while(|_| self.spend(10)))
            .map(|name| (strsim::jaro_winkler(&wanted, &fold(name)), head(name, 64)));
        scored.filter(|(score, _)| *score >= 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
    }
}

/// The pattern, if regex-lite reads it as JavaScript does, with the steps that it takes for one character.
fn portable_regex(pattern: &str) -> Option<(Regex, usize)> {
    let plain = pattern.replace("(?:", "(");
    let differs =
        ["(?", "[]", "[^]", "&&", "--", "~~", "{,", "{ ", ", ", " ,", " }"].iter().any(|odd| plain.contains(odd));
    let (mut characters, mut in_class) = (pattern.chars(), false);
    while let Some(c) = characters.next() {
        match c {
            '\\' => _ = characters.next().filter(|c| "dDwWsSbnrt\\/^$.|?*+()[]{}-_@#:".contains(*c))?,
            '[' if in_class => return None,
            '[' | ']' => in_class = c == '[',
            _ => {}
        }
    }
    // Some servers publish a pattern with its slashes, and its flags.
    let has_slashes = pattern.starts_with('/') && pattern.trim_end_matches(['g', 'i', 'm', 's', 'u']).ends_with('/');
    if differs || !pattern.is_ascii() || has_slashes || pattern.starts_with("/^") || pattern.len() > 1024 {
        return None;
    }
    let build =
        |bytes| Some((RegexBuilder::new(pattern).size_limit(bytes).build().ok()?, bytes / PATTERN_BYTES_PER_STEP));
    PATTERN_BYTES.into_iter().find_map(build)
}

fn brief(value: &Value) -> String {
    // Writing stops when the buffer is full, however large the value is.
    let mut buffer = std::io::Cursor::new([0; 4 * SHOWN_CHARS + 1]);
    let _ = serde_json::to_writer(&mut buffer, value);
    let text = String::from_utf8_lossy(&buffer.get_ref()[..buffer.position() as usize]);
    if text.len() > SHOWN_CHARS { format!("{}…", head(&text, SHOWN_CHARS)) } else { text.into_owned() }
}

fn types(schema: &Value) -> &[Value] {
    schema.get("type").map_or(&[], |one| one.as_array().map_or(std::slice::from_ref(one), |all| all))
}

fn fits_type(schema: &Value, value: &Value) -> bool {
    let has_type = |name: &Value| match name.as_str().unwrap_or_default() {
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        name => name == type_name(value) || !TYPE_NAMES.contains(&name),
    };
    types(schema).is_empty() || types(schema).iter().any(has_type)
}

/// A value of the schema's type that is written the same in a URL as this scalar.
fn respelled(schema: &Value, value: &Value) -> Option<Value> {
    let text = match value {
        Value::String(text) if text.len() <= MOST_VALUES => text.clone(),
        Value::Number(_) | Value::Bool(_) => json::text(value),
        _ => return None,
    };
    let scalar = serde_json::from_str(&text).ok().filter(|it: &Value| it.is_number() || it.is_boolean());
    let items = Value::Array(text.split(',').map(Value::from).collect());
    scalar.into_iter().chain([text.into(), items]).find(|other| fits_type(schema, other))
}

/// Equality under which 1 is 1.0, and `b` may be anything if it has been cut.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        _ if json::is_cut(b) => true,
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::{ArgumentRules, Cow, Leeway};

    /// Schema, arguments, and the message if there is one.
    const CASES: &str = r##"
{"properties":{"a":{"items":{"$ref":"#"}},"n":{"type":"string"}}} | {"a":[{"n":1}]} | a[0].n: expected string, got number
{"required":["userId"]} | {"user_id":1} | userId: missing required field (got "user_id")
{"properties":{"path":{}},"additionalProperties":false} | {"pth":1} | pth: unknown field (did you mean "path"?)
{"anyOf":[{"type":"string"},{"type":"null"}]} | 1 | arguments: expected string or null, got number
{"oneOf":[{"properties":{"k":{"const":1}}},{"required":["r"]}]} | {"k":2} | r: missing required field
{"items":{"enum":[1]}} | [1.0,2] | [1]: expected 1, got 2
{"items":false} | [1,2,3,4] | [0]: not allowed; [1]: not allowed; [2]: not allowed
{"prefixItems":[{"minimum":0,"exclusiveMinimum":true}]} | [0] | [0]: must be more than 0
{"pattern":"^[a-z]+$"} | "A" | arguments: must match "^[a-z]+$"
{"$ref":"#/$defs/a%20b","$defs":{"a b":{"maxLength":1}}} | "éé" | arguments: takes at most 1 characters, has 2
{"type":"integer"} | 123456789012345678901234567890
{"enum":["a"],"nullable":true} | null
{"oneOf":[{},{}],"type":"file","format":"email","$ref":"other.json"} | "x"
{"allOf":[{"pattern":"^(?=a)"},{"pattern":"^[[:alpha:]]$"},{"pattern":"\\<a"}]} | "1"
{"pattern":"^\\w$"} | "é"
{"patternProperties":{"\\p{L}":{}},"additionalProperties":false} | {"a":1}
{"allOf":[{"$ref":"#"},{"$ref":"#"}]} | 1
{"items":{"type":"string","maxLength":1}} | ["\ud83d"]
{"items":{"type":"string"}} | ["\ud83d",1] | [1]: expected string, got number
{"allOf":[{"properties":{"a":{}},"additionalProperties":false},{"properties":{"b":{}}}]} | {"a":1,"b":1}
{"allOf":[{"properties":{"a":{}},"additionalProperties":false},{"properties":{"b":{}}}]} | {"c":1} | c: unknown field
{"additionalProperties":false,"oneOf":[{"properties":{"a":{}}},{"patternProperties":{"^b":{}}}]} | {"a":1,"bb":1}
{"properties":{"id":{}},"anyOf":[{"properties":{"a":{}},"additionalProperties":false}]} | {"id":1,"a":1}
{"anyOf":[{"required":["a"],"additionalProperties":false},{"required":["b"],"additionalProperties":false}]} | {"a":1}
{"anyOf":[{"required":["a"],"additionalProperties":false},{"required":["b"],"additionalProperties":false}]} | {"a":1,"b":1} | b: unknown field
{"properties":{"a":{"additionalProperties":false},"b":{}}} | {"a":{"b":1}} | a.b: unknown field
{"oneOf":[{"type":"number"},{"type":"integer"}]} | 1
{"discriminator":{"propertyName":"k"},"oneOf":[{"additionalProperties":false}]} | {"k":"cat"}
{"discriminator":{"propertyName":"k"},"oneOf":[{"additionalProperties":false}]} | {"j":"cat"} | j: unknown field
{"discriminator":{"propertyName":"k"},"additionalProperties":false} | {"k":"cat","lives":9}
{"oneOf":[{"allOf":[{"$ref":"#"},{"$ref":"#"},{"required":["lives"]}]}]} | {} | lives: missing required field
{"allOf":[{"properties":{"id":{"allOf":[{"readOnly":true}]}}},{"required":["id","n"]}]} | {} | n: missing required field
{"required":["a","b"],"properties":{"a":{"default":0},"b":{"default":null}}} | {} | b: missing required field
{"allOf":[{"type":"string"},{"nullable":true}]} | null
{"type":["string","null"],"enum":["a"]} | null
{"enum":["a"]} | null | arguments: expected "a", got null
{"type":"string","enum":["a",null]} | null
{"type":"string","enum":["a",1]} | "1"
{"type":"string","enum":["a",1]} | "2" | arguments: expected "a" or 1, got "2"
{"type":"array","enum":["a","b"]} | ["b","a"]
{"type":"object","oneOf":[{"type":"string","minLength":2},{"type":"array"}]} | "ab"
{"type":"object","oneOf":[{"required":["a"]}]} | "ab" | arguments: expected object, got string
{"items":[{"type":"integer","format":"int64"},{"type":"string","format":"int64"}]} | ["9007199254740993",9007199254740993]
{"type":"integer","format":"int64"} | "x" | arguments: expected integer, got string
{"type":"integer","maximum":9223372036854775807} | 9223372036854775807
{"minLength":2,"maxLength":2} | "😀"
{"pattern":"/[a-z]+/i"} | "A"
{"maximum":9} | 1e999 | arguments: number out of range at line 1 column 5"##;

    fn check(schema: &serde_json::Value, arguments: &str) -> Result<(), String> {
        super::check(schema, arguments).map_err(|mismatch| mismatch.to_string())
    }

    fn rules(schema: &serde_json::Value, leeway: Leeway) -> ArgumentRules<'_> {
        ArgumentRules { schema: Cow::Borrowed(schema), leeway: Cow::Owned(leeway), omits_nulls: false }
    }

    #[test]
    fn what_travels_as_text_may_be_spelled_either_way() {
        let list = serde_json::json!({ "type": "array", "items": { "type": "integer", "minimum": 1 } });
        let properties = serde_json::json!({ "id": { "type": "string" }, "ns": list, "body": { "type": "string" } });
        let schema = serde_json::json!({ "properties": properties, "additionalProperties": false });
        let rules = rules(&schema, Leeway { ignored: vec!["key".into()], as_text: vec!["id".into(), "ns".into()] });
        for (arguments, expected) in [
            (r#"{"id":7,"ns":["1",2],"key":1}"#, None),
            (r#"{"ns":"1,2"}"#, None),
            (r#"{"ns":0}"#, Some("ns[0]: must be at least 1")),
            (r#"{"ns":["ten"]}"#, Some("ns[0]: expected integer, got string")),
            (r#"{"id":{}}"#, Some("id: expected string, got object")),
            (r#"{"id":7,"body":7}"#, Some("body: expected string, got number")),
        ] {
            assert_eq!(rules.check(arguments).0.map(|it| it.to_string()).as_deref(), expected, "{arguments}");
        }
    }

    #[test]
    fn depth_and_size_hide_no_problem() {
        let schema = serde_json::json!({ "required": ["id"], "additionalProperties": { "items": { "$ref": "#" } } });
        for filler in ["[".repeat(500) + &"]".repeat(500), format!("[{}0]", "0,".repeat(super::MOST_STEPS))] {
            assert_eq!(check(&schema, &format!(r#"{{"id":1,"a":{filler}}}"#)), Ok(()));
            let problem = check(&schema, &format!(r#"{{"a":{filler}}}"#));
            assert_eq!(problem.err().as_deref(), Some("id: missing required field"));
        }
    }

    #[test]
    fn a_dear_pattern_is_bounded_and_hides_no_other_problem() {
        let names = serde_json::json!({ "items": { "pattern": r"[a-z0-9-]{1,255}\.[a-z]+" } });
        let schema = serde_json::json!({ "properties": { "names": names, "n": { "type": "number" } } });
        let arguments = serde_json::json!({ "names": vec!["a".repeat(1000); 200], "n": "1" }).to_string();
        let (problem, ms) = rules(&schema, Leeway::default()).check(&arguments);
        assert_eq!(problem.map(|it| it.to_string()).as_deref(), Some("n: expected number, got string"));
        assert!(ms > 0.0);
        assert!(check(&schema, r#"{"names":["no-dot"]}"#).is_err_and(|it| it.starts_with("names[0]: must match")));
    }

    #[test]
    fn what_is_cut_from_a_huge_argument_is_not_missed() {
        let row = serde_json::json!({ "required": ["id"], "additionalProperties": false, "properties": { "id": {} } });
        let rows = serde_json::json!({ "minItems": 60_000, "items": row });
        let schema = serde_json::json!({ "required": ["last"], "properties": { "rows": rows, "last": row } });
        let rows = r#"{"id":1},"#.repeat(60_000);
        assert_eq!(check(&schema, &format!(r#"{{"rows":[{rows}{{"id":1}}],"last":{{"id":1}}}}"#)), Ok(()));
        let problem = check(&schema, &format!(r#"{{"rows":[{{}},{rows}{{}}],"last":{{}}}}"#));
        assert_eq!(
            problem.err().as_deref(),
            Some("rows[0].id: missing required field; last.id: missing required field")
        );
    }

    #[test]
    fn only_what_is_surely_wrong_is_refused() {
        for case in CASES.trim().lines() {
            let parts: Vec<_> = case.split(" | ").collect();
            let schema = serde_json::from_str(parts[0]).expect(case);
            assert_eq!(check(&schema, parts[1]).err().as_deref(), parts.get(2).copied(), "{case}");
        }
    }
}
