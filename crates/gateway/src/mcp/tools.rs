//! A server's tools, and the two through which a program reaches its resources.

use super::Client;
use super::connection::Params;
use super::error::McpError;
use super::exchange::Exchange;
use super::inbound::Recipient;
use super::lists::List;
use super::param_headers::{self, ParamHeaders};
use super::reply::ReadReply;
use crate::source::{CallError, ToolCall};
use belljar_base::limits::{TOOL_BYTES, TOOL_NAME_BYTES};
use belljar_base::{Failure, Pacer, Payload, json, pace};
use belljar_tools::ToolSpec;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;

pub const LIST_RESOURCES: &str = "listResources";
pub const READ_RESOURCE: &str = "readResource";

/// Bounds what one listing holds of a server's text.
const LISTING_BYTES: usize = 256 << 20;

/// The tools that a plain `tools/call` does not serve.
#[derive(Clone, Copy)]
pub enum Special {
    NeedsTask,
    ListResources,
    ReadResource,
}

#[derive(Deserialize)]
struct ResourceArguments {
    #[serde(default, deserialize_with = "json::small")]
    uri: String,
    #[serde(default, deserialize_with = "json::small")]
    cursor: Option<Value>,
}

fn resource_tools() -> [(&'static str, Special, Value); 2] {
    let object = |required: &[&str], optional: &[&str]| {
        let properties = required.iter().chain(optional).map(|key| (*key, json!({ "type": "string" })));
        json!({ "type": "object", "properties": Value::from_iter(properties), "required": required })
    };
    let with_list = |mut object: Value, key: &str, items: Value| {
        object["properties"][key] = json!({ "type": "array", "items": items });
        object["required"].as_array_mut().into_iter().for_each(|required| required.push(key.into()));
        object
    };
    let listed = |key| object(&[key, "name"], &["description"]);
    let listing = with_list(object(&[], &["nextCursor"]), "resources", listed("uri"));
    let list = json!({
        "description": "Lists this server's resources.",
        "inputSchema": object(&[], &["cursor"]),
        "outputSchema": with_list(listing, "resourceTemplates", listed("uriTemplate")),
    });
    let read = json!({
        "description": "Reads a resource, or a resource_link in a reply. blob is base64.",
        "inputSchema": object(&["uri"], &[]),
        "outputSchema": with_list(object(&[], &[]), "contents", object(&["uri"], &["mimeType", "text", "blob"])),
    });
    [(LIST_RESOURCES, Special::ListResources, list), (READ_RESOURCE, Special::ReadResource, read)]
}

impl Client {
    pub(super) async fn list_tools(&self) -> Result<Vec<(String, ToolSpec)>, McpError> {
        let (mut tools, mut special) = (IndexMap::new(), HashMap::new());
        let (listed, mut pacer) =
            (self.pages(List::Tools, None, LISTING_BYTES).await?, Pacer::new(&*self.peer.ports.clock));
        let mut add = |name: String, spec, kind: Option<Special>| {
            if !tools.contains_key(&name) {
                special.extend(kind.map(|kind| (name.clone(), kind)));
                tools.insert(name, spec);
            }
        };
        for tool in listed.items {
            pacer.pace(tool.get().len()).await;
            match read_tool(&tool) {
                Ok((name, spec, needs_task)) => add(name, spec, needs_task.then_some(Special::NeedsTask)),
                Err(problem) => self.peer.log(&format!("a tool is left out: {problem}")),
            }
        }
        if self.peer.about.borrow().has_resources && self.peer.relay.has_resource_tools.get() {
            for (name, kind, mut spec) in resource_tools() {
                spec["annotations"] = json!({ "readOnlyHint": true });
                add(name.to_owned(), serde_json::from_value(spec).unwrap_or_default(), Some(kind));
            }
        }
        self.special.replace(special);
        Ok(tools.into_iter().collect())
    }

    pub(super) async fn call_tool(&self, call: &ToolCall<'_>) -> Result<String, CallError> {
        let ToolCall { tool, spec, arguments, is_raw, asker, .. } = *call;
        let (ports, special) = (&self.peer.ports, self.special.borrow().get(tool).copied());
        let read_arguments = || json::read::<ResourceArguments>(arguments.get()).map_err(Failure::invalid_arguments);
        let (method, wanted, mut params) = match special {
            Some(Special::ListResources) => return self.list_resources(read_arguments()?.cursor).await,
            Some(Special::ReadResource) => {
                ("resources/read", ReadReply::Contents, Params::about("uri", &read_arguments()?.uri))
            }
            Some(Special::NeedsTask) | None => {
                let params = Params::about("name", tool).with_payload("arguments", arguments.clone());
                (
                    "tools/call",
                    ReadReply::Value,
                    params.with_optional("task", special.map(|_| Payload::from_valid("{}"))),
                )
            }
        };
        params.recipient = Recipient { room: call.room.clone(), monitor: call.monitor.clone(), call: None };
        if let Some(job) = spec.input_schema.as_ref().and_then(|schema| ParamHeaders::of(schema.tree())) {
            params.headers.extend(ports.jobs.run(job, arguments.get()).await?);
        }
        pace(&*ports.clock, arguments.get().len()).await;
        let (wanted, may_write) = (if is_raw { ReadReply::Whole } else { wanted }, !spec.annotations.is_read_only());
        Exchange { client: self, method, wanted, may_write, asker }.run(params).await
    }

    /// As many pages as surely fit in a reply. The templates come with the first.
    async fn list_resources(&self, cursor: Option<Value>) -> Result<String, CallError> {
        let most_bytes = self.peer.limits.reply_bytes as usize / 8;
        let templates =
            if cursor.is_none() { self.pages(List::Templates, None, most_bytes).await?.items } else { vec![] };
        let resources = self.pages(List::Resources, cursor, most_bytes).await?;
        let next = resources.next_cursor.map(|cursor| format!(r#","nextCursor":{cursor}"#)).unwrap_or_default();
        let (resources, templates) = (json::text(&resources.items), json::text(&templates));
        Ok(format!(r#"{{"resources":{resources},"resourceTemplates":{templates}{next}}}"#))
    }
}

#[derive(Debug, thiserror::Error)]
enum UnusableTool {
    #[error("it exceeds the limit of {TOOL_BYTES} bytes: {0}")]
    TooLarge(String),
    #[error(transparent)]
    NotAnObject(#[from] serde_json::Error),
    #[error("its name is missing or too long")]
    Name,
    #[error("{0}: {1}")]
    Malformed(String, serde_json::Error),
    #[error("{0} has an invalid x-mcp-header")]
    ParamHeader(String),
}

/// Gives its name, its description, and whether it can be called only as a task.
fn read_tool(tool: &Payload) -> Result<(String, ToolSpec, bool), UnusableTool> {
    if tool.get().len() > TOOL_BYTES {
        return Err(UnusableTool::TooLarge(belljar_base::text::abridge(tool.get(), 80)));
    }
    let mut tool: serde_json::Map<String, Value> = serde_json::from_str(&json::well_formed(tool.get()))?;
    // `review` is for host tools alone.
    tool.retain(|key, value| !value.is_null() && key != "review");
    let name = tool.get("name").and_then(Value::as_str).filter(|name| (1..TOOL_NAME_BYTES / 2).contains(&name.len()));
    let name = name.ok_or(UnusableTool::Name)?.to_owned();
    let needs_task = tool.get("execution").is_some_and(|execution| execution["taskSupport"] == "required");
    let spec: ToolSpec =
        serde_json::from_value(tool.into()).map_err(|error| UnusableTool::Malformed(name.clone(), error))?;
    if !spec.input_schema.as_ref().is_none_or(|schema| param_headers::is_valid(schema.tree())) {
        return Err(UnusableTool::ParamHeader(name));
    }
    Ok((name, spec, needs_task))
}
