//! The tools port. Replies come back through one callback, which costs far less than a promise for each call.

use super::host::{Host, ToolBridge};
use super::text::string_of;
use crate::abi::Style;
use crate::error::{Code, Failure};
use crate::ports::{Task, Tools};
use futures_channel::oneshot;
use js_sys::JsString;
use serde_json::value::RawValue;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

type Waiting = Rc<RefCell<BTreeMap<u32, oneshot::Sender<Result<String, Failure>>>>>;
/// Takes the call, whether it succeeded, its value as JSON or its message, and an error's data as JSON.
type Settle = dyn Fn(u32, bool, JsString, Option<String>);

pub struct WebTools {
    bridge: Rc<ToolBridge>,
    waiting: Waiting,
    last_id: Cell<u32>,
    _settle: Closure<Settle>,
}

impl WebTools {
    pub fn new(host: &Host) -> Self {
        let waiting = Waiting::default();
        let senders = waiting.clone();
        let settle = Closure::<Settle>::new(move |id, is_ok, text, data: Option<String>| {
            let text = string_of(&text);
            let data = data.and_then(|json| RawValue::from_string(json).ok());
            let reply = if is_ok { Ok(text) } else { Err(Failure::new(Code::ToolError, text).with_data(data)) };
            if let Some(sender) = senders.borrow_mut().remove(&id) {
                let _ = sender.send(reply);
            }
        });
        let bridge = Rc::new(host.connect_tools(settle.as_ref().unchecked_ref()));
        Self { bridge, waiting, last_id: Cell::new(0), _settle: settle }
    }
}

/// Aborts its call if that is still unanswered when it is dropped.
struct Outstanding {
    id: u32,
    bridge: Rc<ToolBridge>,
    waiting: Waiting,
}

impl Drop for Outstanding {
    fn drop(&mut self) {
        if self.waiting.borrow_mut().remove(&self.id).is_some() {
            self.bridge.abort(self.id);
        }
    }
}

impl Tools for WebTools {
    fn call(
        &self,
        name: &str,
        arguments: &RawValue,
        catch_all: Option<Style>,
    ) -> Task<'static, Result<String, Failure>> {
        let (id, (sender, reply)) = (self.last_id.get().wrapping_add(1), oneshot::channel());
        self.last_id.set(id);
        self.waiting.borrow_mut().insert(id, sender);
        let key = catch_all.map(|style| if style == Style::Call { "input" } else { "params" });
        self.bridge.call(id, name, arguments.get(), key);
        let outstanding = Outstanding { id, bridge: self.bridge.clone(), waiting: self.waiting.clone() };
        Box::pin(async move {
            let _outstanding = outstanding;
            reply.await.unwrap_or_else(|_| Err(Failure::cancelled()))
        })
    }
}
