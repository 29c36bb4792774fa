//! An entry of `toolsets`.

use super::{Context, Node, Rag, command, rag};
use crate::expand::Template;
use belljar_gateway::{McpServer, TransportKind, check_headers, parse_url};
use belljar_tools::ToolSpec;
use indexmap::IndexMap;
use regex_lite::Regex;
use serde_json::json;

const SHARED: &str = "type tools readonly instruction toon defer timeout allow_private_ips";
const MCP_KEYS: &str = "remote ref name command args env working_dir";
const TYPES: [(&str, &str); 9] = [
    ("mcp", MCP_KEYS),
    ("openapi", "url headers"),
    ("api", "api_config"),
    ("fetch", "allowed_domains blocked_domains"),
    ("think", ""),
    ("todo", "shared"),
    ("memory", ""),
    ("user_prompt", ""),
    ("rag", "ref rag_config"),
];
const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
const DEFAULT_TIMEOUT_MS: f64 = 30_000.0;

pub struct ApiTool {
    pub name: String,
    pub method: &'static str,
    pub endpoint: Template,
    pub headers: Vec<(String, Template)>,
    pub spec: ToolSpec,
}

pub enum Kind {
    /// With what its tools' names start with.
    Mcp(Box<McpServer>, Option<String>),
    OpenApi {
        url: String,
        headers: IndexMap<String, String>,
    },
    Api(Box<ApiTool>),
    Fetch {
        allowed: Vec<String>,
        blocked: Vec<String>,
    },
    Think,
    Todo {
        is_shared: bool,
    },
    Memory,
    UserPrompt,
    Rag(Rag),
}

pub struct Toolset {
    pub place: String,
    /// Toolsets of a team that are written alike have one connection and one index.
    pub identity: String,
    pub kind: Kind,
    /// If there are any, only these tools are offered.
    pub only: Vec<String>,
    pub read_only: bool,
    pub instruction: Option<String>,
    pub toon: Vec<Regex>,
    /// The tools that stay hidden until they are asked for. An empty list is all of them.
    pub deferred: Option<Vec<String>>,
    pub timeout_ms: f64,
    pub allows_private: bool,
}

impl Toolset {
    pub(super) fn plain(node: &Node, kind: Kind) -> Self {
        Self {
            place: node.place.clone(),
            identity: node.value.to_string(),
            kind,
            only: Vec::new(),
            read_only: false,
            instruction: None,
            toon: Vec::new(),
            deferred: None,
            timeout_ms: DEFAULT_TIMEOUT_MS,
            allows_private: false,
        }
    }
}

fn url(node: &Node, context: &Context) -> Option<String> {
    let url = node.required_text()?;
    // Without a session, placeholders have not been filled in.
    let checked = if context.given.is_none() && url.contains("${") { Ok(()) } else { parse_url(&url).map(drop) };
    checked.map_or_else(|problem| node.fail(problem), |()| Some(url))
}

fn headers(node: &Node) -> IndexMap<String, String> {
    let header = |(name, value): (&str, Node)| Some((name.to_owned(), value.required_text()?));
    let headers = node.entries().into_iter().filter_map(header).collect();
    let _ = check_headers(&headers).map_err(|problem| node.refuse(problem));
    headers
}

fn mcp(node: &Node, context: &Context) -> Option<Kind> {
    let reference = node.get("ref");
    if reference.text().is_some_and(|name| name.starts_with("docker:")) {
        return reference
            .fail("a server from Docker's catalog is not supported. Give its `remote`, or on Node its `command`");
    }
    let definition = if reference.is_set() { context.definition("mcps", &reference)? } else { node.clone() };
    let remote = definition.get("remote");
    let prefix = node.get("name").text().or_else(|| definition.get("name").text());
    if reference.is_set() {
        command::refuse_keys(node, "it belongs in the entry of `mcps` that `ref` names");
    }
    if definition.get("command").is_set() {
        return Some(Kind::Mcp(Box::new(command::read(&definition, context)?), prefix));
    }
    command::refuse_keys(&definition, "it is for a local process, and there is no `command`");
    if !remote.is_set() {
        return remote.fail("this is required, unless the server is a `command`");
    }
    remote.only("url transport_type headers oauth");
    let oauth = remote.get("oauth");
    oauth.only("clientId clientSecret scopes");
    let kinds =
        [("streamable", TransportKind::Http), ("streamable-http", TransportKind::Http), ("sse", TransportKind::Sse)];
    let mut server = McpServer {
        headers: headers(&remote.get("headers")),
        kind: remote.get("transport_type").choice(&kinds),
        ..McpServer::default()
    };
    server.oauth.client_id = oauth.get("clientId").text();
    server.oauth.client_secret = oauth.get("clientSecret").text();
    server.oauth.scopes = Some(oauth.get("scopes").texts()).filter(|scopes| !scopes.is_empty());
    server.url = Some(url(&remote.get("url"), context)?);
    Some(Kind::Mcp(Box::new(server), prefix))
}

