//! The one way to a tool, for a model's own calls and for those in its scripts: hooks, permissions, confirmation.

use super::Session;
use super::compaction::BYTES_PER_TOKEN;
use super::config::{Agent, Event};
use super::hooks::About;
use super::host::Verdict;
use super::model::ToolCall;
use super::permissions::Safety;
use super::tools::{Tool, Toolbox, Work};
use super::turn::Conversation;
use crate::error::{Code, Failure};
use crate::policy::Decision;
use crate::run::Budget;
use crate::text::abridge;
use futures_util::FutureExt;
use serde_json::{Value, json};
use std::rc::Rc;

/// Where a call comes from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Model(&'a Toolbox, &'a Conversation),
    /// With the id of the call that ran the script.
    Script(&'a str, &'a Budget),
}

/// A tool's output, and what hooks have to add for the model.
pub type Outcome = (Result<String, Failure>, Vec<String>);

fn parse(name: &str, arguments: &str) -> Result<Value, Failure> {
    let invalid = |problem: String| {
        Failure::invalid_arguments(format!(
            "The arguments of {name} {problem}. Nothing was called; send one JSON object."
        ))
    };
    match serde_json::from_str(arguments) {
        Ok(Value::Object(_)) if let Some(key) = crate::json::repeated_key(arguments) => {
            Err(invalid(format!("have the key {key:?} twice")))
        }
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(invalid("are not an object".to_owned())),
        Err(error) => Err(invalid(format!("are not valid JSON ({error})"))),
    }
}

/// Only objects, as in the original.
fn as_toon(text: &str) -> Option<String> {
    // An integer that `Value` can't hold would lose digits.
    let has_huge_number = text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 18);
    let value = serde_json::from_str::<Value>(text).ok().filter(|value| value.is_object() && !has_huge_number)?;
    toon_format::encode_default(&value).ok()
}

impl Session {
    fn tell(&self, kind: &str, agent: &Agent, call: &ToolCall, origin: Origin, mut details: Value) -> Value {
        for (key, value) in [("type", kind), ("id", &call.id), ("name", &call.name), ("agent", &agent.name)] {
            details[key] = json!(value);
        }
        if let Origin::Script(parent, _) = origin {
            details["parent_id"] = json!(parent);
        }
        details
    }

    /// The text that the model gets, and whether it is an error.
    pub(super) async fn call_for_model(
        self: &Rc<Self>,
        toolbox: &Toolbox,
        conversation: &Conversation,
        call: &ToolCall,
    ) -> (String, bool) {
        let (agent, tool) = (&toolbox.agent, toolbox.offered(&call.name));
        let (outcome, context) = self.call(agent, tool.clone(), call, Origin::Model(toolbox, conversation)).await;
        let (mut text, is_error) = match outcome {
            Ok(text) if tool.is_ok_and(|tool| tool.wants_toon()) => (as_toon(&text).unwrap_or(text), false),
            Ok(text) => (text, false),
            Err(failure) => (describe(&failure), true),
        };
        // One result that fills the context could not be compacted away.
        let tokens = agent.result_tokens.map_or(f64::MAX, |most| most as f64).min(self.room(agent) / 2.0);
        let kept = text.floor_char_boundary((tokens * BYTES_PER_TOKEN) as usize);
        if kept < text.len() {
            text = format!("{}\n[Cut here: {} more bytes did not fit.]", &text[..kept], text.len() - kept);
        }
        ([vec![text], context].concat().join("\n\n"), is_error)
    }

