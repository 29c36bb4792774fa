//! The tools by which a model steers the conversation: delegation, handoff, and asking for deferred tools.

use super::{Tool, Toolbox, spec, string};
use crate::agent::Session;
use crate::agent::config::{Agent, Team};
use crate::agent::turn::Conversation;
use serde_json::{Value, json};
use std::rc::Rc;

pub const NAMES: [&str; 4] = ["transfer_task", "handoff", "search_tool", "add_tool"];
const FOUND_TOOLS: usize = 30;

#[derive(Clone, Copy)]
pub enum Work {
    Transfer,
    Handoff,
    Search,
    Add,
}

fn tool(work: Work, description: &str, arguments: &[(&str, Value)]) -> Rc<Tool> {
    Tool::own(NAMES[work as usize], spec(description, true, arguments), super::Work::Team(work))
}

pub fn tools(agent: &Agent) -> Vec<Rc<Tool>> {
    let one_of = |names: &[String]| ("agent", json!({ "type": "string", "enum": names }));
    let transfer = "Gives a task to another agent and returns its answer. It sees none of this conversation, so say all that it needs.";
    let tools = [
        (
            &agent.sub_agents,
            tool(
                Work::Transfer,
                transfer,
                &[one_of(&agent.sub_agents), ("task", string()), ("expected_output?", string())],
            ),
        ),
        (
            &agent.handoffs,
            tool(
                Work::Handoff,
                "Hands this conversation to another agent, which takes your place.",
                &[one_of(&agent.handoffs)],
            ),
        ),
    ];
    tools.into_iter().filter(|(peers, _)| !peers.is_empty()).map(|(_, tool)| tool).collect()
}

pub fn deferral_tools() -> [Rc<Tool>; 2] {
    [
        tool(
            Work::Search,
            "Finds tools that are not listed yet, by words in their names or descriptions.",
            &[("query", string())],
        ),
        tool(Work::Add, "Makes a tool that search_tool found available.", &[("name", string())]),
    ]
}

pub fn instructions(agent: &Agent, team: &Team) -> Vec<String> {
    let list = |(tool, peers): (&str, &Vec<String>)| {
        let lines: String = peers
            .iter()
            .filter_map(|name| team.agents.get(name))
            .map(|it| format!("\n- {}: {}", it.name, it.description))
            .collect();
        (!peers.is_empty()).then(|| format!("Agents that you can reach with {tool}:{lines}"))
    };
    [(NAMES[0], &agent.sub_agents), (NAMES[1], &agent.handoffs)].into_iter().filter_map(list).collect()
}

impl Session {
    pub(in crate::agent) async fn steer(
        self: &Rc<Self>,
        work: Work,
        toolbox: &Toolbox,
        conversation: &Conversation,
        arguments: &Value,
    ) -> Result<String, String> {
        let text = |key: &str| arguments[key].as_str().unwrap_or_default();
        match work {
            Work::Transfer => {
                let to = self.team.agents.get(text("agent")).ok_or("There is no such agent.")?;
                let expected = Some(text("expected_output"))
                    .filter(|it| !it.is_empty())
                    .map(|it| format!("\n\nExpected output: {it}"));
                self.delegate(conversation, to.clone(), text("task").to_owned() + &expected.unwrap_or_default()).await
            }
            Work::Handoff => {
                self.hand_off(conversation, text("agent"))?;
                Ok(format!(
                    "{} has handed this conversation to you, {}. Go on with your own tools.",
                    toolbox.agent.name,
                    text("agent")
                ))
            }
            Work::Search => {
                let query = text("query").to_lowercase();
                let score = |tool: &Tool| {
                    let about = format!("{} {}", tool.name, tool.spec.description).to_lowercase();
                    if about.contains(&query) {
                        usize::MAX
                    } else {
                        query.split_whitespace().filter(|word| about.contains(word)).count()
                    }
                };
                let best = toolbox.hidden.iter().map(|tool| score(tool)).max().filter(|best| *best > 0);
                let found = toolbox.hidden.iter().filter(|tool| Some(score(tool)) == best).take(FOUND_TOOLS);
                Ok(found
                    .map(|tool| json!({ "name": tool.name, "description": tool.spec.description }))
                    .collect::<Value>()
                    .to_string())
            }
            Work::Add => {
                let name = text("name");
                if ![&toolbox.hidden, &toolbox.scripted, &toolbox.direct]
                    .into_iter()
                    .flatten()
                    .any(|tool| tool.name == name)
                {
                    return Err(format!("There is no tool named {name:?}. Find one with search_tool."));
                }
                self.memory.borrow_mut().revealed.insert((toolbox.agent.name.clone(), name.to_owned()));
                Ok(format!("{name} is available from your next message on."))
            }
        }
    }
}
