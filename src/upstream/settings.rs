//! The entries of the `mcpServers` and `openapi` options.

use super::oauth::OAuthOptions;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Clone, Copy, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum TransportKind {
    Stdio,
    #[serde(alias = "streamable-http")]
    Http,
    Sse,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: IndexMap<String, String>,
    /// Left out, a URL is tried as Streamable HTTP and then as SSE.
    #[serde(rename = "type", skip_serializing)]
    pub kind: Option<TransportKind>,
    #[serde(skip_serializing)]
    pub oauth: OAuthOptions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OpenApiService {
    /// A URL, a file's path, the document's text, or the document.
    pub spec: Box<RawValue>,
    pub base_url: Option<String>,
    #[serde(default)]
    pub headers: IndexMap<String, String>,
}
