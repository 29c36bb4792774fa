//! A service from its settings to its requests, on a network and a folder in memory.

mod bodies;
mod references;
mod replies;
mod security;
mod servers;

use super::*;
use crate::oauth::fakes::{FakeClock, now};
use belljar_base::{HostError, Job, Jobs, Payload, Process, System, TextDecoder};
use belljar_tools::{Catalog, CatalogEntry};
use belljar_wire::fetch::{Http, HttpError};
use futures_util::{StreamExt, future, stream};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::net::IpAddr;

/// A status, headers and a body. Status 0 never comes.
type Answer = (u16, Vec<(&'static str, String)>, Vec<u8>);

fn answer(status: u16, body: impl ToString) -> Answer {
    (status, vec![("content-type", "application/json".to_owned())], body.to_string().into_bytes())
}

fn redirect(location: impl ToString) -> Answer {
    (302, vec![("location", location.to_string())], Vec::new())
}

struct World {
    answer: Box<dyn Fn(&Outgoing) -> Answer>,
    sent: RefCell<Vec<Outgoing>>,
    files: HashMap<String, String>,
}

impl Http for World {
    fn send(&self, request: Outgoing) -> Task<'static, Result<Incoming, HttpError>> {
        let (status, headers, body) = (self.answer)(&request);
        self.sent.borrow_mut().push(request);
        let headers = headers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        // Others get a turn while it is out.
        let pause = belljar_base::Clock::sleep(&FakeClock::default(), 0.0);
        Box::pin(async move {
            if status == 0 {
                future::pending().await
            } else {
                pause.await
            }
            Ok(Incoming { status, headers, body: stream::iter([Ok(body)]).boxed_local() })
        })
    }

    fn resolve(&self, name: &str) -> Task<'static, Result<Vec<IpAddr>, HostError>> {
        Box::pin(future::ok(vec![if name == "private.test" { [10, 0, 0, 1] } else { [8, 8, 8, 8] }.into()]))
    }
}

impl System for World {
    fn spawn(&self, _: Task<'static, ()>) {}

    fn log(&self, _: &str) {}

    fn keeps_streams(&self) -> bool {
        true
    }

    fn is_local(&self) -> bool {
        true
    }

    fn start_process(&self, _: &str, _: &str) -> Result<Process, HostError> {
        Err(HostError("no processes".into()))
    }

    fn read_file(&self, path: &str) -> Task<'static, Result<Vec<Vec<u8>>, HostError>> {
        let text = self.files.get(path).ok_or_else(|| HostError("there is no such file".into()));
        Box::pin(future::ready(text.map(|text| text.as_bytes().chunks(7).map(Vec::from).collect())))
    }

    fn read_file_beside(&self, _: &str, path: &str, _: usize) -> Task<'static, Result<Vec<Vec<u8>>, HostError>> {
        self.read_file(path)
    }

    fn text_decoder(&self, charset: &str) -> Option<TextDecoder> {
        let latin = |piece: Option<&[u8]>| piece.unwrap_or_default().iter().copied().map(char::from).collect();
        (charset == "iso-8859-1").then(|| Box::new(latin) as _)
    }
}

struct Rig {
    service: Service,
    world: Rc<World>,
    clock: Rc<FakeClock>,
    catalog: Catalog,
}

impl Rig {
    fn new(settings: Value) -> Self {
        Self::with(settings, |_| answer(200, "{}"))
    }

    fn with(settings: Value, answer: impl Fn(&Outgoing) -> Answer + 'static) -> Self {
        Self::open(settings, &[], answer).unwrap()
    }

    fn open(
        settings: Value,
        files: &[(&str, String)],
        answer: impl Fn(&Outgoing) -> Answer + 'static,
    ) -> Result<Self, String> {
        let files = files.iter().map(|(path, text)| ((*path).to_owned(), text.clone())).collect();
        let (world, clock) = (
            Rc::new(World { answer: Box::new(answer), sent: RefCell::default(), files }),
            Rc::new(FakeClock::default()),
        );
        let jobs = Jobs { clock: clock.clone(), helper: None };
        let ports =
            Ports { clock: clock.clone(), system: world.clone(), jobs, http: world.clone(), store: None, cipher: None };
        let settings = serde_json::from_str(&settings.to_string()).unwrap();
        let service = Service::new(settings, ports, Limits::default()).map_err(|error| error.to_string())?;
        let tools = now(service.list()).map_err(|error| error.to_string())?;
        let entry = |(member, spec)| CatalogEntry {
            server: Some("api".into()),
            member,
            spec: Rc::new(spec),
            upstream: Some(0),
        };
        let catalog = Catalog::new(tools.into_iter().map(entry).collect(), &Catalog::default());
        Ok(Self { service, world, clock, catalog })
    }

