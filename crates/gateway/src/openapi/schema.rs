//! OpenAPI schemas to self-contained JSON Schemas of bounded size. Whatever is left out only widens them.

use super::document::{Version, elements, has_type, members, resolve, target};
use super::node::Node;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use std::collections::{HashMap, HashSet, VecDeque};

/// Sizes are of JSON text, which is how the schemas are kept.
const MOST_DEFINITION_BYTES_EACH: usize = 32 << 10;
const MOST_DEFINITION_BYTES_IN_ALL: usize = 16 << 20;
/// For what operations hold directly, which shared parameters and responses can multiply.
const MOST_INLINE_BYTES_IN_ALL: usize = 24 << 20;
const PLAIN_KEYWORDS: &str = "type description enum const default format pattern required minimum maximum \
    exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems minProperties \
    maxProperties deprecated contentEncoding contentMediaType";
/// Before 3.1, what stands beside a `$ref` has no effect. These refuse little or nothing, and help a reader.
const KEPT_BESIDE_REFERENCE: [&str; 6] = ["$ref", "default", "deprecated", "description", "properties", "readOnly"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Request,
    Response,
}

struct Footprint<'a> {
    bytes: usize,
    references: Vec<&'a str>,
}

pub struct Bundler<'a> {
    document: &'a Node,
    version: Version,
    /// Whether a schema has been left out for its size, since this was last cleared.
    pub has_cut: bool,
    definition_allowance: usize,
    inline_bytes_left: usize,
    footprints: HashMap<(&'a str, Direction), Footprint<'a>>,
}

pub struct Bundle {
    /// One for each root.
    pub schemas: Vec<Value>,
    pub definitions: Map<String, Value>,
}

impl<'a> Bundler<'a> {
    pub fn new(document: &'a Node, version: Version, operations: usize) -> Self {
        let share = MOST_DEFINITION_BYTES_IN_ALL / 2 / operations.max(1);
        Self {
            document,
            version,
            has_cut: false,
            definition_allowance: share.min(MOST_DEFINITION_BYTES_EACH),
            inline_bytes_left: MOST_INLINE_BYTES_IN_ALL,
            footprints: HashMap::new(),
        }
    }

    /// Whether there is still room for this much of an operation's own text.
    pub fn admit(&mut self, bytes: usize) -> bool {
        self.inline_bytes_left = self.inline_bytes_left.saturating_sub(bytes);
        self.has_cut |= self.inline_bytes_left == 0;
        self.inline_bytes_left > 0
    }

    /// `files` are the schemas, anywhere under the roots, that stand for a file.
    pub fn bundle(&mut self, roots: &[&'a Node], files: &[&'a Node], direction: Direction) -> Bundle {
        let mut waiting = VecDeque::new();
        for root in roots {
            if self.inline_bytes_left > 0 {
                let footprint = measure(self.document, self.version, root, direction);
                self.admit(footprint.bytes);
                waiting.extend(footprint.references);
            }
        }
        if self.inline_bytes_left == 0 {
            self.has_cut = true;
            return Bundle { schemas: vec![json!({}); roots.len()], definitions: Map::new() };
        }
        let chosen = self.choose(waiting, direction);
        let link = |reference: &str| chosen.get(reference).map(|(name, _)| format!("#/$defs/{name}"));
        let files = files.iter().map(|file| std::ptr::from_ref(*file)).collect();
        let mut converter = Converter { document: self.document, version: self.version, direction, files, link };
        Bundle {
            schemas: roots.iter().map(|root| converter.schema(root)).collect(),
            definitions: chosen.values().map(|(name, schema)| (name.clone(), converter.schema(schema))).collect(),
        }
    }

    /// The nearest definitions that fit the allowance, each with a name, by reference.
    fn choose(
        &mut self,
        mut waiting: VecDeque<&'a str>,
        direction: Direction,
    ) -> IndexMap<&'a str, (String, &'a Node)> {
        let (mut chosen, mut seen, mut names) = (IndexMap::new(), HashSet::new(), HashSet::new());
        let mut bytes_left = self.definition_allowance;
        while let Some(reference) = waiting.pop_front() {
            if !seen.insert(reference) {
                continue;
            }
            let Some(schema) = target(self.document, reference) else { continue };
            let footprint = self
                .footprints
                .entry((reference, direction))
                .or_insert_with(|| measure(self.document, self.version, schema, direction));
            let Some(left) = bytes_left.checked_sub(footprint.bytes + reference.len()) else {
                self.has_cut = true;
                continue;
            };
            bytes_left = left;
            waiting.extend(&footprint.references);
            let last = reference.rsplit('/').next().unwrap_or_default();
            let mut name = last.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            while !names.insert(name.clone()) {
                name = format!("{name}_{}", chosen.len());
            }
            chosen.insert(reference, (name, schema));
        }
        chosen
    }
}

fn measure<'a>(document: &'a Node, version: Version, schema: &'a Node, direction: Direction) -> Footprint<'a> {
    let mut references = Vec::new();
    let link = |reference: &'a str| {
        references.push(reference);
        Some(reference.to_owned())
    };
    let bytes =
        Converter { document, version, direction, files: HashSet::new(), link }.schema(schema).to_string().len();
    Footprint { bytes, references }
}

/// It follows no references, so it recurses only as deep as the document is nested.
struct Converter<'a, Link> {
    document: &'a Node,
    version: Version,
    direction: Direction,
    files: HashSet<*const Node>,
    /// The new spelling of a reference, unless it is dropped.
    link: Link,
}

