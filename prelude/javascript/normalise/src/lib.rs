//! Turns the JavaScript or TypeScript that a model sends into a script whose value is one async function.
//!
//! The program is parsed but never printed: the script is the source with small edits, so every position maps back.
//! It relies on two things from its engine: `__belljar.input`, and `__belljar.thrown(line, column, value)`, which
//! returns `value`.

mod classes;
mod edits;
mod entry;
mod enums;
mod lower;
mod names;
mod parse;
#[cfg(test)]
mod tests;
mod text;

use edits::SourceMap;
use text::Lines;

/// A place in the text as it was sent. Both numbers start at 1, and columns count UTF-16 units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// Why a program cannot run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub message: String,
    pub position: Option<Position>,
}

/// A program that is ready for the engine.
#[derive(Debug)]
pub struct Script {
    /// A sloppy-mode script whose value is an async function of no arguments, which returns the program's result.
    pub code: String,
    map: SourceMap,
    source: Lines,
}

impl Script {
    /// Where a 1-based line and byte column of `code` came from. A place out of range gives the nearest one in range.
    pub fn position(&self, line: u32, byte_column: u32) -> Position {
        let offset = text::offset_of(&self.code, line, byte_column);
        self.source.position(self.map.source_offset(offset))
    }
}

/// Prepares a program to run as its author meant.
///
/// # Errors
///
/// If the text does not parse, or uses syntax that cannot run here, such as `import`.
pub fn normalise(source: &str) -> Result<Script, SyntaxError> {
    let source = Lines::new(text::comment_out_hashbang(source));
    let (code, map) = parse::edits_for(&source)?.apply("(async function(){\n", source.text(), "\n})");
    Ok(Script { code, map, source })
}