    /// Checks, prepares and sends, as a run does. An error is `{ error, data }`.
    async fn outcome(&self, name: &str, arguments: Value, is_raw: bool) -> Value {
        let (tool, arguments) = (self.catalog.find(name).expect(name), arguments.to_string());
        if let (Some(mismatch), _) = tool.spec.argument_rules().unwrap().check(&arguments) {
            return json!({ "error": mismatch.to_string() });
        }
        let prepared = tool.preparation(&arguments).and_then(|job| job.run(&arguments));
        let call = ToolCall {
            asker: None,
            tool: &tool.member,
            spec: &tool.spec,
            arguments: &prepared.unwrap_or_else(|| Payload::from_valid(arguments)),
            is_raw,
            is_repeatable: false,
            patience_ms: 0.0,
            room: Default::default(),
            monitor: Rc::default(),
        };
        match self.service.call(&call).await {
            Ok(value) => serde_json::from_str(&value).unwrap(),
            Err(CallError { failure, .. }) => json!({ "error": failure.message, "data": failure.data }),
        }
    }

    fn call(&self, name: &str, arguments: Value) -> Value {
        now(self.outcome(name, arguments, false))
    }

    fn raw(&self, name: &str) -> Value {
        now(self.outcome(name, json!({}), true))
    }

    /// The last request of a call that succeeds.
    #[track_caller]
    fn request(&self, name: &str, arguments: Value) -> Outgoing {
        assert_eq!(self.call(name, arguments).get("error"), None);
        self.world.sent.borrow().last().unwrap().clone()
    }

    fn urls(&self) -> Vec<String> {
        self.world.sent.borrow().iter().map(|request| request.url.to_string()).collect()
    }

    fn declaration(&self, name: &str) -> String {
        self.catalog.find(name).expect(name).declaration(None, &None)
    }

    /// Each of `expected` is part of one warning, and there is no other.
    #[track_caller]
    fn assert_warns(&self, expected: &[&str]) {
        let warnings = self.service.warnings();
        let are_found = expected.iter().all(|part| warnings.iter().any(|warning| warning.contains(part)));
        assert!(are_found && warnings.len() == expected.len(), "{warnings:#?}");
    }
}

fn header<'a>(request: &'a Outgoing, name: &str) -> Option<&'a str> {
    request.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
}

fn body(request: &Outgoing) -> String {
    String::from_utf8_lossy(request.body.as_deref().unwrap()).into_owned()
}

/// A document for `https://api.test/v1` with these operations, each at the path `/NAME`, and `more` at its top.
fn document(version: &str, method: &str, operations: Value, more: Value) -> Value {
    let mut document = match version {
        "2.0" => json!({ "swagger": version, "host": "api.test", "basePath": "/v1" }),
        _ => json!({ "openapi": version, "servers": [{ "url": "https://api.test/v1" }] }),
    };
    for (name, operation) in operations.as_object().unwrap() {
        let slot = &mut document["paths"][format!("/{name}")][method];
        *slot = operation.clone();
        slot["operationId"] = json!(name);
    }
    document.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    document
}

fn reads(operations: Value, more: Value) -> Value {
    document("3.1.0", "get", operations, more)
}

fn parameter(location: &str, name: &str, schema: Value) -> Value {
    json!({ "name": name, "in": location, "required": true, "schema": schema })
}

