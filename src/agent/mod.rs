//! An agent runtime for the docker-agent YAML format, on the same catalog, upstreams and sandbox as the server.
//!
//! A [`Session`] sees only what its options give it. Errors are sentences for a person or a model.

mod calls;
mod compaction;
mod completion;
pub mod config;
mod egress;
pub mod expand;
mod hooks;
mod host;
pub mod model;
mod permissions;
mod script;
pub mod secrets;
mod tools;
mod turn;

use crate::catalog::ToolSpec;
use crate::limits::{ChosenLimits, Limits};
use crate::options::Isolation;
use crate::ports::Ports;
use crate::server::Server;
use config::{Agent, Audit, Document, Env, Given, Problem, Source, Team};
use egress::Way;
use futures_channel::oneshot;
use futures_util::future::{Either, select};
pub use host::{Host, Listener, Verdict};
use indexmap::IndexMap;
use model::{Message, Provider, Role, Usage};
use permissions::Safety;
use serde::Deserialize;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
pub use tools::html;
use turn::Conversation;

const DOCUMENTS: usize = 1_000;
const DOCUMENT_BYTES: usize = 16 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    pub yaml: String,
    pub agent_name: Option<String>,
    pub env: Env,
    pub documents: IndexMap<String, String>,
    pub history: Vec<Message>,
    pub tool_proxy: Option<String>,
    pub tool_proxy_token: Option<String>,
    /// Where the host can look addresses up: go to public ones with no proxy.
    pub direct_egress: bool,
    #[serde(rename = "oauthRedirectURI")]
    pub oauth_redirect_uri: Option<String>,
    pub auto_approve: bool,
    /// The names of the host's own providers.
    pub providers: Vec<String>,
    /// The host's own tools, which every agent gets.
    pub tools: IndexMap<String, ToolSpec>,
    pub limits: ChosenLimits,
    pub isolation: Option<Isolation>,
}

/// Gives the provider for each of the names in the options.
pub type HostProviders = Box<dyn Fn(&str) -> Rc<dyn Provider>>;

/// Why a turn gave no answer.
pub enum Stop {
    Aborted,
    Failed(String),
}

/// What [`Session::restart`] forgets.
#[derive(Default)]
struct Memory {
    /// Tools that the user has approved for good.
    approved: HashSet<String>,
    chosen_safety: Option<Safety>,
    /// Deferred tools that have been asked for, each with its agent.
    revealed: HashSet<(String, String)>,
    /// By agent: the fallback that it uses, and until when.
    fallbacks: HashMap<String, (usize, f64)>,
}

pub struct Session {
    id: String,
    options: Options,
    team: Team,
    first_agent: Rc<Agent>,
    ports: Ports,
    sandbox: Rc<Server>,
    pub host: Host,
    host_providers: HostProviders,
    way: Way,
    /// The keys of its models.
    secrets: Vec<String>,
    stores: tools::Stores,
    conversation: Conversation,
    memory: RefCell<Memory>,
    /// Of the turn that is under way: the user's words, the tokens so far, and what is dropped to abort it.
    prompt: RefCell<String>,
    usage: Cell<Usage>,
    turn: RefCell<Option<oneshot::Sender<()>>>,
    is_busy: Cell<bool>,
    /// After a restart, until the next turn clears the conversation, which an aborted one may still hold.
    is_stale: Cell<bool>,
}

fn way_out(options: &Options, ports: &Ports, audit: &Audit) -> Way {
    if options.direct_egress && !ports.system.is_local() {
        audit.report("directEgress", "only Node can check where a name leads. Use a `toolProxy`");
    }
    match options.tool_proxy.as_deref().map(egress::proxy_url) {
        Some(Ok(url)) => Way::Proxy { url, token: options.tool_proxy_token.clone() },
        Some(Err(rule)) => {
            audit.report("toolProxy", rule);
            Way::Closed
        }
        None if options.direct_egress => Way::Guarded,
        None => Way::Closed,
    }
}

fn check_inputs(options: &Options, audit: &Audit) {
    if options.documents.len() > DOCUMENTS
        || options.documents.values().map(String::len).sum::<usize>() > DOCUMENT_BYTES
    {
        audit.report("documents", format!("there can be at most {DOCUMENTS}, with {DOCUMENT_BYTES} bytes in all"));
    }
    let mut open = Vec::new();
    for (index, message) in options.history.iter().enumerate() {
        let answered = open.iter().position(|id| Some(*id) == message.tool_call_id.as_ref());
        match (message.role, answered) {
            (Role::Tool, Some(at)) => _ = open.remove(at),
            (Role::Tool, None) => {
                audit.report(&format!("history[{index}]"), "it answers no tool call of the message before")
            }
            _ => open = message.tool_calls.iter().map(|call| &call.id).collect(),
        }
    }
}

