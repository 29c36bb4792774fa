//! The page or program around a session: what it is told, and the questions that wait for its answer.

use crate::{AgentError, Result};
use belljar_tools::ToolSpec;
use belljar_wire::mcp::Capabilities;
use futures_channel::oneshot;
use futures_util::lock::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

#[derive(Clone, Copy, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Confirmation {
    Approve,
    /// And every later call of that tool.
    ApproveTool,
    ApproveBalanced,
    ApproveAutonomous,
    Reject,
}

#[derive(Clone, Copy, Deserialize, Eq, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Accept,
    Decline,
    Cancel,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Response {
    id: Option<String>,
    action: Action,
    #[serde(default)]
    content: Value,
}

struct Elicitation {
    answer: oneshot::Sender<(Action, Value)>,
    /// What the content of an answer must fit.
    schema: Option<Value>,
}

impl Elicitation {
    fn check(&self, content: &Value) -> Result<()> {
        let spec = ToolSpec { input_schema: self.schema.clone().map(Into::into), ..ToolSpec::default() };
        let mismatch = spec.argument_rules().and_then(|rules| rules.check(&content.to_string()).0);
        mismatch.map_or(Ok(()), |mismatch| Err(AgentError::UnfitAnswer(mismatch.to_string())))
    }
}

/// Tells the host when a question is dropped before its answer.
struct Withdrawal<'a>(&'a Host, &'a str);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        let unanswered = self.0.elicitations.borrow_mut().remove(self.1);
        unanswered.inspect(|_| self.0.emit(json!({ "type": "elicitation_withdrawn", "id": self.1 })));
    }
}

/// Is given each event as JSON.
pub type Listener = Box<dyn Fn(&str)>;

#[derive(Default)]
pub struct Host {
    listener: Option<Listener>,
    /// `confirm` names no call, so only one is asked about at a time. MCP servers' questions wait their turn too.
    pub asking: Mutex<()>,
    confirmation: RefCell<Option<oneshot::Sender<(Confirmation, String)>>>,
    elicitations: RefCell<HashMap<String, Elicitation>>,
    last_id: Cell<u32>,
}

impl Host {
    pub fn new(listener: Option<Listener>) -> Self {
        Self { listener, ..Self::default() }
    }

    pub fn emit(&self, event: Value) {
        self.listener.iter().for_each(|listener| listener(&event.to_string()));
    }

    /// Gives the verdict and the reason for it. The caller holds `asking`.
    pub async fn ask(&self, event: Value) -> (Confirmation, String) {
        let (sender, answer) = oneshot::channel();
        // The listener may answer before it returns. Without one, the sender is dropped here.
        self.confirmation.replace(Some(sender).filter(|_| self.listener.is_some()));
        self.emit(event);
        answer.await.unwrap_or_else(|_| (Confirmation::Reject, "there is no one to ask".to_owned()))
    }

    pub fn confirm(&self, verdict: Confirmation, reason: String) -> Result<()> {
        let sent = self.confirmation.take().and_then(|sender| sender.send((verdict, reason)).ok());
        sent.ok_or(AgentError::NoConfirmation)
    }

    /// What an MCP server may ask of the user.
    pub fn capabilities(&self) -> Capabilities {
        Capabilities { forms: self.listener.is_some(), urls: self.listener.is_some(), roots: false }
    }

    /// `details` are the event's members but for its type and id. With a `schema`, only content that fits it is accepted.
    pub async fn elicit(&self, mut details: Value, schema: Option<Value>) -> (Action, Value) {
        let (id, (sender, answer)) = (format!("elicitation-{}", self.last_id.get() + 1), oneshot::channel());
        self.last_id.update(|id| id + 1);
        let waiting = Some((id.clone(), Elicitation { answer: sender, schema }));
        self.elicitations.borrow_mut().extend(waiting.filter(|_| self.listener.is_some()));
        let _withdrawal = Withdrawal(self, &id);
        (details["type"], details["id"]) = (json!("elicitation"), json!(id));
        self.emit(details);
        answer.await.unwrap_or((Action::Decline, Value::Null))
    }

    /// After an answer that does not fit, the question still waits.
    pub fn respond(&self, json: &str) -> Result<()> {
        let Response { id, action, mut content } = belljar_base::json::read(json)?;
        let mut waiting = self.elicitations.borrow_mut();
        let id = id.or_else(|| waiting.keys().next().filter(|_| waiting.len() == 1).cloned()).unwrap_or_default();
        if let Some(form) = waiting.get(&id).filter(|it| it.schema.is_some() && action == Action::Accept) {
            content = if content.is_null() { json!({}) } else { content };
            form.check(&content)?;
        }
        let sent = waiting.remove(&id).and_then(|it| it.answer.send((action, content)).ok());
        sent.ok_or(AgentError::NoElicitation(id))
    }
}
