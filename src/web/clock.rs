//! Time, randomness and abort signals, from the globals that every host has.

use super::steady_ms;
use crate::ports::{Clock, Task};
use futures_channel::oneshot;
use futures_util::future::{FutureExt, abortable};
use js_sys::Function;
use std::cell::RefCell;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};
use web_sys::AbortSignal;

const RANDOM_BATCH: usize = 64;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Function, ms: f64) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timer: &JsValue);
    #[wasm_bindgen(js_namespace = crypto, js_name = getRandomValues)]
    fn get_random_values(bytes: &mut [u8]);
}

/// Calls a function when it is dropped.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Ends when JavaScript calls back. `subscribe` gives the way to unsubscribe, which is taken however it ends.
async fn callback<F: FnMut()>(subscribe: impl FnOnce(Function) -> F) {
    let (sender, receiver) = oneshot::channel();
    let closure: Closure<dyn FnMut()> = Closure::once(move || _ = sender.send(()));
    let _subscription = Finally(subscribe(closure.as_ref().clone().unchecked_into()));
    let _ = receiver.await;
}

pub async fn sleep(ms: f64) {
    callback(|wake| {
        let timer = set_timeout(&wake, ms.max(0.0).ceil());
        move || clear_timeout(&timer)
    })
    .await;
}

/// Ends when `signal` aborts; without one, never.
pub async fn aborted(signal: Option<AbortSignal>) {
    match signal {
        None => std::future::pending().await,
        Some(signal) if signal.aborted() => {}
        Some(signal) => {
            callback(|wake| {
                let _ = signal.add_event_listener_with_callback("abort", &wake);
                move || _ = signal.remove_event_listener_with_callback("abort", &wake)
            })
            .await;
        }
    }
}

pub struct WebClock;

impl Clock for WebClock {
    fn epoch_ms(&self) -> f64 {
        js_sys::Date::now()
    }

    fn steady_ms(&self) -> f64 {
        steady_ms()
    }

    fn sleep(&self, ms: f64) -> Task<'static, ()> {
        Box::pin(sleep(ms))
    }

    /// Cloudflare runs what follows a promise on behalf of the request that made the promise.
    fn relay(&self, signal: Task<'static, ()>) -> Task<'static, ()> {
        let (signal, handle) = abortable(signal);
        let promise = future_to_promise(signal.map(|_| Ok(JsValue::UNDEFINED)));
        let stop = Finally(move || handle.abort());
        Box::pin(JsFuture::from(promise).map(move |_| drop(stop)))
    }

    fn random(&self) -> [u8; 32] {
        // On Node, asking costs a tenth of a short run, however few bytes are asked for.
        thread_local!(static UNUSED: RefCell<Vec<[u8; 32]>> = const { RefCell::new(Vec::new()) });
        UNUSED.with_borrow_mut(|unused| {
            loop {
                if let Some(bytes) = unused.pop() {
                    return bytes;
                }
                unused.resize(RANDOM_BATCH, [0; 32]);
                get_random_values(unused.as_flattened_mut());
            }
        })
    }
}
