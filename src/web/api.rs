//! What TypeScript calls. Values cross as JSON text, so that numbers keep their digits.

use super::clock::{WebClock, aborted};
use super::compiler::WorkerCompiler;
use super::edge::EdgeEngine;
use super::engine::WebEngine;
use super::fetch::{WebRequest, respond};
use super::host::Host;
use super::pool::Pool;
use super::remote::SANDBOXES;
use super::tools::WebTools;
use crate::error::Failure;
use crate::limits::{LONGEST_MS, Limits};
use crate::options::{Isolation, Options};
use crate::policy::Rights;
use crate::ports::{Compiler, Engine, Ports, Store, unless};
use crate::program::Program;
use crate::run::Report;
use crate::server::{Caller, Search, Server, Transport};
use crate::{json, module};
use js_sys::{Promise, Uint8Array};
use serde_json::json;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;
use web_sys::{AbortSignal, Request};

#[wasm_bindgen]
pub struct Core(Rc<Server>);

#[wasm_bindgen]
impl Core {
    /// # Errors
    /// Everything that is wrong with the options.
    #[wasm_bindgen(constructor)]
    pub fn new(options: &str, host: Host) -> Result<Core, JsError> {
        let invalid = |problems: String| JsError::new(&format!("Invalid options: {problems}"));
        let options: Options = json::read(options).map_err(invalid)?;
        let edge = host.edge();
        if edge.is_some() && options.isolation == Some(Isolation::Worker) {
            return Err(invalid("isolation: Cloudflare has no Worker to terminate, so it is always inline".to_owned()));
        }
        let defaults = if edge.is_some() { Limits::on_cloudflare() } else { Limits::default() };
        let (engine, compiler): (Rc<dyn Engine>, Rc<dyn Compiler>) = match edge {
            Some(edge) => {
                (Rc::new(EdgeEngine { edge: edge.clone(), inline: WebEngine::new(host.clone(), None) }), Rc::new(edge))
            }
            None => {
                let pool = (options.isolation != Some(Isolation::Inline)).then(|| Pool::new(host.clone(), SANDBOXES));
                (Rc::new(WebEngine::new(host.clone(), pool)), Rc::new(WorkerCompiler::new(host.clone())))
            }
        };
        let ports = Ports {
            engine,
            compiler,
            tools: Rc::new(WebTools::new(&host)),
            clock: Rc::new(WebClock),
            store: host.store().map(|store| Rc::new(store) as Rc<dyn Store>),
            http: Rc::new(host.clone()),
            system: Rc::new(host.clone()),
            jwt: Rc::new(host),
        };
        Ok(Self(Rc::new(Server::new(options, defaults, ports).map_err(invalid)?)))
    }

