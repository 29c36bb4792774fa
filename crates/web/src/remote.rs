//! An instance that lives in a pooled Worker.

use super::bytes::{PIECE_BYTES, copy_in, copy_out};
use super::host::Host;
use super::pool::{Lease, Pool, Sizing, WorkerError};
use super::protocol::{StepRequest, WorkerRequest};
use super::recycle::Factory;
use super::scheduler::{QUANTUM_MS, Scheduler};
use super::step_message::StepMessage;
use super::worker::Worker;
use belljar_base::{Clock, Limits, Task};
use belljar_sandbox::{Allowance, Instance, Pages, Replay, Step, Stop};
use futures_util::future::OptionFuture;
use js_sys::Array;
use serde_wasm_bindgen::to_value;
use std::cell::Cell;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

const SANDBOXES: Sizing = Sizing { kind: "sandbox", usual: 2, most: 32, stuck_ms: 50.0, has_standby: true };
/// About what a Worker holds when it handles large events, with its garbage. A small budget buys few Workers.
const WORKER_PAGES: u32 = 2_048;

/// A guest that is out of time stops by itself and keeps its output. Termination is for one that can't, such as
/// one whose code the engine is still compiling.
const GRACE_MS: f64 = 1_000.0;
/// A step on a larger event will not be over soon.
const SHORT_EVENT_BYTES: usize = 16 << 10;
/// How long this thread waits in place for the answer to such a step.
const IN_PLACE_MS: f64 = 1.0;
/// After it has waited in place for so long in all, the event loop gets a turn.
const TURN_MS: f64 = 2.0;

/// The Workers that guests run in.
pub struct Sandboxes {
    pool: Rc<Pool>,
    scheduler: Scheduler,
    clock: Rc<dyn Clock>,
    /// Only on Node. A page's thread should never wait in place.
    has_mailboxes: bool,
    waited_ms: Cell<f64>,
}

impl Sandboxes {
    pub fn new(host: Host, clock: Rc<dyn Clock>, limits: &Limits) -> Rc<Self> {
        let Sizing { usual, most, .. } = SANDBOXES;
        let most = ((limits.total_memory_pages / WORKER_PAGES) as usize).clamp(2 * usual, most);
        let scheduler = Scheduler::new(host.cores().unwrap_or(usual).max(1), most - usual);
        let (has_mailboxes, pool) = (host.local().is_some(), Pool::new(host, Sizing { most, ..SANDBOXES }));
        Rc::new(Self { pool, scheduler, clock, has_mailboxes, waited_ms: Cell::new(0.0) })
    }
}

pub struct RemoteInstance {
    sandboxes: Rc<Sandboxes>,
    factory: Rc<Factory>,
    pages: Pages,
    id: u32,
    home: Option<Rc<Worker>>,
    has_reserved: bool,
    /// Whether its Worker has let go of it by itself, after its last step.
    has_ended: bool,
    on_long_step: Option<Rc<dyn Fn()>>,
    /// The step that is under way, as its Worker last reported it.
    so_far: Cell<Option<JsValue>>,
}

impl RemoteInstance {
    pub fn new(sandboxes: Rc<Sandboxes>, factory: Rc<Factory>, pages: Pages) -> Self {
        thread_local!(static LAST_ID: Cell<u32> = const { Cell::new(0) });
        LAST_ID.set(LAST_ID.get().wrapping_add(1));
        let (id, (home, has_reserved, has_ended, on_long_step, so_far)) = (LAST_ID.get(), Default::default());
        Self { sandboxes, factory, pages, id, home, has_reserved, has_ended, on_long_step, so_far }
    }

    fn tell_of_long_step(&self) {
        self.on_long_step.iter().for_each(|notify| notify());
    }

    fn leave(&mut self) {
        let Some(home) = self.home.take() else { return };
        home.residents.update(|count| count - 1);
        if self.has_reserved {
            home.is_reserved.set(false);
        }
        if !home.is_dead() && !self.has_ended {
            home.tell(&WorkerRequest::Forget { id: self.id });
        }
        self.sandboxes.pool.shrink();
    }

    /// Gives the module, if the Worker will need that to make the instance.
    fn move_in(&mut self, worker: &Rc<Worker>) -> Option<JsValue> {
        if self.home.replace(worker.clone()).is_some() {
            return None;
        }
        worker.share_memory(self.sandboxes.has_mailboxes);
        worker.residents.update(|count| count + 1);
        let is_known = self.factory.edition.is_some_and(|edition| worker.has_edition[edition as usize].replace(true));
        (!is_known).then(|| self.factory.module.clone().into())
    }

