//! Offsets, lines and the gaps between tokens.

use oxc_span::Span;

use crate::{Position, SyntaxError};

/// A text that knows where its lines start.
#[derive(Debug)]
pub struct Lines {
    text: String,
    starts: Vec<usize>,
}

impl Lines {
    pub fn new(text: String) -> Self {
        let bytes = text.as_bytes();
        let ends_line = |&at: &usize| bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
        let starts = std::iter::once(0).chain((0..bytes.len()).filter(ends_line).map(|at| at + 1)).collect();
        Self { text, starts }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn slice(&self, span: Span) -> &str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    pub fn rest(&self, offset: u32) -> &str {
        self.text.get(offset as usize..).unwrap_or_default()
    }

    pub fn position(&self, offset: u32) -> Position {
        let offset = self.text.floor_char_boundary(offset as usize);
        let line = self.starts.partition_point(|&start| start <= offset);
        let before = &self.text[self.starts[line - 1]..offset];
        let units = if before.is_ascii() { before.len() } else { before.encode_utf16().count() };
        Position { line: line as u32, column: units as u32 + 1 }
    }

    pub fn error(&self, offset: u32, message: &str) -> SyntaxError {
        SyntaxError { message: message.to_owned(), position: Some(self.position(offset)) }
    }

    /// The offset of the first token at or after `offset`, or the end of the text.
    pub fn next_token(&self, offset: u32) -> u32 {
        let mut rest = self.rest(offset);
        loop {
            rest = rest.trim_start_matches(is_space);
            if rest.starts_with("//") {
                rest = rest.trim_start_matches(|c| !matches!(c, '\n' | '\r' | '\u{2028}' | '\u{2029}'));
            } else if let Some((_, after)) = rest.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) {
                rest = after;
            } else {
                return (self.text.len() - rest.len()) as u32;
            }
        }
    }

    /// The keyword that comes next, which is empty if something else does.
    pub fn next_word(&self, offset: u32) -> Span {
        let start = self.next_token(offset);
        Span::sized(start, self.rest(start).bytes().take_while(u8::is_ascii_lowercase).count() as u32)
    }

    /// The next token, if it is one of the one-byte `marks`.
    pub fn next_mark(&self, offset: u32, marks: &[char]) -> Option<Span> {
        let start = self.next_token(offset);
        self.rest(start).starts_with(marks).then(|| Span::sized(start, 1))
    }
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

/// A hashbang is legal only at the first byte, where neither a blanked fence nor the wrapper leaves it.
pub fn comment_out_hashbang(source: &str) -> String {
    if source.trim_start_matches(is_space).starts_with("#!") { source.replacen("#!", "//", 1) } else { source.into() }
}

/// The offset of a 1-based line and byte column, kept within that line.
pub fn offset_of(text: &str, line: u32, byte_column: u32) -> usize {
    let mut lines = text.split('\n');
    let start: usize = lines.by_ref().take(line.saturating_sub(1) as usize).map(|line| line.len() + 1).sum();
    start + lines.next().map_or(0, str::len).min(byte_column.saturating_sub(1) as usize)
}
