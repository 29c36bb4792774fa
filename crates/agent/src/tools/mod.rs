//! An agent's tools: which it has now, what the model is shown of them, and what each does.

pub mod code_mode;
pub mod html;
mod http;
mod notes;
pub mod output;
mod questions;
mod rag;
mod remote;
mod team;

use crate::config::{Agent, Kind, Model, Team, Toolset};
use crate::egress::{EgressMode, ToolsetHttp};
use crate::model::ToolDefinition;
use crate::{AgentError, Result, Session};
use belljar_base::text::some_of;
use belljar_base::{Code, Failure, OrCancel};
use belljar_gateway::Gateway;
use belljar_runtime::Budget;
use belljar_tools::ToolSpec;
use belljar_tools::catalog::{Annotations, ArgumentRules};
use belljar_wire::fetch::Http;
pub use notes::Notes;
pub use output::Output;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// What every provider allows in a tool's name.
const NAME_CHARS: usize = 64;

/// What toolsets keep: shared within a team, and never between sessions.
#[derive(Default)]
pub struct Stores {
    notes: RefCell<Notes>,
    /// These two by their toolset's identity.
    gateways: RefCell<HashMap<String, Rc<Gateway>>>,
    indexes: RefCell<HashMap<String, Rc<Vec<rag::Index>>>>,
    /// So that queries that are made together pay for one index.
    indexing: futures_util::lock::Mutex<()>,
}

impl Stores {
    pub fn new(notes: Notes) -> Self {
        Self { notes: notes.into(), ..Self::default() }
    }

    pub fn notes_json(&self) -> String {
        belljar_base::json::text(&*self.notes.borrow())
    }

    pub fn close(&self) {
        self.gateways.take().values().for_each(|gateway| gateway.close());
        self.notes.take();
        self.indexes.take();
    }
}

#[derive(Clone)]
pub enum Work {
    /// Its toolset knows it by its own name.
    Toolset(Rc<Toolset>),
    Host,
    Script,
    Team(team::TeamTool),
}

pub struct Tool {
    /// As the model knows it.
    pub name: String,
    pub own_name: String,
    pub spec: Rc<ToolSpec>,
    pub work: Work,
}

/// `arguments` are names, with `?` if they may be left out, and their schemas.
fn spec(description: &str, read_only: bool, arguments: &[(&str, Value)]) -> ToolSpec {
    let properties: Map<_, _> =
        arguments.iter().map(|(name, schema)| (name.trim_end_matches('?').to_owned(), schema.clone())).collect();
    let required: Vec<_> = arguments.iter().map(|it| it.0).filter(|name| !name.ends_with('?')).collect();
    ToolSpec {
        description: description.to_owned(),
        input_schema: Some(json!({ "type": "object", "properties": properties, "required": required }).into()),
        annotations: Annotations { read_only_hint: Some(read_only), destructive_hint: None },
        ..ToolSpec::default()
    }
}

fn string() -> Value {
    json!({ "type": "string" })
}

impl Tool {
    fn own(name: &str, spec: ToolSpec, work: Work) -> Rc<Self> {
        Rc::new(Self { name: name.to_owned(), own_name: name.to_owned(), spec: Rc::new(spec), work })
    }

    fn toolset(&self) -> Option<&Toolset> {
        if let Work::Toolset(toolset) = &self.work { Some(toolset) } else { None }
    }

    pub fn is_read_only(&self) -> bool {
        self.spec.annotations.is_read_only()
    }

    pub fn asks_user(&self) -> bool {
        self.toolset().is_some_and(|toolset| matches!(toolset.kind, Kind::UserPrompt))
    }

    pub fn wants_toon(&self) -> bool {
        self.toolset().is_some_and(|toolset| toolset.toon.iter().any(|pattern| pattern.is_match(&self.name)))
    }

    pub fn check(&self, arguments: &str) -> Result<(), Failure> {
        // These arguments are sent as they are.
        let rules = self.spec.argument_rules().map(|rules| ArgumentRules { omits_nulls: false, ..rules });
        let checked = rules.and_then(|rules| rules.check(arguments).0).map_or(Ok(()), Err);
        checked.map_err(|problem| Failure::invalid_arguments(format!("Invalid arguments for {}: {problem}", self.name)))
    }
}

/// An agent's tools for one call of its model.
pub struct Toolbox {
    pub agent: Rc<Agent>,
    /// Those that the model calls itself, those that its scripts do, and those that it has yet to ask for.
    direct: Vec<Rc<Tool>>,
    pub scripted: Vec<Rc<Tool>>,
    hidden: Vec<Rc<Tool>>,
}

