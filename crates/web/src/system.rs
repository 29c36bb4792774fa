//! The ports through which upstreams are reached: HTTP, child processes and files.

use super::host::{ByteSource, Host};
use super::services::parsed;
use super::{host_error, tasks};
use belljar_base::offload::LARGE_BYTES;
use belljar_base::{HostError, Process, System, Task, TextDecoder, json};
use belljar_wire::fetch::{Http, HttpError, Incoming, Outgoing};
use futures_util::FutureExt;
use futures_util::stream::{self, LocalBoxStream, StreamExt};
use js_sys::{Promise, Uint8Array};
use std::net::IpAddr;
use std::rc::Rc;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;

const USER_AGENT: &str = concat!("belljar/", env!("CARGO_PKG_VERSION"));

/// Closes the source when it is dropped.
struct Open(ByteSource);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Open {
    fn into_stream(self) -> LocalBoxStream<'static, Result<Vec<u8>, HostError>> {
        let next = |open: Self| async move {
            let chunk = JsFuture::from(open.0.read()).await.map_err(host_error)?;
            Ok(chunk.dyn_into::<Uint8Array>().ok().map(|bytes| (bytes.to_vec(), open)))
        };
        stream::try_unfold(self, next).boxed_local()
    }
}

impl Http for Host {
    fn send(&self, mut request: Outgoing) -> Task<'static, Result<Incoming, HttpError>> {
        // A browser sends its own, and a page's would have to be allowed by CORS.
        let is_page = self.local().is_none() && self.edge().is_none();
        if !is_page && request.headers.iter().all(|(name, _)| name != "user-agent") {
            request = request.with("user-agent", USER_AGENT);
        }
        let headers = json::text(&request.headers);
        let body = request.body.map(|body| body[..].into());
        let addresses = request.addresses.iter().map(IpAddr::to_string).collect();
        let exchange = self.exchange(&request.method, request.url.as_str(), &headers, body, addresses);
        let (head, open) = (exchange.head(), Open(exchange.into()));
        Box::pin(async move {
            let (status, headers) = parsed::<Option<_>>(head).await?.ok_or(HttpError::HiddenRedirect)?;
            Ok(Incoming { status, headers, body: open.into_stream() })
        })
    }

    fn resolve(&self, name: &str) -> Task<'static, Result<Vec<IpAddr>, HostError>> {
        match self.local() {
            Some(local) => Box::pin(parsed(local.resolve(name))),
            None => Box::pin(async { Ok(Vec::new()) }),
        }
    }

    fn has_proxy(&self) -> bool {
        self.local().is_some_and(|local| local.has_proxy())
    }
}

impl System for Host {
    fn spawn(&self, task: Task<'static, ()>) {
        tasks::spawn(task);
    }

    fn spawn_lasting(&self, task: Task<'static, ()>) {
        self.keep_alive(&tasks::to_promise(task.map(|()| Ok(JsValue::UNDEFINED))));
    }

    fn log(&self, line: &str) {
        self.write_log(line);
    }

    fn keeps_streams(&self) -> bool {
        self.edge().is_none()
    }

    fn has_replicas(&self) -> bool {
        self.store().is_some_and(|store| store.is_postgres())
    }

    fn is_local(&self) -> bool {
        self.local().is_some()
    }

    fn start_process(&self, name: &str, settings: &str) -> Result<Process, HostError> {
        let local = self.local().ok_or_else(|| HostError("this host has no processes".into()))?;
        let child = local.start(name, settings).map_err(host_error)?;
        let output = Open(child.clone().into()).into_stream();
        let writer = child.clone();
        Ok(Process { write: Box::new(move |text| writer.write(text)), output, errors: Rc::new(move || child.errors()) })
    }

    fn sign_jwt(&self, request: &str) -> Task<'static, Result<String, HostError>> {
        Box::pin(parsed(self.sign_claims(request)))
    }

    fn process_name(&self) -> Option<String> {
        Some(self.local()?.process_name())
    }

    fn has_ended(&self, process_name: &str) -> bool {
        // Two machines may have one name, so only its lease says whether a replica lives.
        !self.has_replicas() && self.local().is_some_and(|local| local.has_ended(process_name))
    }

    fn read_file(&self, path: &str) -> Task<'static, Result<Vec<Vec<u8>>, HostError>> {
        file_bytes(self.local().map(|local| local.read_file(path)))
    }

    fn read_file_beside(
        &self,
        document: &str,
        path: &str,
        most_bytes: usize,
    ) -> Task<'static, Result<Vec<Vec<u8>>, HostError>> {
        file_bytes(self.local().map(|local| local.read_file_beside(document, path, most_bytes)))
    }

    fn text_decoder(&self, charset: &str) -> Option<TextDecoder> {
        super::text::decoder(charset)
    }
}

fn file_bytes(reading: Option<Promise>) -> Task<'static, Result<Vec<Vec<u8>>, HostError>> {
    let reading = reading.map(JsFuture::from);
    Box::pin(async move {
        let bytes = reading.ok_or_else(|| HostError("this host has no files".into()))?.await.map_err(host_error)?;
        let bytes: Uint8Array = bytes.unchecked_into();
        let piece = |start: u32| bytes.subarray(start, start.saturating_add(LARGE_BYTES as u32)).to_vec();
        Ok((0..bytes.length()).step_by(LARGE_BYTES).map(piece).collect())
    })
}
