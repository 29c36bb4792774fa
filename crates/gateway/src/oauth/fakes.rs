//! Ports in memory, for tests.

use belljar_base::{Clock, HostError, Process, System, Task};
use belljar_wire::fetch::{Headers, Http, HttpError, Incoming, Outgoing};
use futures_util::{FutureExt, StreamExt, future, stream};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::IpAddr;
use std::task::Poll;
use url::Url;

pub fn url(text: &str) -> Url {
    Url::parse(text).unwrap()
}

pub fn now<T>(task: impl Future<Output = T>) -> T {
    let mut task = Box::pin(task);
    (0..1000).find_map(|_| task.as_mut().now_or_never()).unwrap()
}

/// Lets concurrent tasks interleave.
async fn pause(mut polls: u32) {
    future::poll_fn(|context| {
        context.waker().wake_by_ref();
        polls -= 1;
        if polls == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

#[derive(Default)]
pub struct FakeHttp {
    answers: RefCell<HashMap<String, (u16, Headers, String)>>,
    pub sent: RefCell<Vec<Outgoing>>,
    pub has_proxy: Cell<bool>,
}

impl FakeHttp {
    pub fn answer(&self, url: &str, status: u16, headers: &[(&str, &str)], body: impl ToString) {
        let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.answers.borrow_mut().insert(url.into(), (status, headers, body.to_string()));
    }

    pub fn last(&self) -> Outgoing {
        self.sent.borrow().last().unwrap().clone()
    }
}

impl Http for FakeHttp {
    fn send(&self, request: Outgoing) -> Task<'static, Result<Incoming, HttpError>> {
        let answer = self.answers.borrow().get(request.url.as_str()).cloned();
        let (status, headers, body) = answer.unwrap_or((404, Vec::new(), String::new()));
        self.sent.borrow_mut().push(request);
        let body = stream::iter([Ok(body.into_bytes())]).boxed_local();
        Box::pin(pause(2).map(move |()| Ok(Incoming { status, headers, body })))
    }

    fn resolve(&self, name: &str) -> Task<'static, Result<Vec<IpAddr>, HostError>> {
        if name.starts_with("unknown") {
            return Box::pin(future::err(HostError("ENOTFOUND".into())));
        }
        let second = if name == "private.test" { [10, 0, 0, 1] } else { [8, 8, 4, 4] };
        Box::pin(future::ok(vec![[8, 8, 8, 8].into(), second.into()]))
    }

    fn has_proxy(&self) -> bool {
        self.has_proxy.get()
    }
}

/// Its signature is the request for one.
pub struct FakeSystem;

impl System for FakeSystem {
    fn spawn(&self, _: Task<'static, ()>) {}

    fn log(&self, _: &str) {}

    fn keeps_streams(&self) -> bool {
        false
    }

    fn is_local(&self) -> bool {
        false
    }

    fn start_process(&self, _: &str, _: &str) -> Result<Process, HostError> {
        Err(HostError("no processes".into()))
    }

    fn read_file(&self, _: &str) -> Task<'static, Result<Vec<Vec<u8>>, HostError>> {
        Box::pin(future::err(HostError("no files".into())))
    }

    fn sign_jwt(&self, request: &str) -> Task<'static, Result<String, HostError>> {
        Box::pin(future::ok(request.to_owned()))
    }
}

#[derive(Default)]
pub struct FakeClock {
    pub ms: Cell<f64>,
    draws: Cell<u8>,
}

impl Clock for FakeClock {
    fn epoch_ms(&self) -> f64 {
        self.ms.get()
    }

    fn steady_ms(&self) -> f64 {
        self.ms.get()
    }

    fn sleep(&self, ms: f64) -> Task<'static, ()> {
        Box::pin(pause(2 + ms as u32 / 100))
    }

    fn random(&self) -> [u8; 32] {
        [self.draws.replace(self.draws.get() + 1); 32]
    }
}
