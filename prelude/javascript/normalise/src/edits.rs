//! Changes to a text, and the map from the result back to it.

use oxc_span::Span;

/// Edits that do not overlap. Insertions at one offset keep the order in which they were made.
#[derive(Default)]
pub struct Edits(Vec<(Span, String)>);

impl Edits {
    pub fn replace(&mut self, span: Span, text: &str) {
        self.0.push((span, text.to_owned()));
    }

    pub fn insert(&mut self, offset: u32, text: &str) {
        self.replace(Span::empty(offset), text);
    }

    /// Leaves a space, so that the tokens on either side stay apart.
    pub fn erase(&mut self, span: Span) {
        self.replace(span, " ");
    }

    pub fn apply(mut self, prefix: &str, source: &str, suffix: &str) -> (String, SourceMap) {
        self.insert(source.len() as u32, suffix);
        self.0.sort_by_key(|(span, _)| (span.start, span.end));
        let mut code = prefix.to_owned();
        let mut copies = Vec::with_capacity(self.0.len());
        let mut copied_to = 0;
        for (span, text) in &self.0 {
            if let Some(kept) = source.get(copied_to as usize..span.start as usize) {
                copies.push((code.len(), Span::new(copied_to, span.start)));
                code.push_str(kept);
            }
            code.push_str(text);
            copied_to = copied_to.max(span.end);
        }
        (code, SourceMap { copies })
    }
}

#[derive(Debug)]
pub struct SourceMap {
    /// Each stretch of source that was kept, after its offset in the result.
    copies: Vec<(usize, Span)>,
}

impl SourceMap {
    /// Text that an edit wrote maps to the start of that edit.
    pub fn source_offset(&self, offset: usize) -> u32 {
        let begun = self.copies.partition_point(|&(start, _)| start <= offset);
        let Some(&(start, span)) = self.copies[..begun].last() else { return 0 };
        span.start + (offset - start).min(span.size() as usize) as u32
    }
}
