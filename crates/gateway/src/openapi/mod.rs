//! An OpenAPI 2.0, 3.0 or 3.1 document as tools: each operation's schemas, the request for a call, and its reply.
//!
//! Nothing here does any I/O.

mod argument;
mod body;
mod document;
mod error;
mod file;
mod identifiers;
mod json;
mod linker;
mod media;
mod node;
mod operation;
mod paging;
mod parameter;
mod place;
mod reply;
mod request;
mod schema;
pub(crate) mod security;
mod server;
mod spec;
mod style;
#[cfg(test)]
mod tests;
mod warnings;
pub mod yaml;

use belljar_base::Job;
use belljar_tools::ToolSpec;
use belljar_wire::fetch::Outgoing;
use document::Version;
pub use error::{DocumentError, RequestError};
pub(crate) use file::File;
use indexmap::IndexMap;
pub(crate) use linker::Linker;
use node::Node;
pub(crate) use operation::Operation;
use operation::Route;
pub(crate) use parameter::Location;
pub(crate) use place::Place;
pub use reply::{ReadResponse, reply};
pub use request::BuildRequest;
use schema::Bundler;
use url::Url;
use warnings::Omission;
pub(crate) use warnings::Warnings;

pub struct Api {
    document: Node,
    /// About how much memory that takes.
    pub(crate) bytes: usize,
    version: Version,
    /// By tool name.
    routes: IndexMap<String, Route>,
}

/// Describes the operations of one document, which share an allowance for their schemas.
pub(crate) struct Describer<'a>(Bundler<'a>);

impl<'a> Describer<'a> {
    pub fn describe(&mut self, name: &str, operation: &Operation<'a>, warnings: &mut Warnings) -> ToolSpec {
        let spec = spec::describe(operation, &mut self.0);
        let cut = std::mem::take(&mut self.0.has_cut).then_some(Omission::LargeSchemas);
        operation.omissions.iter().chain(&cut).for_each(|omission| warnings.add(omission, name));
        spec
    }
}

impl Api {
    /// Reads a document alone, without the files that it refers to.
    pub async fn parse(document: &str) -> Result<Self, DocumentError> {
        let file = File::from_text(document, &|| Box::pin(async {})).await?;
        let (mut linker, mut warnings) = (Linker::new(file, Place::Inline)?, Warnings::default());
        linker.wanted(&mut warnings);
        Self::linked(linker, &mut warnings)
    }

    pub(crate) fn linked(linker: Linker, warnings: &mut Warnings) -> Result<Self, DocumentError> {
        let (version, bytes, document) = (linker.version, linker.bytes(), linker.into_document());
        for (name, _) in ["webhooks", "x-webhooks"].iter().flat_map(|key| document::members(&document[*key])) {
            warnings.add(Omission::Webhooks, name);
        }
        Ok(Self { routes: operation::routes(&document, warnings)?, version, document, bytes })
    }

    /// The first server, with its variables at their defaults. It may be relative to the document.
    pub fn server_url(&self) -> Option<String> {
        server::default_url(&self.document)
    }

    pub(crate) fn schemes(&self) -> impl Iterator<Item = (&str, security::Scheme<'_>)> {
        security::schemes(&self.document)
    }

    /// Each list of security requirements that some operation has.
    pub(crate) fn security(&self) -> impl Iterator<Item = &Node> {
        let own = self.routes.values().map(|route| &route.definition(&self.document)["security"]);
        own.chain([&self.document["security"]])
    }

    pub(crate) fn operations(&self) -> impl Iterator<Item = (&str, Operation<'_>)> {
        self.routes.iter().map(|(name, route)| (name.as_str(), Operation::at(&self.document, self.version, route)))
    }

    pub(crate) fn operation(&self, tool: &str) -> Result<Operation<'_>, RequestError> {
        let route = self.routes.get(tool).ok_or_else(|| RequestError::NoOperation(tool.to_owned()))?;
        Ok(Operation::at(&self.document, self.version, route))
    }

    pub(crate) fn describer(&self) -> Describer<'_> {
        Describer(Bundler::new(&self.document, self.version, self.routes.len()))
    }

    /// The tools, for a config that supplies no parameter.
    pub fn tools(&self) -> impl Iterator<Item = (String, ToolSpec)> {
        let Describer(mut bundler) = self.describer();
        self.operations().map(move |(name, operation)| (name.to_owned(), spec::describe(&operation, &mut bundler)))
    }

    /// The request for a call to one of those. `arguments` is JSON text, so that big integers keep their digits.
    pub fn request(&self, tool: &str, arguments: &str, base: &Url) -> Result<Outgoing, RequestError> {
        BuildRequest::new(self.operation(tool)?, base).run(arguments)?.into_request()
    }
}
