//! The host's audit and its tracer.

use crate::ports::{AuditSink, Span, SpanStart, Tracer};
use belljar_base::{HostError, Task, TraceContext, json};
use belljar_runtime::ports::RunInfo;
use belljar_web::host::Host;
use belljar_web::services::parsed;
use js_sys::Promise;
use serde_json::Value;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
/** The trait `Tracer`. What it is given is JSON. */
export interface HostTracer {
  isActive(): boolean;
  start(span: string): HostSpan | undefined;
}
export interface HostSpan {
  isRecording: boolean;
  /** `traceparent` or `tracestate`. */
  field(name: string): string | undefined;
  enter(work: () => void): void;
  set(attributes: string): void;
  end(): void;
}

export interface Host {
  /** Gives JSON, `null`, once the record is safe: on the disk, if it `isWrite`. */
  writeAudit?(record: string, isWrite: boolean, ...run: RunArguments): Promise<string>;
  tracer?: HostTracer;
}
"#;

#[wasm_bindgen]
extern "C" {
    type ObservedHost;
    #[wasm_bindgen(method, js_name = writeAudit)]
    fn write_audit(
        this: &ObservedHost,
        record: &str,
        is_write: bool,
        run_id: &str,
        caller: Option<&str>,
        context: u32,
    ) -> Promise;
    #[wasm_bindgen(method, getter)]
    fn tracer(this: &ObservedHost) -> Option<HostTracer>;

    // These run the application's code, which must not be able to harm a run by throwing.
    type HostTracer;
    #[wasm_bindgen(method, js_name = isActive)]
    fn has_listener(this: &HostTracer) -> bool;
    #[wasm_bindgen(method, catch, js_name = start)]
    fn start_span(this: &HostTracer, span: &str) -> Result<Option<HostSpan>, JsValue>;

    type HostSpan;
    #[wasm_bindgen(method, getter, js_name = isRecording)]
    fn is_recording(this: &HostSpan) -> bool;
    #[wasm_bindgen(method, catch)]
    fn field(this: &HostSpan, name: &str) -> Result<Option<String>, JsValue>;
    #[wasm_bindgen(method)]
    fn enter(this: &HostSpan, work: &mut dyn FnMut());
    #[wasm_bindgen(method, catch)]
    fn set(this: &HostSpan, attributes: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn end(this: &HostSpan) -> Result<(), JsValue>;
}

impl AuditSink for Host {
    fn write(&self, record: &str, is_write: bool, run: RunInfo<'_>) -> Task<'static, Result<(), HostError>> {
        let host = self.unchecked_ref::<ObservedHost>();
        Box::pin(parsed(host.write_audit(record, is_write, run.id, run.caller, run.context)))
    }
}

pub fn tracer_of(host: &Host) -> Option<Rc<dyn Tracer>> {
    Some(Rc::new(host.unchecked_ref::<ObservedHost>().tracer()?))
}

impl Tracer for HostTracer {
    fn is_active(&self) -> bool {
        self.has_listener()
    }

    fn start(&self, span: &SpanStart<'_>) -> Option<Box<dyn Span>> {
        Some(Box::new(OpenSpan(self.start_span(&json::text(span)).ok()??)))
    }
}

struct OpenSpan(HostSpan);

impl Span for OpenSpan {
    fn is_recording(&self) -> bool {
        self.0.is_recording()
    }

    fn context(&self) -> Option<TraceContext> {
        TraceContext::read(|name| self.0.field(name).ok()?)
    }

    fn enter(&self, mut work: &mut dyn FnMut()) {
        self.0.enter(&mut work);
    }

    fn set(&self, attributes: &Value) {
        let _ = self.0.set(&attributes.to_string());
    }
}

impl Drop for OpenSpan {
    fn drop(&mut self) {
        let _ = self.0.end();
    }
}
