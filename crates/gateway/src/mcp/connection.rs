//! One conversation with a server: finding its era and transport, and then requests in that era's form.

use super::Address;
use super::channel::Channel;
use super::error::McpError;
use super::inbound::{Peer, Recipient};
use super::relay::About;
use super::streamable::Streamable;
use crate::command::Command;
use crate::rejection::Remedy;
use crate::{Background, TransportKind};
use belljar_base::{OrCancel, Payload, Task, TraceContext, json, pace};
use belljar_wire::fetch::Headers;
use belljar_wire::mcp::{Capabilities, Era, LEGACY_VERSIONS, MODERN_VERSION, UNSUPPORTED_VERSION};
use belljar_wire::mcp::{encode_header, implementation};
use futures_channel::oneshot;
use futures_util::future::{FutureExt, select_ok};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Some legacy servers on stdio never answer a method that they don't know.
const PROBE_MS: f64 = 2_000.0;
/// The same over HTTP, where a modern server may take a while to wake.
const HTTP_PROBE_MS: f64 = 5_000.0;
/// How long a cancellation or the end of a session may keep the process alive.
const BACKGROUND_SEND_MS: f64 = 2_000.0;
/// Some servers send a stream's headers only with its first event.
const STREAM_OPENING_MS: f64 = 500.0;
/// Between subscriptions.
const FIRST_PAUSE_MS: f64 = 1_000.0;
const LONGEST_PAUSE_MS: f64 = 60_000.0;

#[derive(Clone, Default)]
pub struct Params {
    members: IndexMap<&'static str, Payload>,
    /// What mirrors the members over HTTP, in the modern era.
    pub headers: Headers,
    pub recipient: Recipient,
    /// Those of the client on whose behalf the request is made.
    pub capabilities: Capabilities,
}

impl Params {
    /// With the member that says what the request is about, and its header.
    pub fn about(key: &'static str, name: &str) -> Self {
        Self { headers: vec![("mcp-name".to_owned(), encode_header(name))], ..Self::default() }.with(key, &name)
    }

    pub fn with_optional(mut self, key: &'static str, value: Option<Payload>) -> Self {
        self.members.shift_remove(key);
        self.members.extend(value.map(|value| (key, value)));
        self
    }

    pub fn with(self, key: &'static str, value: &impl Serialize) -> Self {
        self.with_payload(key, json::raw(value).into())
    }

    pub fn with_payload(mut self, key: &'static str, value: Payload) -> Self {
        self.members.insert(key, value);
        self
    }
}

enum Transport {
    Http(Rc<Streamable>),
    Channel(Channel),
}

/// A transport, and the protocol era that the server speaks on it.
struct RpcSession {
    transport: Transport,
    peer: Rc<Peer>,
    era: Cell<Era>,
    last_id: Cell<u64>,
}

pub struct Connection {
    session: Rc<RpcSession>,
    has_expired: Cell<bool>,
    listener: RefCell<Option<Background>>,
}

/// Tells the server to stop, if it is dropped before the answer has come.
struct CancelOnDrop<'a>(Option<(&'a RpcSession, u64)>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        // In the modern era, closing the HTTP request says it.
        if let Some((session, id)) = self.0
            && (session.era.get() == Era::Legacy || matches!(session.transport, Transport::Channel(_)))
        {
            session.send_in_background(session.notify("notifications/cancelled", &json!({ "requestId": id })));
        }
    }
}

impl RpcSession {
    fn new(transport: Transport, peer: &Rc<Peer>) -> Rc<Self> {
        Rc::new(Self { transport, peer: peer.clone(), era: Cell::new(Era::Legacy), last_id: Cell::new(0) })
    }

