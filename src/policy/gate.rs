//! Turns the name that a program used into a tool that it may call, or the reason why not.

use super::{Decision, MCP_MESSAGE, Policy, Rights};
use crate::catalog::Catalog;
use crate::error::{Code, Failure};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Target {
    Catalog,
    CatchAll,
    OwnServer,
}

/// Leave to make a call. Only [`Gate::pass`] gives one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Route {
    /// The tool's full name, whatever the program called it.
    pub name: Rc<str>,
    pub target: Target,
    pub read_only: bool,
}

pub struct Gate {
    pub catalog: Catalog,
    pub policy: Policy,
    pub has_catch_all: bool,
}

impl Gate {
    /// # Errors
    /// `permission_denied` or `unknown_tool`.
    pub fn pass(&self, used_name: &str, rights: &Rights) -> Result<Route, Failure> {
        let tool = self.catalog.find(used_name).filter(|_| used_name != MCP_MESSAGE);
        // Rules see the full name, so that no other spelling gets past them.
        let name = tool.map_or_else(|| used_name.into(), |tool| tool.name.clone());
        let refuse = |reason| Failure::denied(&name, reason);
        rights.permit(&name).map_err(refuse)?;
        let (target, decision) = match tool {
            Some(tool) => (Target::Catalog, self.policy.decide(&name, Some(&tool.spec))),
            None if used_name == MCP_MESSAGE => {
                (Target::OwnServer, self.policy.ruling(&name).unwrap_or(Decision::Allow))
            }
            None => match self.policy.ruling(&name) {
                Some(denial @ Decision::Deny(_)) => (Target::CatchAll, denial),
                _ if self.has_catch_all => (Target::CatchAll, self.policy.decide(&name, None)),
                _ => return Err(self.unknown(used_name)),
            },
        };
        decision.permit().map_err(refuse)?;
        Ok(Route { name, target, read_only: tool.is_some_and(|tool| tool.spec.annotations.is_read_only()) })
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
