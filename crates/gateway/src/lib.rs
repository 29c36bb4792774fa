//! Where tools come from: MCP servers and OpenAPI services. A broken one costs only its own tools.

mod backoff;
pub mod caller;
pub mod cipher;
mod command;
pub mod config;
pub mod egress;
mod endpoint;
mod features;
mod filter;
pub mod known_tokens;
mod mcp;
pub mod oauth;
pub mod openapi;
mod percent;
mod personal;
pub mod ports;
pub mod questions;
pub mod redaction;
mod rejection;
mod reload;
mod retry;
mod secrecy;
mod service;
mod settings;
mod source;

use crate::ports::Ports;
use backoff::{Backoff, WAIT_MS};
use belljar_base::text::{abridge, some_of};
use belljar_base::{CallQueue, Clock, Code, Failure, Limits, OrCancel, Permit, Task};
use belljar_tools::ToolSpec;
use caller::PerCaller;
use config::SkippedEntries;
use filter::ToolFilter;
use futures_util::FutureExt;
use futures_util::future::{AbortHandle, abortable, join_all};
use indexmap::IndexMap;
pub use mcp::{LIST_RESOURCES, List, Params as McpParams, READ_RESOURCE};
pub use mcp::{ParamHeaders, ReadPage, ReadServerMessage, ReadTask, reply as mcp_reply};
use retry::Sender;
pub use service::{is_document_path, is_document_url};
use settings::CallSettings;
pub use settings::{McpServer, OpenApiService, SettingsError, TransportKind, check_headers, parse_url};
pub use source::ToolCall;
use source::{ListError, Source};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Enough for the end of a child's standard error.
const PROBLEM_CHARS: usize = 600;

/// A task that runs by itself until this is dropped.
struct Background(AbortHandle);

impl Background {
    fn new(task: impl Future<Output = ()> + 'static) -> (Self, Task<'static, ()>) {
        let (task, handle) = abortable(task);
        (Self(handle), Box::pin(task.map(drop)))
    }

    fn spawn(ports: &Ports, task: impl Future<Output = ()> + 'static) -> Self {
        let (background, task) = Self::new(task);
        ports.system.spawn(task);
        background
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Greater than any before it, so the greatest among a gateway's listings changes whenever one of them does.
fn next_version() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

struct Listing {
    version: u64,
    tools: Vec<(String, Rc<ToolSpec>)>,
    /// The names of those that the filter keeps out.
    switched_off: Vec<String>,
    problem: Option<ListError>,
    backoff: Backoff,
    /// When the last attempt ended.
    at_ms: Option<f64>,
    /// The attempt that is under way, and when it began.
    loading: Option<(Background, f64)>,
}

impl Default for Listing {
    fn default() -> Self {
        let (tools, switched_off, problem, backoff, at_ms, loading) = Default::default();
        Self { version: next_version(), tools, switched_off, problem, backoff, at_ms, loading }
    }
}

pub struct Upstream {
    pub name: String,
    /// A hash of its settings.
    pub identity: String,
    pub queue: Rc<CallQueue>,
    source: Box<dyn Source>,
    filter: ToolFilter,
    connect_timeout_ms: u32,
    clock: Rc<dyn Clock>,
    listing: Rc<RefCell<Listing>>,
    /// Set when the server says that its tools have changed.
    is_stale: Rc<Cell<bool>>,
    /// If each caller reaches it as themselves.
    copies: Rc<PerCaller<Upstream>>,
    /// Set in the copy of a caller who has a login of their own.
    login: Option<personal::CallerLogin>,
    /// How many gateways have it. After a reload there are several.
    gateways: Cell<u32>,
}

impl Upstream {
    /// By the names that the upstream knows them by.
    pub fn tools(&self) -> Vec<(String, Rc<ToolSpec>)> {
        self.listing.borrow().tools.clone()
    }

    /// Why it has no tools, or may lack some.
    pub fn problem(&self) -> Option<String> {
        let listing = self.listing.borrow();
        let problem = listing.problem.as_ref().map(|problem| match &self.login {
            Some(login) if problem.needs_login => login.advice(),
            None if problem.needs_login && self.logs_in_per_caller() => {
                format!("each caller logs in to it as themselves. For the operator's own use, {problem}")
            }
            _ => abridge(&problem.to_string(), PROBLEM_CHARS),
        });
        problem.or_else(|| listing.at_ms.is_none().then(|| "it is still starting".to_owned()))
    }

    /// What is left out of what it offers, as sentences for the operator.
    pub fn warnings(&self) -> Vec<String> {
        self.source.warnings().iter().map(|warning| format!("{}: {warning}", self.name)).collect()
    }

    pub fn needs_login(&self) -> bool {
        self.listing.borrow().problem.as_ref().is_some_and(|problem| problem.needs_login)
            || self.login.as_ref().is_some_and(personal::CallerLogin::is_needed)
    }

    pub fn oauth(&self) -> Option<&oauth::OAuth> {
        self.source.oauth()
    }

    /// Whether it may keep something for this process alone.
    pub fn has_state(&self) -> bool {
        self.source.has_state()
    }

    pub fn mark_stale(&self) {
        self.is_stale.set(true);
    }

    /// The tool's value as JSON. A call that comes without a permit from the queue waits for one.
    pub async fn call(&self, call: ToolCall<'_>, permit: Option<Permit>) -> Result<String, Failure> {
        if !call.arguments.get().starts_with('{') {
            return Err(Failure::invalid_arguments("A tool's argument must be one object."));
        }
        self.as_caller(async || self.sender().call(call, permit).await).await
    }

    /// Ends its connections, its callers' too.
    fn close(&self) {
        self.listing.borrow_mut().loading = None;
        self.source.disconnect();
        self.copies.close_all();
    }

    fn sender(&self) -> Sender<'_> {
        Sender { source: &*self.source, queue: &self.queue, clock: &*self.clock }
    }

    fn is_due(&self, now: f64, is_named: bool) -> bool {
        let (listing, timeout_ms) = (self.listing.borrow(), f64::from(self.connect_timeout_ms));
        // An attempt can outlast its time only if the host dropped the request that began it.
        if let Some((_, since)) = listing.loading {
            return now - since > timeout_ms + WAIT_MS;
        }
        let interval = listing.backoff.pause_ms(is_named).unwrap_or_else(|| self.source.relist_ms());
        self.is_stale.get() || listing.at_ms.is_none_or(|at| now - at >= interval)
    }

    fn is_worth_waiting_for(&self, now: f64, is_named: bool) -> bool {
        let listing = self.listing.borrow();
        let wait_ms = listing.backoff.wait_ms(is_named, self.connect_timeout_ms.into());
        listing.loading.as_ref().is_some_and(|(_, since)| now - since < wait_ms)
    }
}

#[derive(Clone)]
pub struct Gateway {
    pub upstreams: Vec<Rc<Upstream>>,
    relay: Rc<mcp::Relay>,
    ports: Ports,
    skipped: SkippedEntries,
    is_closed: Rc<Cell<bool>>,
}

impl Gateway {
    /// Starts nothing. Adds a sentence to `problems` for each entry that is wrong, or that this host can't serve.
    /// `calls_per_run` is how many calls one run may have out at an upstream that has no `maxConcurrent`.
    pub fn new(
        servers: IndexMap<String, McpServer>,
        services: IndexMap<String, OpenApiService>,
        settings: (&Ports, Limits, u32),
        problems: &mut Vec<String>,
    ) -> Self {
        Self::with_relay(Rc::default(), servers, services, settings, problems)
    }

