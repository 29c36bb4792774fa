//! What a server needs from its host, beyond what its runtime does.

use crate::oauth::OAuthProvider;
use belljar_base::{HostError, Task, TraceContext};
use belljar_runtime::ports::RunInfo;
use belljar_store::Store;
use belljar_wire::fetch::Http;
use belljar_workspace::Folder;
use serde::Serialize;
use serde_json::Value;
use std::rc::Rc;

#[derive(Clone)]
pub struct Ports {
    pub runtime: belljar_runtime::ports::Ports,
    pub http: Rc<dyn Http>,
    /// For sessions and upstream logins.
    pub store: Option<Rc<dyn Store>>,
    pub mirror: Option<Rc<dyn Folder>>,
    pub audit: Rc<dyn AuditSink>,
    pub tracer: Option<Rc<dyn Tracer>>,
    pub jwt: Rc<dyn JwtVerifier>,
    pub oauth: Option<Rc<dyn OAuthProvider>>,
}

impl Ports {
    pub fn for_gateway(&self) -> belljar_gateway::ports::Ports {
        let belljar_runtime::ports::Ports { clock, system, jobs, .. } = self.runtime.clone();
        belljar_gateway::ports::Ports {
            clock,
            system,
            jobs,
            http: self.http.clone(),
            store: self.store.clone(),
            cipher: None,
        }
    }
}

/// The `onAudit` option, or a file.
pub trait AuditSink {
    /// Takes one line of JSON at once, and ends when that is safe. For a record that `is_write`, that means on the disk.
    fn write(&self, record: &str, is_write: bool, run: RunInfo<'_>) -> Task<'static, Result<(), HostError>>;
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpanStart<'a> {
    pub name: &'a str,
    /// Whether it stands for a request to another service.
    pub is_client: bool,
    /// Without one, the host's active span is the parent.
    pub parent: Option<&'a TraceContext>,
    /// When it began, if that is not now.
    pub since_ms: Option<f64>,
    /// Those that are `null` are left out.
    pub attributes: Value,
}

/// OpenTelemetry, where the host has it.
pub trait Tracer {
    /// Whether a span could be of use to anyone now.
    fn is_active(&self) -> bool {
        true
    }

    fn start(&self, span: &SpanStart<'_>) -> Option<Box<dyn Span>>;
}

/// It ends when it is dropped.
pub trait Span {
    fn is_recording(&self) -> bool;
    fn context(&self) -> Option<TraceContext>;
    /// Does `work` with this as the host's active span.
    fn enter(&self, work: &mut dyn FnMut());
    /// With an `error.type`, it has failed.
    fn set(&self, attributes: &Value);
}

pub enum JwtError {
    Invalid(String),
    KeysUnavailable,
}

pub trait JwtVerifier {
    /// The claims of a token whose signature, algorithm, issuer, audience and expiry fit the `jwt` option, as JSON.
    fn verify(&self, token: &str, options: &str) -> Task<'_, Result<Value, JwtError>>;
}
