//! Declares the counters of `for` loops with `var`, where no program could tell.
//!
//! QuickJS checks each use of a `let` for its dead zone, and can't fuse those steps: `i += 2` takes six opcodes, and
//! two with `var`. The two differ only if a closure sees the variable, its name means something outside the loop, or
//! it is read before it is set.

use std::collections::{BTreeMap, BTreeSet};

use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};

use crate::edits::Edits;

/// A `for (let …; ; )` that is being walked.
struct Loop<'a> {
    keyword: Span,
    /// Each counter, with where its name stands and where its first value ends.
    counters: Vec<(&'a str, Span, u32)>,
    has_closure: bool,
}

#[derive(Default)]
struct Search<'a> {
    open: Vec<Loop<'a>>,
    /// For each counter of the open loops, the place of its loop among them.
    declared: BTreeMap<&'a str, usize>,
    found: Vec<Loop<'a>>,
    /// Names that are, somewhere, more than a plain counter.
    excluded: BTreeSet<&'a str>,
    /// Whether names can be looked up in ways that the text does not show.
    is_dynamic: bool,
}

impl<'a> Search<'a> {
    fn counter(&self, name: &str) -> Option<&(&'a str, Span, u32)> {
        self.open.get(*self.declared.get(name)?)?.counters.iter().find(|counter| counter.0 == name)
    }

    fn close_over(&mut self) {
        self.open.iter_mut().for_each(|open| open.has_closure = true);
    }
}

fn counted_loop<'a>(it: &ForStatement<'a>) -> Option<Loop<'a>> {
    let Some(ForStatementInit::VariableDeclaration(declaration)) = &it.init else { return None };
    let counter = |declarator: &VariableDeclarator<'a>| {
        let id = declarator.id.get_binding_identifier().filter(|_| declarator.init.is_some())?;
        // The other edits write names that start so.
        let is_plain = !id.name.starts_with("__") && id.name != "arguments";
        is_plain.then(|| (id.name.as_str(), id.span, declarator.span.end))
    };
    let is_let = declaration.kind == VariableDeclarationKind::Let && declaration.declarations.len() <= 4;
    let counters = is_let.then(|| declaration.declarations.iter().map(counter).collect::<Option<_>>())??;
    Some(Loop { keyword: Span::sized(declaration.span.start, 3), counters, has_closure: false })
}

impl<'a> Visit<'a> for Search<'a> {
    fn visit_for_statement(&mut self, it: &ForStatement<'a>) {
        let Some(counted) = counted_loop(it) else { return walk::walk_for_statement(self, it) };
        for (name, ..) in &counted.counters {
            if self.declared.insert(name, self.open.len()).is_some() {
                self.excluded.insert(name);
            }
        }
        self.open.push(counted);
        walk::walk_for_statement(self, it);
        let Some(counted) = self.open.pop() else { return };
        counted.counters.iter().for_each(|counter| _ = self.declared.remove(counter.0));
        self.excluded.extend(counted.counters.iter().filter(|_| counted.has_closure).map(|counter| counter.0));
        self.found.push(counted);
    }

    fn visit_binding_identifier(&mut self, it: &BindingIdentifier<'a>) {
        if self.counter(&it.name).is_none_or(|counter| counter.1 != it.span) {
            self.excluded.insert(it.name.as_str());
        }
    }

    fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
        self.is_dynamic |= it.name == "eval";
        if self.counter(&it.name).is_none_or(|counter| it.span.start < counter.2) {
            self.excluded.insert(it.name.as_str());
        }
    }

    fn visit_formal_parameters(&mut self, it: &FormalParameters<'a>) {
        self.close_over();
        walk::walk_formal_parameters(self, it);
    }

    fn visit_class_body(&mut self, it: &ClassBody<'a>) {
        self.close_over();
        walk::walk_class_body(self, it);
    }

    fn visit_with_statement(&mut self, _: &WithStatement<'a>) {
        self.is_dynamic = true;
    }

    fn visit_ts_type(&mut self, _: &TSType<'a>) {}
}

pub fn loosen(program: &Program, edits: &mut Edits) {
    if !program.source_text.contains("for") {
        return;
    }
    let mut search = Search::default();
    search.visit_statements(&program.body);
    let is_safe = |it: &&Loop| it.counters.iter().all(|counter| !search.excluded.contains(counter.0));
    search.found.iter().filter(|_| !search.is_dynamic).filter(is_safe).for_each(|it| edits.replace(it.keyword, "var"));
}
