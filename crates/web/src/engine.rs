//! The engine port on the host's own wasm engine, inline or in Workers.

use super::host::Host;
use super::message_of;
use super::recycle::Factory;
use super::remote::{RemoteInstance, Sandboxes};
use belljar_base::limits::COMPILED_FUEL_PER_MS;
use belljar_base::{Failure, Task};
use belljar_sandbox::module::FACTS_SECTION;
use belljar_sandbox::{Admitted, Edition, Engine, Facts, Guest, Instance, Pages, Sandbox, Stop};
use js_sys::{Uint8Array, WebAssembly};
use std::cell::OnceCell;
use std::rc::Rc;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;

pub struct WebEngine {
    /// Without them, guests run inline.
    sandboxes: Option<Rc<Sandboxes>>,
    host: Host,
    /// By edition.
    javascript: [OnceCell<Rc<dyn Guest>>; 2],
}

impl WebEngine {
    pub fn new(host: Host, sandboxes: Option<Rc<Sandboxes>>) -> Self {
        Self { sandboxes, host, javascript: Default::default() }
    }

    fn guest(&self, module: WebAssembly::Module, facts: Facts, edition: Option<Edition>) -> Rc<dyn Guest> {
        Rc::new(WebGuest { factory: Factory::new(module, edition), facts, sandboxes: self.sandboxes.clone() })
    }
}

/// Of a guest that was admitted at build time.
pub fn facts_of(module: &WebAssembly::Module) -> Result<Facts, Failure> {
    let section = WebAssembly::Module::custom_sections(module, FACTS_SECTION).get(0);
    let facts = serde_json::from_slice(&Uint8Array::new(&section).to_vec());
    facts.map_err(|_| Failure::unavailable("its guest was not admitted"))
}

impl Engine for WebEngine {
    fn javascript(&self, edition: Edition) -> Task<'_, Result<Rc<dyn Guest>, Failure>> {
        Box::pin(async move {
            let loaded = &self.javascript[edition as usize];
            if let Some(guest) = loaded.get() {
                return Ok(guest.clone());
            }
            let module = JsFuture::from(self.host.javascript(matches!(edition, Edition::Full))).await;
            let module = module.map_err(|thrown| Failure::unavailable(message_of(&thrown)))?.unchecked_into();
            let facts = facts_of(&module)?;
            Ok(loaded.get_or_init(|| self.guest(module, facts, Some(edition))).clone())
        })
    }

    fn load(&self, admitted: Admitted) -> Task<'_, Result<Rc<dyn Guest>, Failure>> {
        Box::pin(async move {
            let compiling = WebAssembly::compile(&Uint8Array::from(&admitted.bytes[..]));
            let module = JsFuture::from(compiling).await.map_err(|thrown| {
                let cause = message_of(&thrown);
                // Validation errors carry an offset. Any other is the host forbidding compilation, as a CSP can.
                if cause.contains("@+") || cause.contains("offset") {
                    Failure::invalid_module(format!("the engine refused the module: {cause}"))
                } else {
                    Failure::unavailable(cause)
                }
            })?;
            Ok(self.guest(module.unchecked_into(), admitted.facts, None))
        })
    }
}

struct WebGuest {
    factory: Rc<Factory>,
    facts: Facts,
    sandboxes: Option<Rc<Sandboxes>>,
}

impl Guest for WebGuest {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn fuel_per_ms(&self) -> f64 {
        COMPILED_FUEL_PER_MS
    }

    fn has_clock(&self) -> bool {
        self.sandboxes.is_some()
    }

    fn instantiate(self: Rc<Self>, pages: Pages) -> Result<Box<dyn Instance>, Stop> {
        Ok(match &self.sandboxes {
            Some(sandboxes) => Box::new(RemoteInstance::new(sandboxes.clone(), self.factory.clone(), pages)),
            None => Box::new(Sandbox::new(self.factory.make(pages)?)),
        })
    }
}
