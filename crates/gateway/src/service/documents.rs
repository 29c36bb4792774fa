//! Reads a service's document, and the files and URLs that it refers to.

use super::charset;
use super::credential::Credentials;
use super::error::{Caveat, ServiceError};
use super::servers::{ListedUrls, Servers};
use super::watched::Watched;
use crate::egress::{Egress, is_loopback};
use crate::endpoint::Endpoint;
use crate::openapi::{Api, DocumentError, File, Linker, Place, Warnings};
use crate::ports::Ports;
use crate::rejection::{Rejection, Remedy};
use crate::settings::{SettingsError, parse_url};
use belljar_base::limits::DOCUMENT_BYTES;
use belljar_base::{Limits, OrCancel, Pacer, text};
use belljar_wire::fetch::{HttpError, Outgoing};
use futures_util::stream::{self, StreamExt};
use indexmap::IndexMap;
use serde_json::value::RawValue;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use url::Url;

/// As many as a Cloudflare Worker may have open.
const READS_AT_ONCE: usize = 6;

pub enum Document {
    Text(String),
    Url(Url),
    File(String),
}

fn is_document_text(spec: &str) -> bool {
    spec.contains('\n') || spec.trim_start().starts_with('{')
}

pub fn is_document_path(spec: &str) -> bool {
    !is_document_url(spec) && !is_document_text(spec)
}

pub fn is_document_url(spec: &str) -> bool {
    spec.contains("://") && !is_document_text(spec)
}

impl Document {
    pub fn read(spec: Box<RawValue>, has_files: bool) -> Result<Self, SettingsError> {
        match serde_json::from_str::<String>(spec.get()) {
            Err(_) => Ok(Self::Text(Box::<str>::from(spec).into())),
            Ok(text) if is_document_text(&text) => Ok(Self::Text(text)),
            Ok(text) if is_document_url(&text) => Ok(Self::Url(parse_url(&text)?)),
            Ok(path) if has_files => Ok(Self::File(path)),
            Ok(_) => Err(SettingsError::NoFiles),
        }
    }

    fn url(&self) -> Option<&Url> {
        if let Self::Url(url) = self { Some(url) } else { None }
    }
}

/// When a download gets the config's headers. They are the API's, and its document may be hosted by someone else.
#[derive(Clone, Copy, PartialEq)]
enum Headers {
    Always,
    /// After a 401. A 403 is no request for credentials: it is what a file host says of an expired link.
    IfAsked,
    Never,
}

/// A file as it came. Growing one buffer for it would take twice the memory.
struct Body {
    pieces: Vec<Vec<u8>>,
    content_type: Option<String>,
}

pub struct Loader<'a> {
    document: &'a Document,
    listed: &'a ListedUrls,
    credentials: &'a Credentials,
    ports: &'a Ports,
    /// For the URLs that the document refers to. One that hangs must leave time to list the tools without it.
    deadline_ms: f64,
    bytes_left: Cell<usize>,
    is_incomplete: Cell<bool>,
}

impl<'a> Loader<'a> {
    pub fn new(
        document: &'a Document,
        listed: &'a ListedUrls,
        credentials: &'a Credentials,
        ports: &'a Ports,
        limits: &Limits,
    ) -> Self {
        let deadline_ms = ports.clock.steady_ms() + f64::from(limits.connect_timeout_ms) / 2.0;
        Self {
            document,
            listed,
            credentials,
            ports,
            deadline_ms,
            bytes_left: DOCUMENT_BYTES.into(),
            is_incomplete: false.into(),
        }
    }