    pub(super) async fn call(
        self: &Rc<Self>,
        agent: &Rc<Agent>,
        tool: Result<Rc<Tool>, Failure>,
        call: &ToolCall,
        origin: Origin<'_>,
    ) -> Outcome {
        let (name, mut context) = (Some(call.name.as_str()), Vec::new());
        let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        let text = self.transform(agent, Event::ToolInput, name, text.to_owned());
        let arguments = parse(&call.name, &text);
        let shown = arguments.as_ref().map_or_else(|_| json!(abridge(&text, 2_000)), Value::clone);
        self.host.emit(self.tell("tool_call", agent, call, origin, json!({ "args": shown })));
        let outcome = async {
            let (tool, arguments) = (tool?, arguments?);
            tool.check(&text)?;
            let about = Some(About { id: &call.id, name: &call.name, input: &arguments });
            let blocked = |reason| Failure::denied(&call.name, reason);
            context = self.context(agent, Event::ToolInput, about).map_err(blocked)?;
            self.permit(agent, &tool, call, &arguments, origin).await.map_err(blocked)?;
            let output = match (&tool.work, origin) {
                (Work::Script, Origin::Model(toolbox, _)) => {
                    self.run_script(toolbox, &call.id, &arguments).boxed_local().await
                }
                (Work::Team(work), Origin::Model(toolbox, conversation)) => {
                    self.steer(*work, toolbox, conversation, &arguments).await
                }
                _ => {
                    // A question for the user takes none of a script's time.
                    let _wait = if let (Origin::Script(_, budget), true) = (origin, tool.asks_user()) {
                        Some(budget.wait_for_person(&*self.ports.clock))
                    } else {
                        None
                    };
                    self.perform(agent, &tool, &text, &arguments).boxed_local().await
                }
            };
            for event in [Event::ToolResponse, Event::AfterTool] {
                context.extend(self.context(agent, event, about).map_err(|why| {
                    Failure::new(Code::ToolError, format!("It was called, but a hook withheld its result: {why}"))
                })?);
            }
            let clean = |text| self.transform(agent, Event::ToolResponse, name, text);
            output.map(clean).map_err(|text| Failure::new(Code::ToolError, clean(text)))
        };
        let outcome = outcome.await;
        if let Some(reason) = outcome.as_ref().err().and_then(|failure| failure.reason.as_ref()) {
            self.host.emit(self.tell("tool_blocked", agent, call, origin, json!({ "reason": reason })));
        }
        let output = outcome.as_ref().map_or_else(describe, String::clone);
        self.host.emit(self.tell(
            "tool_result",
            agent,
            call,
            origin,
            json!({ "output": output, "is_error": outcome.is_err() }),
        ));
        (outcome, context)
    }

    /// # Errors
    /// Why the call may not be made.
    async fn permit(
        &self,
        agent: &Agent,
        tool: &Tool,
        call: &ToolCall,
        arguments: &Value,
        origin: Origin<'_>,
    ) -> Result<(), String> {
        let decide = || {
            let memory = self.memory.borrow();
            match self.team.permissions.decide(
                &call.name,
                arguments,
                tool.is_read_only(),
                agent.safety,
                memory.chosen_safety,
            ) {
                Decision::Ask(_) if self.options.auto_approve || memory.approved.contains(&call.name) => Ok(None),
                Decision::Ask(why) => Ok(Some(why)),
                Decision::Allow => Ok(None),
                Decision::Deny(why) => Err(why),
            }
        };
        if decide()?.is_none() {
            return Ok(());
        }
        let _wait = if let Origin::Script(_, budget) = origin {
            Some(budget.wait_for_person(&*self.ports.clock))
        } else {
            None
        };
        let _turn = self.host.confirming.lock().await;
        // An answer to an earlier call may cover this one.
        let Some(why) = decide()? else { return Ok(()) };
        let (verdict, reason) = self
            .host
            .ask(self.tell("tool_confirmation", agent, call, origin, json!({ "args": arguments, "reason": why })))
            .await;
        let mut memory = self.memory.borrow_mut();
        match verdict {
            Verdict::Approve => {}
            Verdict::ApproveTool => _ = memory.approved.insert(call.name.clone()),
            Verdict::ApproveBalanced => memory.chosen_safety = Some(Safety::Balanced),
            Verdict::ApproveAutonomous => memory.chosen_safety = Some(Safety::Autonomous),
            Verdict::Reject if reason.is_empty() => return Err("the user rejected it".to_owned()),
            Verdict::Reject => return Err(format!("the user rejected it: {reason}")),
        }
        Ok(())
    }
}

pub fn describe(failure: &Failure) -> String {
    match (&failure.reason, &failure.tool_name) {
        (Some(reason), Some(name)) => format!("{name} was not called: {reason}"),
        _ => failure.message.clone(),
    }
}
