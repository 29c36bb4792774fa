//! Keeping and reading a JSON Schema.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;
use std::cell::OnceCell;

/// The values of `type`, without `integer`.
pub const TYPE_NAMES: [&str; 6] = ["array", "boolean", "null", "number", "object", "string"];
const MOST_PARTS: usize = 256;

/// A tool's schema. A tree takes ten times the memory of its text, and most tools of a large catalog are never called.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct Schema {
    /// Empty if it was given as a tree.
    text: Box<str>,
    tree: OnceCell<Value>,
}

impl From<Value> for Schema {
    fn from(tree: Value) -> Self {
        Self { text: Box::default(), tree: tree.into() }
    }
}

impl Schema {
    pub fn as_text(tree: &Value) -> Self {
        Self { text: belljar_base::json::text(tree).as_str().into(), tree: OnceCell::new() }
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.text.len()
    }

    /// For one look.
    pub fn read(&self) -> Cow<'_, Value> {
        self.tree.get().map_or_else(|| Cow::Owned(serde_json::from_str(&self.text).unwrap_or_default()), Cow::Borrowed)
    }

    /// For what each call needs. It is kept from then on.
    pub fn tree(&self) -> &Value {
        self.tree.get_or_init(|| self.read().into_owned())
    }
}

pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// What a local `$ref` points at.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = reference.strip_prefix('#')?;
    root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()).or_else(|| root.pointer(pointer))
}

/// Chooses among the branches of an `anyOf` or a `oneOf`.
pub type Branches<'f, 'a> = &'f dyn Fn(&'a [Value]) -> &'a [Value];

/// Adds the schemas that these refer to or are composed of.
pub fn expand<'a>(root: &'a Value, mut schemas: Vec<&'a Value>, branches: Branches<'_, 'a>) -> Vec<&'a Value> {
    schemas.retain(|schema| schema.is_object());
    let mut at = 0;
    while let Some(&schema) = schemas.get(at).filter(|_| schemas.len() < MOST_PARTS) {
        schemas.extend(schema["$ref"].as_str().and_then(|reference| resolve(root, reference)));
        for parts in [list(&schema["allOf"]), branches(list(&schema["anyOf"])), branches(list(&schema["oneOf"]))] {
            schemas.extend(&parts[..parts.len().min(MOST_PARTS)]);
        }
        at += 1;
    }
    schemas.truncate(MOST_PARTS);
    schemas
}

/// Whether a request may leave out a `required` property that has these parts. OpenAPI requires a read-only one of
/// replies only, and zod lists one with a default as required, since it is there after parsing.
pub fn may_omit(parts: &[&Value]) -> bool {
    parts.iter().any(|part| part["readOnly"] == true || !part["default"].is_null())
}

/// Up to draft 7, the keywords beside a `$ref` mean nothing.
pub fn ignores_ref_siblings(root: &Value, schema: &Value) -> bool {
    schema["$ref"].is_string() && root["$schema"].as_str().is_some_and(|dialect| dialect.contains("draft-0"))
}
