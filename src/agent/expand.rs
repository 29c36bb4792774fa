//! `${...}` in a config: JavaScript over the session's `env`, evaluated in the sandbox.

use super::config::{Audit, Env, member};
use crate::catalog::has_word;
use crate::server::Server;
use serde_json::{Map, Value, json};

/// Each expression gives its text, or `{ error }`.
const EVALUATE: &str = r#"
const env = new Proxy(input.env, { get: (all, name) => (Object.hasOwn(all, name) ? all[name] : "") });
return input.expressions.map((expression) => {
  try {
    const value = Function("env", "args", `with (args) return (${expression}\n)`)(env, input.args);
    return (typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "")).toWellFormed();
  } catch (error) {
    return { error: String(error?.name) };
  }
});"#;

/// Text and expressions in turn, starting and ending with text.
pub struct Template(Vec<String>);

/// Where the expression ends that `rest` starts with.
fn closing_brace(rest: &str) -> Option<usize> {
    let (mut depth, mut quote, mut bytes) = (0u32, None, rest.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) => quote = Some(open).filter(|open| *open != byte),
            (None, b'"' | b'\'' | b'`') => quote = Some(byte),
            (None, b'{') => depth += 1,
            (None, b'}') if depth == 0 => return Some(at),
            (None, b'}') => depth -= 1,
            _ => {}
        }
    }
    None
}

impl Template {
    /// Gives `None` if an expression is not closed.
    pub fn parse(mut text: &str) -> Option<Self> {
        let mut parts = Vec::new();
        while let Some((before, rest)) = text.split_once("${") {
            let end = closing_brace(rest)?;
            parts.extend([before.to_owned(), rest[..end].to_owned()]);
            text = &rest[end + 1..];
        }
        parts.push(text.to_owned());
        Some(Self(parts))
    }

    fn expressions(&self) -> impl Iterator<Item = &String> {
        self.0.iter().skip(1).step_by(2)
    }

    /// `quote` is given each expression and its value, and gives the text to put in.
    ///
    /// # Errors
    /// They name an expression, and never a value.
    pub async fn fill(
        &self,
        sandbox: &Server,
        env: &Env,
        args: &Value,
        quote: impl Fn(&str, String) -> String,
    ) -> Result<String, String> {
        let expressions: Vec<_> = self.expressions().collect();
        let mut values = Vec::new();
        if !expressions.is_empty() {
            // A key stays out of the sandbox unless the config's author names it.
            let named: Map<_, _> = env
                .iter()
                .filter(|(name, _)| expressions.iter().any(|it| has_word(it, name)))
                .map(|(name, value)| (name.clone(), json!(value)))
                .collect();
            let answer =
                sandbox.evaluate(EVALUATE, json!({ "expressions": expressions, "env": named, "args": args })).await;
            let answer = answer.map_err(|failure| format!("a ${{...}} could not be evaluated: {failure}"))?;
            values = serde_json::from_value(answer).unwrap_or_default();
        }
        let mut filled = self.0.first().cloned().unwrap_or_default();
        for (index, (expression, text)) in self.expressions().zip(self.0.iter().skip(2).step_by(2)).enumerate() {
            let value: &Value = values.get(index).unwrap_or(&Value::Null);
            let failed = || format!("${{{expression}}} fails with a {}", value["error"].as_str().unwrap_or("fault"));
            filled += &(quote(expression, value.as_str().ok_or_else(failed)?.to_owned()) + text);
        }
        Ok(filled)
    }
}

/// Mappings whose keys are names of the author's choosing.
const NAMED: [&str; 5] = ["agents", "toolsets", "mcps", "rag", "headers"];

/// The texts in `value` that may hold expressions, each with its place and whether it is prose.
fn templates<'a>(
    value: &'a mut Value,
    place: String,
    keys: [&str; 2],
    audit: &Audit,
    found: &mut Vec<(String, bool, &'a mut String)>,
) {
    let [parent, key] = keys;
    match value {
        _ if !audit.affords(place.len()) => {}
        Value::String(text) if text.contains("${") => {
            let is_prose = ["instruction", "description", "welcome_message"].contains(&key);
            if is_prose || ["url", "clientId", "clientSecret"].contains(&key) || parent == "headers" {
                found.push((place, is_prose && parent != "headers", text));
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .take_while(|_| audit.affords(0))
            .enumerate()
            .for_each(|(index, item)| templates(item, format!("{place}[{index}]"), keys, audit, found)),
        Value::Object(members) => {
            for (name, item) in members.iter_mut().take_while(|_| audit.affords(0)) {
                // An API's headers and endpoint see the arguments of each call, so they wait for it.
                let is_data = ["metadata", "commands", "schema", "output_schema", "provider_opts"]
                    .contains(&name.as_str())
                    && !NAMED.contains(&key);
                if !is_data && (key != "api_config" || name == "instruction") {
                    templates(item, member(&place, name), [key, name], audit, found);
                }
            }
        }
        _ => {}
    }
}

/// Prose often quotes code, so there an expression that fails leaves the text as it is. Elsewhere it is a problem.
pub async fn expand_config(config: &mut Value, sandbox: &Server, env: &Env, audit: &Audit) {
    const MOST_TEMPLATES: usize = 500;
    let mut found = Vec::new();
    templates(config, String::new(), ["", ""], audit, &mut found);
    if found.len() > MOST_TEMPLATES {
        return audit.report("", format!("more than {MOST_TEMPLATES} values hold ${{...}}"));
    }
    for (place, is_prose, text) in found {
        let filled = match Template::parse(text) {
            Some(template) => template.fill(sandbox, env, &json!({}), |_, value| value).await,
            None => Err("${ is not closed".to_owned()),
        };
        match filled {
            Ok(filled) => *text = filled,
            Err(problem) if is_prose && problem.starts_with("${") => {}
            // One that ran out of time would make each of the others wait as long.
            Err(problem) if !problem.starts_with("${") => return audit.report(&place, problem),
            Err(problem) => audit.report(&place, problem),
        }
    }
}
