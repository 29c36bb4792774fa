//! The notations used throughout a document: references, templates and media types.

use super::error::DocumentError;
use super::node::Node;
use percent_encoding::percent_decode_str;

pub const MOST_REFERENCE_HOPS: usize = 32;
const MOST_PARTS: usize = 64;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Version {
    Swagger,
    V3_0,
    /// Or later.
    V3_1,
}

impl Version {
    pub fn of(document: &Node) -> Result<Self, DocumentError> {
        let stated = document.get("openapi").or(document.get("swagger"));
        let version = stated.and_then(scalar_text).ok_or(DocumentError::NoVersion)?;
        let mut numbers = version.split('.');
        match (numbers.next(), numbers.next()) {
            (Some("2"), _) => Ok(Self::Swagger),
            (Some("3"), None | Some("0")) => Ok(Self::V3_0),
            (Some("3"), _) => Ok(Self::V3_1),
            _ => Err(DocumentError::Version(version)),
        }
    }
}

/// The text of a string, or of a number that YAML has made of one.
pub fn scalar_text(value: &Node) -> Option<String> {
    match value {
        Node::String(text) => Some(text.to_string()),
        Node::Number(_) | Node::Bool(_) => Some(value.to_value().to_string()),
        _ => None,
    }
}

/// The reference to what `pointer` names in this document.
pub fn reference_to(pointer: &str) -> String {
    format!("#{}", pointer.replace('%', "%25"))
}

/// A key as a step of a JSON pointer.
pub fn pointer_step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// What a reference names, if that is in this document.
pub fn target<'a>(document: &'a Node, reference: &str) -> Option<&'a Node> {
    document.pointer(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
}

/// The end of a chain of references: null if it is broken or circular.
pub fn resolve<'a>(document: &'a Node, mut value: &'a Node) -> &'a Node {
    for _ in 0..MOST_REFERENCE_HOPS {
        let Some(reference) = value["$ref"].as_str() else { return value };
        value = target(document, reference).unwrap_or(&Node::Null);
    }
    &Node::Null
}

/// The member `key` of the first in a chain of references that has one, with its own references followed.
pub fn member<'a>(document: &'a Node, value: &'a Node, key: &str) -> &'a Node {
    let chain = std::iter::successors(Some(value), |value| target(document, value["$ref"].as_str()?));
    resolve(document, chain.take(MOST_REFERENCE_HOPS).find_map(|value| value.get(key)).unwrap_or(&Node::Null))
}

/// A schema, and the nearest of those that it refers to or is composed of.
pub fn parts<'a>(document: &'a Node, schema: &'a Node) -> Vec<&'a Node> {
    let (mut parts, mut at) = (vec![schema], 0);
    while let Some(&part) = parts.get(at) {
        let inner = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| elements(&part[key]));
        let referred = part["$ref"].as_str().and_then(|reference| target(document, reference));
        parts.extend(referred.into_iter().chain(inner).take(MOST_PARTS - parts.len()));
        at += 1;
    }
    parts
}

pub fn has_type(schema: &Node, name: &str) -> bool {
    schema["type"] == name || elements(&schema["type"]).any(|one| one == name)
}

pub fn members(value: &Node) -> impl Iterator<Item = (&str, &Node)> {
    value.members().map(|(key, value)| (&**key, value))
}

pub fn elements(value: &Node) -> impl Iterator<Item = &Node> {
    value.items().iter()
}

/// The names in braces.
pub fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).filter_map(|piece| Some(piece.split_once('}')?.0))
}

/// Replaces each `{name}` that has a value. Values are not searched for further names.
pub fn fill(template: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let replaced = piece.split_once('}').and_then(|(name, rest)| Some(value_of(name)? + rest));
        filled += &replaced.unwrap_or_else(|| format!("{{{piece}"));
    }
    filled
}

/// A media type in lower case, without parameters.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}
