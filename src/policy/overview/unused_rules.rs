//! Rules that match no tool. They are usually slips, and a `deny` rule with a slip in it denies nothing.

use crate::policy::{Effect, Gate, Glob, MCP_MESSAGE};

/// How the names of belljar's own tools begin. They are not in the catalog.
const OWN_PREFIXES: [&str; 2] = ["code_", "workspace_"];

/// Whether it could match a tool of `server`, whose tools are not known.
fn may_match_under(glob: &Glob, server: &str) -> bool {
    let prefix = format!("{server}.");
    glob.text.starts_with(&prefix) || glob.text.split_once(['*', '?']).is_some_and(|(head, _)| prefix.starts_with(head))
}

fn is_used(glob: &Glob, gate: &Gate) -> bool {
    gate.has_catch_all
        || glob.matches(MCP_MESSAGE)
        || OWN_PREFIXES.iter().any(|prefix| glob.text.starts_with(prefix))
        || gate.outages.keys().any(|server| may_match_under(glob, server))
        || gate.catalog.tools().iter().any(|tool| glob.matches(&tool.name))
}

/// A sentence for each.
pub fn warnings(gate: &Gate) -> Vec<String> {
    let unused = gate.policy.rules.iter().filter(|rule| !is_used(&rule.glob, gate));
    unused
        .map(|rule| {
            let list = match rule.effect {
                Effect::Deny => "deny",
                Effect::Ask => "ask",
                Effect::Allow => "allow",
            };
            let nearest = gate.catalog.nearest(&rule.glob.text);
            let advice = nearest.first().map(|name| format!(" Did you mean {name}?")).unwrap_or_default();
            format!("The {list} rule {} matches no tool.{advice}", rule.glob.text)
        })
        .collect()
}
