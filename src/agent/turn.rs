//! One turn: the model answers, its calls are made, and so on until it has nothing more to call.

use super::config::{Agent, Event};
use super::model::{Message, Role, Usage};
use super::{Session, hooks};
use crate::ports::Task;
use futures_util::FutureExt;
use serde_json::json;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// How deep tasks may be passed down, and how often one turn may be handed on.
const DELEGATION_DEPTH: u32 = 10;
const HANDOFFS: u32 = 50;

const CUT_OFF: &str = "Your message was cut off, so none of its calls was made.";

/// Messages, and the agent that has them.
pub struct Conversation {
    pub agent: RefCell<Rc<Agent>>,
    pub messages: RefCell<Vec<Message>>,
    /// What hooks added to the turn's prompt, for as long as it lasts.
    context: RefCell<Vec<String>>,
    /// The real size of the last request, over what was estimated for it.
    pub token_scale: Cell<f64>,
    pub depth: u32,
    handoffs: Cell<u32>,
}

pub struct Answer {
    pub content: String,
    pub reason: String,
    pub agent: String,
}

pub fn user(content: String) -> Message {
    Message { content, ..Message::default() }
}

pub fn result(id: &str, content: String, is_error: bool) -> Message {
    Message { role: Role::Tool, content, tool_call_id: Some(id.to_owned()), is_error, ..Message::default() }
}

impl Conversation {
    pub fn new(agent: Rc<Agent>, messages: Vec<Message>) -> Self {
        let this = Self {
            agent: agent.into(),
            messages: messages.into(),
            context: RefCell::default(),
            token_scale: Cell::new(1.0),
            depth: 0,
            handoffs: Cell::new(0),
        };
        this.wind_up();
        this
    }

    pub fn reset(&self, agent: Rc<Agent>) {
        self.agent.replace(agent);
        self.messages.take();
        self.token_scale.set(1.0);
    }

    /// Answers the calls that a turn has left open: no provider takes a history with those.
    pub fn wind_up(&self) {
        const UNFINISHED: &str = "The turn ended before this call answered. It may or may not have had its effect.";
        let (mut whole, mut open) = (Vec::new(), Vec::<String>::new());
        for message in self.messages.take().into_iter().map(Some).chain([None]) {
            match &message {
                Some(Message { role: Role::Tool, tool_call_id, .. }) => {
                    open.retain(|id| Some(id) != tool_call_id.as_ref())
                }
                _ => whole.extend(open.drain(..).map(|id| result(&id, UNFINISHED.to_owned(), true))),
            }
            open.extend(message.iter().flat_map(|message| &message.tool_calls).map(|call| call.id.clone()));
            whole.extend(message);
        }
        self.messages.replace(whole);
    }
}

impl Session {
    pub(super) async fn take_turn(self: &Rc<Self>, prompt: String) -> Result<Answer, String> {
        let conversation = &self.conversation;
        self.prompt.replace(prompt.clone());
        self.usage.set(Usage::default());
        conversation.handoffs.set(0);
        let agent = conversation.agent.borrow().clone();
        conversation.context.replace(self.context(&agent, Event::Prompt, None)?);
        let message = user(prompt);
        // A prompt that is sent again after a failure is not said twice.
        conversation.messages.borrow_mut().pop_if(|last| *last == message);
        conversation.messages.borrow_mut().push(message);
        self.converse(conversation).await
    }

