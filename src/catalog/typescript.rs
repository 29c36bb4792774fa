//! JSON Schema to TypeScript. What can't be expressed widens, so a type never rejects what its schema accepts.

use super::names::is_identifier;
use crate::json;
use indexmap::IndexMap;
use serde_json::{Map, Value};

const UNKNOWN: &str = "unknown";

/// Writes the types of one schema, and collects an alias for each `$ref` that they use.
pub struct Writer<'a> {
    root: &'a Value,
    prefix: String,
    /// From reference to alias.
    aliases: IndexMap<&'a str, String>,
}

/// A type's text, and whether it needs parentheses beside `[]` or `&`.
struct Type {
    text: String,
    compound: bool,
}

impl Type {
    fn simple(text: impl Into<String>) -> Self {
        Self { text: text.into(), compound: false }
    }

    fn operand(self) -> String {
        if self.compound { format!("({})", self.text) } else { self.text }
    }

    fn union(members: impl IntoIterator<Item = Self>) -> Self {
        let mut members: IndexMap<_, _> = members.into_iter().map(|member| (member.text, member.compound)).collect();
        members.shift_remove("never");
        match members.first() {
            _ if members.contains_key(UNKNOWN) => Self::simple(UNKNOWN),
            None => Self::simple("never"),
            Some((text, compound)) if members.len() == 1 => Self { text: text.clone(), compound: *compound },
            _ => Self { text: members.into_keys().collect::<Vec<_>>().join(" | "), compound: true },
        }
    }

    fn intersection(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| part.text != UNKNOWN);
        if parts.len() < 2 {
            return parts.pop().unwrap_or_else(|| Self::simple(UNKNOWN));
        }
        Self { text: parts.into_iter().map(Self::operand).collect::<Vec<_>>().join(" & "), compound: true }
    }
}

/// A doc comment and a space, or nothing for empty text.
pub fn comment(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").replace("*/", "*\\/");
    if text.is_empty() { text } else { format!("/** {text} */ ") }
}

impl<'a> Writer<'a> {
    /// The type of `schema`, with a `type` statement added to `statements` for each alias, named from `prefix`.
    pub fn write(schema: &'a Value, prefix: String, statements: &mut Vec<String>) -> String {
        let mut writer = Self { root: schema, prefix, aliases: IndexMap::new() };
        let text = writer.schema(schema).text;
        let mut written = 0;
        while let Some((reference, alias)) = writer.aliases.get_index(written).map(|(r, alias)| (*r, alias.clone())) {
            let target = writer.resolve(reference).filter(|_| !writer.is_circular(reference));
            let body = target.map_or_else(|| UNKNOWN.to_owned(), |target| writer.schema(target).text);
            statements.push(format!("type {alias} = {body};"));
            written += 1;
        }
        text
    }

    fn resolve(&self, reference: &str) -> Option<&'a Value> {
        self.root.pointer(reference.strip_prefix('#')?)
    }

    /// Whether a reference leads back to itself with no object or array between, which TypeScript forbids.
    fn is_circular(&self, reference: &str) -> bool {
        let mut seen = std::collections::HashSet::new();
        let mut waiting: Vec<_> = self.resolve(reference).into_iter().collect();
        while let Some(schema) = waiting.pop() {
            match schema["$ref"].as_str() {
                Some(next) if next == reference => return true,
                Some(next) if seen.insert(next) => waiting.extend(self.resolve(next)),
                _ => {}
            }
            waiting.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten());
        }
        false
    }

    fn reference(&mut self, reference: &'a str) -> Type {
        if self.resolve(reference).is_none() {
            return Type::simple(UNKNOWN);
        }
        if !self.aliases.contains_key(reference) {
            let last =
                reference.rsplit('/').next().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "");
            let mut alias = format!("{}{last}", self.prefix);
            if self.aliases.values().any(|taken| *taken == alias) {
                alias = format!("{alias}${}", self.aliases.len());
            }
            self.aliases.insert(reference, alias);
        }
        Type::simple(&self.aliases[reference])
    }

    fn schema(&mut self, schema: &'a Value) -> Type {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(false) => return Type::simple("never"),
            _ => return Type::simple(UNKNOWN),
        };
        let mut parts = vec![self.own_type(schema, keywords)];
        parts.extend(schema["$ref"].as_str().map(|reference| self.reference(reference)));
        for members in [&schema["anyOf"], &schema["oneOf"]].into_iter().filter_map(Value::as_array) {
            parts.push(Type::union(members.iter().map(|member| self.schema(member))));
        }
        parts.extend(schema["allOf"].as_array().into_iter().flatten().map(|part| self.schema(part)));
        let whole = Type::intersection(parts);
        if schema["nullable"] == true { Type::union([whole, Type::simple("null")]) } else { whole }
    }

    fn own_type(&mut self, schema: &'a Value, keywords: &'a Map<String, Value>) -> Type {
        let literal = |value: &Value| Type::simple(json::text(value));
        if let Some(value) = keywords.get("const") {
            return literal(value);
        }
        if let Some(values) = schema["enum"].as_array() {
            return Type::union(values.iter().map(literal));
        }
        match &schema["type"] {
            Value::String(name) => self.named(name, schema),
            Value::Array(names) => {
                Type::union(names.iter().map(|name| self.named(name.as_str().unwrap_or(""), schema)))
            }
            _ if keywords.contains_key("properties") => self.object(schema),
            _ if keywords.contains_key("items") || keywords.contains_key("prefixItems") => self.array(schema),
            _ => Type::simple(UNKNOWN),
        }
    }

    fn named(&mut self, name: &str, schema: &'a Value) -> Type {
        match name {
            "string" | "number" | "boolean" | "null" => Type::simple(name),
            "integer" => Type::simple("number"),
            "array" => self.array(schema),
            "object" => self.object(schema),
            _ => Type::simple(UNKNOWN),
        }
    }

    fn array(&mut self, schema: &'a Value) -> Type {
        let (leading, rest) = match (schema["prefixItems"].as_array(), schema["items"].as_array()) {
            (Some(leading), _) => (leading, &schema["items"]),
            (None, Some(leading)) => (leading, &schema["additionalItems"]),
            (None, None) => return Type::simple(format!("{}[]", self.schema(&schema["items"]).operand())),
        };
        let required = schema["minItems"].as_u64().unwrap_or(0);
        let mut items: Vec<_> = (0..)
            .zip(leading)
            .map(|(position, item)| self.schema(item).operand() + if position < required { "" } else { "?" })
            .collect();
        if *rest != false && schema["maxItems"].as_u64().is_none_or(|most| most > leading.len() as u64) {
            items.push(format!("...{}[]", self.schema(rest).operand()));
        }
        Type::simple(format!("[{}]", items.join(", ")))
    }

    fn object(&mut self, schema: &'a Value) -> Type {
        let is_required =
            |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
        let mut members = Vec::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let key = if is_identifier(name) { name.clone() } else { json::text(name) };
            let note = comment(property["description"].as_str().unwrap_or_default());
            members.push(format!(
                "{note}{key}{}: {}",
                if is_required(name) { "" } else { "?" },
                self.schema(property).text
            ));
        }
        let (others, has_patterns) = (&schema["additionalProperties"], schema["patternProperties"].is_object());
        if members.is_empty() && !has_patterns {
            members.push(format!("[key: string]: {}", self.schema(others).text));
        } else if has_patterns || others.is_object() || *others == true {
            // An index signature has to cover the named properties too.
            members.push(format!("[key: string]: {UNKNOWN}"));
        }
        Type::simple(format!("{{ {} }}", members.join("; ")))
    }
}
