//! A parameter in a path, a query, a header or a cookie.

use super::document::{Version, members, resolve};
use super::node::Node;
use super::style::Style;
use crate::settings::is_header_name;
use serde::{Deserialize, Serialize};

/// These carry credentials, or change where a request goes, what it does or how it is framed.
const RESERVED_HEADERS: &str = "accept accept-encoding authorization connection content-length content-type cookie \
    expect host keep-alive proxy-authorization te trailer transfer-encoding upgrade x-http-method \
    x-http-method-override x-method-override";
/// The reserved headers that each request gets anyway.
const IMPLIED_HEADERS: &str = "accept accept-encoding content-length content-type host";

#[derive(Clone, Copy, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

impl Location {
    /// Reads the `in` of a parameter or a security scheme.
    pub fn of(definition: &Node) -> Option<Self> {
        let name = definition["in"].as_str()?;
        [Self::Path, Self::Query, Self::Header, Self::Cookie]
            .into_iter()
            .find(|it| name.eq_ignore_ascii_case(it.name()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }

    /// Whether two names here mean the same parameter.
    pub fn equates(self, one: &str, other: &str) -> bool {
        if self == Self::Header { one.eq_ignore_ascii_case(other) } else { one == other }
    }
}

pub struct Parameter<'a> {
    pub name: &'a str,
    pub location: Location,
    pub definition: &'a Node,
    pub schema: &'a Node,
    pub style: Style,
    /// Set if it is described by `content` rather than by a style.
    pub media_type: Option<&'a str>,
    /// What is sent when the program gives nothing.
    pub fallback: Option<&'a Node>,
    /// Whether the config gives its value.
    pub is_supplied: bool,
}

impl<'a> Parameter<'a> {
    pub fn read(document: &'a Node, version: Version, definition: &'a Node) -> Option<Self> {
        let (name, location) = (definition["name"].as_str()?, Location::of(definition)?);
        if location == Location::Header && !is_header_name(name) {
            return None;
        }
        let (content, is_swagger) = (members(&definition["content"]).next(), version == Version::Swagger);
        let schema = match content {
            Some((_, media)) => &media["schema"],
            // Swagger has a schema's keywords in the parameter itself.
            None if is_swagger => definition.get("schema").unwrap_or(definition),
            None => &definition["schema"],
        };
        let is_required = definition["required"] == true;
        // Some services insist on a version header that they call optional. A path says what a call is about, so
        // nothing in it is implied.
        let may_imply = location == Location::Header || (is_required && location != Location::Path);
        let schemas = [schema, resolve(document, schema)];
        Some(Self {
            name,
            location,
            definition,
            schema,
            style: Style::of(definition, is_swagger),
            media_type: content.map(|(name, _)| name),
            fallback: schemas.into_iter().filter(|_| may_imply).find_map(|it| implied_value(it, is_required)),
            is_supplied: false,
        })
    }

    /// For a name that the path uses and the document forgot.
    pub fn undeclared(name: &'a str) -> Self {
        Self {
            name,
            location: Location::Path,
            definition: &Node::Null,
            schema: &Node::Null,
            style: Style::default(),
            media_type: None,
            fallback: None,
            is_supplied: false,
        }
    }

    pub fn is_required(&self) -> bool {
        self.location == Location::Path || (self.definition["required"] == true && self.fallback.is_none())
    }

    /// Whether it is a header that no program may set.
    pub fn is_reserved(&self) -> bool {
        self.is_header_among(RESERVED_HEADERS)
    }

    pub fn is_implied(&self) -> bool {
        self.is_header_among(IMPLIED_HEADERS)
    }

    fn is_header_among(&self, names: &str) -> bool {
        self.location == Location::Header && names.split(' ').any(|name| name.eq_ignore_ascii_case(self.name))
    }
}

fn implied_value(schema: &Node, is_required: bool) -> Option<&Node> {
    if !is_required {
        return schema.get("default").filter(|value| !value.is_null());
    }
    let only = if schema["enum"].items().len() < 2 { &schema["enum"][0] } else { &Node::Null };
    [&schema["default"], &schema["const"], only].into_iter().find(|value| !value.is_null())
}
