//! What a module offers: each export with its signature and its comment.

use std::collections::{BTreeMap, BTreeSet};

use oxc_ast::ast::*;
use oxc_span::GetSpan;

use crate::entry::{declaration_in, declared_name};
use crate::lower::is_type_only;
use crate::text::Lines;

const SIGNATURE_BYTES: usize = 600;
const COMMENT_BYTES: usize = 800;
/// A constant's value is shown if it is this short.
const VALUE_BYTES: u32 = 60;

pub struct Export {
    pub name: String,
    pub signature: String,
    pub comment: String,
    /// Of its text. Another fingerprint means that it has changed.
    pub fingerprint: u64,
    pub is_type: bool,
}

/// The names that a statement declares, each with the text that defines it.
pub fn bindings<'a>(statement: &Statement<'a>) -> Vec<(&'a str, Span)> {
    match (statement, declaration_in(statement)) {
        (Statement::ExportDefaultDeclaration(export), _) => {
            declared_name(export).map(|name| (name, export.span)).into_iter().collect()
        }
        (Statement::ImportDeclaration(import), _) => {
            import.specifiers.iter().flatten().map(|it| (it.local().name.as_str(), import.span)).collect()
        }
        (_, Some(Declaration::VariableDeclaration(variables))) => {
            let names = |it: &VariableDeclarator<'a>| {
                it.id.get_binding_identifiers().iter().map(|id| (id.name.as_str(), it.span)).collect::<Vec<_>>()
            };
            variables.declarations.iter().flat_map(names).collect()
        }
        (_, Some(declaration)) => {
            declaration.id().map(|id| (id.name.as_str(), declaration.span())).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// The top-level names that are types and nothing else.
pub fn types<'a>(program: &Program<'a>) -> BTreeSet<&'a str> {
    let (mut types, mut values) = (BTreeSet::new(), BTreeSet::new());
    for statement in &program.body {
        match statement {
            Statement::ImportDeclaration(import) if !is_type_only(statement) => {
                for it in import.specifiers.iter().flatten() {
                    let is_type =
                        matches!(it, ImportDeclarationSpecifier::ImportSpecifier(it) if it.import_kind.is_type());
                    if is_type { &mut types } else { &mut values }.insert(it.local().name.as_str());
                }
            }
            _ => if is_type_only(statement) { &mut types } else { &mut values }
                .extend(bindings(statement).into_iter().map(|(name, _)| name)),
        }
    }
    &types - &values
}

pub fn of(program: &Program, source: &Lines) -> Vec<Export> {
    let mut declared = BTreeMap::new();
    // Values come last, so that they win over types and overloads of the same name.
    for is_type in [true, false] {
        for statement in program.body.iter().filter(|it| is_type_only(it) == is_type) {
            declared.extend(bindings(statement).into_iter().map(|(name, span)| (name, (statement, span))));
        }
    }
    let (mut exports, types) = (BTreeMap::new(), types(program));
    let mut add = |name: &str, (statement, span): (&Statement, Span), is_type: bool| {
        let is_type = is_type || is_type_only(statement);
        if !is_type || !exports.contains_key(name) {
            let signature = abridge(&signature(statement, span, source), SIGNATURE_BYTES);
            let comment = abridge(&comment(program, statement.span().start, source), COMMENT_BYTES);
            let fingerprint = fingerprint(source.slice(span));
            exports.insert(name.to_owned(), Export { name: name.to_owned(), signature, comment, fingerprint, is_type });
        }
    };
    for statement in &program.body {
        let (whole, is_type) = ((statement, statement.span()), is_type_only(statement));
        let local = |name: &str| declared.get(name).copied().unwrap_or(whole);
        match statement {
            Statement::ExportDeclaration(_) => {
                bindings(statement).into_iter().for_each(|(name, span)| add(name, (statement, span), false))
            }
            Statement::ExportDefaultDeclaration(export) => match &export.declaration {
                ExportDefaultDeclarationKind::Identifier(id) => {
                    add("default", local(id.name.as_str()), types.contains(id.name.as_str()))
                }
                _ => add("default", whole, false),
            },
            Statement::ExportNamedDeclaration(export) => {
                for it in &export.specifiers {
                    add(
                        it.exported.name().as_str(),
                        local(it.local.name().as_str()),
                        is_type || it.export_kind.is_type() || types.contains(it.local.name().as_str()),
                    );
                }
            }
            Statement::ExportFromDeclaration(export) => {
                export
                    .specifiers
                    .iter()
                    .for_each(|it| add(it.exported.name().as_str(), whole, it.export_kind.is_type()));
            }
            Statement::ExportAllDeclaration(export) => {
                export.exported.iter().for_each(|it| add(it.name().as_str(), whole, false))
            }
            _ => {}
        }
    }
    exports.into_values().collect()
}

