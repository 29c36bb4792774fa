//! An instance that lives in a pooled Worker.

use super::answer::Answer;
use super::pool::{Lease, Pool, Silence, Sizing};
use super::recycle::Factory;
use super::worker::Worker;
use crate::module::Pages;
use crate::ports::{Instance, Replay, Task};
use crate::sandbox::{Allowance, Step, Stop};
use js_sys::{Array, Uint8Array};
use serde::{Deserialize, Serialize};
use serde_wasm_bindgen::{preserve, to_value};
use std::cell::Cell;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

pub const SANDBOXES: Sizing = Sizing { kind: "sandbox", usual: 2, most: 32, stuck_ms: 50.0 };

/// A guest that is out of time stops by itself and keeps its output. Termination is for one that can't, such as
/// one whose code the engine is still compiling.
const GRACE_MS: f64 = 1_000.0;

#[derive(Deserialize, Serialize)]
pub enum Order {
    Step {
        id: u32,
        /// The `WebAssembly.Module`, with the first event, unless the Worker has it already.
        #[serde(with = "preserve")]
        module: JsValue,
        is_bundled: bool,
        pages: Pages,
        #[serde(with = "preserve")]
        event: Uint8Array,
        allowance: Allowance,
    },
    /// Not answered.
    Forget { id: u32 },
}

pub struct RemoteInstance {
    pool: Rc<Pool>,
    factory: Rc<Factory>,
    pages: Pages,
    id: u32,
    home: Option<Rc<Worker>>,
    has_reserved: bool,
}

impl RemoteInstance {
    pub fn new(pool: Rc<Pool>, factory: Rc<Factory>, pages: Pages) -> Self {
        thread_local!(static LAST_ID: Cell<u32> = const { Cell::new(0) });
        LAST_ID.set(LAST_ID.get().wrapping_add(1));
        Self { pool, factory, pages, id: LAST_ID.get(), home: None, has_reserved: false }
    }

    async fn exchange(&mut self, lease: &Lease, event: &[u8], allowance: Allowance) -> Step {
        let (mut module, is_bundled) = (JsValue::UNDEFINED, self.factory.is_bundled);
        if self.home.is_none() {
            lease.worker.residents.update(|count| count + 1);
            self.home = Some(lease.worker.clone());
            if !is_bundled || !lease.worker.has_bundled_guest.replace(true) {
                module = self.factory.module.clone().into();
            }
        }
        let event = Uint8Array::from(event);
        let transfer = Array::of1(&event.buffer());
        let order = to_value(&Order::Step { id: self.id, module, is_bundled, pages: self.pages, event, allowance });
        match lease.exchange(&order.unwrap_or_default(), &transfer, allowance.ms + GRACE_MS).await {
            Ok(answer) => Answer::read(answer),
            Err(Silence::TimedOut) => Stop::Clock.into(),
            Err(Silence::Died(cause)) => Stop::Unavailable(cause).into(),
        }
    }
}

impl Instance for RemoteInstance {
    fn step<'a>(&'a mut self, event: &'a [u8], allowance: Allowance, replay: Replay) -> Task<'a, Option<Step>> {
        Box::pin(async move {
            // Waiting for a busy home pays only until it has cost as much as moving would.
            let patience_ms = match replay {
                Replay::Takes(ms) => ms,
                Replay::Impossible if self.has_reserved => f64::INFINITY,
                Replay::Impossible => 0.0,
            };
            let lease = match &self.home {
                Some(home) => self.pool.lease_home(home, patience_ms).await?,
                None => match self.pool.lease().await {
                    Ok(lease) => lease,
                    Err(cause) => return Some(Stop::Unavailable(cause).into()),
                },
            };
            if lease.worker.is_reserved.get() && !self.has_reserved {
                return None;
            }
            if matches!(replay, Replay::Impossible) {
                lease.worker.is_reserved.set(true);
                self.has_reserved = true;
            }
            Some(self.exchange(&lease, event, allowance).await)
        })
    }
}

impl Drop for RemoteInstance {
    fn drop(&mut self) {
        let Some(home) = self.home.take() else { return };
        home.residents.update(|count| count - 1);
        if self.has_reserved {
            home.is_reserved.set(false);
        }
        if !home.is_dead() {
            home.post(&to_value(&Order::Forget { id: self.id }).unwrap_or_default(), &Array::new());
        }
        self.pool.shrink();
    }
}