#[test]
fn what_the_config_or_the_document_supplies_is_not_asked_of_the_program() {
    let text = json!({ "type": "string" });
    let parameters = [
        parameter("header", "X-Tenant", text.clone()),
        parameter("cookie", "session", text.clone()),
        parameter("cookie", "lang", text.clone()),
        parameter("query", "account", text.clone()),
        parameter("query", "api-version", json!({ "enum": ["2024"] })),
        parameter("header", "Authorization", text.clone()),
    ];
    let headers = json!({ "x-tenant": "t1", "Cookie": "session=s1", "authorization": "Bearer b" });
    let spec = reads(json!({ "list": { "parameters": parameters } }), json!({}));
    let rig = Rig::new(json!({ "spec": spec, "baseUrl": "https://api.test/?account=a1", "headers": headers }));
    assert!(rig.declaration("list").contains(r#"(args: { lang: string; "api-version"?: "2024" })"#));
    for arguments in
        [json!({ "lang": "de" }), json!({ "lang": "de", "X-Tenant": "t2", "session": "s2", "account": "a2" })]
    {
        let request = rig.request("list", arguments);
        assert_eq!(request.url.query(), Some("account=a1&api-version=2024"));
        assert_eq!(
            [header(&request, "x-tenant"), header(&request, "cookie")],
            [Some("t1"), Some("session=s1; lang=de")]
        );
    }
    rig.assert_warns(&[]);
    assert_eq!(
        Rig::new(json!({ "spec": spec })).call("list", json!({ "lang": "de" }))["error"]
            .as_str()
            .unwrap()
            .matches("missing")
            .count(),
        3
    );
}

#[test]
fn a_parameter_is_taken_in_any_spelling_that_makes_the_same_request() {
    let parameters = json!([
        parameter("query", "id", json!({ "type": "string" })),
        parameter("query", "n", json!({ "type": "integer", "maximum": 9 })),
        { "name": "tag", "in": "query", "schema": { "type": "array", "items": { "type": "string" } } },
        { "name": "cursor", "in": "query", "schema": { "type": "string" } },
    ]);
    let rig = Rig::new(json!({ "spec": reads(json!({ "list": { "parameters": parameters } }), json!({})) }));
    assert_eq!(
        rig.request("list", json!({ "id": 7, "n": "3", "tag": "a", "cursor": null })).url.query(),
        Some("id=7&n=3&tag=a")
    );
    assert_eq!(rig.call("list", json!({ "id": 7, "n": "10" }))["error"], "n: must be at most 9");
}

#[test]
fn a_body_is_checked_as_its_author_meant() {
    let to = |name: &str| json!({ "$ref": format!("#/components/schemas/{name}") });
    let schemas = json!({
        "Id": { "type": "integer", "readOnly": true },
        "Base": { "properties": { "id": to("Id"), "kind": { "type": "string" } }, "additionalProperties": false },
        "Name": { "type": "string", "enum": ["Rex"] },
        "Pet": { "allOf": [to("Base"), { "required": ["id", "name"], "properties": {
            "name": { "$ref": "#/components/schemas/Name", "type": "object" },
            "mate": { "allOf": [to("Name"), { "nullable": true }] },
            "vet": { "$ref": "#/components/schemas/Name", "x-nullable": true },
        } }] },
    });
    let operations =
        json!({ "add": { "requestBody": { "content": { "application/json": { "schema": to("Pet") } } } } });
    let rig = Rig::new(
        json!({ "spec": document("3.0.3", "post", operations, json!({ "components": { "schemas": schemas } })) }),
    );
    let pet = json!({ "kind": "dog", "name": "Rex", "mate": null, "vet": null });
    assert_eq!(body(&rig.request("add", json!({ "body": pet }))), pet.to_string());
    let refused = rig.call("add", json!({ "body": { "kind": null, "age": 1 } }));
    assert_eq!(
        refused["error"],
        "body.kind: expected string, got null; body.age: unknown field; body.name: missing required field"
    );
}

#[test]
fn what_is_left_out_is_named() {
    let content = |media_type: &str, schema: Value| json!({ "content": { media_type: { "schema": schema } } });
    let operations = json!({
        "search": { "requestBody": content("application/json", json!({})), "callbacks": { "done": {} } },
        "big": { "responses": { "200": content("application/json", json!({ "$ref": "#/big" })) } },
        "odd": { "parameters": [{ "name": "Authorization", "in": "header" }, { "name": "id", "in": "path" }, { "in": "querystring" }] },
    });
    let more = json!({ "big": { "description": "a".repeat(40_000) }, "webhooks": { "newPet": {} } });
    let mut spec = reads(operations, more);
    spec["paths"]["/odd"]["additionalOperations"] = json!({ "COPY": {} });
    Rig::new(json!({ "spec": spec })).assert_warns(&[
        "body of a GET or HEAD is left out, because `fetch` can't send one (search).",
        "callbacks are left out (search).",
        "is untyped and unchecked (big).",
        "the header Authorization is not sent",
        "the path parameter id is left out",
        "one parameter can't be read, and is left out (odd).",
        "webhooks are left out (newPet).",
        "(COPY /odd).",
    ]);
}
