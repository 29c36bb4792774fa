//! Finding a server's authorization server (RFC 9728) and that server's endpoints (RFC 8414).

use super::requests::{Reply, Requests};
use crate::upstream::egress::{host_of, is_loopback};
use crate::wire::fetch::Outgoing;
use url::Url;

pub struct Resource {
    /// The value of the `resource` parameter.
    pub id: String,
    pub issuers: Vec<String>,
    pub scopes: Vec<String>,
}

pub struct Issuer {
    pub id: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    pub auth_methods: Option<Vec<String>>,
    pub accepts_metadata_documents: bool,
    pub sends_iss: bool,
    pub offers_offline_access: bool,
}

pub struct Discovery<'a> {
    pub requests: &'a Requests,
    pub server: &'a Url,
}

impl Discovery<'_> {
    pub async fn run(&self, metadata_url: Option<&str>) -> Result<(Resource, Issuer), String> {
        let Some(resource) = self.resource(metadata_url).await? else { return self.without_resource_metadata().await };
        let id = resource.issuers.first().ok_or("the resource metadata names no authorization server")?;
        let url = self.secure_url(id, "authorization server")?;
        let document = self.issuer_document(&url).await?;
        let document = document.ok_or_else(|| format!("{} has no authorization server metadata", host_of(&url)))?;
        if document.body["issuer"] != *id {
            return Err(format!("the metadata at {} is for another issuer", host_of(&url)));
        }
        let issuer = self.issuer(id, &document)?;
        Ok((resource, issuer))
    }

    pub async fn resource(&self, metadata_url: Option<&str>) -> Result<Option<Resource>, String> {
        let root = "/.well-known/oauth-protected-resource";
        let places = match metadata_url {
            Some(url) => vec![self.secure_url(url, "resource metadata")?],
            None => vec![at(self.server, &format!("{root}{}", bare_path(self.server))), at(self.server, root)],
        };
        let Some(document) = self.first_document(places, "resource").await? else {
            return metadata_url
                .map_or(Ok(None), |_| Err("the resource metadata that the server names is missing".into()));
        };
        let id = document.text("resource").filter(|id| covers(id, self.server));
        Ok(Some(Resource {
            id: id.ok_or("the resource metadata is for another resource than this server")?,
            issuers: document.list("authorization_servers").unwrap_or_default(),
            scopes: document.list("scopes_supported").unwrap_or_default(),
        }))
    }

    /// In the 2025-03-26 protocol the server's origin is its authorization server, with default endpoints.
    async fn without_resource_metadata(&self) -> Result<(Resource, Issuer), String> {
        let origin = self.server.origin().ascii_serialization();
        let resource = Resource { id: format!("{origin}{}", bare_path(self.server)), issuers: vec![], scopes: vec![] };
        let issuer = match self.issuer_document(&at(self.server, "/")).await? {
            Some(document) => {
                let id = document.text("issuer").filter(|id| id.strip_suffix('/').unwrap_or(id) == origin);
                self.issuer(&id.ok_or("the server's authorization metadata is for another issuer")?, &document)?
            }
            None => Issuer {
                id: origin,
                authorization_endpoint: at(self.server, "/authorize"),
                token_endpoint: at(self.server, "/token"),
                registration_endpoint: Some(at(self.server, "/register")),
                auth_methods: None,
                accepts_metadata_documents: false,
                sends_iss: false,
                offers_offline_access: false,
            },
        };
        Ok((resource, issuer))
    }

    async fn issuer_document(&self, issuer: &Url) -> Result<Option<Reply>, String> {
        let path = bare_path(issuer);
        let paths = [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        self.first_document(paths.iter().map(|path| at(issuer, path)).collect(), "issuer").await
    }

    fn issuer(&self, id: &str, document: &Reply) -> Result<Issuer, String> {
        let lists = |field, item: &str| document.list(field).is_some_and(|list| list.iter().any(|it| it == item));
        if !lists("code_challenge_methods_supported", "S256") {
            return Err("the authorization server does not support PKCE with S256".into());
        }
        let endpoint = |field| self.secure_url(&document.text(field).unwrap_or_default(), field);
        Ok(Issuer {
            id: id.to_owned(),
            authorization_endpoint: endpoint("authorization_endpoint")?,
            token_endpoint: endpoint("token_endpoint")?,
            registration_endpoint: endpoint("registration_endpoint").ok(),
            auth_methods: document.list("token_endpoint_auth_methods_supported"),
            accepts_metadata_documents: document.body["client_id_metadata_document_supported"] == true,
            sends_iss: document.body["authorization_response_iss_parameter_supported"] == true,
            offers_offline_access: lists("scopes_supported", "offline_access"),
        })
    }

    /// The first reply that has `field`. An outage is an error, lest it be taken for a server without metadata.
    async fn first_document(&self, mut places: Vec<Url>, field: &str) -> Result<Option<Reply>, String> {
        places.dedup();
        let mut outage = None;
        for place in places {
            let step = format!("discovery at {}", host_of(&place));
            match self.requests.json(Outgoing::new("GET", place)).await {
                Ok(reply) if reply.is_success() && reply.body.get(field).is_some() => return Ok(Some(reply)),
                Ok(reply) if reply.status >= 500 => outage = Some(reply.refusal(&step)),
                Ok(_) => {}
                Err(error) => outage = Some(error),
            }
        }
        outage.map_or(Ok(None), Err)
    }

    /// Plain http is only for loopback, or the host of a server that is itself listed with it.
    fn secure_url(&self, text: &str, what: &str) -> Result<Url, String> {
        let may_be_plain =
            |url: &Url| is_loopback(url) || (self.server.scheme() == "http" && url.host() == self.server.host());
        let url = Url::parse(text).ok();
        url.filter(|url| url.scheme() == "https" || (url.scheme() == "http" && may_be_plain(url)))
            .ok_or_else(|| format!("the {what} is not an https URL"))
    }
}

fn bare_path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn at(origin: &Url, path: &str) -> Url {
    let mut url = origin.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// Whether the resource is the server, or a folder that holds it.
fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let rest = server.path().strip_prefix(bare_path(&resource));
        resource.origin() == server.origin() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}
