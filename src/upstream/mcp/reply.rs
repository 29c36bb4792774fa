//! From MCP's envelope to the value that a program wants.

use crate::error::Failure;
use crate::json;
use crate::upstream::tool_error;
use serde::Deserialize;
use serde_json::value::RawValue;

pub enum Reply {
    /// Valid JSON.
    Value(String),
    /// The server wants the call repeated with this state.
    Again(Box<RawValue>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
    result_type: Option<String>,
    request_state: Option<&'a RawValue>,
    input_requests: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Block {
    Text { text: String },
}

fn text_of(block: &RawValue) -> Option<String> {
    serde_json::from_str(&json::well_formed(block.get())).ok().map(|Block::Text { text }| text)
}

/// A hash such as `12e45678` is a number to JSON. No program prints a number so, nor one that a double can't hold.
fn is_json(text: &str) -> bool {
    let text = text.trim_matches([' ', '\t', '\n', '\r']);
    let is_hash = text.contains(['e', 'E']) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let overflows = text.contains(['e', 'E']) && text.parse().is_ok_and(f64::is_infinite);
    !is_hash && !overflows && serde_json::from_str::<&RawValue>(text).is_ok()
}

pub fn read(result: &RawValue, is_raw: bool) -> Result<Reply, Failure> {
    let envelope: Envelope = serde_json::from_str(result.get()).map_err(|_| tool_error("its reply is malformed"))?;
    match (envelope.result_type.as_deref(), envelope.request_state, envelope.input_requests) {
        (None | Some("complete"), ..) => {}
        (Some("input_required"), Some(state), None) => return Ok(Reply::Again(state.to_owned())),
        (Some("input_required"), ..) => return Err(tool_error("it asks for input, which a program can't give")),
        (Some(other), ..) => return Err(tool_error(format!("its reply is of the unknown type {other}"))),
    }
    let blocks = envelope.content.unwrap_or_default();
    let texts = || blocks.iter().filter_map(|block| text_of(block)).collect::<Vec<_>>();
    if envelope.is_error == Some(true) {
        let message = Some(texts().join("\n")).filter(|message| !message.is_empty());
        let data = envelope.structured_content.map(ToOwned::to_owned);
        return Err(tool_error(message.as_deref().unwrap_or("it gave no reason")).with_data(data));
    }
    if let Some(value) = if is_raw { Some(result) } else { envelope.structured_content } {
        return Ok(Reply::Value(value.get().to_owned()));
    }
    Ok(Reply::Value(match &texts()[..] {
        texts if texts.len() < blocks.len() => json::text(&blocks),
        [] => "null".to_owned(),
        [only] if is_json(only) => only.trim().to_owned(),
        // Some servers send a list as a block for each item.
        texts if texts.iter().all(|text| is_json(text)) => format!("[{}]", texts.join(",")),
        texts => json::text(&texts.join("\n")),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn replies_become_values() {
        let text = |text: &str| json!({ "type": "text", "text": text });
        let image = json!({ "type": "image", "data": "AA==", "mimeType": "image/png" });
        for (result, expected) in [
            (json!({ "content": [text("{\"left\":9}")] }), json!({ "left": 9 })),
            (json!({ "content": [text("sold out")] }), json!("sold out")),
            (json!({ "content": [text("007")] }), json!("007")),
            (json!({ "content": [text("12e45678\n")] }), json!("12e45678\n")),
            (json!({ "content": [text("1234e12")] }), json!("1234e12")),
            (json!({ "content": [text("1.5e999")] }), json!("1.5e999")),
            (json!({ "content": [text("1"), text("2e3")] }), json!("1\n2e3")),
            (json!({ "content": [text("1e-07")] }), json!(1e-7)),
            (json!({ "content": [text("2 vans")], "structuredContent": { "vans": 2 } }), json!({ "vans": 2 })),
            (json!({ "content": [text("1"), text("{}")] }), json!([1, {}])),
            (json!({ "content": [text("a"), text("1")] }), json!("a\n1")),
            (json!({ "content": [text("a"), image] }), json!([text("a"), image])),
            (json!({}), Value::Null),
        ] {
            let Ok(Reply::Value(value)) = read(&json::raw(&result), false) else { panic!("{result} gave no value") };
            assert_eq!(serde_json::from_str::<Value>(&value).unwrap(), expected);
        }
    }
}
