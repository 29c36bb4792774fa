//! How a value is written in a path, a query, a header, a cookie or a form.

use super::argument::{Argument, text};
use super::error::RequestError;
use super::node::Node;
use crate::percent::{STRICT, escape};
use percent_encoding::{AsciiSet, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const MOST_OBJECT_DEPTH: usize = 16;
const MOST_PREFIX_BYTES: usize = 256;
/// `&`, `#` and `+` stay escaped even under `allowReserved`: they would end the value or change it.
const LENIENT: &AsciiSet = &STRICT
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',')
    .remove(b';')
    .remove(b'=')
    .remove(b'[')
    .remove(b']');

pub type Escape = fn(&str) -> String;
/// Names and values, both escaped.
pub type Pairs = Vec<(String, String)>;

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
enum Layout {
    /// `form` or `simple`, whichever the place has.
    #[default]
    Plain,
    Label,
    Matrix,
    DeepObject,
}

/// The default is that of a field which the document does not describe.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Style {
    layout: Layout,
    /// In place of a comma.
    delimiter: Option<char>,
    /// For the lists in a list, which only Swagger describes.
    inner_delimiter: Option<char>,
    explode: Option<bool>,
    allows_reserved: bool,
}

impl Style {
    /// Reads a parameter, or the encoding of a form's field.
    pub fn of(definition: &Node, is_swagger: bool) -> Self {
        let delimiter = |name: &Node| match name.as_str() {
            Some("spaceDelimited" | "ssv") => Some(' '),
            Some("pipeDelimited" | "pipes") => Some('|'),
            Some("tsv") => Some('\t'),
            _ => None,
        };
        let (collection, items) = (&definition["collectionFormat"], &definition["items"]);
        if collection.is_string() || (is_swagger && definition["type"] == "array") {
            return Self {
                delimiter: delimiter(collection),
                inner_delimiter: (items["type"] == "array")
                    .then(|| delimiter(&items["collectionFormat"]).unwrap_or(',')),
                explode: Some(collection == "multi"),
                ..Self::default()
            };
        }
        let style = &definition["style"];
        let layout = match style.as_str() {
            Some("label") => Layout::Label,
            Some("matrix") => Layout::Matrix,
            Some("deepObject") => Layout::DeepObject,
            _ => Layout::Plain,
        };
        let explode = definition["explode"].as_bool().or((style.is_string() && style != "form").then_some(false));
        let allows_reserved = definition["allowReserved"] == true;
        Self { layout, delimiter: delimiter(style), inner_delimiter: None, explode, allows_reserved }
    }

    /// Whether the document says that a list is one value, and not a field that repeats.
    pub fn joins_lists(&self) -> bool {
        self.explode == Some(false)
    }

    /// The escaping for a query parameter or a form field.
    pub fn escaper(&self) -> Escape {
        if self.allows_reserved { |text| utf8_percent_encode(text, LENIENT).to_string() } else { escape }
    }
}

fn separator(delimiter: Option<char>, escaper: Escape) -> String {
    delimiter.filter(|it| *it != ',').map_or_else(|| ",".to_owned(), |it| escaper(&it.to_string()))
}

pub fn join(pairs: &Pairs, separator: &str) -> String {
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(separator)
}

/// The styles `simple`, `label` and `matrix`.
pub fn inline(name: &str, argument: &Argument, style: &Style, escaper: Escape) -> Result<String, RequestError> {
    let explode = style.explode == Some(true);
    let (prefix, separator) = match style.layout {
        Layout::Matrix => {
            let pairs = delimited(name, argument, explode, style, escaper)?;
            let write = |(name, value): &(String, String)| match value.as_str() {
                "" => format!(";{name}"),
                _ => format!(";{name}={value}"),
            };
            return Ok(pairs.iter().map(write).collect());
        }
        Layout::Label => (".", if explode { "." } else { "," }.to_owned()),
        _ => ("", separator(style.delimiter, escaper)),
    };
    let between = if explode { "=" } else { "," };
    Ok(format!("{prefix}{}", pieces(argument, between, style, escaper)?.join(&separator)))
}

/// The styles `form`, `spaceDelimited`, `pipeDelimited` and `deepObject`.
pub fn pairs(name: &str, argument: &Argument, style: &Style, escaper: Escape) -> Result<Pairs, RequestError> {
    match style.layout {
        Layout::DeepObject => deep(&escape(name), argument, escaper, 0),
        _ => delimited(name, argument, !style.joins_lists(), style, escaper),
    }
}

fn delimited(
    name: &str,
    argument: &Argument,
    explode: bool,
    style: &Style,
    escaper: Escape,
) -> Result<Pairs, RequestError> {
    if explode && let Argument::Object(members) = argument {
        return members.iter().map(|(key, value)| Ok((escape(key), escaper(&text(value)?)))).collect();
    }
    let delimiter = separator(style.delimiter, escaper);
    let mut values = pieces(argument, &delimiter, style, escaper)?;
    if !explode && !values.is_empty() {
        values = vec![values.join(&delimiter)];
    }
    Ok(values.into_iter().map(|value| (escape(name), value)).collect())
}

/// One for each item or member, with `between` after a member's key.
fn pieces(argument: &Argument, between: &str, style: &Style, escaper: Escape) -> Result<Vec<String>, RequestError> {
    let write = |value: &RawValue| match style.inner_delimiter {
        Some(delimiter) => {
            let items = pieces(&Argument::of(value)?, between, &Style::default(), escaper)?;
            Ok(items.join(&separator(Some(delimiter), escaper)))
        }
        None => text(value).map(|text| escaper(&text)),
    };
    match argument {
        Argument::Scalar(text) => Ok(vec![escaper(text)]),
        Argument::List(items) => items.iter().map(|item| write(item)).collect(),
        Argument::Object(members) => {
            members.iter().map(|(key, value)| Ok(escaper(key) + between + &write(value)?)).collect()
        }
    }
}

/// The specification stops at one level. Beyond it, this writes `a[b][0]`, as most servers read.
fn deep(name: &str, argument: &Argument, escaper: Escape, depth: usize) -> Result<Pairs, RequestError> {
    let children: Vec<_> = match argument {
        Argument::Scalar(text) => return Ok(vec![(name.to_owned(), escaper(text))]),
        _ if depth == MOST_OBJECT_DEPTH => return Err(RequestError::TooDeep(MOST_OBJECT_DEPTH)),
        Argument::List(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), *item)).collect(),
        Argument::Object(members) => members.iter().map(|(key, value)| (escape(key), *value)).collect(),
    };
    // Every pair repeats the keys above it, so long ones would multiply the argument's size.
    if name.len() > MOST_PREFIX_BYTES {
        return Err(RequestError::LongKeys);
    }
    let mut pairs = Vec::new();
    for (key, child) in children {
        pairs.extend(deep(&format!("{name}%5B{key}%5D"), &Argument::of(child)?, escaper, depth + 1)?);
    }
    Ok(pairs)
}
