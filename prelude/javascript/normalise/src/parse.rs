//! Decides how to read the text: as an object literal or as statements, and in which dialect.

use std::iter::successors;

use oxc_allocator::Allocator;
use oxc_ast::ast::Expression;
use oxc_ast_visit::Visit;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType, Span};

use crate::SyntaxError;
use crate::entry::{self, Entry};
use crate::lower::{Lowering, Unit};
use crate::text::Lines;

type Reading<'s> = Result<Lowering<'s>, SyntaxError>;

pub fn lower<'s>(source: &'s Lines, unit: Unit<'s>) -> Reading<'s> {
    let read = |source, dialect| read(source, unit, dialect);
    let lowering = match read(source, SourceType::ts()) {
        Ok(typescript) if typescript.may_be_comparison => read(source, SourceType::mjs()).unwrap_or(typescript),
        Ok(typescript) => typescript,
        // JSX is parsed only so that it can be refused by name.
        Err(error) => read(source, SourceType::mjs()).or_else(|_| read(source, SourceType::tsx())).or(Err(error))?,
    };
    lowering.finish()
}

fn read<'s>(source: &'s Lines, unit: Unit<'s>, dialect: SourceType) -> Reading<'s> {
    // A module may `await` and `export` at its top level. The parser leaves strict mode's rules to a later pass.
    let dialect = dialect.with_module(true);
    let brace = source.next_mark(0, &['{']).filter(|_| matches!(unit, Unit::Program { .. }));
    match brace.and_then(|_| read_object(source, unit, source.text(), dialect)) {
        Some(Ok(object)) => Ok(object),
        // The reading that got further is the one that was meant.
        Some(Err(as_object)) => read_statements(source, unit, dialect).map_err(|as_block| {
            std::cmp::max_by_key(as_object, as_block, |error| error.position.map(|at| (at.line, at.column)))
        }),
        None => read_statements(source, unit, dialect),
    }
}

/// Reads `text`, a prefix of the source, as an object literal. `None` if it is some other expression.
fn read_object<'s>(source: &'s Lines, unit: Unit<'s>, text: &str, dialect: SourceType) -> Option<Reading<'s>> {
    match Parser::new(&Allocator::default(), text, dialect).parse_expression() {
        Ok(expression) => matches!(expression.get_inner_expression(), Expression::ObjectExpression(_)).then(|| {
            let mut lowering = Lowering::new(source, unit);
            lowering.edits.insert(expression.span().start, "return ");
            lowering.visit_expression(&expression);
            Ok(lowering)
        }),
        Err(errors) => {
            let error = errors.first()?;
            let offset = error.labels.iter().map(|label| label.offset()).max()?;
            let semicolons = successors(source.next_mark(offset, &[';']), |last| source.next_mark(last.end, &[';']));
            let only_semicolons_left =
                semicolons.last().is_some_and(|last| source.rest(source.next_token(last.end)).is_empty());
            if only_semicolons_left && (offset as usize) < text.len() {
                return read_object(source, unit, text.get(..offset as usize)?, dialect);
            }
            Some(Err(syntax_error(source, &error.message, error.help.as_deref(), Some(offset))))
        }
    }
}

fn read_statements<'s>(source: &'s Lines, unit: Unit<'s>, dialect: SourceType) -> Reading<'s> {
    let is_program = matches!(unit, Unit::Program { .. });
    let allocator = Allocator::default();
    let options = ParseOptions { allow_return_outside_function: is_program, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, source.text(), dialect).with_options(options).parse();
    // The parser objects to a function statement with no name, but still builds it.
    let excused =
        entry::final_anonymous_function(&parsed.program).map(|f| Span::new(f.span.start, f.params.span.start));
    for error in parsed.diagnostics.errors() {
        let primary = error.labels.iter().find(|label| label.primary());
        let offset = primary.or(error.labels.iter().next()).map(|label| label.offset());
        if !excused.zip(offset).is_some_and(|(head, offset)| (head.start..=head.end).contains(&offset)) {
            return Err(syntax_error(source, &error.message, error.help.as_deref(), offset));
        }
    }
    let mut lowering = Lowering::new(source, unit);
    lowering.lower_links(&parsed.program);
    crate::counters::loosen(&parsed.program, &mut lowering.edits);
    if !is_program {
        lowering.exports = crate::exports::of(&parsed.program, source);
    }
    let entry = if is_program { Entry::of(&parsed.program) } else { Entry::Body };
    entry.open(&mut lowering);
    lowering.visit_statements(&parsed.program.body);
    entry.close(&mut lowering.edits, source.text().len() as u32);
    Ok(lowering)
}

fn syntax_error(source: &Lines, message: &str, help: Option<&str>, offset: Option<u32>) -> SyntaxError {
    let message = match help {
        Some(help) => format!("{}. {help}", message.trim_end_matches('.')),
        None => message.to_owned(),
    };
    SyntaxError { message, position: offset.map(|offset| source.position(offset)) }
}
