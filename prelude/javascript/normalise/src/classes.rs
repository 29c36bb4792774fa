//! TypeScript's additions to classes.

use oxc_ast::ast::*;
use oxc_ast_visit::walk;
use oxc_span::GetSpan;

use crate::lower::Lowering;

impl Lowering<'_> {
    pub fn lower_class(&mut self, class: &Class) {
        if class.r#abstract {
            self.edits.erase(self.source.next_word(class.span.start));
        }
        if !class.implements.is_empty() {
            let heritage = class.heritage.as_ref();
            let before_clause = [
                heritage.and_then(|it| it.type_arguments.as_ref()).map(|it| it.span),
                heritage.map(|it| it.expression.span()),
                class.type_parameters.as_ref().map(|it| it.span),
                class.id.as_ref().map(|it| it.span),
            ];
            let start = before_clause.into_iter().flatten().next().unwrap_or(self.source.next_word(class.span.start));
            self.edits.erase(Span::new(start.end, class.body.span.start));
        }
        walk::walk_class(self, class);
    }

    pub fn lower_class_element(&mut self, element: &ClassElement) {
        let is_type_only = match element {
            ClassElement::MethodDefinition(method) => method.value.body.is_none(),
            ClassElement::PropertyDefinition(field) => field.declare || field.r#type.is_abstract(),
            ClassElement::AccessorProperty(field) => field.r#type.is_abstract(),
            ClassElement::TSIndexSignature(_) => true,
            ClassElement::StaticBlock(_) => false,
        };
        if is_type_only {
            return self.edits.replace(element.span(), ";");
        }
        if let Some(key) = element.property_key().map(GetSpan::span) {
            self.erase_modifiers(element.span().start, key.start);
            self.erase_mark(self.source.next_mark(key.end, &[']']).unwrap_or(key).end);
        }
        if let ClassElement::MethodDefinition(method) = element {
            self.assign_parameter_properties(&method.value);
        }
        walk::walk_class_element(self, element);
        if matches!(element, ClassElement::PropertyDefinition(_) | ClassElement::AccessorProperty(_)) {
            self.terminate(element.span());
        }
    }

    fn assign_parameter_properties(&mut self, constructor: &Function) {
        let properties = constructor.params.items.iter().filter(|parameter| parameter.has_modifier());
        let names = properties.filter_map(|parameter| parameter.pattern.get_binding_identifier());
        let assignments: Vec<_> = names.map(|id| format!("this.{0} = {0}", id.name.as_str())).collect();
        let Some(body) = constructor.body.as_ref().filter(|_| !assignments.is_empty()) else { return };
        let assignments = assignments.join(", ");
        let super_call = body.statements.iter().find_map(|statement| match statement {
            Statement::ExpressionStatement(it) if it.expression.is_super_call_expression() => {
                Some(it.expression.span())
            }
            _ => None,
        });
        match super_call {
            Some(call) => self.edits.insert(call.end, &format!(", {assignments}")),
            None => self.edits.insert(body.span.start + 1, &format!("{assignments};")),
        }
    }
}
