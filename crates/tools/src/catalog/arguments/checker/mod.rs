//! Walks a value beside its schema, within a bound on the work.

mod objects;

use super::pattern::{MOST_STEPS_PER_CHARACTER, portable_regex};
use super::problem::{Distance, Problem, lasting};
use super::values::{brief, fits_type, is_bytes, respelled, same, types};
use super::{ArgumentRules, MOST_DEPTH, MOST_STEPS};
use crate::catalog::bytes::Encoding;
use crate::catalog::schema::{expand, ignores_ref_siblings, list, resolve, type_name};
use belljar_base::json;
use regex_lite::Regex;
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::ptr;

/// From here on, neighbouring integers are one float.
const INEXACT: f64 = 9_007_199_254_740_992.0;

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

/// With the steps that it took to find them.
pub fn problems_of(rules: &ArgumentRules, arguments: &Value) -> (Vec<Problem>, usize) {
    let (steps, applied, own_from, level, is_text, patterns, problems) = Default::default();
    let mut checker =
        Checker { root: &rules.schema, rules, steps, applied, own_from, level, is_text, patterns, problems };
    checker.value(&rules.schema, arguments, "");
    (checker.problems, checker.steps.min(MOST_STEPS))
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
                self.steps += 200 + compiled.as_ref().map_or(MOST_STEPS_PER_CHARACTER, |it| it.1) * 20;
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
}
