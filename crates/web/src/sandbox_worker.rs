//! What runs in a sandbox Worker: the other end of a `RemoteInstance`.

use super::machine::WebMachine;
use super::mailbox::Mailboxes;
use super::protocol::{StepRequest, WorkerRequest};
use super::recycle::Factory;
use super::step_message::StepMessage;
use super::stopwatch::{ALIVE, timed};
use belljar_abi::host_frame;
use belljar_base::Limits;
use belljar_base::offload::JobRunner;
use belljar_sandbox::frames::Event;
use belljar_sandbox::{Edition, Sandbox, Step, Stop};
use js_sys::{Array, Function, Int32Array, WebAssembly};
use serde_wasm_bindgen::from_value;
use std::collections::HashMap;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

/// How long after a step it stays at its mailbox. The engine does some of its housekeeping only in the event loop.
const LISTEN_MS: f64 = 50.0;

/// Exports a `SandboxWorker` class that can run these jobs. Each wasm file has its own, so that it links no others.
#[macro_export]
macro_rules! export_sandbox_worker {
    ($($job:ty: $input:ty,)*) => {
        #[wasm_bindgen]
        pub struct SandboxWorker($crate::sandbox_worker::SandboxWorker);

        #[wasm_bindgen]
        impl SandboxWorker {
            #[wasm_bindgen(constructor)]
            pub fn new(post: js_sys::Function) -> Self {
                Self($crate::sandbox_worker::SandboxWorker::new(post, belljar_base::jobs!($($job: $input,)*)))
            }

            pub fn handle(&mut self, request: JsValue) -> Result<(), JsValue> {
                self.0.handle(request)
            }

            pub fn listen(&mut self) -> Result<(), JsValue> {
                self.0.listen()
            }
        }
    };
}

pub struct SandboxWorker {
    post: Function,
    run_job: JobRunner,
    sandboxes: HashMap<u32, Sandbox<WebMachine>>,
    /// By edition.
    javascript: [Option<Rc<Factory>>; 2],
    gate: Option<Int32Array>,
    mailboxes: Option<Mailboxes>,
    /// How many posted messages it has had since the mailboxes came.
    handled: i32,
    may_spin: bool,
}

impl SandboxWorker {
    pub fn new(post: Function, run_job: JobRunner) -> Self {
        let (sandboxes, javascript, gate, mailboxes, handled, may_spin) = Default::default();
        Self { post, run_job, sandboxes, javascript, gate, mailboxes, handled, may_spin }
    }

    /// For a posted message. [`SandboxWorker::listen`] must follow.
    pub fn handle(&mut self, request: JsValue) -> Result<(), JsValue> {
        self.handled = self.handled.wrapping_add(1);
        match from_value(request)? {
            WorkerRequest::Step { request, module, event } => self.answer(request, module, event.to_vec())?,
            WorkerRequest::Job { name, job, input } => {
                self.post.call1(&JsValue::UNDEFINED, &super::helper::answer(self.run_job, &name, &job, &input)?)?;
            }
            WorkerRequest::Forget { id } => _ = self.sandboxes.remove(&id),
            WorkerRequest::Gate(gate) => self.gate = Some(gate),
            WorkerRequest::Mailboxes(memory) => (self.mailboxes, self.handled) = (Some(Mailboxes::over(&memory)), 0),
        }
        Ok(())
    }

    /// Answers the requests that come to its mailbox, until one is posted or none has come for a while.
    pub fn listen(&mut self) -> Result<(), JsValue> {
        while let Some(Mailboxes { requests, .. }) = &self.mailboxes {
            let Some((request, event)) = requests.receive(self.may_spin, LISTEN_MS) else { break };
            self.answer(request, JsValue::UNDEFINED, event)?;
        }
        Ok(())
    }

    fn answer(&mut self, request: StepRequest, module: JsValue, event: Vec<u8>) -> Result<(), JsValue> {
        let step = self.step(request, module, &{ event }).unwrap_or_else(Step::from);
        let (is_last, mailboxes) = (step.is_last, self.mailboxes.as_ref());
        mailboxes.filter(|it| it.requests.posted() == self.handled).inspect(|it| it.requests.listen());
        if !mailboxes.is_some_and(|it| it.answers.send(&step, &step.outbox)) {
            self.post.call1(&JsValue::UNDEFINED, &StepMessage::write(step)?)?;
            mailboxes.inspect(|it| it.answers.note_posted());
        }
        self.may_spin = request.may_spin;
        // The core is busy with the answer now, so nobody waits for this.
        if is_last {
            self.sandboxes.remove(&request.id);
        }
        Ok(())
    }

    fn step(&mut self, request: StepRequest, module: JsValue, event: &[u8]) -> Result<Step, Stop> {
        let StepRequest { id, edition, pages, allowance, .. } = request;
        let new_factory = || Factory::new(module.unchecked_into(), edition).keeping_grown();
        let mut sandbox = match (self.sandboxes.remove(&id), edition) {
            (Some(known), _) => known,
            (None, Some(it)) => Sandbox::new(self.javascript[it as usize].get_or_insert_with(new_factory).make(pages)?),
            (None, None) => Sandbox::new(new_factory().make(pages)?),
        };
        let (observer, machine, post) = (sandbox.observer(), sandbox.machine().handles(), self.post.clone());
        let say_alive = Box::new(move || {
            let so_far = StepMessage::write(observer.look(machine(), allowance.fuel)).unwrap_or_default();
            let _ = post.call1(&JsValue::UNDEFINED, &Array::of2(&ALIVE.into(), &so_far));
        });
        let step = timed(allowance, self.gate.clone(), say_alive, || sandbox.step(event, allowance.fuel));
        self.sandboxes.insert(id, sandbox);
        Ok(step)
    }

    /// Runs a short program on the small JavaScript guest, so that the engine compiles what every program needs.
    pub fn warm_up(&mut self, guest: WebAssembly::Module) -> Option<()> {
        let pages = super::engine::facts_of(&guest).ok()?.memory(&Limits::default()).ok()?;
        let factory = Factory::new(guest, Some(Edition::Small)).keeping_grown();
        self.javascript[Edition::Small as usize] = Some(factory.clone());
        let mut event = Event::default();
        event.push(host_frame::SOURCE, 0, b"const sum = 1 + 1; return sum;");
        event.push(host_frame::START, 0, b"null");
        Sandbox::new(factory.make(pages).ok()?).step(event.as_bytes(), belljar_base::limits::FUEL_SLICE as f64);
        Some(())
    }
}
