//! Runs futures so that each stays in the async context that started it.
//!
//! A task that sleeps waits for a promise of its own, which it made itself. Node's `AsyncLocalStorage` and Cloudflare's
//! request context both follow that promise, whoever resolves it. wasm-bindgen's executor instead polls every task
//! that is ready in one microtask, and so in the context of whichever woke first.

use belljar_base::Task;
use js_sys::{Function, Promise};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// The supervisor puts its own in this place, to see a crash.
    #[wasm_bindgen(thread_local_v2, js_name = queueMicrotask)]
    static QUEUE_MICROTASK: Function;

    type Thenable;
    #[wasm_bindgen(method)]
    fn then(this: &Thenable, callback: &Function);
}

enum State {
    /// A poll is under way or on its way.
    Awake,
    /// As `Awake`, and another poll must follow.
    WokenAgain,
    /// With the function that resolves its promise.
    Asleep(Function),
}

struct Slot {
    /// Taken out during a poll.
    work: Option<(Task<'static, ()>, Waker)>,
    /// Queues a poll.
    schedule: Function,
    state: State,
}

thread_local! {
    static TASKS: RefCell<FxHashMap<u64, Slot>> = RefCell::default();
    static POLL: Closure<dyn Fn(f64)> = Closure::new(|id| poll(id as u64));
}

struct TaskId(u64);

impl Wake for TaskId {
    fn wake(self: Arc<Self>) {
        let wake = |slot: &mut Slot| {
            let next = if matches!(slot.state, State::Asleep(_)) { State::Awake } else { State::WokenAgain };
            std::mem::replace(&mut slot.state, next)
        };
        if let Some(State::Asleep(resolve)) = TASKS.with_borrow_mut(|tasks| tasks.get_mut(&self.0).map(wake)) {
            let _ = resolve.call0(&JsValue::UNDEFINED);
        }
    }
}

/// A promise with its `resolve` and `reject`.
fn deferred() -> (Promise, Function, Function) {
    let mut functions = None;
    let promise = Promise::new(&mut |resolve, reject| functions = Some((resolve, reject)));
    let (resolve, reject) = functions.expect_throw("a promise calls its executor at once");
    (promise, resolve, reject)
}

fn poll(id: u64) {
    let begin = |slot: &mut Slot| {
        slot.state = State::Awake;
        slot.work.take()
    };
    let Some((mut task, waker)) = TASKS.with_borrow_mut(|tasks| tasks.get_mut(&id).and_then(begin)) else { return };
    if task.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
        return drop(TASKS.with_borrow_mut(|tasks| tasks.remove(&id)));
    }
    TASKS.with_borrow_mut(|tasks| {
        let Some(slot) = tasks.get_mut(&id) else { return };
        slot.work = Some((task, waker));
        if matches!(slot.state, State::WokenAgain) {
            let _ = slot.schedule.call0(&JsValue::UNDEFINED);
        } else {
            let (promise, resolve, _) = deferred();
            promise.unchecked_ref::<Thenable>().then(&slot.schedule);
            slot.state = State::Asleep(resolve);
        }
    });
}

pub fn spawn(task: impl Future<Output = ()> + 'static) {
    thread_local!(static LAST_ID: Cell<u64> = const { Cell::new(0) });
    LAST_ID.set(LAST_ID.get() + 1);
    let id = LAST_ID.get();
    let poll =
        POLL.with(|poll| poll.as_ref().unchecked_ref::<Function>().bind1(&JsValue::UNDEFINED, &(id as f64).into()));
    let schedule: Function = QUEUE_MICROTASK.with(|queue| queue.bind1(&JsValue::UNDEFINED, &poll)).unchecked_into();
    let _ = schedule.call0(&JsValue::UNDEFINED);
    let work = Some((Box::pin(task) as Task<'static, ()>, Arc::new(TaskId(id)).into()));
    TASKS.with_borrow_mut(|tasks| tasks.insert(id, Slot { work, schedule, state: State::Awake }));
}

pub fn to_promise(task: impl Future<Output = Result<JsValue, JsValue>> + 'static) -> Promise {
    let (promise, resolve, reject) = deferred();
    spawn(async move {
        let _ = match task.await {
            Ok(value) => resolve.call1(&JsValue::UNDEFINED, &value),
            Err(error) => reject.call1(&JsValue::UNDEFINED, &error),
        };
    });
    promise
}
