//! Says what serde_json reads in a document, in a form that no other JSON parser can blur.
//! `tests/preludes/json.test.mjs` holds every prelude to it.
//!
//! The input `{ "text": TEXT }` goes straight to serde_json. With any other, it describes the input and the reply of
//! the tool `read` as this library gives them, and passes each on unchanged.

use belljar_guest::{Error, Run, Value, json, serde_json};

belljar_guest::program!(answer);

async fn answer(run: Run) -> Result<Value, Error> {
    let input: Value = run.input()?;
    if let Some(text) = input["text"].as_str() {
        return Ok(describe(&serde_json::from_str(text)?));
    }
    let reply = run.query("read", &input).await?;
    Ok(json!({ "input": describe(&input), "reply": describe(&reply), "written": reply }))
}

fn describe(value: &Value) -> Value {
    let units = |text: &str| text.encode_utf16().collect::<Vec<_>>();
    match value {
        Value::Null | Value::Bool(_) => json!(["literal", value]),
        Value::Number(number) if number.is_f64() => json!(["bits", number.as_f64().map(|it| it.to_bits().to_string())]),
        Value::Number(number) => json!(["integer", number.to_string()]),
        Value::String(text) => json!(["string", units(text)]),
        Value::Array(items) => json!(["array", items.iter().map(describe).collect::<Vec<_>>()]),
        Value::Object(members) => {
            json!(["object", members.iter().map(|(key, value)| (units(key), describe(value))).collect::<Vec<_>>()])
        }
    }
}