fn api(node: &Node) -> Option<Kind> {
    node.only("name method endpoint headers instruction args required output_schema");
    let method = node.get("method").text().map_or("GET".to_owned(), |method| method.to_uppercase());
    let method = METHODS.into_iter().find(|known| *known == method);
    let method = method.or_else(|| node.get("method").fail(format!("choose from: {}", METHODS.join(", "))));
    let properties: serde_json::Map<_, _> =
        node.get("args").entries().into_iter().map(|(name, it)| (name.to_owned(), it.value.clone())).collect();
    let required = node.get("required").texts();
    if let Some(name) = required.iter().find(|name| !properties.contains_key(*name)) {
        node.get("required").refuse(format!("`args` has no `{name}`"));
    }
    let template = |node: &Node| Template::parse(&node.required_text()?).or_else(|| node.fail("a ${ is not closed"));
    let header = |(name, value): (&str, Node)| Some((name.to_owned(), template(&value)?));
    let headers = node.get("headers").entries().into_iter().filter_map(header).collect();
    let (name, endpoint) = (node.get("name").required_text(), template(&node.get("endpoint")));
    let mut spec = ToolSpec {
        description: node.get("instruction").text().unwrap_or_default(),
        input_schema: Some(json!({ "type": "object", "properties": properties, "required": required }).into()),
        output_schema: Some(node.get("output_schema").value.clone()).filter(|schema| !schema.is_null()).map(Into::into),
        ..ToolSpec::default()
    };
    spec.annotations.read_only_hint = Some(matches!(method?, "GET" | "HEAD"));
    Some(Kind::Api(Box::new(ApiTool { name: name?, method: method?, endpoint: endpoint?, headers, spec })))
}

fn fetch(node: &Node) -> Kind {
    let [allowed, blocked] = ["allowed_domains", "blocked_domains"].map(|key| {
        let domain = |node: &Node| {
            let text = node.required_text()?;
            let host = url::Host::parse(text.trim_start_matches(['*', '.'])).ok().filter(|_| !text.contains('/'));
            let host = host.or_else(|| node.fail("expected a domain, such as example.com or *.example.com"))?;
            Some(format!("{}{host}", if text.starts_with(['*', '.']) { "*." } else { "" }))
        };
        node.get(key).items().iter().filter_map(domain).collect::<Vec<_>>()
    });
    if !allowed.is_empty() && !blocked.is_empty() {
        node.refuse("give `allowed_domains` or `blocked_domains`, not both");
    }
    Kind::Fetch { allowed, blocked }
}

pub fn named_rag(reference: &Node, context: &Context) -> Option<Toolset> {
    let definition = context.definition("rag", reference)?;
    Some(Toolset::plain(&definition, Kind::Rag(rag::read(&reference.text()?, &definition, context)?)))
}

pub fn read(node: &Node, context: &Context) -> Option<Toolset> {
    let kind = node.get("type").required_text()?;
    let Some((_, keys)) = TYPES.iter().find(|it| it.0 == kind) else {
        let types = TYPES.map(|it| it.0).join(", ");
        return node.fail(format!("the toolset type `{kind}` is not supported. Choose from: {types}"));
    };
    node.only(&format!("{SHARED} {keys}"));
    let kind = match kind.as_str() {
        "mcp" => mcp(node, context),
        "openapi" => Some(headers(&node.get("headers")))
            .zip(url(&node.get("url"), context))
            .map(|(headers, url)| Kind::OpenApi { url, headers }),
        "api" => api(&node.get("api_config")),
        "fetch" => Some(fetch(node)),
        "think" => Some(Kind::Think),
        "todo" => Some(Kind::Todo { is_shared: node.get("shared").flag() != Some(false) }),
        "memory" => Some(Kind::Memory),
        "user_prompt" => Some(Kind::UserPrompt),
        _ if node.get("ref").is_set() => named_rag(&node.get("ref"), context).map(|toolset| toolset.kind),
        _ => rag::read("rag", &node.get("rag_config"), context).map(Kind::Rag),
    };
    // An entry of `mcps` gives defaults for the toolsets that refer to it.
    let reference = node.value["ref"].as_str().filter(|_| node.value["type"] == "mcp");
    let defaults = context.root.get("mcps").get(reference.unwrap_or_default());
    let setting = |key| node.get(key).if_set().unwrap_or_else(|| defaults.get(key));
    let (toon, defer) = (setting("toon"), setting("defer"));
    let patterns = toon.texts().join(",");
    let pattern = |text: &str| {
        Regex::new(text).map_err(|error| toon.refuse(format!("`{text}` is no regular expression: {error}"))).ok()
    };
    Some(Toolset {
        only: setting("tools").texts(),
        read_only: setting("readonly").is_on(),
        instruction: setting("instruction").text(),
        toon: patterns.split(',').map(str::trim).filter(|it| !it.is_empty()).filter_map(pattern).collect(),
        deferred: if defer.value.is_boolean() {
            defer.is_on().then(Vec::new)
        } else {
            Some(defer.texts()).filter(|names| !names.is_empty())
        },
        timeout_ms: setting("timeout").duration_ms().filter(|ms| *ms > 0.0).unwrap_or(DEFAULT_TIMEOUT_MS),
        allows_private: setting("allow_private_ips").is_on(),
        ..Toolset::plain(node, kind?)
    })
}

pub fn check_definitions(context: &Context) {
    for (_, node) in context.root.get("toolsets").entries() {
        read(&node, context);
    }
    for (_, node) in context.root.get("mcps").entries() {
        node.only(&format!("{SHARED} {MCP_KEYS}"));
        mcp(&node, context);
    }
    for (name, node) in context.root.get("rag").entries() {
        rag::read(name, &node, context);
    }
}
