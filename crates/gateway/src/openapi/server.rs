//! The servers that a document names. Their URLs may be relative.

use super::document::{elements, fill, scalar_text};
use super::node::Node;

/// The first of a list of servers, with its variables at their defaults.
pub fn first_url(servers: &Node) -> Option<String> {
    let server = &servers[0];
    Some(fill(server["url"].as_str()?, |name| {
        let variable = &server["variables"][name];
        scalar_text(&variable["default"]).or_else(|| scalar_text(&variable["enum"][0]))
    }))
}

/// The server of the operations that name none of their own.
pub fn default_url(document: &Node) -> Option<String> {
    first_url(&document["servers"]).or_else(|| {
        let path = document["basePath"].as_str().map(|path| format!("/{}", path.trim_start_matches('/')));
        let Some(host) = document["host"].as_str().filter(|host| !host.is_empty()) else { return path };
        let offers = |name: &str| elements(&document["schemes"]).any(|scheme| scheme == name);
        let start = match (offers("https"), offers("http")) {
            _ if host.contains("://") => "",
            (true, false) => "https://",
            (false, true) => "http://",
            // As the document itself was reached.
            _ => "//",
        };
        Some(format!("{start}{}{}", host.trim_end_matches('/'), path.unwrap_or_default()))
    })
}
