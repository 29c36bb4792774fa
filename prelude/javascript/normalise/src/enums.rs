//! Turns an enum into the object that TypeScript builds for it. Initialisers stay where they are.

use oxc_ast::ast::{Span, TSEnumDeclaration, TSEnumMemberName};
use oxc_ast_visit::Visit;
use oxc_span::GetSpan;

use crate::lower::Lowering;
use crate::names::Mentions;

impl Lowering<'_> {
    pub fn lower_enum(&mut self, declaration: &TSEnumDeclaration) {
        let name = declaration.id.name.as_str();
        let is_first = self.enums.insert(name.to_owned());
        let (keyword, object) = if is_first { ("let ", "{}") } else { ("", name) };
        let mut mentions = Mentions::default();
        mentions.visit_ts_enum_body(&declaration.body);

        // The inner block lets a member have the enum's own name.
        let mut code = format!("{keyword}{name} = (({name}, __enum = {name}, __value = -1) => {{ {{ ");
        let mut written_to = declaration.span.start;
        for member in &declaration.body.members {
            match &member.initializer {
                Some(value) => {
                    self.edits.replace(Span::new(written_to, value.span().start), &(code + "__value = "));
                    self.visit_expression(value);
                    written_to = value.span().end;
                    code = "; ".to_owned();
                }
                None => code += "__value++; ",
            }
            let member_name = member.id.static_name();
            let member_name = member_name.as_str();
            let key = match &member.id {
                TSEnumMemberName::Identifier(_) => format!("'{member_name}'"),
                quoted => self.source.slice(quoted.span()).to_owned(),
            };
            code += &format!("__enum[{key}] = __value; if (typeof __value !== 'string') __enum[__value] = {key}; ");
            // Only a name that is mentioned is sure to be a legal variable.
            if !mentions.of(member_name).is_empty() {
                code += &format!("const {member_name} = __value; ");
            }
        }
        code += &format!("}} return __enum; }})({object});");
        self.edits.replace(Span::new(written_to, declaration.span.end), &code);
    }
}