    async fn exchange(&mut self, lease: &Lease, event: &[u8], allowance: Allowance) -> Step {
        let (sandboxes, worker) = (self.sandboxes.clone(), &lease.worker);
        // This waits, so it must come before anything that only the request's arrival makes true.
        let copy = OptionFuture::from((event.len() > PIECE_BYTES).then(|| copy_out(event, &*sandboxes.clock))).await;
        let (module, stepping) = (self.move_in(worker), sandboxes.scheduler.begin(worker));
        let (id, edition, pages) = (self.id, self.factory.edition, self.pages);
        let request = StepRequest { id, edition, pages, allowance, may_spin: sandboxes.scheduler.is_quiet() };
        let is_short = request.may_spin && module.is_none() && event.len() <= SHORT_EVENT_BYTES;
        let answers = worker.mailboxes().map(|it| &it.answers).filter(|_| is_short);
        // A report from before this step is another run's.
        worker.so_far.take();
        answers.inspect(|answers| answers.listen());
        if module.is_some() || !worker.mailboxes().is_some_and(|it| it.requests.send(&request, event)) {
            let event = copy.unwrap_or_else(|| event.into());
            let (transfer, module) = (Array::of1(&event.buffer()), module.unwrap_or_default());
            worker.post(&to_value(&WorkerRequest::Step { request, module, event }).unwrap_or_default(), &transfer);
        }
        let sent_at = super::steady_ms();
        if let Some((step, outbox)) = answers.and_then(|answers| answers.receive(true, IN_PLACE_MS)) {
            sandboxes.waited_ms.update(|ms| ms + super::steady_ms() - sent_at);
            return Step { outbox, ..step };
        }
        let tick = || {
            self.so_far.set(worker.so_far.take().or(self.so_far.take()));
            stepping.tick();
            self.tell_of_long_step();
        };
        let answer = lease.answer(allowance.ms.min(allowance.deadline_ms) + GRACE_MS, (QUANTUM_MS, &tick)).await;
        drop((stepping, self.so_far.take(), lease.worker.so_far.take()));
        match answer.map(StepMessage::split) {
            Ok((step, outbox)) => Step { outbox: copy_in(&outbox, &*self.sandboxes.clock).await, ..step },
            Err(WorkerError::TimedOut) => Stop::Clock.into(),
            Err(WorkerError::Died(cause)) => Stop::Unavailable(cause.0).into(),
        }
    }
}

impl Instance for RemoteInstance {
    fn step<'a>(&'a mut self, event: &'a [u8], allowance: Allowance, replay: Replay) -> Task<'a, Option<Step>> {
        Box::pin(async move {
            if self.has_ended {
                return None;
            }
            if self.sandboxes.waited_ms.get() >= TURN_MS {
                self.sandboxes.waited_ms.set(0.0);
                self.sandboxes.clock.next_turn().await;
            }
            // Waiting for a busy home pays only until it has cost as much as moving would.
            let (sandboxes, began) = (self.sandboxes.clone(), super::steady_ms());
            let wait_ms = match replay {
                Replay::Takes(ms) => ms,
                Replay::Impossible if self.has_reserved => f64::INFINITY,
                Replay::Impossible => 0.0,
            };
            let lease = match &self.home {
                Some(home) => sandboxes.pool.lease_home(home, wait_ms).await?,
                None => match sandboxes.pool.lease().await {
                    Ok(lease) => lease,
                    Err(cause) => return Some(Stop::Unavailable(cause.0).into()),
                },
            };
            if lease.worker.is_reserved.get() && !self.has_reserved {
                return None;
            }
            if matches!(replay, Replay::Impossible) {
                lease.worker.is_reserved.set(true);
                self.has_reserved = true;
            }
            // The last Workers are for short steps. One that turns out long there starts again when it has a place.
            let is_trial = sandboxes.scheduler.is_crowded() && !self.has_reserved && allowance.ms > QUANTUM_MS;
            let ms = if is_trial { QUANTUM_MS } else { allowance.ms };
            let deadline_ms = allowance.deadline_ms - (super::steady_ms() - began);
            let step = self.exchange(&lease, event, Allowance { ms, deadline_ms, ..allowance }).await;
            self.has_ended = step.is_last;
            if is_trial && step.stop == Some(Stop::Clock) && step.ms.is_some_and(|ms| ms >= QUANTUM_MS) {
                self.leave();
                drop(lease);
                self.tell_of_long_step();
                sandboxes.scheduler.wait_for_place().await;
                return None;
            }
            Some(step)
        })
    }

    fn on_long_step(&mut self, notify: Rc<dyn Fn()>) {
        self.on_long_step = Some(notify);
    }

    fn take_unfinished(&mut self) -> Option<Step> {
        self.so_far.take().map(StepMessage::read)
    }
}

impl Drop for RemoteInstance {
    fn drop(&mut self) {
        self.leave();
    }
}
