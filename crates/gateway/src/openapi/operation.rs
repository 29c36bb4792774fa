//! The operations in a document: their names, parameters, bodies and responses.

use super::document::{Version, elements, is_json, member, members, placeholders, resolve};
use super::error::DocumentError;
use super::media::Body;
use super::node::Node;
use super::parameter::{Location, Parameter};
use super::server;
use super::warnings::{Omission, Warnings};
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};
use url::{Url, form_urlencoded};

pub const BODY: &str = "body";
const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
/// Shared path items could otherwise multiply a small document without limit.
const MOST_NAMING_BYTES: usize = 16 << 20;
/// Each operation reads the lists that it shares with others again.
const MOST_LISTED: usize = 1024;

pub struct Route {
    pub method: &'static str,
    pub path: String,
}

pub struct Operation<'a> {
    pub route: &'a Route,
    pub definition: &'a Node,
    /// By argument name.
    pub parameters: IndexMap<String, Parameter<'a>>,
    pub body: Option<Body<'a>>,
    /// The media type and schema of the first successful JSON response.
    pub response: Option<(&'a str, &'a Node)>,
    /// The headers that its successful responses are said to have.
    pub response_headers: Vec<&'a str>,
    /// Its own or its path's, if there is one. It may be relative.
    pub server_url: Option<String>,
    /// Its own security requirements, or else the document's.
    pub security: &'a Node,
    pub omissions: Vec<Omission>,
}

/// Operations that want the same name all get a longer one, so that their order decides nothing.
pub fn routes(document: &Node, warnings: &mut Warnings) -> Result<IndexMap<String, Route>, DocumentError> {
    let (mut wanted, mut claims, mut bytes) = (Vec::new(), HashMap::<String, usize>::new(), 0);
    for (path, item) in members(member(document, document, "paths")).filter(|(path, _)| !path.starts_with("x-")) {
        if !resolve(document, item).is_object() {
            warnings.add(Omission::Unreadable("path"), path);
        }
        let others = members(member(document, item, "additionalOperations")).map(|(method, _)| method);
        for method in others.chain(member(document, item, "query").is_object().then_some("QUERY")).take(METHODS.len()) {
            warnings.add(Omission::Method, format!("{method} {path}"));
        }
        for method in METHODS {
            let operation = member(document, item, method);
            if !operation.is_object() {
                if resolve(document, item)[method].is_object() {
                    warnings.add(Omission::Unreadable("operation"), format!("{} {path}", method.to_ascii_uppercase()));
                }
                continue;
            }
            let route = Route { method, path: path.to_owned() };
            let id = operation["operationId"].as_str().filter(|id| !id.trim().is_empty());
            let name = id.map_or_else(|| route.name(), str::to_owned);
            bytes += name.len() + path.len();
            if bytes > MOST_NAMING_BYTES {
                return Err(DocumentError::TooManyOperations);
            }
            *claims.entry(name.clone()).or_default() += 1;
            wanted.push((name, id.is_some(), route));
        }
    }
    let mut routes = IndexMap::new();
    for (mut name, has_id, route) in wanted {
        if claims.get(&name) != Some(&1) {
            name = if has_id { format!("{name}_{}", route.name()) } else { format!("{name}_{:08x}", route.hash()) };
            while claims.contains_key(&name) || routes.contains_key(&name) {
                name = format!("{name}_{:08x}", route.hash());
            }
        }
        routes.insert(name, route);
    }
    Ok(routes)
}

impl Route {
    fn item<'a>(&self, document: &'a Node) -> &'a Node {
        &member(document, document, "paths")[self.path.as_str()]
    }

    pub fn definition<'a>(&self, document: &'a Node) -> &'a Node {
        member(document, self.item(document), self.method)
    }

    fn name(&self) -> String {
        let words = self.path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        [self.method].into_iter().chain(words).collect::<Vec<_>>().join("_")
    }

    /// FNV-1a, which unlike the standard hasher is the same in every build.
    fn hash(&self) -> u32 {
        self.path.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    }
}

