//! The engine port on the host's own wasm engine, inline or in Workers.

use super::machine::WebMachine;
use super::message_of;
use super::pool::Pool;
use super::remote::RemoteInstance;
use crate::error::Failure;
use crate::module::{Admitted, Facts, Pages};
use crate::ports::{Engine, Guest, Instance, Task};
use crate::sandbox::{Sandbox, Stop};
use js_sys::{Uint8Array, WebAssembly};
use std::rc::Rc;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;

/// Measured with `npm run bench -- fuel`; `docs/limits.md` has the figures.
const FUEL_PER_MS: f64 = 4_000_000.0;

pub struct WebEngine {
    /// Without one, guests run inline.
    pub pool: Option<Rc<Pool>>,
}

impl Engine for WebEngine {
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
            let guest = WebGuest { module: module.unchecked_into(), facts: admitted.facts, pool: self.pool.clone() };
            Ok(Rc::new(guest) as Rc<dyn Guest>)
        })
    }
}

struct WebGuest {
    module: WebAssembly::Module,
    facts: Facts,
    pool: Option<Rc<Pool>>,
}

impl Guest for WebGuest {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn fuel_per_ms(&self) -> f64 {
        FUEL_PER_MS
    }

    fn instantiate(self: Rc<Self>, pages: Pages) -> Result<Box<dyn Instance>, Stop> {
        Ok(match &self.pool {
            Some(pool) => Box::new(RemoteInstance::new(pool.clone(), self.module.clone(), pages)),
            None => Box::new(Sandbox::new(WebMachine::new(&self.module, pages)?)),
        })
    }
}