    fn send_in_background<T: 'static>(&self, task: Task<'static, T>) {
        let ports = &self.peer.ports;
        let deadline = ports.clock.sleep(BACKGROUND_SEND_MS);
        ports.system.spawn_lasting(Box::pin(async move { _ = task.or_cancel(deadline).await }));
    }

    fn notify(&self, method: &str, params: &Value) -> Task<'static, Result<(), McpError>> {
        let text = json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string();
        match &self.transport {
            Transport::Channel(channel) => channel.notify(text),
            Transport::Http(http) => {
                let http = http.clone();
                Box::pin(async move { http.post(text, Headers::new()).await.map(drop) })
            }
        }
    }

    async fn request(&self, method: &str, params: &Params) -> Result<Payload, McpError> {
        self.last_id.update(|id| id + 1);
        let (id, mut params) = (self.last_id.get(), params.clone());
        let mut meta = Map::from_iter((method == "tools/call").then(|| ("progressToken".to_owned(), id.into())));
        if self.era.get() == Era::Modern {
            let mut capabilities = params.capabilities.to_json();
            capabilities["extensions"]["io.modelcontextprotocol/tasks"] = json!({});
            let about = [
                ("protocolVersion", MODERN_VERSION.into()),
                ("clientCapabilities", capabilities),
                ("clientInfo", implementation()),
            ];
            meta.extend(about.map(|(key, value)| (format!("io.modelcontextprotocol/{key}"), value)));
            let mirrored = [("mcp-protocol-version", MODERN_VERSION), ("mcp-method", method)];
            params.headers.extend(mirrored.map(|(name, value)| (name.to_owned(), value.to_owned())));
        } else {
            params.headers.clear();
        }
        for (name, value) in params.recipient.monitor.trace.get().into_iter().flat_map(TraceContext::fields) {
            meta.insert(name.to_owned(), value.into());
            params.headers.push((name.to_owned(), value.to_owned()));
        }
        if !meta.is_empty() {
            params = params.with("_meta", &meta);
        }
        let (clock, members) = (&*self.peer.ports.clock, json::text(&params.members));
        pace(clock, members.len()).await;
        let text = [&format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":"#), &members, "}"].concat();
        drop(members);
        pace(clock, text.len()).await;
        let mut unanswered = CancelOnDrop((method == "tools/call").then_some((self, id)));
        let answer = match &self.transport {
            Transport::Http(http) => http.request(id, text, params.headers, method, &params.recipient).await,
            Transport::Channel(channel) => channel.request(id, text, &params.recipient).await,
        };
        unanswered.0.take();
        answer
    }

    async fn ask(&self, era: Era, method: &str, params: &Params) -> Result<Value, McpError> {
        self.era.set(era);
        let result = serde_json::from_str(self.request(method, params).await?.get()).unwrap_or_default();
        self.peer.about.replace(About::read(&result));
        Ok(result)
    }

    /// The server's capabilities, if it speaks the modern era.
    async fn discover(&self) -> Result<Option<Value>, McpError> {
        let offers =
            |versions: &Value| versions.as_array().is_some_and(|all| all.iter().any(|it| it == MODERN_VERSION));
        let mut answer = self.ask(Era::Modern, "server/discover", &Params::default()).await;
        if matches!(&answer, Err(McpError::Rpc(it)) if it["code"] == UNSUPPORTED_VERSION && offers(&it["data"]["supported"]))
        {
            answer = self.ask(Era::Modern, "server/discover", &Params::default()).await;
        }
        match answer {
            Ok(result) => Ok(offers(&result["supportedVersions"]).then(|| result["capabilities"].clone())),
            Err(error) if error.is_refusal() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The legacy handshake. Gives the server's capabilities.
    async fn initialize(&self) -> Result<Value, McpError> {
        let params = Params::default().with("protocolVersion", &LEGACY_VERSIONS[0]);
        let params = params.with("capabilities", &self.peer.relay.legacy_capabilities());
        let result = self.ask(Era::Legacy, "initialize", &params.with("clientInfo", &implementation())).await?;
        let version = LEGACY_VERSIONS.iter().find(|known| result["protocolVersion"] == **known);
        let version = version
            .ok_or_else(|| McpError::Broken(format!("it speaks the unknown version {}", result["protocolVersion"])))?;
        if let Transport::Http(http) = &self.transport {
            let _ = http.version.set((*version).to_owned());
        }
        self.notify("notifications/initialized", &json!({})).await?;
        Ok(result["capabilities"].clone())
    }

    /// Probes for the modern era, and after any failure of that tries the legacy handshake.
    async fn handshake(&self, probe_ms: f64) -> Result<Value, McpError> {
        let probe_ms = probe_ms.min(patience_ms(&self.peer));
        let may_be_modern = match self.discover().or_cancel(self.peer.ports.clock.sleep(probe_ms)).await {
            Some(Ok(Some(capabilities))) => return Ok(capabilities),
            Some(Ok(None)) => false,
            Some(Err(error)) if holds_in_any_era(&error) => return Err(error),
            Some(Err(_)) | None => true,
        };
        match self.initialize().await {
            // A server that speaks only the modern era, and was slow to start or failed once.
            Err(error) if may_be_modern && error.is_refusal() => match self.discover().await {
                Ok(Some(capabilities)) => Ok(capabilities),
                // The status may be that of a server that has only SSE, which is tried next.
                Err(cause) if !matches!(error, McpError::Status(..)) => Err(cause),
                _ => Err(error),
            },
            answer => answer,
        }
    }

    /// Subscribes again whenever the stream ends, as it does behind a proxy, until the server refuses.
    async fn subscribe(&self) {
        let params = Params::default().with("notifications", &json!({ "toolsListChanged": true }));
        let mut pause_ms = FIRST_PAUSE_MS;
        while !self.request("subscriptions/listen", &params).await.is_err_and(|error| error.is_refusal())
            && matches!(self.transport, Transport::Http(_))
        {
            self.peer.ports.clock.sleep(pause_ms).await;
            pause_ms = LONGEST_PAUSE_MS.min(pause_ms * 2.0);
            // A change may have been missed meanwhile.
            self.peer.is_stale.set(true);
        }
    }

    async fn listen(&self) {
        match (&self.transport, self.era.get()) {
            (_, Era::Modern) => self.subscribe().await,
            (Transport::Http(http), Era::Legacy) => http.listen(|| ()).await,
            (Transport::Channel(_), Era::Legacy) => {}
        }
    }
}

/// How long one way of connecting may be silent before the next is tried.
fn patience_ms(peer: &Peer) -> f64 {
    f64::from(peer.limits.connect_timeout_ms) / 3.0
}

/// Whether the server wants a credential, or to be left alone for a while.
fn holds_in_any_era(error: &McpError) -> bool {
    matches!(error, McpError::Login(_) | McpError::Status(401, _) | McpError::Unsent(_))
        || matches!(error.remedy(), Remedy::SlowDown(_))
}

async fn open_stdio(command: &Command, peer: &Rc<Peer>) -> Result<(Rc<RpcSession>, Value), McpError> {
    let start = async |is_probed| {
        let session = RpcSession::new(Transport::Channel(Channel::stdio(command, peer)?), peer);
        let capabilities = if is_probed { session.handshake(PROBE_MS).await? } else { session.initialize().await? };
        Ok::<_, McpError>((session, capabilities))
    };
    let mut first = start(true).boxed_local();
    match (&mut first).or_cancel(peer.ports.clock.sleep(patience_ms(peer))).await {
        // It may have exited at a method that it did not know.
        Some(Err(error)) if !error.is_refusal() => start(false).await,
        Some(opened) => opened,
        // It may hang at one, or only be slow to start. Whichever process loses is ended.
        None => select_ok([first, start(false).boxed_local()]).await.map(|(opened, _)| opened),
    }
}

async fn open(address: &Address, peer: &Rc<Peer>) -> Result<(Rc<RpcSession>, Value), McpError> {
    let (endpoint, kind) = match address {
        Address::Command(command) => return open_stdio(command, peer).await,
        Address::Url(endpoint, kind) => (endpoint, *kind),
    };
    let mut refusal = None;
    if kind != Some(TransportKind::Sse) {
        let session = RpcSession::new(Transport::Http(Rc::new(Streamable::new(endpoint.clone(), peer.clone()))), peer);
        match session.handshake(HTTP_PROBE_MS).await {
            Err(error) if error.is_refusal() && kind.is_none() => refusal = Some(error),
            answer => return Ok((session, answer?)),
        }
    }
    let channel = Channel::sse(endpoint, peer).await.map_err(|it| refusal.filter(|_| it.is_refusal()).unwrap_or(it))?;
    let session = RpcSession::new(Transport::Channel(channel), peer);
    let capabilities = session.initialize().await?;
    Ok((session, capabilities))
}

impl Connection {
    pub async fn open(address: &Address, peer: &Rc<Peer>) -> Result<Rc<Self>, McpError> {
        let (session, capabilities) = open(address, peer).await?;
        let listens = capabilities["tools"]["listChanged"] == true && peer.ports.system.keeps_streams();
        let listening = session.clone();
        let listener = listens.then(|| Background::spawn(&peer.ports, async move { listening.listen().await }));
        Ok(Rc::new(Self { session, has_expired: Cell::new(false), listener: RefCell::new(listener) }))
    }

    pub fn era(&self) -> Era {
        self.session.era.get()
    }

    /// Opens the stream on which a legacy server sends the requests that it ties to no call. Where that can't stay
    /// open, it lasts as long as what this gives.
    pub async fn listen_for_requests(&self) -> Option<Background> {
        let (Transport::Http(http), ports) = (&self.session.transport, &self.session.peer.ports) else { return None };
        if !http.has_session() || self.listener.borrow().is_some() {
            return None;
        }
        let (http, (on_open, opened)) = (http.clone(), oneshot::channel());
        let mut listener = Some(Background::spawn(ports, async move { http.listen(|| _ = on_open.send(())).await }));
        if ports.system.keeps_streams() {
            self.listener.replace(listener.take());
        }
        opened.or_cancel(ports.clock.sleep(STREAM_OPENING_MS)).await;
        listener
    }

    pub async fn notify(&self, method: &str) -> Result<(), McpError> {
        self.session.notify(method, &json!({})).await
    }

    /// For a request whose answer nobody needs.
    pub fn request_in_background(&self, method: &'static str, params: Params) {
        let session = self.session.clone();
        self.session.send_in_background(Box::pin(async move { session.request(method, &params).await }));
    }

    pub fn is_alive(&self) -> bool {
        !self.has_expired.get() && !self.has_stream_ended()
    }

    fn has_stream_ended(&self) -> bool {
        matches!(&self.session.transport, Transport::Channel(channel) if !channel.is_open())
    }

    /// Whether later requests can use it. On Cloudflare a stream ends with the request that opened it.
    pub fn outlives_request(&self) -> bool {
        matches!(self.session.transport, Transport::Http(_)) || self.session.peer.ports.system.keeps_streams()
    }

    pub async fn request(&self, method: &str, params: &Params) -> Result<Payload, McpError> {
        let answer = match self.session.request(method, params).await {
            Err(McpError::MaybeExpired { .. }) if method != "tools/call" => Err(McpError::Expired),
            Err(error @ McpError::MaybeExpired { .. }) => Err(self.check_expiry(error).await),
            answer => answer,
        };
        self.has_expired.update(|had| had || matches!(answer, Err(McpError::Expired)));
        answer
    }

    /// A call must not be made twice. If a ping is refused just as it was, that refusal came from no tool.
    async fn check_expiry(&self, error: McpError) -> McpError {
        let peer = &self.session.peer;
        if matches!(error, McpError::MaybeExpired { can_be_proved: true, .. }) {
            let timeout = peer.ports.clock.sleep(peer.limits.connect_timeout_ms.into());
            let answer = self.session.request("ping", &Params::default()).or_cancel(timeout).await;
            // A session of the older SSE ends with its stream, and then no ping can be sent.
            if self.has_stream_ended() || answer.is_some_and(|answer| answer.is_err_and(|refusal| refusal == error)) {
                return McpError::Expired;
            }
        }
        // Listing the tools again shows whether the session is gone, and opens a new one if so.
        peer.is_stale.set(true);
        error
    }

    /// Whether the server may keep something for this connection alone, as a browser keeps its page.
    pub fn has_state(&self) -> bool {
        self.is_alive() && !matches!(&self.session.transport, Transport::Http(http) if !http.has_session())
    }

    /// As [`Self::close`], but it waits a little for the server to hear of it.
    pub async fn end(&self) {
        self.listener.take();
        if let Transport::Http(http) = &self.session.transport {
            http.end_session().or_cancel(self.session.peer.ports.clock.sleep(BACKGROUND_SEND_MS)).await;
        }
    }

    pub fn close(&self) {
        self.listener.take();
        if let Transport::Http(http) = &self.session.transport {
            let http = http.clone();
            self.session.send_in_background(Box::pin(async move { http.end_session().await }));
        }
    }
}
