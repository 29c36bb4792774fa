//! An agent that is itself a sandboxed module. Where a real one would ask a model for a program, this one
//! takes it from its input.

mod client;

use belljar_guest::{Error, Run, Value, json, serde_json};

use client::Client;

belljar_guest::program!(agent);

const DEFAULT_PROGRAM: &str = r#"export function main(run: Run): void {
  if (run.start) run.query("tea", "stock", Json.object().set("sku", Json.string("tea")));
  else if (run.ok) run.finish(run.output);
  else throw new Error(run.error);
}
"#;

async fn agent(run: Run) -> Result<Value, Error> {
    let arguments = execute_arguments(&run.input()?);
    let mut client = Client::connect(run).await?;

    let listing = client.request("tools/list", json!({})).await?;
    let tools = listing["tools"].as_array().ok_or_else(|| Error::new("tools/list gave no list of tools"))?;
    let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();

    let result = client.request("tools/call", json!({ "name": "code_execute", "arguments": arguments })).await?;
    let text = result["content"][0]["text"].as_str().ok_or_else(|| Error::new("code_execute gave no text"))?;
    let outcome: Value = serde_json::from_str(text)?;
    Ok(json!({ "tools": names, "outcome": outcome }))
}

fn execute_arguments(input: &Value) -> Value {
    let mut arguments = match input.get("code") {
        Some(code) => json!({ "code": code }),
        None => json!({ "code": DEFAULT_PROGRAM, "language": "assemblyscript" }),
    };
    for key in ["language", "input"] {
        if let Some(value) = input.get(key) {
            arguments[key] = value.clone();
        }
    }
    arguments
}
