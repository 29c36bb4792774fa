//! Finds the names that code mentions. Scopes are ignored, so a shadowed name counts as a mention.

use std::collections::BTreeMap;

use oxc_ast::ast::{ExportNamedDeclaration, IdentifierReference, TSClassImplements, TSInterfaceDeclaration, TSType};
use oxc_ast_visit::Visit;

/// The offsets at which each name is mentioned.
#[derive(Default)]
pub struct Mentions<'a>(BTreeMap<&'a str, Vec<u32>>);

impl Mentions<'_> {
    pub fn of(&self, name: &str) -> &[u32] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Visit<'a> for Mentions<'a> {
    fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
        self.0.entry(it.name.as_str()).or_default().push(it.span.start);
    }

    // These are erased, so they use nothing.
    fn visit_ts_type(&mut self, _: &TSType<'a>) {}
    fn visit_ts_class_implements(&mut self, _: &TSClassImplements<'a>) {}
    fn visit_ts_interface_declaration(&mut self, _: &TSInterfaceDeclaration<'a>) {}
    fn visit_export_named_declaration(&mut self, _: &ExportNamedDeclaration<'a>) {}
}
