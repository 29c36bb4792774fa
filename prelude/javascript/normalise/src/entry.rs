//! Finds what gives a program its result, when it does not simply `return` one.

use oxc_ast::ast::*;
use oxc_ast_visit::Visit;
use oxc_span::GetSpan;

use crate::edits::Edits;
use crate::lower::{Lowering, is_type_only};
use crate::names::Mentions;

/// The variable that holds a default export with no name of its own.
pub const DEFAULT_EXPORT: &str = "__default";

pub enum Entry<'a> {
    /// The statements run as they are.
    Body,
    /// The expression that starts here is the result.
    Value(u32),
    /// This function expression is called with the input.
    Function(Span),
    /// This variable is called with the input if it holds a function, and is otherwise the result.
    Variable(&'a str),
}

impl<'a> Entry<'a> {
    pub fn of(program: &Program<'a>) -> Self {
        let functions = top_level_functions(program);
        let last = final_expression(program);
        if let Some(name) = program.body.iter().find_map(default_export) {
            // A program that ends by calling its own default export must not run twice.
            let mut mentions = Mentions::default();
            last.inspect(|last| mentions.visit_expression(last));
            if mentions.of(name).is_empty() {
                return Self::Variable(name);
            }
        }
        if let Some(function) = final_anonymous_function(program) {
            return Self::Function(function.span);
        }
        if let Some(last) = last.filter(|last| is_function(last) || names_function(last, &functions)) {
            return Self::Function(last.span());
        }
        match (uncalled_function(program, &functions), last) {
            (Some(function), None) => Self::Variable(function.name),
            (Some(Named { name: "main", span }), Some(last)) if span.start >= last.span().end => Self::Variable("main"),
            (_, Some(last)) => Self::Value(last.span().start),
            (None, None) => match program.directives.last() {
                Some(text) if program.body.iter().all(is_inert) => Self::Value(text.span.start),
                _ => Self::Body,
            },
        }
    }

    /// The edits that must come before the others.
    pub fn open(&self, lowering: &mut Lowering) {
        match self {
            Self::Value(start) => lowering.edits.insert(*start, ";return "),
            Self::Function(span) => {
                lowering.edits.insert(span.start, ";return (");
                lowering.called_end = Some(span.end);
            }
            Self::Body | Self::Variable(_) => {}
        }
    }

    /// The edits that must come after the others.
    pub fn close(&self, edits: &mut Edits, end: u32) {
        match self {
            Self::Function(span) => edits.insert(span.end, ")(__belljar.input);"),
            Self::Variable(name) => {
                edits.insert(
                    end,
                    &format!("\n;return typeof {name} === 'function' ? {name}(__belljar.input) : {name};"),
                );
            }
            Self::Body | Self::Value(_) => {}
        }
    }
}

/// A function declared at the top level, by `function` or as the value of a variable.
#[derive(Clone, Copy)]
struct Named<'a> {
    name: &'a str,
    span: Span,
}

pub fn declaration_in<'s, 'a>(statement: &'s Statement<'a>) -> Option<&'s Declaration<'a>> {
    match statement {
        Statement::ExportDeclaration(export) => Some(&export.declaration),
        _ => statement.as_declaration(),
    }
}

/// Whether a statement does nothing at the place where it stands.
fn is_inert(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::EmptyStatement(_) | Statement::ExportNamedDeclaration(_) | Statement::ImportDeclaration(_)
    ) || matches!(declaration_in(statement), Some(Declaration::FunctionDeclaration(f)) if f.id.is_some())
        || is_type_only(statement)
}

fn final_statement<'p, 'a>(program: &'p Program<'a>) -> Option<&'p Statement<'a>> {
    program.body.iter().rfind(|statement| !is_inert(statement))
}

fn final_expression<'p, 'a>(program: &'p Program<'a>) -> Option<&'p Expression<'a>> {
    match final_statement(program)? {
        Statement::ExpressionStatement(statement) => Some(&statement.expression),
        _ => None,
    }
}

pub fn final_anonymous_function<'p, 'a>(program: &'p Program<'a>) -> Option<&'p Function<'a>> {
    match final_statement(program)? {
        Statement::FunctionDeclaration(function) => Some(function),
        _ => None,
    }
}

