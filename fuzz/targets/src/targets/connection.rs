//! A conversation with an MCP server and its authorization server, whose responses are the input's parts, in order.
//! It ends, credentials go only to the server, and a call that the server took is not sent again.

use crate::Target;
use crate::support::{SEPARATOR, assert_json, joined};
use crate::world::World;
use belljar_base::{Clock, HostError, Limits, Process, System, Task};
use belljar_gateway::ports::Ports;
use belljar_gateway::{Gateway, ToolCall, Upstream};
use belljar_wire::fetch::{Http, HttpError, Incoming, Outgoing};
use futures_util::{FutureExt, StreamExt, future, stream};
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::net::IpAddr;
use std::rc::Rc;
use std::task::Poll;
use url::Url;

pub const TARGET: Target = Target {
    name: "connection",
    check,
    seeds,
    words: "200 202 303 307 400 401 403 404 500 location: https://other.test/ http:// mcp-session-id: data: id: retry: \
        event: \n\n \"nextCursor\":\"\", \"error\":{\"code\":-32601} \"method\":\"ping\" \"refresh_token\":\"r\", \
        \"expires_in\":0, \"listChanged\":true \"resultType\":\"input_required\" \"requestState\": insufficient_scope",
};

const ORIGIN: &str = "https://mcp.test";
const KEY_HEADER: &str = "x-key";
const TICK_MS: f64 = 250.0;
/// More than the longest pause that a response can ask for.
const MOST_MS_PER_BYTE: f64 = 100_000.0;

