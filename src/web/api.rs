//! What TypeScript calls. Values cross as JSON text, so that numbers keep their digits.

use super::controls::Controls;
use super::fetch::{WebRequest, respond};
use super::host::Host;
use crate::error::Failure;
use crate::limits::LONGEST_MS;
use crate::options::Options;
use crate::policy::Rights;
use crate::ports::unless;
use crate::program::Program;
use crate::run::Report;
use crate::server::{Refusal, Search, Server, Transport};
use crate::{json, module};
use js_sys::{Promise, Uint8Array};
use serde_json::json;
use std::cell::Cell;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;
use web_sys::Request;

#[wasm_bindgen]
pub struct Core {
    server: Rc<Server>,
    /// What the last handshake through `message` said.
    can_elicit: Rc<Cell<bool>>,
}

#[wasm_bindgen]
impl Core {
    /// # Errors
    /// Everything that is wrong with the options.
    #[wasm_bindgen(constructor)]
    pub fn new(options: &str, host: Host) -> Result<Core, JsError> {
        let invalid = |problems: String| JsError::new(&format!("Invalid options: {problems}"));
        let options: Options = json::read(options).map_err(invalid)?;
        let (ports, defaults) = super::ports::of_host(host, &options).map_err(invalid)?;
        Ok(Self { server: Server::new(options, defaults, ports).map_err(invalid)?, can_elicit: Rc::default() })
    }

    /// The outcome. `manifest` is the operator's.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn execute(&self, program: String, manifest: Option<String>, controls: Controls) -> Promise {
        self.outcome(async move |server| {
            let mut caller = controls.caller(server);
            caller.rights = operator_rights(manifest.as_deref())?;
            Ok(server.execute(&Program::read(&program)?, &caller, controls.cancellation()).await)
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn resume(&self, run_id: String, controls: Controls) -> Promise {
        self.outcome(async move |server| {
            Ok(server.collect(&run_id, &controls.caller(server), controls.cancellation()).await)
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn replay(&self, journal: String, controls: Controls) -> Promise {
        self.outcome(async move |server| Ok(server.replay(&journal, controls.cancellation()).await))
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn approve(&self, run_id: String, approval: String, controls: Controls) -> Promise {
        self.as_approver(async move |server| {
            Ok(json::text(&server.approve(&run_id, &approval, controls.caller(server)).await?))
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn runs(&self) -> Promise {
        self.as_approver(async |server| Ok(json::text(&server.runs(None).await?)))
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn inspect(&self, run_id: String) -> Promise {
        self.as_approver(async move |server| Ok(json::text(&server.inspect(&run_id, None).await?)))
    }

    /// Empty if it was not kept.
    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn journal(&self, run_id: String) -> Promise {
        self.as_approver(async move |server| Ok(server.journal(&run_id, None).await?.unwrap_or_default()))
    }

    /// The module, or the error.
    #[wasm_bindgen(unchecked_return_type = "Promise<Uint8Array | string>")]
    pub fn compile(&self, source: String, timeout_ms: Option<f64>) -> Promise {
        let server = self.server.clone();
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
        json::text(&match module::admit(bytes, &self.server.jar.limits) {
            Ok(admitted) => json!({ "admitted": true, "module": admitted.facts }),
            Err(failure) => json!({ "admitted": false, "error": failure.to_string(), "errorDetails": failure }),
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn search(&self, arguments: String) -> Promise {
        self.promise(async move |server| {
            let (search, gate): (Search, _) = (json::read(&arguments)?, server.jar.gate_for(&arguments).await);
            let tools = gate.search(search.query.as_deref().unwrap_or_default(), search.limit(), &Rights::default());
            let mut found = json!({ "tools": tools });
            if let Some(exports) = server.search_library(&search, &server.own_caller()).await? {
                found["library"] = json!(exports);
            }
            Ok(found.to_string())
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
    pub fn message(&self, text: String, controls: Controls) -> Promise {
        let (server, can_elicit) = (self.server.clone(), self.can_elicit.clone());
        future_to_promise(async move {
            let transport = Transport {
                connection: Some("direct".to_owned()),
                outlet: controls.outlet(),
                can_elicit: can_elicit.get(),
                ..Transport::default()
            };
            let reply = server.message(&text, &server.own_caller(), &transport).await;
            can_elicit.update(|known| reply.as_ref().and_then(|reply| reply.handshake).unwrap_or(known));
            Ok(reply.filter(|reply| !reply.is_cancelled).map(|reply| json::on_one_line(reply.text)).into())
        })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<Response>")]
    pub fn fetch(&self, request: Request) -> Promise {
        let server = self.server.clone();
        future_to_promise(async move { Ok(respond(server.fetch(&WebRequest::new(request)).await)?.into()) })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<string>")]
    pub fn workspace(&self, command: String) -> Promise {
        self.promise(async move |server| server.operate_workspace(&command).await)
    }

    /// Ends when the process's own session has.
    pub fn close(&self) -> Promise {
        let server = self.server.clone();
        server.close();
        future_to_promise(async move {
            server.end_session(&server.own_caller()).await;
            Ok(JsValue::UNDEFINED)
        })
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
    /// `work` ends by itself when the core closes.
    fn outcome(&self, work: impl AsyncFnOnce(&Server) -> Result<Report, Failure> + 'static) -> Promise {
        let server = self.server.clone();
        future_to_promise(async move { Ok(json::text(&work(&server).await.unwrap_or_else(Report::from)).into()) })
    }

    /// A refusal becomes an `Error` with a `code`.
    fn as_approver(&self, work: impl AsyncFnOnce(&Server) -> Result<String, Refusal> + 'static) -> Promise {
        let server = self.server.clone();
        future_to_promise(async move {
            work(&server).await.map(JsValue::from).map_err(|refusal| {
                let (_, code, message) = refusal.describe();
                let error = js_sys::Error::new(&message).into();
                js_sys::Reflect::set(&error, &"code".into(), &code.into()).err().unwrap_or(error)
            })
        })
    }

    /// Runs `work` until it ends or the core closes. Its error becomes a rejection.
    fn promise(&self, work: impl AsyncFnOnce(&Server) -> Result<String, String> + 'static) -> Promise {
        let server = self.server.clone();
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
