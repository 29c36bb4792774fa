//! The tools port. Replies come back through one callback, which costs far less than a promise for each call.

use super::host::{Host, ToolBridge};
use super::text::{PIECE_UNITS, copy_text_in, copy_text_out, string_of};
use belljar_base::{Cause, Clock, Code, Failure, Payload, ReplyRoom, Task};
use belljar_runtime::ports::{HostCall, RunInfo, Tools};
use belljar_sandbox::Style;
use futures_channel::oneshot;
use js_sys::{Array, JsString};
use rustc_hash::FxHashMap;
use serde_json::value::RawValue;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use wasm_bindgen::prelude::*;

/// How a call went, as `hosts/shared/tools.ts` numbers it.
const VALUE: u8 = 0;
const THROWN: u8 = 1;
const INVALID: u8 = 3;

enum Settled {
    /// The pieces of its JSON, and their length together.
    Value(Vec<JsString>, usize),
    /// There was no room for a value of this length, so the host keeps it.
    Withheld(usize),
    Failure(Failure),
}

type Waiting = Rc<RefCell<FxHashMap<u32, (oneshot::Sender<Settled>, ReplyRoom)>>>;

/// Takes the call, how it went, its value as JSON or its message, and an error's data as JSON.
type Settle = dyn Fn(u32, u8, JsValue, Option<JsString>) -> bool;
/// Takes the call, and the length that its value's JSON will have.
type Reserve = dyn Fn(u32, usize) -> bool;

pub struct WebTools {
    bridge: Rc<ToolBridge>,
    waiting: Waiting,
    last_id: Cell<u32>,
    clock: Rc<dyn Clock>,
    _callbacks: (Closure<Settle>, Closure<Reserve>),
}

fn settled(kind: u8, text: JsValue, data: Option<JsString>, room: &ReplyRoom) -> Settled {
    if kind == VALUE {
        let pieces: Vec<JsString> = match text.dyn_into::<Array>() {
            Ok(pieces) => pieces.iter().map(JsCast::unchecked_into).collect(),
            Err(whole) => vec![whole.unchecked_into()],
        };
        let length = pieces.iter().map(|piece| piece.length() as usize).sum();
        return if room.try_grow(length) { Settled::Value(pieces, length) } else { Settled::Withheld(length) };
    }
    let text = text.unchecked_into();
    match kind {
        INVALID => Settled::Failure(Failure::invalid_arguments(string_of(&text)).caused_by(Cause::Unsent)),
        _ => {
            let failure = Failure::new(Code::ToolError, string_of(&text)).with_unknown_effect(kind != THROWN);
            Settled::Failure(failure.with_data(data.map(|json| Payload::from_valid(string_of(&json)))))
        }
    }
}

impl WebTools {
    pub fn new(host: &Host, clock: Rc<dyn Clock>) -> Self {
        let waiting = Waiting::default();
        let senders = waiting.clone();
        let settle = Closure::<Settle>::new(move |id, kind, text, data| {
            let Some((sender, room)) = senders.borrow_mut().remove(&id) else { return true };
            let settled = settled(kind, text, data, &room);
            let is_taken = !matches!(settled, Settled::Withheld(_));
            let _ = sender.send(settled);
            is_taken
        });
        let senders = waiting.clone();
        let reserve = Closure::<Reserve>::new(move |id, length| {
            let mut senders = senders.borrow_mut();
            let has_room = senders.get(&id).is_none_or(|(_, room)| room.try_grow(length));
            if !has_room && let Some((sender, _)) = senders.remove(&id) {
                let _ = sender.send(Settled::Withheld(length));
            }
            has_room
        });
        let bridge = Rc::new(host.connect_tools(settle.as_ref().unchecked_ref(), reserve.as_ref().unchecked_ref()));
        Self { bridge, waiting, last_id: Cell::new(0), clock, _callbacks: (settle, reserve) }
    }
}

/// Aborts its call if that is still unanswered when it is dropped.
struct Outstanding {
    id: u32,
    bridge: Rc<ToolBridge>,
    waiting: Waiting,
    is_answered: bool,
}

impl Outstanding {
    fn expect(&self, room: &ReplyRoom) -> oneshot::Receiver<Settled> {
        let (sender, receiver) = oneshot::channel();
        self.waiting.borrow_mut().insert(self.id, (sender, room.clone()));
        receiver
    }
}

impl Drop for Outstanding {
    fn drop(&mut self) {
        if !self.is_answered {
            self.waiting.borrow_mut().remove(&self.id);
            self.bridge.abort(self.id);
        }
    }
}

impl Tools for WebTools {
    fn call(&self, call: HostCall<'_>, room: ReplyRoom) -> Task<'static, Result<String, Failure>> {
        let key = call.catch_all.map(|style| if style == Style::Call { "input" } else { "params" });
        self.start(call, key, room)
    }

    fn review(&self, name: &str, arguments: &RawValue, run: RunInfo<'_>) -> Task<'static, Result<String, Failure>> {
        let call = HostCall { name, arguments, catch_all: None, approved: None, run };
        self.start(call, Some("review"), ReplyRoom::default())
    }
}

impl WebTools {
    fn start(
        &self,
        call: HostCall<'_>,
        how: Option<&'static str>,
        room: ReplyRoom,
    ) -> Task<'static, Result<String, Failure>> {
        let HostCall { name, arguments, approved, run: RunInfo { id: run_id, caller, context }, .. } = call;
        let approved = approved.map(RawValue::get);
        self.last_id.update(|id| id.wrapping_add(1));
        let (id, bridge, clock) = (self.last_id.get(), self.bridge.clone(), self.clock.clone());
        let outstanding = Outstanding { id, bridge, waiting: self.waiting.clone(), is_answered: false };
        let mut reply = outstanding.expect(&room);
        let long = (arguments.get().len() > PIECE_UNITS as usize).then(|| {
            ([name, arguments.get(), run_id].map(str::to_owned), [approved, caller].map(|it| it.map(str::to_owned)))
        });
        if long.is_none() {
            self.bridge.call(id, name, &arguments.get().into(), how, approved, run_id, caller, context);
        }
        Box::pin(async move {
            let mut outstanding = outstanding;
            if let Some(([name, arguments, run_id], [approved, caller])) = long {
                let arguments = copy_text_out(&arguments, &*clock).await;
                outstanding.bridge.call(
                    id,
                    &name,
                    &arguments,
                    how,
                    approved.as_deref(),
                    &run_id,
                    caller.as_deref(),
                    context,
                );
            }
            let reply = loop {
                match reply.await.unwrap_or_else(|_| Settled::Failure(Failure::cancelled())) {
                    Settled::Value(pieces, length) => break Ok((pieces, length)),
                    Settled::Failure(failure) => break Err(failure),
                    Settled::Withheld(length) => {
                        room.grow(length, &*clock).await;
                        reply = outstanding.expect(&room);
                        outstanding.bridge.settle_again(id);
                    }
                }
            };
            outstanding.is_answered = true;
            let ((pieces, length), mut json) = (reply?, String::new());
            for piece in pieces {
                let text = copy_text_in(piece, &*clock).await;
                if json.is_empty() {
                    json = text;
                    json.reserve_exact(length.saturating_sub(json.len()));
                } else {
                    json += &text;
                }
            }
            Ok(json)
        })
    }
}
