//! An OpenAPI service: loads its document, and makes its requests.

mod charset;
mod credential;
mod documents;
mod error;
mod keyring;
mod servers;
#[cfg(test)]
mod tests;
mod tokens;
mod watched;

use crate::caller::{self, CallerInfo};
use crate::egress::SendError;
use crate::endpoint::Endpoint;
use crate::oauth::{OAuth, OAuthOptions};
use crate::openapi::{Api, BuildRequest, Operation, ReadResponse, Warnings};
use crate::ports::Ports;
use crate::rejection::{Rejection, Remedy};
use crate::secrecy::Secrets;
use crate::source::{CallError, ListError, Source, ToolCall};
use crate::{OpenApiService, SettingsError, check_headers, tool_error};
use belljar_base::{Cause, Failure, Limits, Task, json};
use belljar_tools::ToolSpec;
use belljar_wire::fetch::{Incoming, Outgoing, is_inconclusive};
use credential::Credentials;
use documents::{Document, Loader};
pub use documents::{is_document_path, is_document_url};
use error::{Caveat, ServiceError};
use keyring::{Access, Keyring};
use servers::{Destination, ListedUrls, Servers};
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Display;
use std::rc::Rc;
use url::Url;

/// Each may copy 32 KB of schemas.
const TOOLS_PER_TURN: usize = 16;
/// For a document one of whose files could not be fetched for now.
const RELOAD_MS: f64 = 300_000.0;

struct Loaded {
    api: Api,
    servers: Servers,
    keyring: Keyring,
    warnings: Vec<String>,
    is_incomplete: bool,
    /// About how much memory the document and its tools take.
    bytes: usize,
}

impl Loaded {
    /// Says where a call goes and with which credentials, and marks the parameters that those supply.
    fn plan(&self, operation: &mut Operation) -> Result<(Destination, Access<'_>), Caveat> {
        let destination = self.servers.destination(operation.server_url.as_deref())?;
        let access = if destination.gets_credentials { self.keyring.access(operation) } else { Access::default() };
        operation.supply(&destination.url, |location, name| access.supplies(location, name));
        Ok((destination, access))
    }
}

#[derive(Clone)]
pub struct Service {
    // The copies for callers share these, because a document can be large.
    document: Rc<Document>,
    listed: Rc<ListedUrls>,
    credentials: Rc<Credentials>,
    loaded: Rc<RefCell<Option<Rc<Loaded>>>>,
    /// The name of the caller whose copy this is.
    caller: Option<String>,
    /// For `oauth`, where the document does not say how to get a token. The server is then asked, as an MCP server is.
    login: Rc<OnceCell<Endpoint>>,
    ports: Ports,
    limits: Limits,
}

impl Service {
    pub fn new(settings: OpenApiService, ports: Ports, limits: Limits) -> Result<Self, SettingsError> {
        check_headers(&settings.headers)?;
        let (listed, credentials) = (ListedUrls::read(&settings)?, Credentials::read(&settings)?);
        let document = Document::read(settings.spec, ports.system.is_local())?;
        if credentials.is_per_caller() && listed.base.is_none() {
            return Err(SettingsError::PerCaller("needs a `baseUrl`"));
        }
        let (document, listed, credentials) = (document.into(), listed.into(), credentials.into());
        let (loaded, caller, login) = Default::default();
        let service = Self { document, listed, credentials, loaded, caller, login, ports, limits };
        // A login may begin or end before the document is loaded.
        if let (Some(base), Some(options)) = (&service.listed.base, &service.credentials.login) {
            service.allow_login(base, base, options);
        }
        Ok(service)
    }

    fn allow_login(&self, url: &Url, trusted: &Url, options: &OAuthOptions) {
        let egress = watched::egress(&self.ports, trusted, url, Secrets::default().with_query_of(url));
        let mut resource = url.clone();
        resource.set_query(None);
        self.login.get_or_init(|| {
            Endpoint::new(resource, Default::default(), egress).with_oauth(options.clone(), &self.ports)
        });
    }

