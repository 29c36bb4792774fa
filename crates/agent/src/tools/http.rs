//! The `api` and `fetch` toolsets.

use super::{html, spec, string};
use crate::config::{ApiTool, Toolset};
use crate::{AgentError, Result, Session};
use belljar_gateway::egress::Egress;
use belljar_gateway::{check_headers, parse_url};
use belljar_tools::ToolSpec;
use belljar_tools::catalog::has_word;
use belljar_wire::fetch::Outgoing;
use futures_util::future::join_all;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const PAGE_BYTES: usize = 4 << 20;

pub fn fetch_spec() -> ToolSpec {
    let urls = json!({ "type": "array", "items": string(), "minItems": 1, "maxItems": 10 });
    let format = json!({ "type": "string", "enum": ["text", "markdown", "html"] });
    spec("Fetches web pages or other text by URL.", true, &[("urls", urls), ("format?", format)])
}

impl Session {
    /// The status, the media type and the body.
    async fn exchange(&self, toolset: &Toolset, request: Outgoing, limit: usize) -> Result<(u16, String, String)> {
        let mut response = Egress::trusting(self.http_for(toolset)).send(request).await?;
        let body = response.bytes(limit).await?;
        Ok((response.status, response.media_type(), String::from_utf8_lossy(&body).into_owned()))
    }

    /// The arguments go where the endpoint names them, and for a method with a body into that too.
    pub(super) async fn call_api(
        &self,
        toolset: &Toolset,
        api: &ApiTool,
        json: &str,
        arguments: &Value,
    ) -> Result<String> {
        // Only declared arguments are variables, so that a model can't make one of its own stand for `env`.
        let declared =
            api.spec.input_schema.iter().filter_map(|schema| schema.tree()["properties"].as_object()).flatten();
        let variables: serde_json::Map<_, _> =
            declared.map(|(name, _)| (name.clone(), arguments[name].clone())).collect();
        let (env, args) = (&self.options.env, Value::Object(variables.clone()));
        // What the model wrote stays one piece of the URL, unless the config's author has encoded it already.
        let quote = |expression: &str, value: String| {
            let is_raw = variables.keys().any(|name| has_word(expression, name)) && !expression.contains("encodeURI");
            if is_raw { utf8_percent_encode(&value, RESERVED).to_string() } else { value }
        };
        let endpoint = api.endpoint.fill(&self.runtime, env, &args, quote).await?;
        let path = endpoint.split(['?', '#']).next().unwrap_or_default();
        if path.split('/').any(|part| [".", ".."].contains(&part)) {
            return Err(AgentError::DotSegment);
        }
        let mut request = Outgoing::new(api.method, parse_url(&endpoint)?);
        if !matches!(api.method, "GET" | "HEAD" | "DELETE") {
            request = request.with_body("application/json", json);
        }
        for (name, template) in &api.headers {
            let value = template.fill(&self.runtime, env, &args, |_, value| value).await?;
            check_headers(&[(name.clone(), value.clone())].into())?;
            request = request.with(name, value.trim());
        }
        match self.exchange(toolset, request, self.runtime.limits.reply_bytes as usize).await? {
            (200..300, _, body) => Ok(body),
            (status, _, body) => Err(AgentError::Status(status, body)),
        }
    }

    pub(super) async fn fetch(&self, toolset: &Toolset, arguments: &Value) -> Result<String> {
        let format = arguments["format"].as_str().unwrap_or("markdown");
        let page = async |url: &Value| {
            let request = Outgoing::new("GET", parse_url(url.as_str().unwrap_or_default())?);
            let (status, media_type, body) = self.exchange(toolset, request, PAGE_BYTES).await?;
            let is_converted = media_type.contains("html") && format != "html";
            let text = if is_converted { html::to_text(&body, format == "markdown") } else { body };
            match status {
                _ if text.contains('\0') => Err(AgentError::NotText(media_type)),
                200..300 => Ok(text),
                _ => Err(AgentError::Status(status, belljar_base::text::abridge(&text, 500))),
            }
        };
        let urls = arguments["urls"].as_array().map_or(&[][..], Vec::as_slice);
        let mut pages = join_all(urls.iter().map(page)).await;
        if pages.len() == 1 {
            return pages.remove(0);
        }
        let entry = |(url, page): (&Value, Result<String>)| match page {
            Ok(body) => json!({ "url": url, "body": body }),
            Err(error) => json!({ "url": url, "error": error.to_string() }),
        };
        Ok(urls.iter().zip(pages).map(entry).collect::<Value>().to_string())
    }
}
