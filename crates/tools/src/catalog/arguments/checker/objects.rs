//! The keywords for objects.

use super::Checker;
use crate::catalog::arguments::problem::Distance;
use crate::catalog::schema::{list, may_omit};
use belljar_base::json;
use belljar_base::text::head;
use serde_json::{Map, Value};

/// Leaving a null out reads the text again at each level above it.
const MOST_NULL_LEVELS: usize = 8;

impl<'a> Checker<'a> {
    pub(super) fn object(&mut self, schema: &'a Value, members: &Map<String, Value>, is_cut: bool, path: &str) {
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
