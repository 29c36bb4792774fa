//! An agent runtime for the docker-agent YAML format, on the same catalog, upstreams and sandbox as the server.
//!
//! A [`Session`] sees only what its options give it.

mod attempt;
mod calls;
mod compaction;
mod completion;
pub mod config;
mod conversation;
mod egress;
mod error;
pub mod expand;
mod hooks;
mod host;
pub mod model;
mod permissions;
mod script;
mod tools;
mod turn;

use belljar_base::{ChosenLimits, Limits};
use belljar_gateway::ports::Ports;
use belljar_runtime::{Guests, HostTools, Isolation, Runtime};
use belljar_tools::ToolSpec;
use belljar_wire::fetch::Http;
use config::{Agent, Audit, Document, Given, Problem, Source, Team};
use conversation::Conversation;
use egress::EgressMode;
pub use error::AgentError;
use error::Result;
use expand::Env;
use futures_channel::oneshot;
use futures_util::future::{Either, select};
pub use host::{Confirmation, Host, Listener};
use indexmap::{IndexMap, IndexSet};
use model::{Message, Provider, Role, Usage};
use permissions::Safety;
use serde::Deserialize;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
pub use tools::html;
use turn::TurnResult;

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
    pub notes: tools::Notes,
    pub tool_proxy: Option<String>,
    pub tool_proxy_token: Option<String>,
    /// Where the host can look addresses up: go to public ones with no proxy.
    pub direct_egress: bool,
    #[serde(rename = "oauthRedirectURI")]
    pub oauth_redirect_uri: Option<String>,
    pub auto_approve: bool,
    /// Where the host can start processes: let MCP toolsets have a `command`.
    pub allow_commands: bool,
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
struct SessionState {
    /// Tools that the user has approved for good.
    approved: HashSet<String>,
    chosen_safety: Option<Safety>,
    /// Deferred tools that have been asked for, each with its agent, the latest last.
    revealed: IndexSet<(String, String)>,
    warnings: HashSet<String>,
    /// By agent: the fallback that it uses, and until when.
    fallbacks: HashMap<String, (usize, f64)>,
}

pub struct Session {
    id: String,
    options: Options,
    team: Team,
    first_agent: Rc<Agent>,
    ports: Ports,
    runtime: Rc<Runtime>,
    pub host: Host,
    host_providers: HostProviders,
    egress_mode: EgressMode,
    /// The keys of its models.
    secrets: Vec<String>,
    stores: tools::Stores,
    conversation: Conversation,
    state: RefCell<SessionState>,
    /// Of the turn that is under way: the user's words, the tokens and cost so far, and what is dropped to abort it.
    prompt: RefCell<String>,
    usage: Cell<Usage>,
    /// `None` once a model without a known price has been called.
    cost: Cell<Option<f64>>,
    turn: RefCell<Option<oneshot::Sender<()>>>,
    is_busy: Cell<bool>,
    /// After a restart, until the next turn clears the conversation, which an aborted one may still hold.
    is_stale: Cell<bool>,
}

fn egress_mode_of(options: &Options, ports: &Ports, audit: &Audit) -> EgressMode {
    if options.direct_egress && !ports.system.is_local() {
        audit.report("directEgress", "only Node can check where a name leads. Use a `toolProxy`");
    }
    match options.tool_proxy.as_deref().map(egress::proxy_url) {
        Some(Ok(url)) => EgressMode::Proxy { url, token: options.tool_proxy_token.clone() },
        Some(Err(error)) => {
            audit.report("toolProxy", error);
            EgressMode::Closed
        }
        None if options.direct_egress => EgressMode::Guarded,
        None => EgressMode::Closed,
    }
}

