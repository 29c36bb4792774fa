//! The built-in providers' requests.

use super::answer::{Dialect, MAX_ANSWER_BYTES, Reader};
use super::anthropic::{self, PastThinking};
use super::{Completion, Delta, Fault, Provider, Request, Settings, openai};
use crate::ports::{Clock, Http, Ports, Task, unless};
use crate::wire::fetch::{Incoming, Outgoing};
use futures_util::StreamExt;
use serde_json::{Value, json};
use std::rc::Rc;
use url::Url;

const SILENCE_MINUTES: f64 = 5.0;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Google takes 100 at most.
const TEXTS_PER_REQUEST: usize = 64;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Api {
    OpenAi,
    Anthropic,
    /// Through its OpenAI-compatible endpoint.
    Google,
}

impl Api {
    pub fn default_base_url(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com",
            Self::Google => "https://generativelanguage.googleapis.com/v1beta/openai",
        }
    }
}

pub fn over_http(api: Api, base_url: Url, key: Option<String>, ports: &Ports) -> Rc<dyn Provider> {
    Rc::new(Service::new(api, base_url, key, ports.http.clone(), ports.clock.clone()))
}

pub(super) struct Service {
    api: Api,
    base_url: Url,
    key: Option<String>,
    http: Rc<dyn Http>,
    clock: Rc<dyn Clock>,
}

impl Service {
    pub fn new(api: Api, base_url: Url, key: Option<String>, http: Rc<dyn Http>, clock: Rc<dyn Clock>) -> Self {
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        Self { api, base_url, key, http, clock }
    }

    fn host(&self) -> &str {
        self.base_url.host_str().unwrap_or_default()
    }

    fn outgoing(&self, endpoint: &str) -> Outgoing {
        let base = self.base_url.path().trim_end_matches('/');
        let version = match self.api {
            Api::Anthropic if !base.ends_with("/v1") => "/v1",
            Api::Google if base.is_empty() => "/v1beta/openai",
            _ => "",
        };
        let mut url = self.base_url.clone();
        url.set_path(&format!("{base}{version}/{endpoint}"));
        let mut request = Outgoing::new("POST", url);
        if self.api == Api::Anthropic {
            request = request
                .with("anthropic-version", anthropic::VERSION)
                .with("anthropic-dangerous-direct-browser-access", "true");
        }
        match (&self.key, self.api) {
            (None, _) => request,
            (Some(key), Api::Anthropic) => request.with("x-api-key", key),
            (Some(key), _) => request.with("authorization", format!("Bearer {key}")),
        }
    }

    async fn patiently<T>(&self, task: impl Future<Output = Result<T, String>>) -> Result<T, Fault> {
        match unless(self.clock.sleep(SILENCE_MINUTES * 60_000.0), task).await {
            None => Err(Fault::passing(format!("it sent nothing for {SILENCE_MINUTES} minutes"))),
            // A page is not shown a redirect's status, so its port reports one as an error.
            Some(Err(reason)) if reason.contains("redirects") => Err(Fault::lasting(reason)),
            Some(result) => result.map_err(Fault::passing),
        }
    }

    /// Gives only a success. No redirect is followed, so the key goes to one place.
    async fn post(&self, endpoint: &str, body: &Value) -> Result<Incoming, Fault> {
        if self.key.as_ref().is_some_and(|key| !key.bytes().all(|byte| matches!(byte, b' '..=b'~'))) {
            return Err(Fault::lasting("the API key holds a character that a header can't carry"));
        }
        let request = self.outgoing(endpoint).with_body("application/json", body.to_string());
        let mut response = self.patiently(self.http.send(request)).await?;
        if !response.is_success() {
            let body = self.patiently(response.bytes(MAX_ERROR_BYTES)).await.unwrap_or_default();
            return Err(Fault::of_status(&response, &String::from_utf8_lossy(&body), self.clock.epoch_ms()));
        }
        if response.media_type() == "text/html" {
            return Err(Fault::lasting("it answered with a web page; check base_url"));
        }
        Ok(response)
    }