impl<'a> Operation<'a> {
    pub fn at(document: &'a Node, version: Version, route: &'a Route) -> Self {
        let (item, definition) = (route.item(document), route.definition(document));
        let listed = |owner, key| elements(member(document, owner, key)).take(MOST_LISTED);
        let mut omissions = Vec::new();

        let in_path: HashSet<_> = placeholders(&route.path).collect();
        let mut declared: Vec<_> = placeholders(&route.path).map(Parameter::undeclared).collect();
        let mut body_parameters = Vec::new();
        for parameter in listed(item, "parameters").chain(listed(definition, "parameters")) {
            let parameter = resolve(document, parameter);
            match Parameter::read(document, version, parameter) {
                Some(parameter) if parameter.location == Location::Path && !in_path.contains(parameter.name) => {
                    omissions.push(Omission::NotInPath(parameter.name.to_owned()));
                }
                Some(parameter) => declared.push(parameter),
                None if matches!(parameter["in"].as_str(), Some("body" | "formData")) => {
                    body_parameters.push(parameter)
                }
                None => omissions.push(Omission::Unreadable("parameter")),
            }
        }
        // A later parameter replaces an earlier one of its name and location.
        let distinct: IndexMap<_, _> = (declared.into_iter())
            .map(|parameter| match parameter.location {
                Location::Header => ((parameter.name.to_ascii_lowercase(), Location::Header), parameter),
                location => ((parameter.name.to_owned(), location), parameter),
            })
            .collect();

        let inherited = |key| definition.get(key).unwrap_or(&document[key]);
        let mut body = match definition.get("requestBody") {
            Some(body) => Body::read(document, version, body, &mut omissions),
            None => Body::of_parameters(document, &body_parameters, inherited("consumes"), &mut omissions),
        };
        if matches!(route.method, "get" | "head") && body.take().is_some() {
            omissions.push(Omission::BodyOfRead);
        }
        if members(&definition["callbacks"]).next().is_some() {
            omissions.push(Omission::Callbacks);
        }

        let responses = members(member(document, definition, "responses")).take(MOST_LISTED);
        let successes: Vec<_> = responses.filter(|(status, _)| status.starts_with('2')).map(|(_, it)| it).collect();
        let headers = successes.iter().flat_map(|response| members(member(document, response, "headers")));
        Self {
            route,
            definition,
            parameters: name_arguments(distinct.into_values().collect(), body.is_some()),
            body,
            response: successes.iter().find_map(|it| json_response(resolve(document, it), inherited("produces"))),
            response_headers: headers.map(|(name, _)| name).take(MOST_LISTED).collect(),
            server_url: [definition, item].iter().find_map(|it| server::first_url(member(document, it, "servers"))),
            security: inherited("security"),
            omissions,
        }
    }

    /// Marks the parameters that are not the program's to give: those that `is_configured`, and those in the query of
    /// `base` or of the path.
    pub fn supply(&mut self, base: &Url, is_configured: impl Fn(Location, &str) -> bool) {
        let in_path = self.route.path.split('#').next().and_then(|path| Some(path.split_once('?')?.1));
        let pairs = base.query_pairs().chain(form_urlencoded::parse(in_path.unwrap_or_default().as_bytes()));
        let fixed: HashSet<_> = pairs.map(|(name, _)| name).collect();
        for parameter in self.parameters.values_mut() {
            let Parameter { location, name, .. } = *parameter;
            parameter.is_supplied =
                is_configured(location, name) || (location == Location::Query && fixed.contains(name));
        }
        let reserved = self.parameters.values().filter(|it| it.is_reserved() && !it.is_supplied && !it.is_implied());
        self.omissions.extend(reserved.map(|it| Omission::ReservedHeader(it.name.to_owned())));
    }

    /// The parameters that a program gives, by argument name.
    pub fn arguments(&self) -> impl Iterator<Item = (&str, &Parameter<'a>)> {
        let open = self.parameters.iter().filter(|(_, it)| !it.is_supplied && !it.is_reserved());
        open.map(|(name, parameter)| (name.as_str(), parameter))
    }

    /// The arguments that are taken and have no effect, since the config's value wins.
    pub fn ignored_arguments(&self) -> Vec<String> {
        let supplied = self.parameters.iter().filter(|(_, it)| it.is_supplied && !it.is_reserved());
        supplied.map(|(name, _)| name.clone()).collect()
    }
}

/// `produces` is Swagger's list of media types, which share the response's one schema.
fn json_response<'a>(response: &'a Node, produces: &'a Node) -> Option<(&'a str, &'a Node)> {
    let may_be_json = |media_type: &str| is_json(media_type) || media_type == "*/*";
    if let Some((media_type, media)) = members(&response["content"]).find(|(it, _)| may_be_json(it)) {
        return Some((media_type, &media["schema"]));
    }
    let mut offered = elements(produces).take(MOST_LISTED).filter_map(Node::as_str).peekable();
    let media_type = if offered.peek().is_none() {
        response.get("schema").map(|_| "*/*")
    } else {
        offered.find(|it| may_be_json(it))
    };
    Some((media_type?, &response["schema"])).filter(|(_, schema)| schema["type"] != "file")
}

/// The first to have a name keeps it, path parameters foremost. Others get their location before it.
fn name_arguments(mut parameters: Vec<Parameter<'_>>, has_body: bool) -> IndexMap<String, Parameter<'_>> {
    // A reserved header is no argument, so it must not take the name of one.
    parameters.sort_by_key(Parameter::is_reserved);
    let declared: HashSet<_> = parameters.iter().map(|parameter| parameter.name).collect();
    let mut named = IndexMap::new();
    for parameter in parameters {
        let mut argument = parameter.name.to_owned();
        while named.contains_key(&argument)
            || (has_body && argument == BODY)
            || (argument != parameter.name && declared.contains(argument.as_str()))
        {
            argument = format!("{}_{argument}", parameter.location.name());
        }
        named.insert(argument, parameter);
    }
    named
}