fn seeds() -> Vec<Vec<u8>> {
    let result = |id: u32, result: &str| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
    let ok = |body: &str| format!("200\n\n{body}");
    let events = |text: String| format!("200\ncontent-type:text/event-stream\n\n{text}");
    let discovered = ok(&result(1, r#"{"supportedVersions":["2026-07-28"],"capabilities":{}}"#));
    let initialized = r#"{"protocolVersion":"2025-11-25","capabilities":{}}"#;
    let tools = r#"{"tools":[{"name":"t","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"A"}}}}]}"#;
    let reply = r#"{"content":[{"type":"text","text":"[1]"}]}"#;
    let (listed, called) = (ok(&result(2, tools)), ok(&result(3, reply)));
    let challenge = "401\nwww-authenticate:Bearer resource_metadata=\"https://mcp.test/m\", scope=\"a\"";
    joined(&[
        &["307\nlocation:/moved", &discovered, &listed, &called],
        &[
            "400",
            &format!("200\nmcp-session-id:s\n\n{}", result(2, initialized)),
            "202",
            &ok(&result(3, tools)),
            &events("id:1\nretry:10\ndata:{\"jsonrpc\":\"2.0\",\"id\":9,\"method\":\"ping\"}\n\n".to_owned()),
            "202",
            &events(format!("data:{}\n\n", result(4, reply))),
        ],
        &[
            "405",
            "405",
            "307\nlocation:https://other.test/events",
            &events(format!(
                "event:endpoint\ndata:/post\n\ndata:{}\n\n:\n\ndata:{}\n\n:\n\n:\n\n:\n\ndata:{}\n\n",
                result(1, initialized),
                result(2, tools),
                result(3, reply)
            )),
            "202",
            "202",
            "202",
            "202",
        ],
        &[
            challenge,
            &ok(r#"{"resource":"https://mcp.test/mcp","authorization_servers":["https://auth.test"]}"#),
            &ok(r#"{"issuer":"https://auth.test","authorization_endpoint":"https://auth.test/a",
                "token_endpoint":"https://auth.test/t","registration_endpoint":"https://auth.test/r",
                "code_challenge_methods_supported":["S256"]}"#),
            &ok(r#"{"client_id":"c"}"#),
            &ok(r#"{"access_token":"a","token_type":"Bearer","refresh_token":"r","expires_in":3600}"#),
            &discovered,
            &listed,
            &called,
        ],
    ])
}

fn check(input: &[u8]) -> bool {
    thread_local! {
        static PORTS: Ports = World::new(json!({})).server.ports.for_gateway();
    }
    let Ok(text) = str::from_utf8(input) else { return false };
    let responses = RefCell::new(text.split(SEPARATOR).map(str::to_owned).collect());
    let host = Rc::new(Host { responses, ..Host::default() });
    let ports = Ports { http: host.clone(), clock: host.clone(), system: host.clone(), ..PORTS.with(Ports::clone) };
    let servers = json!({ "up": { "url": format!("{ORIGIN}/mcp"), "headers": { KEY_HEADER: "secret" } } });
    let servers = serde_json::from_value(servers).expect("the settings are valid");
    let services = [].into_iter().collect();
    let gateway = Gateway::new(servers, services, (&ports, Limits::default(), 1), &mut Vec::new());
    let mut conversation = converse(&gateway).boxed_local();
    let is_answered = loop {
        if let Some(is_answered) = (&mut conversation).now_or_never() {
            break is_answered;
        }
        host.tick();
        assert!(host.now_ms.get() < MOST_MS_PER_BYTE * (input.len() + 1) as f64, "the conversation does not end");
    };
    gateway.close();
    host.tick();
    // The tasks hold the host, which holds them.
    host.tasks.take();
    is_answered
}

/// Gives whether a call was answered.
async fn converse(gateway: &Gateway) -> bool {
    let upstream = &gateway.upstreams[0];
    gateway.refresh(|_| true).await;
    if upstream.needs_login() && log_in(upstream).await {
        upstream.mark_stale();
        gateway.refresh(|_| true).await;
    }
    let Some((name, spec)) = upstream.tools().pop() else { return false };
    let arguments = serde_json::value::to_raw_value(&json!({ "a": "é\n" })).expect("it is JSON");
    let call = ToolCall {
        asker: None,
        tool: &name,
        spec: &spec,
        arguments: &arguments.into(),
        is_raw: false,
        is_repeatable: false,
        patience_ms: 0.0,
        room: Default::default(),
        monitor: Rc::default(),
    };
    upstream.call(call, None).await.inspect(|value| assert_json(value)).is_ok()
}

async fn log_in(upstream: &Upstream) -> bool {
    let oauth = upstream.oauth().expect("a server with a URL can have a login");
    let Ok(page) = oauth.begin("https://belljar.test/back").await else { return false };
    let page = Url::parse(&page).expect("a person is sent to a URL");
    assert!(matches!(page.scheme(), "http" | "https"), "a person is sent to {page}");
    let (_, state) = page.query_pairs().filter(|(name, _)| name == "state").last().expect("a login has a state");
    oauth.finish(&format!("/back?code=c&state={state}")).await == Ok(true)
}

#[derive(Default)]
struct Host {
    /// Each is a status, lines of `name:value`, an empty line and a body.
    responses: RefCell<VecDeque<String>>,
    has_taken_call: Cell<bool>,
    tasks: RefCell<Vec<Task<'static, ()>>>,
    now_ms: Rc<Cell<f64>>,
}

impl Host {
    fn tick(&self) {
        let mut tasks = self.tasks.take();
        tasks.retain_mut(|task| task.now_or_never().is_none());
        self.tasks.borrow_mut().append(&mut tasks);
        self.now_ms.update(|now| now + TICK_MS);
    }

    /// Its body arrives an event to a tick.
    fn next_response(&self) -> Option<Incoming> {
        let text = self.responses.borrow_mut().pop_front()?;
        let (head, body) = text.split_once("\n\n").unwrap_or((&text, ""));
        let mut lines = head.lines();
        let status = lines.next()?.parse().ok()?;
        let headers = lines.filter_map(|line| line.split_once(':'));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let chunks = body.split_inclusive("\n\n").zip(0..).map(|(chunk, ticks)| {
            let chunk = chunk.as_bytes().to_vec();
            self.sleep(TICK_MS * f64::from(ticks)).map(|()| Ok(chunk))
        });
        Some(Incoming { status, headers, body: stream::iter(chunks.collect::<Vec<_>>()).then(|it| it).boxed_local() })
    }
}

impl Http for Host {
    fn send(&self, request: Outgoing) -> Task<'static, Result<Incoming, HttpError>> {
        let header = |name: &str| request.headers.iter().find(|it| it.0 == name).map(|it| it.1.as_str());
        if header(KEY_HEADER).is_some() || header("authorization").is_some_and(|it| it.starts_with("Bearer ")) {
            assert_eq!(request.url.origin().ascii_serialization(), ORIGIN, "credentials went elsewhere");
        }
        let body = String::from_utf8_lossy(request.body.as_deref().map_or(&[][..], Vec::as_slice));
        if header("content-type") == Some("application/json") {
            assert_json(&body);
        }
        let message: Value = serde_json::from_str(&body).unwrap_or_default();
        let response = self.next_response();
        // A call with `requestState` is one that the server asked to have again.
        if message["method"] == "tools/call" && message["params"].get("requestState").is_none() {
            // A request that got no response may have been taken too.
            let is_taken = response.as_ref().is_none_or(Incoming::is_success);
            assert!(!self.has_taken_call.replace(is_taken), "a call was sent again");
        }
        Box::pin(future::ready(response.ok_or_else(|| HostError("the connection broke".to_owned()).into())))
    }

    fn resolve(&self, _: &str) -> Task<'static, Result<Vec<IpAddr>, HostError>> {
        Box::pin(future::ok(Vec::new()))
    }
}

impl Clock for Host {
    fn epoch_ms(&self) -> f64 {
        self.now_ms.get()
    }

    fn steady_ms(&self) -> f64 {
        self.now_ms.get()
    }

    fn sleep(&self, ms: f64) -> Task<'static, ()> {
        let (now_ms, end_ms) = (self.now_ms.clone(), self.now_ms.get() + ms);
        Box::pin(future::poll_fn(move |_| if now_ms.get() < end_ms { Poll::Pending } else { Poll::Ready(()) }))
    }

    fn random(&self) -> [u8; 32] {
        [0; 32]
    }
}

impl System for Host {
    fn spawn(&self, task: Task<'static, ()>) {
        self.tasks.borrow_mut().push(task);
    }

    fn log(&self, _: &str) {}

    fn keeps_streams(&self) -> bool {
        true
    }

    fn is_local(&self) -> bool {
        false
    }

    fn start_process(&self, _: &str, _: &str) -> Result<Process, HostError> {
        Err(HostError("there are no processes".to_owned()))
    }

    fn read_file(&self, _: &str) -> Task<'static, Result<Vec<Vec<u8>>, HostError>> {
        Box::pin(future::err(HostError("there are no files".to_owned())))
    }
}
