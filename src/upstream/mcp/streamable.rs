//! The Streamable HTTP transport: a POST for each message, answered with JSON or a stream of events.

use super::inbound::{Fault, Inbound, Peer};
use crate::upstream::endpoint::Endpoint;
use crate::wire::fetch::{Headers, Incoming, Outgoing};
use crate::wire::lines::Events;
use futures_util::StreamExt;
use serde_json::value::RawValue;
use std::cell::OnceCell;
use std::rc::Rc;

const EVENT_STREAM: &str = "text/event-stream";
const DEFAULT_RETRY_MS: u32 = 1_000;
/// What servers built on the official SDKs say, with a 400, of a session that they don't know.
const SESSION_REFUSALS: [&str; 4] = [
    "Bad Request: No valid session ID provided",
    "Bad Request: Missing session ID",
    "Bad Request: Mcp-Session-Id header is required",
    "Bad Request: Server not initialized",
];

/// Whether the transport turned the request down unread. A tool's own error may speak of a session too.
fn is_session_refusal(status: u16, fault: &Fault) -> bool {
    let message = fault.to_string();
    match (status, fault) {
        (404, Fault::Rpc(_)) => message.to_lowercase().contains("session"),
        (404, _) => true,
        (400, _) => SESSION_REFUSALS.iter().any(|words| message.eq_ignore_ascii_case(words)),
        _ => false,
    }
}

pub struct Streamable {
    endpoint: Rc<Endpoint>,
    peer: Rc<Peer>,
    session: OnceCell<String>,
    /// The version that a legacy handshake agreed on.
    pub version: OnceCell<String>,
}

impl Streamable {
    pub fn new(endpoint: &Rc<Endpoint>, peer: &Rc<Peer>) -> Rc<Self> {
        Rc::new(Self {
            endpoint: endpoint.clone(),
            peer: peer.clone(),
            session: OnceCell::new(),
            version: OnceCell::new(),
        })
    }

    fn outgoing(&self, method: &str, accept: &str) -> Outgoing {
        let request = Outgoing::new(method, self.endpoint.url.clone()).with("accept", accept);
        let request = self.session.get().into_iter().fold(request, |it, id| it.with("mcp-session-id", id));
        self.version.get().into_iter().fold(request, |it, version| it.with("mcp-protocol-version", version))
    }

    async fn send(&self, request: Outgoing) -> Result<Incoming, Fault> {
        self.exchange(request, true).await
    }

    /// [`Fault::Expired`] gets a request sent again, so one that can't be repeated has it only if that is sure.
    async fn exchange(&self, request: Outgoing, is_repeatable: bool) -> Result<Incoming, Fault> {
        let response = self.endpoint.send(request).await.map_err(Fault::Broken)?;
        if response.is_success() {
            return Ok(response);
        }
        let status = response.status;
        let fault = self.peer.fault_in(response, self.endpoint.oauth.is_some()).await;
        if self.session.get().is_none() {
            return Err(fault);
        }
        let is_suspect = status == 404 || (status == 400 && fault.to_string().to_lowercase().contains("session"));
        if is_session_refusal(status, &fault) || (is_suspect && is_repeatable) {
            return Err(Fault::Expired);
        }
        // Listing the tools again shows whether the session is gone, and opens a new one if so.
        self.peer.is_stale.update(|is_stale| is_stale || is_suspect);
        Err(fault)
    }

    fn posting(&self, text: String, headers: Headers) -> Outgoing {
        let request = self.outgoing("POST", "application/json, text/event-stream").with_body("application/json", text);
        headers.into_iter().fold(request, |request, (name, value)| request.with(&name, value))
    }

    pub async fn post(&self, text: String, headers: Headers) -> Result<Incoming, Fault> {
        self.send(self.posting(text, headers)).await
    }

    pub async fn request(&self, id: u64, text: String, headers: Headers, method: &str) -> Result<Box<RawValue>, Fault> {
        let mut response = self.exchange(self.posting(text, headers), method != "tools/call").await?;
        if let Some(session) = response.header("mcp-session-id").filter(|_| method == "initialize") {
            let _ = self.session.set(session.to_owned());
        }
        if response.media_type() != EVENT_STREAM {
            let body = response.bytes(self.peer.message_bytes()).await.map_err(Fault::Broken)?;
            let is_json = body.trim_ascii_start().starts_with(b"{");
            return match is_json.then(|| self.peer.receive(&String::from_utf8_lossy(&body))) {
                Some(Inbound::Answer(_, answer)) => answer,
                _ => Err(Fault::Rpc(serde_json::json!({ "message": "the server's answer is not JSON-RPC" }))),
            };
        }
        let mut events = Events::default();
        loop {
            let resumed_from = events.last_id.clone();
            if let Some(answer) = self.read(response, &mut events, Some(id)).await {
                return answer;
            }
            // The request has been taken up, so from here on no fault may lead to its being sent again.
            let lost = || Fault::Broken("the connection ended before the answer".to_owned());
            if events.last_id == resumed_from {
                return Err(lost());
            }
            response = self.reopen(&mut events).await.map_err(|_| lost())?;
        }
    }

    /// Reads until the answer to `wanted`, or the stream's end.
    async fn read(
        &self,
        mut response: Incoming,
        events: &mut Events,
        wanted: Option<u64>,
    ) -> Option<Result<Box<RawValue>, Fault>> {
        loop {
            for event in events.push(&response.body.next().await?.ok()?) {
                match self.peer.receive(&event.data) {
                    Inbound::Answer(id, answer) if Some(id) == wanted => return Some(answer),
                    Inbound::Owed(text) => _ = self.post(text, Headers::new()).await,
                    _ => {}
                }
            }
            if let Err(fault) = self.peer.check_size(events.held_bytes()) {
                return Some(Err(fault));
            }
        }
    }

    async fn reopen(&self, events: &mut Events) -> Result<Incoming, Fault> {
        self.peer.ports.clock.sleep(events.retry_ms.unwrap_or(DEFAULT_RETRY_MS).clamp(10, 60_000).into()).await;
        events.restart();
        self.send(events.last_id.iter().fold(self.outgoing("GET", EVENT_STREAM), |it, id| it.with("last-event-id", id)))
            .await
    }

    /// Hears what a legacy server sends unasked, for as long as it offers a stream.
    pub async fn listen(&self) {
        let (mut events, mut opened) = (Events::default(), self.send(self.outgoing("GET", EVENT_STREAM)).await);
        while let Some(response) = opened.ok().filter(|response| response.media_type() == EVENT_STREAM) {
            self.read(response, &mut events, None).await;
            opened = self.reopen(&mut events).await;
        }
    }

    pub async fn end_session(&self) {
        if self.session.get().is_some() {
            let _ = self.send(self.outgoing("DELETE", "application/json")).await;
        }
    }
}