impl<'a, Link: FnMut(&'a str) -> Option<String>> Converter<'a, Link> {
    fn schema(&mut self, schema: &'a Node) -> Value {
        if let Some(verdict) = schema.as_bool() {
            return verdict.into();
        }
        let mut converted = Map::new();
        let is_request = self.direction == Direction::Request;
        let is_only_reference = self.version < Version::V3_1 && schema["$ref"].is_string();
        for (keyword, value) in members(schema) {
            let (keyword, value) = match keyword {
                _ if is_only_reference && !KEPT_BESIDE_REFERENCE.contains(&keyword) => continue,
                // Azure's way to say that there are other values too.
                "enum" if schema["x-ms-enum"]["modelAsString"] == true && is_request => continue,
                "readOnly" => (keyword, (is_request && *value == true).then_some(Value::Bool(true))),
                "discriminator" => {
                    let tag = value.as_str().or(value["propertyName"].as_str()).filter(|_| is_request);
                    (keyword, tag.map(|tag| json!({ "propertyName": tag })))
                }
                "$ref" => (keyword, value.as_str().and_then(&mut self.link).map(Value::String)),
                "properties" | "patternProperties" => {
                    (keyword, Some(members(value).map(|(name, member)| (name, self.schema(member))).collect()))
                }
                // Widened alternatives overlap, so "exactly one" would refuse good values.
                "oneOf" if schema.get("anyOf").is_none() => ("anyOf", self.schemas(value)),
                "allOf" | "anyOf" | "prefixItems" => (keyword, self.schemas(value)),
                "items" if value.is_array() => (keyword, self.schemas(value)),
                "items" | "additionalItems" | "additionalProperties" => (keyword, Some(self.schema(value))),
                "required" => (keyword, value.is_array().then(|| self.required(schema))),
                _ => (keyword, PLAIN_KEYWORDS.split(' ').any(|plain| plain == keyword).then(|| value.to_value())),
            };
            converted.extend(value.map(|value| (keyword.to_owned(), value)));
        }
        convert_exclusive_bounds(&mut converted);
        if converted.contains_key("contentEncoding") {
            converted.entry("type").or_insert("string".into());
        }
        if self.files.contains(&std::ptr::from_ref(schema)) {
            converted = as_file(schema);
        }
        let says_null = |schema: &Node| schema["nullable"] == true || schema["x-nullable"] == true;
        // `allOf: [{ $ref }, { nullable: true }]` is how authors get round the rule about a reference's siblings.
        let is_nullable =
            says_null(schema) || elements(&schema["allOf"]).any(|it| says_null(resolve(self.document, it)));
        if is_nullable { allow_null(converted) } else { converted.into() }
    }

    fn schemas(&mut self, list: &'a Node) -> Option<Value> {
        list.is_array().then(|| elements(list).map(|schema| self.schema(schema)).collect())
    }

    fn required(&self, schema: &Node) -> Value {
        let absent = if self.direction == Direction::Request { "readOnly" } else { "writeOnly" };
        let is_marked = |property: &Node| property[absent] == true || resolve(self.document, property)[absent] == true;
        let is_absent = |name: &str| {
            let parts = elements(&schema["allOf"]).map(|part| resolve(self.document, part));
            [schema].into_iter().chain(parts).any(|part| is_marked(&part["properties"][name]))
        };
        elements(&schema["required"]).filter_map(Node::as_str).filter(|name| !is_absent(name)).collect()
    }
}

fn convert_exclusive_bounds(schema: &mut Map<String, Value>) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.get(flag).is_some_and(Value::is_boolean)
            && schema.shift_remove(flag) == Some(Value::Bool(true))
            && let Some(limit) = schema.shift_remove(bound)
        {
            schema.insert(flag.into(), limit);
        }
    }
}

/// A string can't hold every file, so one may also be given in the form that binary replies have.
pub fn file_schema() -> Map<String, Value> {
    let text = json!({"type": "string"});
    let data = json!({"type": "string", "description": "base64"});
    Map::from_iter([
        ("type".into(), json!(["string", "object"])),
        ("format".into(), json!("binary")),
        ("properties".into(), json!({"data": data, "mimeType": text, "filename": text})),
        ("required".into(), json!(["data"])),
    ])
}

/// What takes the place of a form field's schema, if the field is a file or may be one.
fn as_file(schema: &Node) -> Map<String, Value> {
    let mut file = file_schema();
    if has_type(schema, "null") {
        file.insert("type".into(), json!(["string", "object", "null"]));
    } else if ["type", "format", "contentEncoding", "contentMediaType"].iter().all(|key| schema[*key].is_null()) {
        file = Map::from_iter([("anyOf".into(), json!([file, {}]))]);
    }
    let kept = members(schema).filter(|(key, _)| matches!(*key, "description" | "readOnly" | "default"));
    file.extend(kept.map(|(key, value)| (key.to_owned(), value.to_value())));
    file
}

fn allow_null(mut schema: Map<String, Value>) -> Value {
    let is_typed_only = !["$ref", "allOf", "anyOf", "enum", "const"].iter().any(|key| schema.contains_key(*key));
    if is_typed_only && let Some(name @ Value::String(_)) = schema.get_mut("type") {
        *name = Value::Array(vec![name.take(), "null".into()]);
        return schema.into();
    }
    let mut either: Map<_, _> = schema.shift_remove_entry("description").into_iter().collect();
    either.insert("anyOf".into(), Value::Array(vec![schema.into(), json!({"type": "null"})]));
    either.into()
}