    /// Whether a file is missing that might be had later.
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete.get()
    }

    pub async fn load(&self, warnings: &mut Warnings) -> Result<(Api, Servers), ServiceError> {
        let mut linker = match self.document {
            Document::Text(text) => {
                Linker::new(File::from_text(text, &|| self.ports.clock.next_turn()).await?, Place::Inline)?
            }
            Document::Url(url) => {
                let (body, place) = self.download(url, Some(url), self.headers_for(url, Some(url))).await?;
                Linker::new(self.parse(body, &place, warnings).await?, place)?
            }
            Document::File(path) => {
                let place = Place::File(path.rsplit(['/', '\\']).next().unwrap_or_default().to_owned());
                Linker::new(self.parse(self.read_file(path, None).await?, &place, warnings).await?, place)?
            }
        };
        let mut servers =
            Servers::new(linker.server_url(), self.document.url(), self.listed, !self.credentials.is_empty())?;
        let (api_url, mut pacer) =
            (servers.home.as_ref().map(|home| home.trusted.clone()), Pacer::new(&*self.ports.clock));
        loop {
            pacer.pace(linker.bytes()).await;
            let wanted = linker.wanted(warnings);
            if wanted.is_empty() {
                return Ok((Api::linked(linker, warnings)?, servers));
            }
            let mut reads =
                stream::iter(&wanted).map(|place| self.read_part(place, api_url.as_ref())).buffered(READS_AT_ONCE);
            for place in &wanted {
                let Some(read) = reads.next().await else { break };
                pacer.pace(read.as_ref().map_or(0, |(body, _)| body.pieces.iter().map(Vec::len).sum())).await;
                servers.is_fetched |= matches!(read, Ok((_, Place::Url(_))));
                self.is_incomplete
                    .update(|was| was || read.as_ref().is_err_and(|error| error.remedy() != Remedy::None));
                let read = match read {
                    Ok((body, found_at)) => {
                        self.parse(body, place, warnings).await.map(|file| (file, found_at)).map_err(Into::into)
                    }
                    Err(error) => Err(error),
                };
                linker.add(place.clone(), read);
            }
        }
    }

    async fn parse(&self, mut body: Body, place: &Place, warnings: &mut Warnings) -> Result<File, DocumentError> {
        let (content_type, turn) = (body.content_type.as_deref(), &|| self.ports.clock.next_turn());
        if charset::may_be_utf8(content_type) {
            match File::from_json(body.pieces, turn).await {
                Ok(file) => return file,
                Err(pieces) => body.pieces = pieces,
            }
        }
        let bytes = { body.pieces }.concat();
        let text = String::from_utf8(charset::of_text(bytes, content_type, self.ports).await).unwrap_or_else(|error| {
            warnings.add(Caveat::NotUtf8, place.stem());
            text::lossy(error.into_bytes())
        });
        File::from_text(&text, turn).await
    }

    /// Gives the file, and where it was found in the end.
    async fn read_part(&self, place: &Place, api_url: Option<&Url>) -> Result<(Body, Place), ServiceError> {
        let url = match (place, self.document) {
            (Place::Url(url), _) => url,
            (Place::File(path), Document::File(document)) => {
                return Ok((self.read_file(path, Some(document)).await?, place.clone()));
            }
            _ => return Err(belljar_base::HostError("only a document in a file has files".into()).into()),
        };
        let covers = |listed: &&Url| listed.host() == url.host() || (is_loopback(listed) && is_loopback(url));
        let trusted = self.document.url().into_iter().chain(api_url).find(covers);
        // Someone else's document must not have the API read with the operator's credentials.
        let is_own = self.document.url().is_none_or(|document| document.origin() == url.origin());
        let headers = if is_own { self.headers_for(url, api_url) } else { Headers::Never };
        let ms = self.deadline_ms - self.ports.clock.steady_ms();
        if ms <= 0.0 {
            return Err(ServiceError::Late);
        }
        self.download(url, trusted, headers).or_cancel(self.ports.clock.sleep(ms)).await.ok_or(ServiceError::Late)?
    }

    /// `likely_api` stands for the API where there is no `baseUrl`.
    fn headers_for(&self, url: &Url, likely_api: Option<&Url>) -> Headers {
        match (&self.listed.base, likely_api) {
            (Some(base), _) if base.origin() == url.origin() => Headers::Always,
            (None, Some(api)) if api.origin() == url.origin() && !self.credentials.headers.is_empty() => {
                Headers::IfAsked
            }
            _ => Headers::Never,
        }
    }

    fn count(&self, bytes: usize) -> Result<(), ServiceError> {
        self.bytes_left.set(self.bytes_left.get().checked_sub(bytes).ok_or(ServiceError::TooLarge(DOCUMENT_BYTES))?);
        Ok(())
    }

    async fn read_file(&self, path: &str, beside: Option<&str>) -> Result<Body, ServiceError> {
        let pieces = match beside {
            Some(document) => self.ports.system.read_file_beside(document, path, self.bytes_left.get()).await?,
            None => self.ports.system.read_file(path).await?,
        };
        // A file that the operator has named may be of any size.
        self.count(if beside.is_some() { pieces.iter().map(Vec::len).sum() } else { 0 })?;
        Ok(Body { pieces, content_type: None })
    }

    async fn download(
        &self,
        url: &Url,
        trusted: Option<&Url>,
        headers: Headers,
    ) -> Result<(Body, Place), ServiceError> {
        let last_url = Rc::new(RefCell::new(url.clone()));
        let fetch = async |has_headers| {
            let mut headers = self.credentials.headers.clone();
            // All callers get the one document.
            headers.retain(|_, value| has_headers && !value.contains(crate::caller::PLACEHOLDER));
            let last_url = last_url.clone();
            let http = Watched {
                http: self.ports.http.clone(),
                before_each: move |url: &mut Url| _ = last_url.replace(url.clone()),
            };
            let endpoint = Endpoint::new(url.clone(), headers, Egress::new(Rc::new(http), trusted));
            endpoint.send(Outgoing::new("GET", url.clone())).await
        };
        let (mut response, mut advice) = (fetch(headers == Headers::Always).await?, "");
        match (headers, response.status) {
            (Headers::IfAsked, 401) => response = fetch(true).await?,
            (Headers::IfAsked, _) => advice = ". If it needs the headers, set baseUrl",
            _ => {}
        }
        if !response.is_success() {
            let retry_after_ms = response.retry_after_ms(self.ports.clock.epoch_ms());
            let rejection = Rejection::new(response.status, IndexMap::new(), retry_after_ms);
            return Err(ServiceError::Status(rejection.into(), advice));
        }
        let mut pieces = Vec::new();
        while let Some(chunk) = response.body.next().await {
            let chunk = chunk.map_err(HttpError::from)?;
            self.count(chunk.len())?;
            pieces.push(chunk);
        }
        let found_at = Place::Url(last_url.borrow().clone());
        Ok((Body { pieces, content_type: response.header("content-type").map(str::to_owned) }, found_at))
    }
}
