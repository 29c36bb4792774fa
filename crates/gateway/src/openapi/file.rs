//! Reads one file of a document, in JSON or YAML. A large one takes many turns of the event loop.

use super::error::DocumentError;
use super::node::{Interner, Node};
use super::{identifiers, json, yaml};
use belljar_base::Task;
use belljar_base::offload::LARGE_BYTES;
use std::collections::HashMap;

/// A few milliseconds' worth.
const TOKENS_PER_TURN: usize = 8_192;

/// Waits for the next turn.
pub type Turn<'a> = &'a dyn Fn() -> Task<'static, ()>;

pub struct File {
    /// Boxed, so that its address stays the same.
    pub(super) content: Box<Node>,
    /// From each `$anchor` to its pointer.
    pub(super) anchors: HashMap<String, String>,
    pub(super) bytes: usize,
}

async fn finish<T, E>(mut advance: impl FnMut() -> Result<Option<T>, E>, turn: Turn<'_>) -> Result<T, E> {
    loop {
        for _ in 0..TOKENS_PER_TURN {
            if let Some(result) = advance()? {
                return Ok(result);
            }
        }
        turn().await;
    }
}

impl File {
    fn new(mut content: Node, nodes: &Interner) -> Self {
        let has_names = ["$id", "$anchor", "$dynamicAnchor"].iter().any(|keyword| nodes.has_string(keyword));
        let anchors = if has_names { identifiers::resolve(&mut content) } else { HashMap::new() };
        Self { content: content.into(), anchors, bytes: nodes.bytes }
    }

    /// The text and the nodes are never both whole in memory. Gives the pieces back unless they are JSON in UTF-8.
    pub async fn from_json(pieces: Vec<Vec<u8>>, turn: Turn<'_>) -> Result<Result<Self, DocumentError>, Vec<Vec<u8>>> {
        if finish(json::checker(&pieces), turn).await.is_err() {
            return Err(pieces);
        }
        let mut nodes = Interner::default();
        let content = finish(json::parser(pieces, &mut nodes), turn).await;
        Ok(content.map(|content| Self::new(content, &nodes)).map_err(DocumentError::Json))
    }

    pub async fn from_text(text: &str, turn: Turn<'_>) -> Result<Self, DocumentError> {
        let text = belljar_base::text::without_bom(text);
        let (start, mut not_json) = (text.trim_start(), None);
        if start.starts_with("// ") || start.starts_with("/* ") {
            // As YAML, JSON after a comment would be one long key.
            return Err(DocumentError::Comment);
        }
        if start.starts_with(['{', '[']) {
            match Self::from_json(text.as_bytes().chunks(LARGE_BYTES).map(Vec::from).collect(), turn).await {
                Ok(file) => return file,
                Err(pieces) => not_json = finish(json::checker(&pieces), turn).await.err(),
            }
        }
        let mut nodes = Interner::default();
        let content = finish(yaml::parser(text, &mut nodes), turn).await;
        // YAML can start with a brace too, but broken JSON is likelier.
        let content = content.map_err(|error| not_json.map_or(error.into(), DocumentError::Json))?;
        Ok(Self::new(content, &nodes))
    }
}
