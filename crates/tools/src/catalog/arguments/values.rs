//! Compares JSON values with types and with each other, and shows them in messages.

use super::MOST_VALUES;
use crate::catalog::schema::{TYPE_NAMES, list, type_name};
use belljar_base::json;
use belljar_base::text::head;
use serde_json::Value;

const SHOWN_CHARS: usize = 80;

pub fn brief(value: &Value) -> String {
    // Writing stops when the buffer is full, however large the value is.
    let mut buffer = std::io::Cursor::new([0; 4 * SHOWN_CHARS + 1]);
    let _ = serde_json::to_writer(&mut buffer, value);
    let text = String::from_utf8_lossy(&buffer.get_ref()[..buffer.position() as usize]);
    if text.len() > SHOWN_CHARS { format!("{}…", head(&text, SHOWN_CHARS)) } else { text.into_owned() }
}

pub fn types(schema: &Value) -> &[Value] {
    schema.get("type").map_or(&[], |one| one.as_array().map_or(std::slice::from_ref(one), |all| all))
}

pub fn fits_type(schema: &Value, value: &Value) -> bool {
    let has_type = |name: &Value| match name.as_str().unwrap_or_default() {
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        name => name == type_name(value) || !TYPE_NAMES.contains(&name),
    };
    types(schema).is_empty() || types(schema).iter().any(has_type)
}

/// A value of the schema's type that is written the same in a URL as this scalar.
pub fn respelled(schema: &Value, value: &Value) -> Option<Value> {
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
pub fn same(a: &Value, b: &Value) -> bool {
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

pub fn is_bytes(array: &Value) -> bool {
    let items = list(array);
    items[..items.len() - usize::from(json::is_cut(array))].iter().all(|item| item.as_u64().is_some_and(|it| it < 256))
}
