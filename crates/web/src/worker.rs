//! One terminable Worker, which answers one message at a time.

use super::host::{Host, WorkerHandle};
use super::mailbox::Mailboxes;
use super::protocol::WorkerRequest;
use super::stopwatch::{ALIVE, CLOSED, OPEN};
use super::{host_error, steady_ms};
use belljar_base::HostError;
use futures_channel::mpsc;
use futures_util::StreamExt;
use js_sys::{Array, Atomics, Int32Array, Reflect, SharedArrayBuffer};
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use wasm_bindgen::prelude::*;

pub struct Worker {
    handle: WorkerHandle,
    /// Its messages, and then the cause of its exit. Closed once it is dead.
    sender: mpsc::UnboundedSender<Result<JsValue, HostError>>,
    inbox: RefCell<mpsc::UnboundedReceiver<Result<JsValue, HostError>>>,
    _callbacks: [Closure<dyn Fn(JsValue)>; 2],
    pub is_ready: Cell<bool>,
    /// Whether someone holds its lease.
    pub is_leased: Cell<bool>,
    /// When it was sent the message that it has yet to answer.
    pub busy_since: Cell<Option<f64>>,
    /// How many instances live in it.
    pub residents: Cell<u32>,
    /// Set while it holds an instance that can't be rebuilt. No other run's code may run beside that one.
    pub is_reserved: Cell<bool>,
    /// Whether it has been sent each JavaScript guest, which it keeps.
    pub has_edition: [Cell<bool>; 2],
    /// When it last said that it is still working.
    pub heard_at: Rc<Cell<f64>>,
    /// What its step had done by then.
    pub so_far: Rc<Cell<Option<JsValue>>>,
    /// A guest stands still while this is closed. A page has none, unless it is cross-origin isolated.
    gate: OnceCell<Option<Int32Array>>,
    mailboxes: OnceCell<Mailboxes>,
}

impl Worker {
    pub fn spawn(host: &Host, kind: &str) -> Result<Self, HostError> {
        let (sender, inbox) = mpsc::unbounded();
        let (messages, exit) = (sender.clone(), sender.clone());
        let heard_at = Rc::new(Cell::new(0.0));
        let so_far = Rc::new(Cell::new(None));
        let (last_word, last_report) = (heard_at.clone(), so_far.clone());
        let on_message = Closure::new(move |message: JsValue| match message.dyn_ref::<Array>() {
            Some(report) if report.get(0) == ALIVE => {
                last_word.set(steady_ms());
                last_report.set(Some(report.get(1)));
            }
            _ => _ = messages.unbounded_send(Ok(message)),
        });
        let on_exit = Closure::new(move |cause| {
            let _ = exit.unbounded_send(Err(host_error(cause)));
            exit.close_channel();
        });
        let handle = host.spawn_worker(kind, on_message.as_ref().unchecked_ref(), on_exit.as_ref().unchecked_ref());
        Ok(Self {
            handle: handle.map_err(host_error)?,
            sender,
            inbox: RefCell::new(inbox),
            _callbacks: [on_message, on_exit],
            is_ready: Cell::new(false),
            is_leased: Cell::new(false),
            busy_since: Cell::new(None),
            residents: Cell::new(0),
            is_reserved: Cell::new(false),
            has_edition: Default::default(),
            heard_at,
            so_far,
            gate: OnceCell::new(),
            mailboxes: OnceCell::new(),
        })
    }

    /// Sends it what it needs for steps, the first time.
    pub fn share_memory(&self, wants_mailboxes: bool) {
        self.gate.get_or_init(|| {
            (Reflect::has(&js_sys::global(), &"SharedArrayBuffer".into()) == Ok(true)).then(|| {
                let gate = Int32Array::new(&SharedArrayBuffer::new(4));
                self.tell(&WorkerRequest::Gate(gate.clone()));
                if wants_mailboxes {
                    let memory = Mailboxes::new_memory();
                    self.tell(&WorkerRequest::Mailboxes(memory.clone()));
                    self.mailboxes.get_or_init(|| Mailboxes::over(&memory));
                }
                gate
            })
        });
    }

    pub fn mailboxes(&self) -> Option<&Mailboxes> {
        self.mailboxes.get()
    }

    /// For a request that is not answered.
    pub fn tell(&self, request: &WorkerRequest) {
        self.post(&serde_wasm_bindgen::to_value(request).unwrap_or_default(), &Array::new());
    }

    pub fn set_gate(&self, is_open: bool) {
        if let Some(Some(gate)) = self.gate.get()
            && Atomics::exchange(gate, 0, if is_open { OPEN } else { CLOSED }) == Ok(CLOSED)
            && is_open
        {
            let _ = Atomics::notify(gate, 0);
        }
    }

    pub fn is_dead(&self) -> bool {
        self.sender.is_closed()
    }

    pub fn terminate(&self) {
        self.sender.close_channel();
        self.handle.terminate();
    }

    /// A message that can't be posted costs the Worker, so that nobody waits for its answer.
    pub fn post(&self, message: &JsValue, transfer: &Array) {
        if let Err(thrown) = self.handle.post(message, transfer) {
            let _ = self.sender.unbounded_send(Err(host_error(thrown)));
            self.terminate();
        }
        self.mailboxes().inspect(|it| it.requests.note_posted());
    }

    pub async fn receive(&self) -> Result<JsValue, HostError> {
        let next = std::future::poll_fn(|context| self.inbox.borrow_mut().poll_next_unpin(context));
        next.await.unwrap_or_else(|| Err(HostError("its Worker was terminated".to_owned())))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.handle.terminate();
    }
}