    async fn list_tools(&self) -> Result<Vec<(String, ToolSpec)>, ServiceError> {
        let mut warnings = Warnings::default();
        let loader = Loader::new(&self.document, &self.listed, &self.credentials, &self.ports, &self.limits);
        let (api, servers) = loader.load(&mut warnings).await?;
        let keyring = Keyring::new(&api, &self.credentials, &servers, &mut warnings);
        if let (Some(home), Some(options)) = (&servers.home, &self.credentials.login) {
            self.allow_login(&home.url, &home.trusted, options);
        }
        let (bytes, is_incomplete) = (api.bytes, loader.is_incomplete());
        let mut loaded = Loaded { api, servers, keyring, warnings: Vec::new(), is_incomplete, bytes };
        let (mut tools, mut describer) = (Vec::new(), loaded.api.describer());
        for (position, (name, mut operation)) in loaded.api.operations().enumerate() {
            match loaded.plan(&mut operation) {
                Ok((destination, access)) => {
                    destination.caveat.iter().chain(&access.caveat).for_each(|caveat| warnings.add(caveat, name));
                    tools.push((name.to_owned(), describer.describe(name, &operation, &mut warnings)));
                }
                Err(caveat) => warnings.add(caveat, name),
            }
            if (position + 1).is_multiple_of(TOOLS_PER_TURN) {
                self.ports.clock.next_turn().await;
            }
        }
        if tools.is_empty() && loaded.servers.home.is_none() {
            return Err(ServiceError::NoServer);
        }
        loaded.warnings = warnings.sentences();
        loaded.bytes += tools.iter().map(|(_, spec)| spec.text_bytes()).sum::<usize>();
        self.loaded.replace(Some(Rc::new(loaded)));
        Ok(tools)
    }

