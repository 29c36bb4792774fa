//! JSON to nodes, a token at a time, from text that is freed as it is read.

use super::node::{Interner, Members, Node};
use json_event_parser::{JsonEvent, JsonParseError, ReaderJsonParser};
use std::io::{Cursor, Read};
use std::rc::Rc;

pub const MOST_DEPTH: usize = 128;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("{} at line {} column {}", .0.message(), .0.location().start.line + 1, .0.location().start.column + 1)]
    Syntax(json_event_parser::JsonSyntaxError),
    #[error(transparent)]
    Unread(std::io::Error),
    #[error("it is nested more than {MOST_DEPTH} deep")]
    TooDeep,
    #[error("it ends too early")]
    Unfinished,
}

impl From<JsonParseError> for JsonError {
    fn from(error: JsonParseError) -> Self {
        match error {
            JsonParseError::Syntax(error) => Self::Syntax(error),
            JsonParseError::Io(error) => Self::Unread(error),
        }
    }
}

/// Reads pieces end to end.
struct Joined<Pieces: Iterator> {
    current: Option<Cursor<Pieces::Item>>,
    rest: Pieces,
}

impl<Pieces: Iterator<Item: AsRef<[u8]>>> Read for Joined<Pieces> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        while let Some(current) = &mut self.current {
            match current.read(buffer)? {
                0 if !buffer.is_empty() => self.current = self.rest.next().map(Cursor::new),
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}

fn tokens<'a>(mut pieces: impl Iterator<Item: AsRef<[u8]>> + 'a) -> ReaderJsonParser<Box<dyn Read + 'a>> {
    let joined: Box<dyn Read> = Box::new(Joined { current: pieces.next().map(Cursor::new), rest: pieces });
    ReaderJsonParser::new(joined).with_max_buffer_size(usize::MAX)
}

/// Each call looks at one token, until one gives `Some`.
pub fn checker(pieces: &[Vec<u8>]) -> impl FnMut() -> Result<Option<()>, JsonError> {
    let (mut tokens, mut depth) = (tokens(pieces.iter()), 0);
    move || {
        match tokens.parse_next().transpose()? {
            None => return Ok(Some(())),
            Some(JsonEvent::StartArray | JsonEvent::StartObject) => depth += 1,
            Some(JsonEvent::EndArray | JsonEvent::EndObject) => depth -= 1,
            Some(_) => {}
        }
        if depth > MOST_DEPTH { Err(JsonError::TooDeep) } else { Ok(None) }
    }
}

/// An array or object whose end is still to come.
#[derive(Default)]
struct Open {
    items: Vec<Node>,
    members: Members,
    key: Option<Rc<str>>,
}

/// The same for text that has passed [`checker`]. The last call gives the root.
pub fn parser(pieces: Vec<Vec<u8>>, nodes: &mut Interner) -> impl FnMut() -> Result<Option<Node>, JsonError> {
    let (mut tokens, mut open) = (tokens(pieces.into_iter()), Vec::<Open>::new());
    move || {
        let node = match tokens.parse_next().ok_or(JsonError::Unfinished)?? {
            JsonEvent::StartArray | JsonEvent::StartObject => {
                open.push(Open::default());
                return Ok(None);
            }
            JsonEvent::ObjectKey(key) => {
                open.last_mut().ok_or(JsonError::Unfinished)?.key = Some(nodes.string(&key));
                return Ok(None);
            }
            JsonEvent::EndArray => nodes.array(open.pop().unwrap_or_default().items),
            JsonEvent::EndObject => nodes.object(open.pop().unwrap_or_default().members),
            JsonEvent::Number(text) if let Ok(number) = text.parse() => nodes.number(number),
            // A number that is too large for a float stays text, as it does in YAML.
            JsonEvent::String(text) | JsonEvent::Number(text) => Node::String(nodes.string(&text)),
            JsonEvent::Boolean(value) => Node::Bool(value),
            JsonEvent::Null => Node::Null,
        };
        let Some(parent) = open.last_mut() else { return Ok(Some(node)) };
        match parent.key.take() {
            Some(key) => _ = parent.members.insert(key, node),
            None => parent.items.push(node),
        }
        Ok(None)
    }
}