impl Session {
    /// Nothing is contacted.
    ///
    /// # Errors
    /// Everything that keeps it from working.
    pub async fn open(
        mut options: Options,
        (ports, defaults): (Ports, Limits),
        listener: Option<Listener>,
        host_providers: HostProviders,
    ) -> Result<Rc<Self>, Vec<Problem>> {
        // Tokens stay in memory, and scripts in no history.
        let ports = Ports { store: None, records: None, ..ports };
        let sandbox = crate::options::Options { limits: std::mem::take(&mut options.limits), ..Default::default() };
        let sandbox = Server::new(sandbox, Limits { history: 0, ..defaults }, ports.clone());
        let sandbox = sandbox.map_err(|message| vec![Problem { place: "limits".to_owned(), message, line: None }])?;
        let mut document = Document::parse(&options.yaml)?;
        expand::expand_config(&mut document.value, &sandbox, &options.env, &document.audit).await;
        check_inputs(&options, &document.audit);
        let way = way_out(&options, &ports, &document.audit);
        let given = Given { env: &options.env, documents: &options.documents, providers: &options.providers };
        let team = document.team(Some(&given), options.agent_name.as_deref())?;

        let first_agent =
            team.agents.get(options.agent_name.as_deref().unwrap_or("root")).or(team.agents.values().next());
        let first_agent = first_agent.cloned().ok_or_else(Vec::new)?;
        let models = team.agents.values().flat_map(|agent| agent.all_models());
        let keys =
            models.filter_map(|model| if let Source::Http { key, .. } = &model.source { key.clone() } else { None });
        Ok(Rc::new(Self {
            id: crate::text::hex(&ports.clock.random()[..16]),
            secrets: keys.chain(options.tool_proxy_token.clone()).collect(),
            conversation: Conversation::new(first_agent.clone(), std::mem::take(&mut options.history)),
            options,
            team,
            first_agent,
            ports,
            sandbox,
            host: Host::new(listener),
            host_providers,
            way,
            stores: tools::Stores::default(),
            memory: RefCell::default(),
            prompt: RefCell::default(),
            usage: Cell::default(),
            turn: RefCell::default(),
            is_busy: Cell::new(false),
            is_stale: Cell::new(false),
        }))
    }

    pub fn welcome_message(&self) -> Option<&str> {
        self.first_agent.welcome_message.as_deref()
    }

    pub fn history(&self) -> Vec<Message> {
        if self.is_stale.get() { Vec::new() } else { self.conversation.messages.borrow().clone() }
    }

    /// Begins a turn at once, so that an abort that follows finds it. The turn gives `{ message, usage }`.
    pub fn send(self: &Rc<Self>, prompt: String) -> impl Future<Output = Result<Value, Stop>> + use<> {
        let (session, (sender, abort)) = (self.clone(), oneshot::channel());
        let is_free = self.turn.borrow().is_none() && !prompt.trim().is_empty();
        if is_free {
            self.turn.replace(Some(sender));
        }
        async move {
            if !is_free {
                let why = if prompt.trim().is_empty() {
                    "The prompt is empty."
                } else {
                    "A turn is under way. Wait for it, or abort it."
                };
                return Err(Stop::Failed(why.to_owned()));
            }
            // An aborted turn may not have wound up yet.
            while session.is_busy.replace(true) {
                session.ports.clock.sleep(0.0).await;
            }
            if session.is_stale.take() {
                session.conversation.reset(session.first_agent.clone());
                session.memory.take();
            }
            // The abort is polled first, so that nothing more is done after it.
            let ended = match select(abort, Box::pin(session.take_turn(prompt))).await {
                Either::Left(_) => None,
                Either::Right((ended, _)) => Some(ended),
            };
            session.conversation.wind_up();
            session.is_busy.set(false);
            session.turn.borrow_mut().take_if(|turn| turn.is_canceled());
            session.conclude(ended)
        }
    }

    fn conclude(&self, ended: Option<Result<turn::Answer, String>>) -> Result<Value, Stop> {
        let finish = |reason: &str| self.host.emit(json!({ "type": "finish", "reason": reason }));
        match ended {
            Some(Ok(turn::Answer { content, reason, agent })) => {
                finish(&reason);
                Ok(
                    json!({ "message": { "role": "assistant", "content": content }, "usage": self.usage.get(), "agent": agent, "reason": reason }),
                )
            }
            Some(Err(message)) => {
                let message = secrets::redact(&message, &self.secrets);
                self.host.emit(json!({ "type": "error", "message": message }));
                finish("error");
                Err(Stop::Failed(message))
            }
            None => {
                finish("aborted");
                Err(Stop::Aborted)
            }
        }
    }

    pub fn abort(&self) {
        self.turn.take();
    }

    /// Aborts at once, so that a turn that is sent next is spared. What the toolsets have stored stays.
    pub fn restart(&self) {
        self.abort();
        self.is_stale.set(true);
    }

    pub fn close(&self) {
        self.abort();
        self.sandbox.close();
        self.stores.close();
    }
}

/// A config as JSON, and its agents, if it is sound as far as can be told without a session.
///
/// # Errors
/// Every problem.
pub fn describe(yaml: &str) -> Result<Value, Vec<Problem>> {
    let document = Document::parse(yaml)?;
    let agent = |agent: &Rc<Agent>| json!({ "name": agent.name, "description": agent.description, "model": document.value["agents"][&agent.name]["model"] });
    let agents: Vec<_> = document.team(None, None)?.agents.values().map(agent).collect();
    Ok(json!({ "agents": agents, "config": document.value }))
}