    /// The outcome. `manifest` is the operator's.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn execute(&self, program: String, manifest: Option<String>, signal: Option<AbortSignal>) -> Promise {
        let server = self.0.clone();
        future_to_promise(async move {
            let report = async {
                let caller = Caller::with_rights(operator_rights(manifest.as_deref())?);
                Ok::<_, Failure>(server.execute(&Program::read(&program)?, &caller, Box::pin(aborted(signal))).await)
            };
            Ok(json::text(&report.await.unwrap_or_else(Report::from)).into())
        })
    }

    /// The module, or the error.
    #[wasm_bindgen(unchecked_return_type = "Promise<Uint8Array | string>")]
    pub fn compile(&self, source: String, timeout_ms: Option<f64>) -> Promise {
        let server = self.0.clone();
        future_to_promise(async move {
            let timeout_ms = timeout_ms.map_or(server.jar.limits.compile_timeout_ms, |ms| (ms as u32).min(LONGEST_MS));
            let compiled = unless(server.closed(), server.jar.loader.compile(&source, timeout_ms)).await;
            Ok(match compiled.unwrap_or_else(|| Err(Failure::cancelled())) {
                Ok(module) => Uint8Array::from(&module[..]).into(),
                Err(failure) => failure.message.as_str().into(),
            })
        })
    }

    /// Whether a module would be admitted.
    pub fn check(&self, bytes: &[u8]) -> String {
        json::text(&match module::admit(bytes, &self.0.jar.limits) {
            Ok(admitted) => json!({ "admitted": true, "module": admitted.facts }),
            Err(failure) => json!({ "admitted": false, "error": failure.to_string(), "errorDetails": failure }),
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn search(&self, arguments: String) -> Promise {
        self.promise(async move |server| {
            let (search, gate): (Search, _) = (json::read(&arguments)?, server.jar.gate_for(&arguments).await);
            let tools = gate.search(search.query.as_deref().unwrap_or_default(), search.limit(), &Rights::default());
            Ok(json::text(&json!({ "tools": tools })))
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn declarations(&self) -> Promise {
        self.promise(async |server| Ok(server.jar.gate_for("").await.declarations()))
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn instructions(&self) -> Promise {
        self.promise(async |server| Ok(server.instructions().await))
    }

    /// Waits for every upstream to answer or fail.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn status(&self) -> Promise {
        self.promise(async |server| {
            server.jar.gateway.refresh(|_| true).await;
            Ok(json::text(&server.jar.gate().status()))
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>", js_name = beginLogin)]
    pub fn begin_login(&self, name: String, redirect_url: String) -> Promise {
        self.promise(async move |server| server.begin_login(&name, &redirect_url).await)
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>", js_name = finishLogin)]
    pub fn finish_login(&self, redirected_to: String) -> Promise {
        self.promise(async move |server| server.finish_login(&redirected_to).await)
    }

    /// The reply on one line, if there is one to send. All messages here count as one connection.
    #[wasm_bindgen(unchecked_return_type = "Promise<string | undefined>")]
    pub fn message(&self, text: String) -> Promise {
        let server = self.0.clone();
        future_to_promise(async move {
            let transport = Transport { connection: Some("direct".to_owned()), ..Transport::default() };
            let reply = server.message(&text, &Caller::default(), &transport).await;
            Ok(reply.filter(|reply| !reply.is_cancelled).map(|reply| json::on_one_line(reply.text)).into())
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<Response>")]
    pub fn fetch(&self, request: Request) -> Promise {
        let server = self.0.clone();
        future_to_promise(async move { Ok(respond(&server.fetch(&WebRequest::new(request)).await)?.into()) })
    }

    pub fn close(&self) {
        self.0.close();
    }
}

/// From a config file's text to `{ options, problems }`, as JSON. `variables` fills its placeholders.
///
/// # Errors
/// For a file that can't be used at all.
#[wasm_bindgen(js_name = readConfig)]
pub fn read_config(text: &str, variables: &str) -> Result<String, JsError> {
    let config = crate::config::read(text, &serde_json::from_str(variables)?);
    Ok(json::text(&config.map_err(|problems| JsError::new(&problems.join("\n")))?))
}

impl Core {
    /// Runs `work` until it ends or the core closes. Its error becomes a rejection.
    fn promise(&self, work: impl AsyncFnOnce(&Server) -> Result<String, String> + 'static) -> Promise {
        let server = self.0.clone();
        future_to_promise(async move {
            let answer = unless(server.closed(), work(&server)).await;
            let answer = answer.unwrap_or_else(|| Err("This belljar is closed.".to_owned()));
            answer.map(JsValue::from).map_err(|problem| JsError::new(&problem).into())
        })
    }
}

fn operator_rights(manifest: Option<&str>) -> Result<Rights, Failure> {
    let Some(manifest) = manifest else { return Ok(Rights::default()) };
    let manifest =
        json::read(manifest).map_err(|problem| Failure::invalid_arguments(format!("manifest: {problem}")))?;
    Rights::granted_by(&manifest)
}
