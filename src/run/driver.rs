//! Connects a [`Run`] to its guest, its tools and the clock.

use super::budget::Budget;
use super::calls::Call;
use super::live::LiveGuest;
use super::memory::Ledger;
use super::outcome::Report;
use super::state::{Action, Run};
use crate::error::Failure;
use crate::limits::{LONGEST_MS, Limits};
use crate::ports::{Clock, Guest, Task, unless};
use futures_util::future::{AbortHandle, Abortable, Either, FutureExt, LocalBoxFuture, select};
use futures_util::stream::{FuturesUnordered, StreamExt};
use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::task::{Context, Poll};

/// An inline guest whose tools answer at once never waits, so it must make way for other requests by itself.
const TURN_MS: f64 = 50.0;
/// A guest in a Worker stops by itself at the deadline. This is how long its output is waited for.
const LAST_WORDS_MS: f64 = 1_000.0;
/// Replies that are ready together share an event up to this size. The guest has to hold all of it at once.
const BATCH_BYTES: usize = 1 << 20;

/// Makes a call that the policy has allowed.
pub type Dispatch<'a> = dyn Fn(Call) -> Task<'a, Result<String, Failure>> + 'a;

pub struct Driver<'a, 'call> {
    pub guest: Rc<dyn Guest>,
    pub limits: Limits,
    pub budget: &'a Budget,
    pub memory: &'a Ledger,
    pub clock: &'a dyn Clock,
    pub dispatch: &'a Dispatch<'call>,
}

enum News {
    Reply(u32, Result<String, Failure>),
    Alarm,
}

/// The calls that are out, and the alarm. Dropping a call tells its tool to stop.
#[derive(Default)]
struct Outstanding<'call> {
    replies: FuturesUnordered<Abortable<LocalBoxFuture<'call, News>>>,
    alarm: Option<Task<'static, ()>>,
    handles: HashMap<u32, AbortHandle>,
}

impl<'call> Outstanding<'call> {
    fn add(&mut self, id: u32, reply: Task<'call, Result<String, Failure>>) {
        let (handle, registration) = AbortHandle::new_pair();
        self.handles.insert(id, handle);
        self.replies.push(Abortable::new(reply.map(move |reply| News::Reply(id, reply)).boxed_local(), registration));
    }

    fn cancel(&mut self, id: u32) {
        if let Some(handle) = self.handles.remove(&id) {
            handle.abort();
        }
    }

    fn poll_news(&mut self, context: &mut Context) -> Poll<News> {
        // An error here is a call that was cancelled.
        while let Poll::Ready(Some(reply)) = self.replies.poll_next_unpin(context) {
            if let Ok(news @ News::Reply(id, _)) = reply {
                self.handles.remove(&id);
                return Poll::Ready(news);
            }
        }
        match self.alarm.take_if(|alarm| alarm.poll_unpin(context).is_ready()) {
            Some(_) => Poll::Ready(News::Alarm),
            None => Poll::Pending,
        }
    }

    async fn next(&mut self) -> News {
        std::future::poll_fn(|context| self.poll_news(context)).await
    }
}

impl Driver<'_, '_> {
    /// Takes the run to its end, its deadline or its `cancellation`.
    pub async fn drive(&self, mut run: Run, cancellation: impl Future<Output = ()>) -> Report {
        let started_at = self.clock.steady_ms();
        let is_stepping = Cell::new(false);
        let deadline = async {
            self.clock.sleep(self.budget.remaining_ms(self.clock.steady_ms())).await;
            if is_stepping.get() {
                self.clock.sleep(LAST_WORDS_MS).await;
            }
        };
        let ended = {
            // Cancellation is polled first, so that it wins over a reply that is ready at the same time.
            let advancing = std::pin::pin!(unless(deadline, self.advance(&mut run, &is_stepping)));
            match select(std::pin::pin!(cancellation), advancing).await {
                Either::Left(_) => Err(Failure::cancelled()),
                Either::Right((ended, _)) => ended.unwrap_or_else(|| Err(self.budget.timeout())),
            }
        };
        if let Err(failure) = ended {
            run.abort(failure);
        }
        run.into_report(self.clock.steady_ms() - started_at)
    }

    async fn advance(&self, run: &mut Run, is_stepping: &Cell<bool>) -> Result<(), Failure> {
        let fuel_per_ms = self.guest.fuel_per_ms();
        let mut guest = LiveGuest::new(self.guest.clone(), self.limits)?;
        let mut outstanding = Outstanding::default();
        let mut now = self.clock.steady_ms();
        let mut turn_started_at = now;
        let mut share = self.memory.open(now + self.budget.remaining_ms(now) + LAST_WORDS_MS);
        let shared = |pages| if self.guest.shares_memory() { pages } else { 0 };
        let maximum_pages = shared(guest.maximum_pages());
        loop {
            if run.event_bytes() > 0 && !share.has_room(maximum_pages, &self.limits) {
                share.wait_for_room(maximum_pages, &self.limits, self.clock).await?;
                now = self.clock.steady_ms();
            }
            if let Some(event) = run.poll_event(self.clock.epoch_ms()) {
                is_stepping.set(true);
                let step = guest.step(event, self.budget.allowance(fuel_per_ms, now)).await?;
                is_stepping.set(false);
                share.record(shared(step.pages), guest.journal_bytes());
                self.budget.spend(step.fuel / fuel_per_ms);
                now = self.clock.steady_ms();
                run.handle_step(step, now);
            }
            if run.is_over() {
                return Ok(());
            }
            if now - turn_started_at > TURN_MS {
                self.clock.sleep(0.0).await;
                now = self.clock.steady_ms();
                turn_started_at = now;
            }
            // The deadline's timer can't fire while an inline guest holds the thread.
            if self.budget.remaining_ms(now) <= 0.0 {
                return Err(self.budget.timeout());
            }
            while let Some(action) = run.poll_action(now) {
                match action {
                    Action::Send(call) => outstanding.add(call.id, (self.dispatch)(call)),
                    Action::Cancel(id) => outstanding.cancel(id),
                    Action::SetAlarm(ms) => {
                        outstanding.alarm = ms.map(|ms| self.clock.sleep(ms.min(LONGEST_MS.into())))
                    }
                }
            }
            let mut news =
                if run.event_bytes() == 0 { Some(outstanding.next().await) } else { outstanding.next().now_or_never() };
            now = self.clock.steady_ms();
            while let Some(latest) = news {
                match latest {
                    News::Reply(id, value) => run.handle_reply(id, value, now),
                    News::Alarm => run.handle_alarm(),
                }
                news = (run.event_bytes() < BATCH_BYTES).then(|| outstanding.next().now_or_never()).flatten();
            }
        }
    }
}
