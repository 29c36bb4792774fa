//! A document's security schemes, and an operation's requirements.

use super::document::{elements, member, members, resolve};
use super::node::Node;
use super::parameter::Location;

/// Each operation reads the document's requirements again.
const MOST_LISTED: usize = 32;
const MOST_SCHEMES: usize = 256;
/// These need an exchange with the server, where others have a fixed value.
const CHALLENGE_SCHEMES: [&str; 7] = ["digest", "dpop", "hoba", "mutual", "negotiate", "ntlm", "vapid"];

pub enum Scheme<'a> {
    ApiKey(Location, &'a str),
    Basic,
    /// A token in `Authorization`, after this word.
    Token(&'a str),
    OAuth(TokenUrls<'a>),
    Unsupported,
}

/// Where tokens can be had with no person. Each may be relative to the server.
#[derive(Default)]
pub struct TokenUrls<'a> {
    pub client_credentials: Option<&'a str>,
    pub password: Option<&'a str>,
    /// An authorization server's metadata, which names the URL.
    pub metadata: Option<&'a str>,
}

impl<'a> Scheme<'a> {
    fn read(definition: &'a Node) -> Option<Self> {
        let token_url = |flow: &str, swagger_flow: &str| {
            let flow = if definition["flow"] == swagger_flow { definition } else { &definition["flows"][flow] };
            flow["tokenUrl"].as_str()
        };
        Some(match definition["type"].as_str()?.to_ascii_lowercase().as_str() {
            "apikey" => {
                Self::ApiKey(Location::of(definition).filter(|it| *it != Location::Path)?, definition["name"].as_str()?)
            }
            "basic" => Self::Basic,
            "http" => match definition["scheme"].as_str()? {
                word if word.eq_ignore_ascii_case("basic") => Self::Basic,
                word if word.eq_ignore_ascii_case("bearer") => Self::Token("Bearer"),
                word if CHALLENGE_SCHEMES.contains(&word.to_ascii_lowercase().as_str()) => return None,
                word => Self::Token(word),
            },
            "oauth2" | "openidconnect" => Self::OAuth(TokenUrls {
                client_credentials: token_url("clientCredentials", "application"),
                password: token_url("password", "password"),
                metadata: definition["openIdConnectUrl"].as_str().or(definition["oauth2MetadataUrl"].as_str()),
            }),
            _ => return None,
        })
    }

    /// Where a request has its credential.
    pub fn place(&self) -> Option<(Location, &'a str)> {
        match *self {
            Self::ApiKey(location, name) => Some((location, name)),
            Self::Unsupported => None,
            _ => Some((Location::Header, "authorization")),
        }
    }
}

pub fn schemes(document: &Node) -> impl Iterator<Item = (&str, Scheme<'_>)> {
    let defined = member(document, &document["components"], "securitySchemes");
    (members(defined).chain(members(member(document, document, "securityDefinitions"))))
        .take(MOST_SCHEMES)
        .map(|(name, definition)| (name, Scheme::read(resolve(document, definition)).unwrap_or(Scheme::Unsupported)))
}

/// The schemes that together meet a requirement, each with its scopes.
pub type Requirement<'a> = Vec<(&'a str, Vec<&'a str>)>;

/// A request needs to meet only one.
pub fn requirements(security: &Node) -> Vec<Requirement<'_>> {
    let scopes = |list| elements(list).take(MOST_LISTED).filter_map(Node::as_str).collect();
    let requirement = |one| members(one).take(MOST_LISTED).map(|(name, list)| (name, scopes(list))).collect();
    elements(security).take(MOST_LISTED).map(requirement).collect()
}