impl Toolbox {
    pub fn definitions(&self) -> Vec<ToolDefinition> {
        let definition = |tool: &Rc<Tool>| {
            let object = |value: Option<Value>| value.filter(Value::is_object).unwrap_or_else(|| json!({}));
            let mut parameters = object(tool.spec.input_schema.as_ref().map(|schema| schema.read().into_owned()));
            parameters["type"] = json!("object");
            parameters["properties"] = object(Some(parameters["properties"].take()));
            ToolDefinition { name: tool.name.clone(), description: tool.spec.description.clone(), parameters }
        };
        self.direct.iter().map(definition).collect()
    }

    pub fn offered(&self, name: &str) -> Result<Rc<Tool>, Failure> {
        let find = |tools: &[Rc<Tool>]| tools.iter().find(|tool| tool.name == name).cloned();
        find(&self.direct).ok_or_else(|| {
            let names: Vec<_> = self.direct.iter().map(|tool| tool.name.clone()).collect();
            let message = match (find(&self.scripted), find(&self.hidden)) {
                (Some(_), _) => format!("Call {name} from a script, with {}.", code_mode::NAME),
                (_, Some(_)) => format!("Call add_tool with the name {name} first."),
                _ => format!("There is no tool named {name:?}. There are: {}", some_of(&names, 50, ", ")),
            };
            Failure::new(Code::UnknownTool, message)
        })
    }
}

/// What the system prompt says of an agent's toolsets and team.
pub fn instructions(agent: &Agent, team: &Team) -> Vec<String> {
    let own = |toolset: &Rc<Toolset>| match &toolset.kind {
        Kind::Rag(rag) => toolset.instruction.clone().or_else(|| rag.instruction.clone()),
        _ => toolset.instruction.as_ref().map(|text| text.replace("{ORIGINAL_INSTRUCTIONS}", "")),
    };
    agent.toolsets.iter().filter_map(own).chain(team::instructions(agent, team)).collect()
}

impl Session {
    fn http_for(&self, toolset: &Toolset) -> Rc<dyn Http> {
        let (allowed, blocked) = match &toolset.kind {
            Kind::Fetch { allowed, blocked } => (allowed.clone(), blocked.clone()),
            _ => Default::default(),
        };
        let egress_mode = if toolset.allows_private { EgressMode::Direct } else { self.egress_mode.clone() };
        Rc::new(ToolsetHttp { http: self.ports.http.clone(), egress_mode, allowed, blocked })
    }

    async fn listing(&self, toolset: &Toolset) -> Result<Vec<(String, Rc<ToolSpec>)>> {
        let specs = match &toolset.kind {
            Kind::Mcp(..) | Kind::OpenApi { .. } => return self.list_remote(toolset).await,
            Kind::Api(api) => vec![(api.name.as_str(), api.spec.clone())],
            Kind::Fetch { .. } => vec![("fetch", http::fetch_spec())],
            Kind::Rag(rag) => vec![(rag.name.as_str(), spec(&rag.description, true, &[("query", string())]))],
            kind => notes::specs(kind),
        };
        Ok(specs.into_iter().map(|(name, spec)| (name.to_owned(), Rc::new(spec))).collect())
    }

    /// Fails if a toolset can't list its tools: an agent never works with some of them missing.
    pub(super) async fn toolbox(&self, agent: &Rc<Agent>) -> Result<Toolbox> {
        let mut toolbox =
            Toolbox { agent: agent.clone(), direct: team::tools(agent), scripted: Vec::new(), hidden: Vec::new() };
        let mut found: Vec<_> =
            self.options.tools.iter().map(|(name, spec)| (name.clone(), Rc::new(spec.clone()), Work::Host)).collect();
        let listings = futures_util::future::join_all(agent.toolsets.iter().map(|toolset| self.listing(toolset))).await;
        for (toolset, listing) in agent.toolsets.iter().zip(listings) {
            let listing = listing.map_err(|problem| AgentError::InToolset(toolset.place.clone(), Box::new(problem)))?;
            found.extend(listing.into_iter().map(|(name, spec)| (name, spec, Work::Toolset(toolset.clone()))));
        }
        let mut taken: HashSet<_> = team::NAMES.into_iter().chain([code_mode::NAME]).map(str::to_owned).collect();
        for (own_name, spec, work) in found {
            let toolset = if let Work::Toolset(toolset) = &work { Some(&**toolset) } else { None };
            let full_name = match toolset.map(|it| &it.kind) {
                Some(Kind::Mcp(_, Some(prefix))) => format!("{prefix}_{own_name}"),
                _ => own_name.clone(),
            };
            let mut name = full_name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            name.truncate(NAME_CHARS);
            let is_in = |names: &[String]| names.is_empty() || names.contains(&own_name) || names.contains(&name);
            let is_read_only = agent.read_only || toolset.is_some_and(|it| it.read_only);
            if toolset.is_some_and(|it| !is_in(&it.only)) || (is_read_only && !spec.annotations.is_read_only()) {
                continue;
            }
            let is_deferred = toolset.is_some_and(|it| it.deferred.as_deref().is_some_and(is_in));
            // Another name would slip past the permissions that are written for this one.
            if !taken.insert(name.clone()) {
                let place = toolset.map_or("tools", |it| &it.place);
                return Err(AgentError::NameClash { place: place.to_owned(), agent: agent.name.clone(), name });
            }
            let is_hidden = is_deferred && !self.state.borrow().revealed.contains(&(agent.name.clone(), name.clone()));
            let is_scripted = agent.code_mode && !toolset.is_some_and(|it| matches!(it.kind, Kind::Todo { .. }));
            let list = match (is_hidden, is_scripted) {
                (true, _) => &mut toolbox.hidden,
                (_, true) => &mut toolbox.scripted,
                _ => &mut toolbox.direct,
            };
            list.push(Rc::new(Tool { name, own_name, spec, work }));
        }
        if agent.code_mode {
            toolbox.direct.insert(0, code_mode::tool(&toolbox.scripted));
        }
        let most = agent.models.iter().filter_map(Model::most_tools).min().unwrap_or(usize::MAX);
        if toolbox.direct.len() > most || agent.toolsets.iter().any(|toolset| toolset.deferred.is_some()) {
            toolbox.direct.extend(team::deferral_tools());
            self.defer_excess(&mut toolbox, most);
        }
        Ok(toolbox)
    }