    /// Gives the answer's body, and what can read it.
    async fn ask(&self, settings: &Settings, request: &Request<'_>) -> Result<(Incoming, Box<dyn Dialect>), Fault> {
        if self.api != Api::Anthropic {
            let body = with_options(openai::body(self.api, self.host(), settings, request), settings);
            return Ok((self.post("chat/completions", &body).await?, Box::new(openai::Chunks::new(&settings.model))));
        }
        let body = |past| with_options(anthropic::body(settings, request, past), settings);
        let first = body(PastThinking::Returned);
        let response = match self.post("messages", &first).await {
            Err(fault) if anthropic::refuses_thinking(&fault) => match body(PastThinking::Dropped) {
                second if second == first => Err(fault),
                second => self.post("messages", &second).await,
            },
            response => response,
        };
        Ok((response?, Box::<anthropic::Blocks>::default()))
    }

    async fn answer(
        &self,
        settings: &Settings,
        request: &Request<'_>,
        on_delta: &dyn Fn(Delta),
    ) -> Result<Completion, Fault> {
        let (mut response, dialect) = self.ask(settings, request).await?;
        let mut reader = Reader::new(dialect, crate::text::hex(&self.clock.random()[..8]), on_delta);
        while !reader.is_over() {
            match self.patiently(async { response.body.next().await.transpose() }).await {
                Ok(Some(chunk)) => reader.push(&chunk)?,
                Err(fault) if !reader.has_answer() => return Err(fault),
                Ok(None) | Err(_) => break,
            }
        }
        reader.end()
    }

    async fn vectors(&self, model: &str, texts: &[String]) -> Result<Vec<Vec<f32>>, Fault> {
        if self.api == Api::Anthropic {
            return Err(Fault::lasting("Anthropic has no embedding models; use one of an OpenAI or Google provider"));
        }
        let mut vectors = Vec::new();
        for batch in texts.chunks(TEXTS_PER_REQUEST) {
            // An empty text would fail its whole batch.
            let input: Vec<_> = batch.iter().map(|text| if text.is_empty() { " " } else { text }).collect();
            let mut response = self.post("embeddings", &json!({ "model": model, "input": input })).await?;
            let bytes = self.patiently(response.bytes(MAX_ANSWER_BYTES)).await?;
            let body =
                serde_json::from_slice(&bytes).map_err(|_| Fault::passing("the answer is cut short or not JSON"))?;
            let unusable = || Fault::lasting("the answer does not hold one embedding for each text");
            let read = openai::vectors(&body, batch.len());
            vectors.extend(read.ok_or_else(|| Fault::within_answer(&body).unwrap_or_else(unusable))?);
        }
        if vectors.iter().any(|vector| Some(vector.len()) != vectors.first().map(Vec::len)) {
            return Err(Fault::lasting("the embeddings differ in length"));
        }
        Ok(vectors)
    }

    fn public(&self, fault: Fault) -> Fault {
        fault.made_public(self.host(), self.key.as_deref())
    }
}

/// An option that is null takes its member out, for a server that refuses it.
fn with_options(mut body: Value, settings: &Settings) -> Value {
    if let Value::Object(members) = &mut body {
        members.extend(settings.provider_opts.clone());
        members.retain(|_, value| !value.is_null());
    }
    body
}

impl Provider for Service {
    fn complete<'a>(
        &'a self,
        settings: &'a Settings,
        request: &'a Request<'a>,
        on_delta: &'a dyn Fn(Delta),
    ) -> Task<'a, Result<Completion, Fault>> {
        Box::pin(async move { self.answer(settings, request, on_delta).await.map_err(|fault| self.public(fault)) })
    }

    fn embed<'a>(&'a self, model: &'a str, texts: &'a [String]) -> Task<'a, Result<Vec<Vec<f32>>, Fault>> {
        Box::pin(async move { self.vectors(model, texts).await.map_err(|fault| self.public(fault)) })
    }
}
