//! The fetch API's `Request` and `Response`, as the server's own.

use super::clock::aborted;
use crate::ports::Task;
use crate::wire::http::{self, BodyError};
use js_sys::{Reflect, Uint8Array};
use std::cell::OnceCell;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Headers, ReadableStreamDefaultReader, Request, Response, ResponseInit};

pub struct WebRequest {
    request: Request,
    reader: OnceCell<Option<ReadableStreamDefaultReader>>,
}

impl WebRequest {
    pub fn new(request: Request) -> Self {
        Self { request, reader: OnceCell::new() }
    }

    async fn read(&self) -> Result<Option<Vec<u8>>, JsValue> {
        let open = || ReadableStreamDefaultReader::new(&self.request.body()?).ok();
        let Some(reader) = self.reader.get_or_init(open) else { return Ok(None) };
        let chunk = Reflect::get(&JsFuture::from(reader.read()).await?, &"value".into())?;
        if chunk.is_undefined() {
            return Ok(None);
        }
        Ok(Some(chunk.dyn_into::<Uint8Array>()?.to_vec()))
    }
}

impl http::Request for WebRequest {
    fn method(&self) -> String {
        self.request.method()
    }

    fn url(&self) -> String {
        self.request.url()
    }

    fn header(&self, name: &str) -> Option<String> {
        self.request.headers().get(name).ok()?
    }

    fn chunk(&self) -> Task<'_, Result<Option<Vec<u8>>, BodyError>> {
        Box::pin(async { self.read().await.map_err(|_| BodyError::Broken) })
    }

    fn disconnection(&self) -> Task<'static, ()> {
        // The request is held on to: Node follows a signal only while the `Request` that has it is alive.
        let request = Clone::clone(&self.request);
        Box::pin(async move { aborted(Some(request.signal())).await })
    }
}

pub fn respond(response: &http::Response) -> Result<Response, JsValue> {
    let headers = Headers::new()?;
    for (name, value) in &response.headers {
        headers.append(name, value)?;
    }
    let init = ResponseInit::new();
    init.set_status(response.status);
    init.set_headers(&headers);
    Response::new_with_opt_str_and_init(response.body.as_deref(), &init)
}
