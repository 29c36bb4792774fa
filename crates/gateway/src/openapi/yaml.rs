//! YAML to nodes or JSON values. Built from events, because the library's loader recurses and expands aliases without limit.

use super::json::MOST_DEPTH;
use super::node::{Interner, Members, Node};
use serde_json::{Number, Value};
use std::collections::HashMap;
use std::rc::Rc;
use yaml_rust2::Yaml;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

const MOST_COPIED_BYTES: usize = 64 << 20;
/// Roughly what a value takes in memory, beside its text.
const NODE_BYTES: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum YamlError {
    #[error("the document is not valid YAML: {0}")]
    Syntax(#[from] yaml_rust2::ScanError),
    #[error("{problem}, at line {line}")]
    Refused { problem: YamlProblem, line: usize },
}

impl YamlError {
    pub fn line(&self) -> usize {
        match self {
            Self::Syntax(error) => error.marker().line(),
            Self::Refused { line, .. } => *line,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum YamlProblem {
    #[error("a YAML alias is inside its own anchor")]
    RecursiveAlias,
    #[error("the document is empty")]
    Empty,
    #[error("the document is nested more than {MOST_DEPTH} deep")]
    TooDeep,
    #[error("YAML aliases expand to more than {} MB", MOST_COPIED_BYTES >> 20)]
    TooLarge,
    #[error("a YAML key is a collection")]
    CollectionKey,
}

/// What a node would come to with its aliases written out.
#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    height: usize,
}

enum Collection {
    Sequence(Vec<Node>),
    /// With the key whose value is still to come.
    Mapping(Members, Option<Rc<str>>),
}

/// One whose end is still to come.
struct Open {
    collection: Collection,
    size: Size,
    anchor: usize,
}

struct Builder<'a> {
    nodes: &'a mut Interner,
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Size)>,
    copied_bytes: usize,
    root: Option<Node>,
}

/// Each call reads one token, until one gives the first document in `text`.
pub(super) fn parser(text: &str, nodes: &mut Interner) -> impl FnMut() -> Result<Option<Node>, YamlError> {
    let mut parser = Parser::new_from_str(text);
    let mut builder = Builder { nodes, open: Vec::new(), anchors: HashMap::new(), copied_bytes: 0, root: None };
    move || {
        let (event, place) = parser.next_token()?;
        builder.accept(event).map_err(|problem| YamlError::Refused { problem, line: place.line() })?;
        Ok(builder.root.take())
    }
}

/// The first document in `text`.
pub fn parse(text: &str) -> Result<Value, YamlError> {
    let mut nodes = Interner::default();
    let mut advance = parser(text, &mut nodes);
    loop {
        if let Some(root) = advance()? {
            return Ok(root.to_value());
        }
    }
}

impl Builder<'_> {
    fn accept(&mut self, event: Event) -> Result<(), YamlProblem> {
        match event {
            Event::SequenceStart(anchor, _) => self.start(Collection::Sequence(Vec::new()), anchor),
            Event::MappingStart(anchor, _) => self.start(Collection::Mapping(Members::new(), None), anchor),
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { collection, size, anchor }) = self.open.pop() else { return Ok(()) };
                let node = match collection {
                    Collection::Sequence(items) => self.nodes.array(items),
                    Collection::Mapping(members, _) => self.nodes.object(members),
                };
                self.finish(node, size, anchor)
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_key = matches!(self.open.last(), Some(Open { collection: Collection::Mapping(_, None), .. }));
                let is_text = is_key || style != TScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
                let node = (!is_text).then(|| self.plain_scalar(&text)).flatten();
                let node = node.unwrap_or_else(|| Node::String(self.nodes.string(&text)));
                self.finish(node, Size { bytes: NODE_BYTES + text.len(), height: 0 }, anchor)
            }
            Event::Alias(anchor) => {
                let (node, size) = self.anchors.get(&anchor).ok_or(YamlProblem::RecursiveAlias)?.clone();
                self.count_copy(size)?;
                self.check_depth(size.height)?;
                self.finish(node, size, 0)
            }
            Event::StreamEnd => Err(YamlProblem::Empty),
            _ => Ok(()),
        }
    }

    /// Gives `None` for one that is a string.
    fn plain_scalar(&mut self, text: &str) -> Option<Node> {
        let number = match Yaml::from_str(text) {
            Yaml::Null => return Some(Node::Null),
            Yaml::Boolean(value) => return Some(Node::Bool(value)),
            Yaml::Integer(value) => value.into(),
            Yaml::Real(_) => text.parse().ok().or_else(|| Number::from_f64(text.parse().ok()?))?,
            _ => return None,
        };
        Some(self.nodes.number(number))
    }

    fn check_depth(&self, height: usize) -> Result<(), YamlProblem> {
        if self.open.len() + height > MOST_DEPTH {
            return Err(YamlProblem::TooDeep);
        }
        Ok(())
    }

    fn count_copy(&mut self, size: Size) -> Result<(), YamlProblem> {
        self.copied_bytes += size.bytes;
        if self.copied_bytes > MOST_COPIED_BYTES {
            return Err(YamlProblem::TooLarge);
        }
        Ok(())
    }

    fn start(&mut self, collection: Collection, anchor: usize) -> Result<(), YamlProblem> {
        self.check_depth(1)?;
        self.open.push(Open { collection, size: Size { bytes: NODE_BYTES, height: 1 }, anchor });
        Ok(())
    }

    /// Anchor 0 means none.
    fn finish(&mut self, node: Node, size: Size, anchor: usize) -> Result<(), YamlProblem> {
        if anchor != 0 {
            self.count_copy(size)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        let Some(parent) = self.open.last_mut() else {
            self.root = Some(node);
            return Ok(());
        };
        parent.size.bytes = parent.size.bytes.saturating_add(size.bytes);
        parent.size.height = parent.size.height.max(size.height + 1);
        match &mut parent.collection {
            Collection::Sequence(items) => items.push(node),
            Collection::Mapping(members, next_key) => match (next_key.take(), node) {
                (Some(key), sources) if &*key == "<<" => merge(members, &sources),
                (Some(key), value) => _ = members.insert(key, value),
                (None, Node::String(key)) => *next_key = Some(key),
                (None, key) if key.is_array() || key.is_object() => return Err(YamlProblem::CollectionKey),
                (None, key) => *next_key = Some(self.nodes.string(&key.to_value().to_string())),
            },
        }
        Ok(())
    }
}

/// A mapping's own keys win, and then earlier sources.
fn merge(members: &mut Members, sources: &Node) {
    for (key, value) in [sources].into_iter().chain(sources.items()).flat_map(Node::members) {
        members.entry(key.clone()).or_insert_with(|| value.clone());
    }
}