    /// Hides the last tools, and then those that the model asked for longest ago, until `most` are left.
    fn defer_excess(&self, toolbox: &mut Toolbox, most: usize) {
        let (agent, excess) = (&toolbox.agent.name, toolbox.direct.len().saturating_sub(most));
        let is_deferrable = |tool: &&Rc<Tool>| matches!(tool.work, Work::Toolset(_) | Work::Host);
        let mut names: Vec<_> = toolbox.direct.iter().rev().filter(is_deferrable).map(|it| it.name.clone()).collect();
        names.sort_by_cached_key(|name| self.state.borrow().revealed.get_index_of(&(agent.clone(), name.clone())));
        let names: HashSet<_> = names.into_iter().take(excess).collect();
        toolbox.hidden.extend(toolbox.direct.extract_if(.., |tool| names.contains(&tool.name)));
        if excess > 0 {
            self.warn_once(format!(
                "{agent} has more tools than the {most} that its model takes, so it must find the last ones with search_tool. \
                 To choose which, use `tools`, `defer` or `code_mode_tools`."
            ));
        }
    }

    /// Makes a call that has been permitted. `arguments` is `json` as it was permitted. `script` is the budget of the
    /// script that makes it, if one does.
    pub(super) async fn perform(
        &self,
        agent: &Agent,
        tool: &Tool,
        (json, arguments): (&str, &Value),
        script: Option<&Budget>,
    ) -> Result<Output> {
        let raw = RawValue::from_string(json.trim().to_owned())?;
        let Some(toolset) = tool.toolset() else {
            let approved = tool.spec.review.map(|_| belljar_base::json::raw(arguments));
            let (name, arguments, approved, run) = (&*tool.own_name, &*raw, approved.as_deref(), Default::default());
            let call = belljar_runtime::ports::HostCall { name, arguments, catch_all: None, approved, run };
            let reply = self.runtime.ports.tools.call(call, Default::default()).await;
            let json = reply.map_err(|failure| AgentError::Reported(failure.message.clone()))?;
            // A script may have a use for the data of the host's images.
            return Ok(if script.is_some() { Output::of_json(json) } else { Output::lifting_images(&json) });
        };
        let text = match &toolset.kind {
            Kind::Mcp(..) | Kind::OpenApi { .. } => {
                return self.call_remote(toolset, tool, &raw.into(), script).await;
            }
            Kind::Api(api) => self.in_time(toolset, self.call_api(toolset, api, json, arguments)).await,
            Kind::Fetch { .. } => self.in_time(toolset, self.fetch(toolset, arguments)).await,
            Kind::Rag(rag) => self.retrieve(agent, toolset, rag, arguments["query"].as_str().unwrap_or_default()).await,
            Kind::UserPrompt => Ok(notes::ask_user(&self.host, arguments).await),
            Kind::Todo { is_shared: false } => {
                self.stores.notes.borrow_mut().apply(&tool.own_name, arguments, &agent.name)
            }
            _ => self.stores.notes.borrow_mut().apply(&tool.own_name, arguments, ""),
        };
        text.map(Output::from)
    }

    async fn in_time<T>(&self, toolset: &Toolset, work: impl Future<Output = Result<T>>) -> Result<T> {
        let late = || Err(AgentError::Timeout(toolset.timeout_ms / 1000.0));
        work.or_cancel(self.ports.clock.sleep(toolset.timeout_ms)).await.unwrap_or_else(late)
    }
}