    fn with_relay(
        relay: Rc<mcp::Relay>,
        servers: IndexMap<String, McpServer>,
        services: IndexMap<String, OpenApiService>,
        (ports, limits, calls_per_run): (&Ports, Limits, u32),
        problems: &mut Vec<String>,
    ) -> Self {
        let mut upstreams: Vec<Rc<Upstream>> = Vec::new();
        let mut add = |key: &str,
                       name: String,
                       (identity, calls): (_, CallSettings),
                       is_stale,
                       source: Result<_, SettingsError>| match source {
            _ if name.is_empty() || upstreams.iter().any(|known| known.name == name) => {
                problems.push(format!("{key}: the name {name:?} is empty or taken"));
            }
            Ok(source) => {
                let queue_limits = calls.queue_limits(&limits, calls_per_run, ports.system.keeps_streams());
                let (queue, clock) = (CallQueue::new(queue_limits, ports.clock.clone()), ports.clock.clone());
                let (connect_timeout_ms, filter) = (calls.limits(limits).connect_timeout_ms, calls.filter);
                let (listing, copies, login) = (Rc::default(), PerCaller::new(ports, Upstream::forget_session), None);
                let upstream = Upstream {
                    name,
                    identity,
                    queue,
                    source,
                    filter,
                    connect_timeout_ms,
                    clock,
                    listing,
                    is_stale,
                    copies,
                    login,
                    gateways: Cell::new(1),
                };
                upstreams.push(Rc::new(upstream));
            }
            Err(problem) => problems.push(format!("{key}.{name}: {problem}")),
        };
        for (name, server) in servers {
            let (common, is_stale) = ((server.identity(), server.call_settings()), Rc::new(Cell::new(false)));
            let limits = common.1.limits(limits);
            let peer = mcp::Peer::new(name.clone(), is_stale.clone(), ports.clone(), limits, relay.clone());
            add("mcpServers", name, common, is_stale, mcp::Client::new(server, peer).map(|it| Box::new(it) as _));
        }
        for (name, settings) in services {
            let common = (settings.identity(), settings.call_settings());
            let service = service::Service::new(settings, ports.clone(), limits);
            add("openapi", name, common, Rc::default(), service.map(|it| Box::new(it) as _));
        }
        let skipped = SkippedEntries::default();
        Self { upstreams, relay, ports: ports.clone(), skipped, is_closed: Rc::default() }
    }

    pub fn with_skipped(self, skipped: SkippedEntries) -> Self {
        Self { skipped, ..self }
    }

