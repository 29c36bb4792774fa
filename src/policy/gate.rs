//! Turns the name that a program used into a tool that it may call, or the reason why not.

use super::{Decision, MCP_MESSAGE, Policy, Rights};
use crate::catalog::{Catalog, Tool, sanitise};
use crate::error::{Code, Failure};
use indexmap::IndexMap;
use serde_json::value::RawValue;
use std::rc::Rc;

/// Leave to make a call. Only [`Gate::pass`] gives one.
#[non_exhaustive]
pub struct Route {
    /// The tool's full name, whatever the program called it.
    pub name: Rc<str>,
    /// `None` for `belljar.mcp.message`, and for a name that the catch-all serves.
    pub tool: Option<Rc<Tool>>,
    pub read_only: bool,
}

pub struct Gate {
    pub catalog: Catalog,
    pub policy: Rc<Policy>,
    pub has_catch_all: bool,
    /// From each upstream that is not working to the reason.
    pub outages: IndexMap<String, String>,
}

impl Gate {
    /// # Errors
    /// `permission_denied`, `unknown_tool`, or `tool_error` for an upstream that is down.
    pub fn pass(&self, used_name: &str, rights: &Rights) -> Result<Route, Failure> {
        let tool = self.catalog.find(used_name).filter(|_| used_name != MCP_MESSAGE).cloned();
        // Rules see the full name, so that no other spelling gets past them.
        let name = tool.as_ref().map_or_else(|| used_name.into(), |tool| tool.name.clone());
        let refuse = |reason| Failure::denied(&name, reason);
        rights.permit(&name).map_err(refuse)?;
        let decision = match &tool {
            Some(tool) => self.policy.decide(&name, Some(&tool.spec)),
            None if used_name == MCP_MESSAGE => self.policy.ruling(&name).unwrap_or(Decision::Allow),
            None => match (self.policy.ruling(&name), self.outage(used_name)) {
                (Some(denial @ Decision::Deny(_)), _) => denial,
                (_, Some(outage)) => return Err(outage),
                _ if self.has_catch_all => self.policy.decide(&name, None),
                _ => return Err(self.unknown(used_name)),
            },
        };
        decision.permit().map_err(refuse)?;
        Ok(Route { name, read_only: tool.as_ref().is_some_and(|tool| tool.spec.annotations.is_read_only()), tool })
    }

    /// # Errors
    /// As [`Gate::pass`], and `invalid_arguments` for those that don't fit the tool's schema.
    pub fn pass_call(&self, used_name: &str, arguments: &RawValue, rights: &Rights) -> Result<Route, Failure> {
        let route = self.pass(used_name, rights)?;
        let checked = route.tool.as_ref().map_or(Ok(()), |tool| tool.check(arguments.get()));
        checked.map_err(|problem| Failure::invalid_arguments(problem).of_tool(&route.name))?;
        Ok(route)
    }

    fn outage(&self, name: &str) -> Option<Failure> {
        let is_under = |server: &str| name.strip_prefix(server).is_some_and(|rest| rest.starts_with('.'));
        let (server, problem) =
            self.outages.iter().find(|(server, _)| is_under(server) || is_under(&sanitise(server)))?;
        Some(Failure::new(Code::ToolError, format!("{server} is unavailable: {problem}")).of_tool(name))
    }

    fn unknown(&self, name: &str) -> Failure {
        let alternatives = self.catalog.nearest(name);
        let advice = match &alternatives[..] {
            [] => "Use code_search to find the tools that there are.".to_owned(),
            names => format!("Did you mean {}?", names.join(" or ")),
        };
        let is_shared = alternatives.iter().filter(|full| full.ends_with(&format!(".{name}"))).count() > 1;
        let problem = if is_shared { "There is more than one tool named" } else { "There is no tool named" };
        Failure::new(Code::UnknownTool, format!("{problem} {name}. {advice}"))
            .of_tool(name)
            .with_alternatives(alternatives)
    }
}
