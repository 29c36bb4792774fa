//! The headers that mirror a modern tool call: its name, and the arguments marked with `x-mcp-header`.

use crate::upstream::endpoint::is_header_name;
use crate::wire::fetch::Headers;
use crate::wire::mcp::encode_header;
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::HashSet;

const MARK: &str = "x-mcp-header";

/// Each marked schema that is reached through `properties` alone, with the keys that lead to it.
fn marked<'a>(schema: &'a Value, path: &[&'a str]) -> Vec<(Vec<&'a str>, &'a Value)> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let below = properties.flat_map(|(key, property)| marked(property, &[path, &[key.as_str()]].concat()));
    schema.get(MARK).map(|_| (path.to_vec(), schema)).into_iter().chain(below).collect()
}

fn count_marks(value: &Value) -> usize {
    match value {
        Value::Object(members) => {
            usize::from(members.get(MARK).is_some_and(|mark| !mark.is_object()))
                + members.values().map(count_marks).sum::<usize>()
        }
        Value::Array(items) => items.iter().map(count_marks).sum(),
        _ => 0,
    }
}

pub fn is_valid(schema: &Value) -> bool {
    let (found, mut names) = (marked(schema, &[]), HashSet::new());
    found.len() == count_marks(schema)
        && found.iter().all(|(_, property)| {
            matches!(property["type"].as_str(), Some("string" | "integer" | "boolean"))
                && property[MARK].as_str().is_some_and(|name| is_header_name(name) && names.insert(name.to_lowercase()))
        })
}

pub fn headers(tool: &str, schema: Option<&Value>, arguments: &RawValue) -> Headers {
    let mut headers = vec![("mcp-name".to_owned(), encode_header(tool))];
    let found = schema.map(|schema| marked(schema, &[])).unwrap_or_default();
    if found.is_empty() {
        return headers;
    }
    let arguments: Value = serde_json::from_str(arguments.get()).unwrap_or_default();
    for (path, property) in found {
        let text = match path.iter().fold(&arguments, |value, key| &value[key]) {
            Value::Null => continue,
            Value::String(text) => encode_header(text),
            other => encode_header(&other.to_string()),
        };
        headers.push((format!("mcp-param-{}", property[MARK].as_str().unwrap_or_default()), text));
    }
    headers
}
