//! The HTTP routes.

use super::auth::METADATA_PATH;
use super::login::CALLBACK_PATH;
use super::{Caller, Server, Transport};
use crate::limits::Limit;
use crate::text::hex;
use crate::wire::http::{BodyError, Location, Request, Response, read_body};
use crate::wire::mcp::Mirror;
use futures_util::FutureExt;

const RETRY_AFTER_SECONDS: &str = "5";

impl Server {
    pub async fn fetch(&self, request: &dyn Request) -> Response {
        let mut response = self.route(request).await.unwrap_or_else(|refusal| refusal);
        if response.status == 503 {
            response = response.with("retry-after", RETRY_AFTER_SECONDS);
        }
        self.guard.share(request, response)
    }

    async fn route(&self, request: &dyn Request) -> Result<Response, Response> {
        let (method, url) = (request.method(), request.url());
        let location = Location::of(&url);
        self.guard.check_site(request, &location)?;
        let path = location.path.trim_end_matches('/');
        match (method.as_str(), path) {
            ("OPTIONS", _) => return Ok(Response::empty(204)),
            ("GET" | "HEAD", "/health") => return Ok(Response::json(200, r#"{"status":"ok"}"#.to_owned())),
            ("GET", _) if matches!(path.strip_prefix(METADATA_PATH), Some("" | "/mcp")) => {
                return Ok(self.auth.metadata(location.origin));
            }
            ("GET", CALLBACK_PATH) if !self.auth.is_closed() => return Ok(self.callback_route(&url).await),
            _ => {}
        }
        let owner = self.auth.owner(request, location.origin, &*self.jar.ports.jwt).await?;
        match (method.as_str(), &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("POST", ["mcp"]) => self.post_mcp(request, &owner).await,
            (_, ["mcp"]) => Err(Response::error(405, "Send MCP messages with POST").with("allow", "POST")),
            ("POST", ["upstreams", name, "login"]) => Ok(self.login_route(name, location.origin, &owner).await),
            (_, ["session", rest @ ..]) => self.session_route(request, rest, &owner).await,
            _ => Err(Response::error(404, "No such route. MCP is at /mcp.")),
        }
    }

    pub(super) async fn read_text(&self, request: &dyn Request) -> Result<String, Response> {
        let limits = &self.jar.limits;
        let body = read_body(request, limits.request_bytes as usize).await.map_err(|error| match error {
            BodyError::TooLarge => Response::error(413, &limits.exceeded(Limit::RequestBytes, "The body").message),
            BodyError::Broken => Response::error(400, "The body could not be read"),
        })?;
        String::from_utf8(body).map_err(|_| Response::error(400, "The body is not JSON: it is not UTF-8"))
    }

    async fn post_mcp(&self, request: &dyn Request, owner: &str) -> Result<Response, Response> {
        let transport = Transport {
            connection: request.header("mcp-session-id").map(|id| format!("http {owner} {id}")),
            mirror: Some(Mirror {
                version: request.header("mcp-protocol-version"),
                method: request.header("mcp-method"),
                name: request.header("mcp-name"),
            }),
            disconnection: Some(request.disconnection().shared()),
        };
        let Some(reply) = self.message(&self.read_text(request).await?, &Caller::default(), &transport).await else {
            return Ok(Response::empty(202));
        };
        let response = Response::json(reply.status, reply.text);
        if !reply.is_handshake {
            return Ok(response);
        }
        // Nothing is stored under this id. It only keeps one client's cancellations from another's requests.
        Ok(response.with("mcp-session-id", hex(&self.jar.ports.clock.random()[..16])))
    }
}