/// FNV-1a.
fn fingerprint(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

fn abridge(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}

fn body_start(expression: &Expression) -> Option<u32> {
    match expression.get_inner_expression() {
        Expression::ArrowFunctionExpression(arrow) => Some(arrow.body.span().start),
        Expression::FunctionExpression(function) => Some(function.body.as_ref()?.span.start),
        _ => None,
    }
}

/// The text of `span` without bodies.
fn signature(statement: &Statement, span: Span, source: &Lines) -> String {
    let text = |start, end| source.slice(Span::new(start, end)).split_whitespace().collect::<Vec<_>>().join(" ");
    let function = |it: &Function| text(it.span.start, it.body.as_ref().map_or(it.span.end, |body| body.span.start));
    let class = |it: &Class| {
        let member = |element: &ClassElement| match element {
            _ if element.accessibility() == Some(TSAccessibility::Private)
                || element.property_key().is_some_and(PropertyKey::is_private_identifier) =>
            {
                None
            }
            ClassElement::MethodDefinition(it) => Some(text(it.span.start, it.value.body.as_ref()?.span.start)),
            ClassElement::PropertyDefinition(it) => {
                Some(text(it.span.start, it.type_annotation.as_ref().map_or(it.key.span().end, |it| it.span.end)))
            }
            _ => None,
        };
        format!(
            "{} {{ {} }}",
            text(it.span.start, it.body.span.start),
            it.body.body.iter().filter_map(member).collect::<Vec<_>>().join("; ")
        )
    };
    let valued = |start, value: &Expression| match body_start(value) {
        None if value.span().size() <= VALUE_BYTES => text(start, value.span().end),
        end => format!("{} …", text(start, end.unwrap_or(value.span().start))),
    };
    match (statement, declaration_in(statement)) {
        (Statement::ExportDefaultDeclaration(export), _) => match &export.declaration {
            ExportDefaultDeclarationKind::FunctionDeclaration(it) => function(it),
            ExportDefaultDeclarationKind::ClassDeclaration(it) => class(it),
            other => other.as_expression().map_or_else(|| text(span.start, span.end), |it| valued(it.span().start, it)),
        },
        (_, Some(Declaration::FunctionDeclaration(it))) => function(it),
        (_, Some(Declaration::ClassDeclaration(it))) => class(it),
        (_, Some(Declaration::VariableDeclaration(variables))) => {
            let value = variables.declarations.iter().find(|it| it.span == span).and_then(|it| it.init.as_ref());
            format!(
                "{} {}",
                variables.kind.as_str(),
                value.map_or_else(|| text(span.start, span.end), |it| valued(span.start, it))
            )
        }
        _ => text(span.start, span.end),
    }
}

/// The comments that stand directly above `start`.
fn comment(program: &Program, mut start: u32, source: &Lines) -> String {
    let (end, before) = (start, program.comments.partition_point(|comment| comment.span.end <= start));
    for comment in program.comments[..before].iter().rev() {
        let gap = source.slice(Span::new(comment.span.end, start));
        if !gap.trim().is_empty() || gap.matches('\n').count() > 1 {
            break;
        }
        start = comment.span.start;
    }
    source.slice(Span::new(start, end)).trim().to_owned()
}