    /// Sends again only after a 401 that turned a token away. Adds each token to `secrets`.
    async fn send(
        &self,
        request: Outgoing,
        (destination, access): (&Destination, &Access<'_>),
        secrets: &mut Secrets,
    ) -> Result<Result<Incoming, SendError>, CallError> {
        if let Some(login) = self.login.get().filter(|it| access.logs_in && it.url.origin() == request.url.origin()) {
            let response = login.send(request).await;
            secrets.add_token(&login.last_token());
            return Ok(response);
        }
        let egress = watched::egress(&self.ports, &destination.trusted, &destination.url, secrets.clone());
        let Some((grant, scopes)) = &access.grant else { return Ok(egress.send(request).await) };
        let mut attempt = async |rejected: Option<&str>| {
            let token = grant.token(scopes, rejected, &self.ports).await?;
            secrets.add_token(&token);
            Ok::<_, CallError>((
                egress.send(request.clone().with("authorization", format!("Bearer {token}"))).await,
                token,
            ))
        };
        match attempt(None).await? {
            (Ok(response), token) if response.status == 401 => Ok(attempt(Some(&token)).await?.0),
            (sent, _) => Ok(sent),
        }
    }

    async fn call_tool(&self, call: &ToolCall<'_>) -> Result<String, CallError> {
        let loaded = self.loaded.borrow().clone().ok_or_else(|| tool_error("its document is not loaded"))?;
        let mut operation = loaded.api.operation(call.tool).map_err(Failure::invalid_arguments)?;
        let (destination, access) = loaded.plan(&mut operation).map_err(tool_error)?;
        let job = BuildRequest::new(operation, &access.with_query(&destination.url));
        let built = self.ports.jobs.run(job, call.arguments.get()).await?;
        let request = built.and_then(|it| it.into_request()).map_err(Failure::invalid_arguments)?;
        let request = access.with_headers(request, self.caller.as_deref());
        let trace = call.monitor.trace.get().into_iter().flat_map(belljar_base::TraceContext::fields);
        let request = trace.fold(request, |request, (name, value)| request.with(name, value));

        let may_write = !matches!(request.method.as_str(), "GET" | "HEAD");
        let lost = |cause: &dyn Display| tool_error(cause).with_unknown_effect(may_write);
        let unanswered = |error: SendError| CallError {
            failure: if let SendError::NoToken(_) = error { tool_error(&error) } else { lost(&error) },
            remedy: if error.is_disconnection() { Remedy::Retry } else { Remedy::None },
        };
        let mut secrets = loaded.keyring.secrets(&destination.url);
        if let Some(name) = &self.caller {
            secrets.add_headers(&caller::fill_all(&self.credentials.headers, name));
        }
        let mut response = self.send(request, (&destination, &access), &mut secrets).await?.map_err(unanswered)?;
        let (most_bytes, clock) = (self.limits.reply_bytes as usize, &*self.ports.clock);
        // A raw reply has its text beside its value, if both fit.
        let room_for = |bytes: usize| if call.is_raw { most_bytes.min(2 * bytes) } else { bytes };
        let body = response.bytes_after(most_bytes, async |bytes| call.room.grow(room_for(bytes), clock).await).await;
        let body = charset::of_reply(body.map_err(|error| unanswered(error.into()))?, &response, &self.ports).await;

        let (status, headers) = (response.status, secrets.public_headers(&response));
        let lacks_scope = response.header("www-authenticate").is_some_and(|it| it.contains("insufficient_scope"));
        let needs_login = access.logs_in && (status == 401 || (status == 403 && lacks_scope));
        let job = ReadResponse {
            status,
            media_type: response.media_type(),
            headers: call.is_raw.then(|| json::text(&headers)),
            secrets: secrets.for_body(response.is_success()),
            most_bytes,
        };
        self.ports.jobs.run(job, &body[..]).await.map_err(|failure| lost(&failure))?.map_err(|(mut message, body)| {
            // Where the server has likely missed a credential, say why it had none.
            let caveat = destination.caveat.as_ref().or(access.caveat.as_ref()).filter(|_| matches!(status, 401 | 403));
            let hint = access.hint.as_ref().filter(|_| status == 401);
            message.extend(caveat.or(hint).map(|caveat| format!(" ({caveat})")));
            let rejection = Rejection::new(status, headers, response.retry_after_ms(clock.epoch_ms()));
            let failure = tool_error(message).with_data(Some(rejection.to_data(Some(body))));
            let failure = failure.caused_by(needs_login.then_some(Cause::LoginNeeded));
            CallError {
                failure: failure.with_unknown_effect(may_write && is_inconclusive(status)),
                remedy: rejection.remedy(),
            }
        })
    }
}

impl Source for Service {
    fn list(&self) -> Task<'_, Result<Vec<(String, ToolSpec)>, ListError>> {
        let describe = |error: ServiceError| ListError { remedy: error.remedy(), ..ListError::new(error) };
        Box::pin(async move { self.list_tools().await.map_err(describe) })
    }

    fn call<'a>(&'a self, call: &'a ToolCall<'a>) -> Task<'a, Result<String, CallError>> {
        Box::pin(self.call_tool(call))
    }

    fn warnings(&self) -> Vec<String> {
        self.loaded.borrow().as_ref().map(|loaded| loaded.warnings.clone()).unwrap_or_default()
    }

    fn held_bytes(&self) -> usize {
        self.loaded.borrow().as_ref().map_or(0, |loaded| loaded.bytes)
    }

    fn relist_ms(&self) -> f64 {
        if self.loaded.borrow().as_ref().is_some_and(|loaded| loaded.is_incomplete) { RELOAD_MS } else { f64::INFINITY }
    }

    fn oauth(&self) -> Option<&OAuth> {
        self.login.get()?.oauth.as_ref()
    }

    fn for_caller(&self, caller: &CallerInfo, _: &Rc<Cell<bool>>) -> Option<Box<dyn Source>> {
        let login = match self.login.get() {
            Some(login) if self.credentials.is_per_caller() => Rc::new(login.for_caller(caller).into()),
            _ if self.lacks_caller() => self.login.clone(),
            _ => return None,
        };
        Some(Box::new(Self { caller: Some(caller.name.clone()), login, ..self.clone() }))
    }

    fn has_common_tools(&self) -> bool {
        true
    }

    fn lacks_caller(&self) -> bool {
        self.caller.is_none() && caller::is_named_in(&self.credentials.headers)
    }
}