    /// From each upstream that is not working, or whose entry is invalid, to the reason.
    pub fn outages(&self) -> IndexMap<String, String> {
        let left_out = |why| abridge(&format!("its entry in the config is left out: {why}"), PROBLEM_CHARS);
        let invalid = self.skipped.invalid.iter().map(|(name, why)| (name.clone(), left_out(why)));
        self.upstreams.iter().filter_map(|it| Some((it.name.clone(), it.problem()?))).chain(invalid).collect()
    }

    /// Each disabled server, and each server with a tool that its entry keeps out.
    pub fn switched_off(&self) -> Vec<(String, Option<String>)> {
        let mut all: Vec<_> = self.skipped.disabled.iter().map(|name| (name.clone(), None)).collect();
        for upstream in &self.upstreams {
            let tools = &upstream.listing.borrow().switched_off;
            all.extend(tools.iter().map(|tool| (upstream.name.clone(), Some(tool.clone()))));
        }
        all
    }

    /// The memory that its documents take.
    pub fn held_bytes(&self) -> usize {
        self.upstreams.iter().map(|upstream| upstream.source.held_bytes()).sum()
    }

    /// Goes up whenever a listing ends.
    pub fn version(&self) -> u64 {
        self.upstreams.iter().map(|upstream| upstream.listing.borrow().version).max().unwrap_or_default()
    }

    /// Lists the tools of each upstream that is due. One that `is_named` is waited for longer.
    pub async fn refresh(&self, is_named: impl Fn(&str) -> bool) {
        let (clock, with_logins) = (&self.ports.clock, self.upstreams.iter().filter(|it| it.login.is_some()));
        // If the store fails, what was known stays, and a call says why.
        join_all(with_logins.clone().map(|upstream| upstream.sync_login())).await;
        let upstreams: Vec<_> = self.upstreams.iter().map(|it| (it, is_named(&it.name))).collect();
        for (upstream, is_named) in &upstreams {
            if !self.is_closed.get() && upstream.is_due(clock.steady_ms(), *is_named) {
                self.load(upstream);
            }
        }
        let is_awaited = |(it, is_named): &(&Rc<Upstream>, _)| it.is_worth_waiting_for(clock.steady_ms(), *is_named);
        clock.wait_until(|| !upstreams.iter().any(is_awaited)).await;
        join_all(with_logins.map(|upstream| upstream.update_link())).await;
    }

    fn load(&self, upstream: &Rc<Upstream>) {
        let (this, clock) = (upstream.clone(), self.ports.clock.clone());
        let (timeout_ms, began) = (upstream.connect_timeout_ms, clock.steady_ms());
        let (ports, system) = (self.ports.clone(), self.ports.system.clone());
        upstream.is_stale.set(false);
        let (loading, task) = Background::new(async move {
            let sender = this.sender();
            let listed = sender.list(began + f64::from(timeout_ms)).or_cancel(clock.sleep(timeout_ms.into())).await;
            // The client's own timer for connecting may be the first to go off.
            let has_hung = listed.is_none() || clock.steady_ms() - began >= timeout_ms.into();
            let listed =
                listed.unwrap_or_else(|| Err(ListError::new(connect_timeout(timeout_ms) + &this.source.last_words())));
            if let Err(error) = oauth::encrypt_stored(&ports).await {
                system.log(&format!("plain copies of logins may be left in the store: {error}"));
            }
            let mut listing = this.listing.borrow_mut();
            // After a failure the tools that were known stay, and each call tries to reach the server.
            match listed {
                Ok(tools) => {
                    let unknown = this.filter.unknown_names(tools.iter().map(|(name, _)| name));
                    if !unknown.is_empty() && listing.tools.is_empty() && listing.switched_off.is_empty() {
                        let names = some_of(&unknown, 10, ", ");
                        system.log(&format!(
                            "[{}] its tool filter names tools that it does not have: {names}",
                            this.name
                        ));
                    }
                    let (tools, others): (Vec<_>, _) = tools.into_iter().partition(|it| this.filter.admits(&it.0));
                    listing.switched_off = others.into_iter().map(|(name, _)| name).collect();
                    listing.tools = tools.into_iter().map(|(name, spec)| (name, Rc::new(spec))).collect();
                    (listing.problem, listing.backoff) = Default::default();
                }
                Err(error) => {
                    (listing.problem, listing.backoff) = (Some(error), listing.backoff.after_failure(has_hung))
                }
            }
            (listing.at_ms, listing.loading) = (Some(clock.steady_ms()), None);
            listing.version = next_version();
        });
        // Later requests count on it, also when the one that began it has been answered.
        self.ports.system.spawn_lasting(task);
        upstream.listing.borrow_mut().loading = Some((loading, began));
    }

    /// Ends every connection and child process.
    pub fn close(&self) {
        self.is_closed.set(true);
        self.upstreams.iter().for_each(|upstream| upstream.close());
    }
}

fn connect_timeout(ms: u32) -> String {
    format!("it did not answer within connectTimeoutMs ({ms})")
}

fn tool_error(message: impl std::fmt::Display) -> Failure {
    Failure::new(Code::ToolError, message)
}