fn check_inputs(options: &Options, audit: &Audit) {
    let bytes: usize = options.documents.values().map(String::len).sum();
    if options.documents.len() > DOCUMENTS || bytes > DOCUMENT_BYTES {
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
    pub async fn open(
        mut options: Options,
        (ports, defaults): (belljar_runtime::ports::Ports, Limits),
        http: Rc<dyn Http>,
        listener: Option<Listener>,
        host_providers: HostProviders,
    ) -> Result<Rc<Self>, Vec<Problem>> {
        // Scripts are in no history, and tokens stay in memory.
        let limits = options.limits.or(Limits { history: 0, ..defaults });
        let mut problems = limits.problems();
        if !problems.is_empty() {
            return Err(vec![Problem { place: "limits".to_owned(), message: problems.join("\n"), line: None }]);
        }
        let (mut no_options, guests) = (Default::default(), Guests::javascript(&ports, limits));
        let no_tools = Rc::new(HostTools::new(&mut no_options, ports.tools.clone(), &mut problems));
        let ports = belljar_runtime::ports::Ports { store: None, ..ports };
        let runtime = Runtime::new(&no_options, limits, ports.clone(), guests, no_tools);
        let ports =
            Ports { clock: ports.clock, system: ports.system, jobs: ports.jobs, http, store: None, cipher: None };
        let mut document = Document::parse(&options.yaml)?;
        document.is_local = ports.system.is_local();
        config::expand_config(&mut document.value, &runtime, &options.env, &document.audit).await;
        check_inputs(&options, &document.audit);
        let egress_mode = egress_mode_of(&options, &ports, &document.audit);
        let given = Given {
            env: &options.env,
            documents: &options.documents,
            providers: &options.providers,
            allows_commands: options.allow_commands,
        };
        let team = document.team(Some(&given), options.agent_name.as_deref())?;

        let named = team.agents.get(options.agent_name.as_deref().unwrap_or("root"));
        let first_agent = named.or(team.agents.values().next()).cloned().ok_or_else(Vec::new)?;
        let models = team.agents.values().flat_map(|agent| agent.all_models());
        let keys =
            models.filter_map(|model| if let Source::Http { key, .. } = &model.source { key.clone() } else { None });
        Ok(Rc::new(Self {
            id: ports.clock.random_id(16),
            secrets: keys.chain(options.tool_proxy_token.clone()).collect(),
            conversation: Conversation::new(first_agent.clone(), std::mem::take(&mut options.history)),
            stores: tools::Stores::new(std::mem::take(&mut options.notes)),
            options,
            team,
            first_agent,
            ports,
            runtime,
            host: Host::new(listener),
            host_providers,
            egress_mode,
            state: RefCell::default(),
            prompt: RefCell::default(),
            usage: Cell::default(),
            cost: Cell::default(),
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

    /// Its to-do lists and memories, as the JSON that the option `notes` takes.
    pub fn notes(&self) -> String {
        self.stores.notes_json()
    }

    /// Begins a turn at once, so that an abort that follows finds it. The turn gives `{ message, usage, cost }`.
    pub fn send(self: &Rc<Self>, prompt: String) -> impl Future<Output = Result<Value, Stop>> + use<> {
        let (session, (sender, abort)) = (self.clone(), oneshot::channel());
        let mut refusal = None;
        if prompt.trim().is_empty() {
            refusal = Some("The prompt is empty.");
        } else if self.turn.borrow().is_some() {
            refusal = Some("A turn is under way. Wait for it, or abort it.");
        } else {
            self.turn.replace(Some(sender));
        }
        async move {
            if let Some(why) = refusal {
                return Err(Stop::Failed(why.to_owned()));
            }
            // An aborted turn may not have wound up yet.
            while session.is_busy.replace(true) {
                session.ports.clock.sleep(0.0).await;
            }
            if session.is_stale.take() {
                session.conversation.reset(session.first_agent.clone());
                session.state.take();
            }
            // The abort is polled first, so that nothing more is done after it.
            let ended = match select(abort, Box::pin(session.take_turn(prompt))).await {
                Either::Left(_) => None,
                Either::Right((ended, _)) => Some(ended),
            };
            session.conversation.answer_open_calls();
            session.is_busy.set(false);
            session.turn.borrow_mut().take_if(|turn| turn.is_canceled());
            session.conclude(ended)
        }
    }

    fn conclude(&self, ended: Option<Result<TurnResult>>) -> Result<Value, Stop> {
        let finish = |reason: &str| self.host.emit(json!({ "type": "finish", "reason": reason }));
        match ended {
            Some(Ok(TurnResult { content, reason, agent })) => {
                finish(&reason);
                let message = json!({ "role": "assistant", "content": content });
                let (usage, cost) = (self.usage.get(), self.cost.get());
                Ok(json!({ "message": message, "usage": usage, "cost": cost, "agent": agent, "reason": reason }))
            }
            Some(Err(message)) => {
                let message = belljar_gateway::known_tokens::redact(&message.to_string(), &self.secrets);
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

    fn warn_once(&self, message: String) {
        let is_new = self.state.borrow_mut().warnings.insert(message.clone());
        if is_new {
            self.host.emit(json!({ "type": "warning", "message": message }));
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
        self.runtime.close();
        self.stores.close();
    }
}

/// A config as JSON, and its agents, if it is sound as far as can be told without a session. `is_local` says
/// whether the host can start processes.
pub fn describe(yaml: &str, is_local: bool) -> Result<Value, Vec<Problem>> {
    let mut document = Document::parse(yaml)?;
    document.is_local = is_local;
    let agent = |agent: &Rc<Agent>| json!({ "name": agent.name, "description": agent.description, "model": document.value["agents"][&agent.name]["model"] });
    let agents: Vec<_> = document.team(None, None)?.agents.values().map(agent).collect();
    Ok(json!({ "agents": agents, "config": document.value }))
}