    /// Gives another agent a task, in a conversation of its own.
    pub(super) fn delegate<'a>(
        self: &'a Rc<Self>,
        from: &'a Conversation,
        to: Rc<Agent>,
        task: String,
    ) -> Task<'a, Result<String, String>> {
        Box::pin(async move {
            if from.depth >= DELEGATION_DEPTH {
                return Err(format!("Tasks can be passed down only {DELEGATION_DEPTH} times. Do this one yourself."));
            }
            let (parent, conversation) = (
                from.agent.borrow().clone(),
                Conversation { depth: from.depth + 1, ..Conversation::new(to.clone(), vec![user(task)]) },
            );
            self.host.emit(json!({ "type": "handoff", "from": parent.name, "to": to.name, "kind": "task" }));
            let answer = self.converse(&conversation).await;
            self.host.emit(json!({ "type": "handoff", "from": to.name, "to": parent.name, "kind": "return" }));
            Ok([vec![answer?.content], self.context(&parent, Event::AfterSubAgent, None)?].concat().join("\n\n"))
        })
    }

    pub(super) fn hand_off(&self, conversation: &Conversation, to: &str) -> Result<(), String> {
        let next = self.team.agents.get(to).ok_or_else(|| format!("There is no agent {to}."))?;
        if conversation.handoffs.replace(conversation.handoffs.get() + 1) >= HANDOFFS {
            return Err(format!(
                "The conversation has been handed on {HANDOFFS} times in one turn, which is the limit."
            ));
        }
        let previous = conversation.agent.replace(next.clone());
        self.host.emit(json!({ "type": "handoff", "from": previous.name, "to": to, "kind": "handoff" }));
        Ok(())
    }

    fn system_prompt(&self, agent: &Agent, conversation: &Conversation) -> Result<String, String> {
        let mut parts = vec![agent.instruction.clone()];
        parts.extend(super::tools::instructions(agent, &self.team));
        parts.extend(self.context(agent, Event::SessionStart, None)?);
        parts.extend(conversation.context.borrow().iter().cloned());
        for event in [Event::TurnStart, Event::BeforeModel] {
            parts.extend(self.context(agent, event, None)?);
        }
        parts.retain(|part| !part.trim().is_empty());
        Ok(parts.join("\n\n"))
    }

    async fn converse(self: &Rc<Self>, conversation: &Conversation) -> Result<Answer, String> {
        let (mut iterations, mut content) = (0, String::new());
        loop {
            let agent = conversation.agent.borrow().clone();
            let answer =
                |content, reason: &str| Ok(Answer { content, reason: reason.to_owned(), agent: agent.name.clone() });
            if let Some(most) = hooks::most_iterations(&agent).filter(|most| iterations >= *most) {
                return Err(format!("The turn has reached max_iterations ({most})."));
            }
            if agent.max_iterations.is_some_and(|most| iterations >= most) {
                self.host.emit(json!({ "type": "warning", "message": format!("{} stopped at max_iterations ({iterations}).", agent.name) }));
                return answer(content, "max_iterations");
            }
            iterations += 1;
            let toolbox = self.toolbox(&agent).boxed_local().await?;
            let completion = self
                .respond(&agent, conversation, &self.system_prompt(&agent, conversation)?, &toolbox.definitions())
                .boxed_local()
                .await?;
            let calls = completion.message.tool_calls.clone();
            content.clone_from(&completion.message.content);
            conversation.messages.borrow_mut().push(completion.message);
            // Arguments that were cut off before they began would pass for none at all.
            let is_cut_off = matches!(completion.finish.as_str(), "length" | "refusal");
            if is_cut_off && !calls.is_empty() {
                self.host.emit(json!({ "type": "tool_calls_retracted", "ids": calls.iter().map(|call| &call.id).collect::<Vec<_>>() }));
                let messages = &mut *conversation.messages.borrow_mut();
                messages.extend(calls.iter().map(|call| result(&call.id, CUT_OFF.to_owned(), true)));
                return answer(content, &completion.finish);
            }
            for call in &calls {
                let (output, is_error) = self.call_for_model(&toolbox, conversation, call).await;
                conversation.messages.borrow_mut().push(result(&call.id, output, is_error));
            }
            match &agent.force_handoff {
                _ if !calls.is_empty() => {}
                Some(next) if conversation.depth == 0 => {
                    self.hand_off(conversation, next)?;
                    let notice =
                        format!("[{} has handed this conversation to you, {next}. Go on from its answer.]", agent.name);
                    conversation.messages.borrow_mut().push(user(notice));
                }
                _ => return answer(content, &completion.finish),
            }
        }
    }
}
