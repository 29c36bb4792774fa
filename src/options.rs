//! The options that are plain JSON. The library, the config file and the command line all arrive here.

use crate::catalog::ToolSpec;
use crate::limits::Limits;
use crate::policy::Unmatched;
use indexmap::IndexMap;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Isolation {
    Worker,
    Inline,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    pub tools: IndexMap<String, ToolSpec>,
    /// Whether the host has a catch-all `call` function.
    pub call: bool,
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub unmatched: Unmatched,
    pub limits: Limits,
    pub isolation: Option<Isolation>,
    /// The bearer token that HTTP requests must carry.
    pub token: Option<String>,
    /// Refuse HTTP requests until a credential is configured.
    pub require_auth: bool,
    /// The names, without ports, that the Host header may carry. Left out, any may.
    pub allowed_hosts: Option<Vec<String>>,
    /// The origins, besides the server's own, whose pages may call it.
    pub allowed_origins: Vec<String>,
}
