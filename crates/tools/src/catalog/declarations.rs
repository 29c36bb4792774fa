//! Tools as the TypeScript that a model reads.

use super::typescript::{Writer, comment};
use super::{Owner, Tool};
use belljar_base::json;
use indexmap::IndexMap;

const BUILT_IN: &str = "  callTool(name: string, args?: unknown, options?: { raw?: boolean }): Promise<any>;
  listTools(): string[];
  describeTools(names: string[]): string;
";

/// The `type` statements that a tool's signature needs, its doc comment, and the signature from `(` on.
struct Parts {
    aliases: Vec<String>,
    comment: String,
    signature: String,
}

impl Tool {
    fn parts(&self, refusal: Option<&str>, owner: &Owner) -> Parts {
        let (mut aliases, observed) = (Vec::new(), self.observed(owner));
        let prefix = self.path.to_string().replace('$', "$$").replace('.', "$");
        let [input, output] = [&self.spec.input_schema, &self.spec.output_schema].map(|it| Some(it.as_ref()?.read()));
        let mut write =
            |schema, side: &str| Writer::write(schema, format!("{prefix}${side}"), side.is_empty(), &mut aliases);
        let parameter = match input.as_deref() {
            Some(schema) => {
                let optional = schema["required"].as_array().is_none_or(Vec::is_empty);
                format!("args{}: {}", if optional { "?" } else { "" }, write(schema, ""))
            }
            None => "args?: unknown".to_owned(),
        };
        let result = match (output.as_deref(), observed.shape.as_deref()) {
            (Some(schema), _) => write(schema, "$"),
            (None, Some(shape)) => write(shape, "$") + " /* observed, not declared */",
            (None, None) => "any /* no output schema */".to_owned(),
        };
        let mut notes = self.spec.description.clone();
        if *self.name != self.path.to_string() {
            notes += &format!(" Full name: {}.", json::text(&self.name));
        }
        if let Some(reply) = self.spec.raw_reply.as_ref().filter(|_| self.upstream.is_some()) {
            notes += &format!(" codemode.callTool({}, args, {{ raw: true }}) gives {reply}", json::text(&self.name));
        }
        if let Some(reason) = refusal {
            notes = format!("NOT CALLABLE: {reason}. {notes}");
        }
        Parts { aliases, comment: comment(&notes), signature: format!("({parameter}): Promise<{result}>;") }
    }

    /// This tool as a global function, as an agent's scripts have it.
    pub fn global_declaration(&self) -> String {
        let Parts { mut aliases, comment, signature } = self.parts(None, &None);
        aliases.push(format!("{comment}declare function {}{signature}", self.path));
        aliases.join("\n")
    }

    /// This tool alone, as it is called. `refusal` is why the policy holds it back, if it does.
    pub fn declaration(&self, refusal: Option<&str>, owner: &Owner) -> String {
        let Parts { mut aliases, comment, signature } = self.parts(refusal, owner);
        aliases.push(format!("{comment}codemode.{}{signature}", self.path));
        aliases.join("\n")
    }
}

/// One `.d.ts` text that declares `codemode`, for the operator.
pub fn declare_all<'a>(tools: impl Iterator<Item = (&'a std::rc::Rc<Tool>, Option<String>)>) -> String {
    let mut text = String::new();
    let mut members: IndexMap<&str, Vec<String>> = IndexMap::new();
    for (tool, refusal) in tools {
        let Parts { aliases, comment, signature } = tool.parts(refusal.as_deref(), &None);
        text.extend(aliases.iter().map(|alias| format!("{alias}\n")));
        // A host tool is a call signature, so that it can share its name with a server. Bare, `new` would
        // declare a constructor.
        let (member, method) = match (&tool.path.server, tool.path.member.as_str()) {
            (Some(server), "new") => (server.as_str(), "\"new\""),
            (Some(server), method) => (server.as_str(), method),
            (None, member) => (member, ""),
        };
        members.entry(member).or_default().push(format!("    {comment}{method}{signature}\n"));
    }
    text += "declare const codemode: {\n";
    text.extend(members.iter().map(|(name, methods)| format!("  {name}: {{\n{}  }};\n", methods.concat())));
    text + BUILT_IN + "};\n"
}