fn is_function(expression: &Expression) -> bool {
    expression.get_inner_expression().is_function()
}

fn names_function(expression: &Expression, functions: &[Named]) -> bool {
    expression.get_identifier_reference().is_some_and(|id| functions.iter().any(|f| f.name == id.name.as_str()))
}

/// The name that a default export was declared with, if any.
pub fn declared_name<'a>(export: &ExportDefaultDeclaration<'a>) -> Option<&'a str> {
    match &export.declaration {
        ExportDefaultDeclarationKind::FunctionDeclaration(function) => function.id.as_ref(),
        ExportDefaultDeclarationKind::ClassDeclaration(class) => class.id.as_ref(),
        _ => None,
    }
    .map(|id| id.name.as_str())
}

/// The variable that holds what a statement exports by default.
fn default_export<'a>(statement: &Statement<'a>) -> Option<&'a str> {
    match statement {
        _ if is_type_only(statement) => None,
        Statement::ExportDefaultDeclaration(export) => match &export.declaration {
            ExportDefaultDeclarationKind::Identifier(id) => Some(id.name.as_str()),
            _ => declared_name(export).or(Some(DEFAULT_EXPORT)),
        },
        Statement::ExportNamedDeclaration(export) => {
            export.specifiers.iter().find(|it| it.exported.name() == "default").map(|it| it.local.name().as_str())
        }
        _ => None,
    }
}

fn top_level_functions<'a>(program: &Program<'a>) -> Vec<Named<'a>> {
    let mut functions = Vec::new();
    let mut add = |id: Option<&BindingIdentifier<'a>>, span| {
        functions.extend(id.map(|id| Named { name: id.name.as_str(), span }));
    };
    for declaration in program.body.iter().filter_map(declaration_in) {
        match declaration {
            Declaration::FunctionDeclaration(function) if function.body.is_some() => {
                add(function.id.as_ref(), function.span);
            }
            Declaration::VariableDeclaration(variables) => {
                for variable in variables.declarations.iter().filter(|it| it.init.as_ref().is_some_and(is_function)) {
                    add(variable.id.get_binding_identifier(), variable.span);
                }
            }
            _ => {}
        }
    }
    functions
}

/// The function that the author wrote as the program and left for somebody else to call.
fn uncalled_function<'a>(program: &Program<'a>, functions: &[Named<'a>]) -> Option<Named<'a>> {
    if functions.is_empty() || returns(program) {
        return None;
    }
    let mut mentions = Mentions::default();
    mentions.visit_statements(&program.body);
    let holds = |function: &Named, offset: u32| (function.span.start..function.span.end).contains(&offset);
    let is_unused = |function: &Named| mentions.of(function.name).iter().all(|&offset| holds(function, offset));
    if let Some(main) = functions.iter().rfind(|function| function.name == "main") {
        return is_unused(main).then_some(*main);
    }
    let is_in_function = |&offset: &u32| {
        functions.get(functions.partition_point(|f| f.span.end <= offset)).is_some_and(|f| holds(f, offset))
    };
    // Helpers may follow the entry. Code that does work of its own may not: the function is then a spare helper.
    let is_helper = |function: &Named| !is_unused(function) && mentions.of(function.name).iter().all(is_in_function);
    let last_work = program.body.iter().rfind(|it| declaration_in(it).is_none() && !is_inert(it));
    let candidate = functions.iter().rfind(|function| !is_helper(function))?;
    (is_unused(candidate) && last_work.is_none_or(|work| work.span().end <= candidate.span.start)).then_some(*candidate)
}

/// Whether there is a `return` outside every function.
fn returns(program: &Program) -> bool {
    struct Search(bool);
    impl<'a> Visit<'a> for Search {
        fn visit_return_statement(&mut self, _: &ReturnStatement<'a>) {
            self.0 = true;
        }
        fn visit_expression(&mut self, _: &Expression<'a>) {}
        fn visit_function_body(&mut self, _: &FunctionBody<'a>) {}
        fn visit_ts_type(&mut self, _: &TSType<'a>) {}
    }
    let mut search = Search(false);
    search.visit_statements(&program.body);
    search.0
}
