//! Sees a run through to its end or its next pause: its calls, its questions, its records and its events.

mod asking;
mod host;

use super::context::Context;
use super::{Runtime, context};
use crate::caller::{ApprovalChannel, Caller};
use crate::history::{NewCheckpoint, PauseParts, RunClaim, RunPart};
use crate::hooks::RunObserver;
use crate::ports::RunInfo;
use crate::program::ProgramKind;
use crate::provider::ToolProvider;
use crate::reuse::Replies;
use crate::run::{
    CallCounts, Checkpoint, Driver, Ending, Exit, Journal, LiveGuest, LoggedEvent, Mode, PausedGuest, PendingCall,
    RemainingBudget, Report, Run, RunResult, RunSpec, Running, Snapshot, Step, Told, count_into, replies_of,
};
use crate::values::ScratchValues;
use belljar_base::{CallLog, Failure, Task, json, pace};
use futures_util::future::OptionFuture;
use host::SessionHost;
use serde_json::{Value, json};
use std::cell::RefCell;

pub struct RunSession<'a> {
    pub runtime: &'a Runtime,
    pub provider: &'a dyn ToolProvider,
    pub caller: Caller,
    caller_name: Option<String>,
    pub spec: RunSpec,
    pub claim: RunClaim<'a>,
    pub call_log: Option<Box<dyn CallLog>>,
    observer: Option<Box<dyn RunObserver>>,
    /// Set for a run that may change no stored value.
    pub scratch: Option<ScratchValues>,
    pub has_paused: bool,
    /// The secret of a form that is to stay open while the run is paused.
    open_form: RefCell<Option<String>>,
}

impl<'a> RunSession<'a> {
    pub fn new(
        runtime: &'a Runtime,
        provider: &'a dyn ToolProvider,
        caller: Caller,
        spec: RunSpec,
        claim: RunClaim<'a>,
    ) -> Self {
        let call_log =
            caller.crash_log.as_ref().map(|log| log.begin(&claim.id, caller.request_id.as_ref().map(|id| id.get())));
        let (caller_name, (observer, scratch, has_paused, open_form)) = (caller.name(), Default::default());
        Self { runtime, provider, caller_name, caller, spec, claim, call_log, observer, scratch, has_paused, open_form }
    }

    /// `notes` are those of a run that goes on from the store.
    pub fn observe(&mut self, notes: Option<&Value>) {
        self.observer = self.runtime.hooks.get().map(|it| it.observe(&self.claim.summary(), &mut self.caller, notes));
    }

    pub async fn finish(&self) {
        if let Some(observer) = &self.observer {
            observer.finish(self.claim.summary()).await;
        }
    }

    fn info(&self) -> RunInfo<'_> {
        RunInfo { id: &self.claim.id, caller: self.caller_name.as_deref(), context: self.caller.context }
    }

    fn emit(&self, kind: &str, details: impl FnOnce() -> Value) {
        let has_listener = self.runtime.has_listener && !self.caller.is_internal;
        let watcher = self.caller.audience().and_then(|audience| audience.watcher);
        if !has_listener && watcher.is_none() {
            return;
        }
        let mut event = json!({ "type": kind, "runId": self.claim.id });
        if let (Value::Object(event), Value::Object(details)) = (&mut event, details()) {
            event.extend(details);
        }
        if has_listener {
            self.runtime.ports.callbacks.tell(&event.to_string(), self.info());
        }
        watcher.iter().for_each(|watcher| watcher(&event));
    }

    pub fn announce(&self, kind: &str) {
        self.emit(kind, || json!({ "language": self.spec.language }));
    }

    pub async fn drive(&self, mut run: Run, mut guest: LiveGuest<'_>, cancellation: Task<'_, ()>) -> Report {
        let (clock, budget) = (&*self.runtime.ports.clock, run.budget.clone());
        if let Some(observer) = self.observer.as_ref().filter(|_| self.has_paused) {
            observer.unpaused().await;
        }
        let host = SessionHost::new(self, &budget);
        if (Driver { clock, host: &host }).drive(&mut run, &mut guest, cancellation).await == Exit::Suspended {
            // If the store fails, the lease lapses by itself.
            let _ = self.claim.release().await;
            let running = Running { run_id: self.claim.id.clone(), calls: run.ended_calls() };
            return Report::running(running, run.stdout().text.clone(), run.stdout().truncated);
        }
        if let Some(observer) = &self.observer {
            observer.stopped_at(run.open_calls(), run.mode != Mode::DryRun).await;
        }
        let pending = run.failure().map(|_| run.pending()).unwrap_or_default();
        let reused = run.reuse.take().map(|reuse| reuse.replies);
        let (mut run_result, (event_log, guest)) = (run.into_result(), guest.into_parts());
        // Cloudflare has no timer between requests to let go of it.
        let guest = Some(guest).filter(|guest| run_result.pause().is_some() && !guest.may_be_abandoned());
        let _reservation = self.runtime.memory.hold_result(event_log.bytes + run_result.payload_bytes(), clock);
        let entries = || event_log.whole(&self.spec.limits);
        if run_result.pause().is_some() {
            match self.pause(&mut run_result, entries(), budget.remainder(clock.steady_ms()), reused.as_deref()).await {
                Ok((ticket, journal)) => {
                    if let Some(pause) = run_result.pause()
                        && let Some(guest) = guest.and_then(|guest| PausedGuest::keep(guest, event_log))
                    {
                        self.runtime.keep_paused_guest(pause.pause_id.clone(), guest);
                    }
                    return self.report(run_result, Some(Ok(journal)), ticket);
                }
                Err(failure) => run_result.outcome.ending = Ending::Error(failure),
            }
        }
        let replies = self.replies(&run_result, entries().ok(), pending, reused.as_deref()).await;
        self.end(run_result, entries(), replies).await
    }

    /// What is to be kept for `reuse`, if anything.
    async fn replies(
        &self,
        run_result: &RunResult,
        entries: Option<&[LoggedEvent]>,
        pending: Vec<Told>,
        reused: Option<&Replies>,
    ) -> Option<Replies> {
        let is_program = !matches!(self.spec.language, ProgramKind::Call | ProgramKind::Builtin);
        let can_reuse = !self.caller.cannot_reuse && !self.caller.is_part_of_other_work();
        let is_wanted = is_program && can_reuse && self.runtime.limits.reuse_ms > 0;
        let has_replies = reused.is_some() || !run_result.calls.is_empty();
        let entries = entries.filter(|_| is_wanted && has_replies && run_result.failure().is_some())?;
        replies_of(entries.iter().map(Step::of), pending, &run_result.calls, reused, &*self.runtime.ports.clock).await
    }

    fn context(&self, budget: RemainingBudget, waiting: &[PendingCall]) -> Context {
        let (runtime, Caller { rights, branch, session, .. }) = (self.runtime, self.caller.clone());
        let rules = runtime.router().policy_for(&rights).written.clone();
        let upstreams = Some(runtime.known_upstreams(&self.claim.id, &self.spec, waiting, &self.caller));
        let (version, is_dry_run) = (context::VERSION, self.scratch.is_some());
        let notes = self.observer.as_ref().map(|observer| observer.notes()).unwrap_or_default();
        Context { version, rights, rules, budget, branch, session, is_dry_run, upstreams, holder: None, notes }
    }

    /// Gives the ticket and the journal.
    async fn pause(
        &self,
        run_result: &mut RunResult,
        entries: Result<&[LoggedEvent], Failure>,
        budget: RemainingBudget,
        reused: Option<&Replies>,
    ) -> Result<(Option<String>, String), Failure> {
        let entries = entries
            .map_err(|it| Failure::new(it.code, format!("The run needs approval and can't pause: {}", it.message)))?;
        let (runtime, id, clock) = (self.runtime, &self.claim.id, &*self.runtime.ports.clock);
        let random = clock.random();
        let asks_on_retry = self.caller.audience().is_some_and(|it| matches!(it.approvals, ApprovalChannel::OnRetry));
        let ticket = asks_on_retry.then(|| hex::encode(&random[8..]));
        let mut waiting = &[][..];
        if let Ending::Paused(pause) = &mut run_result.outcome.ending {
            (pause.run_id, pause.pause_id) = (id.clone(), hex::encode(&random[..8]));
            waiting = &pause.calls;
        }
        let mut tally = CallCounts::new();
        count_into(&mut tally, &run_result.calls);
        let question = json::text(&self.details(waiting, tally));
        let mut context = self.context(budget, waiting);
        context.holder = runtime.offer_to_hold(run_result, &self.caller).await;
        let journal = Journal::write(&self.spec, entries, run_result, clock).await;
        let reused = OptionFuture::from(reused.map(|replies| replies.write(clock))).await;
        pace(clock, run_result.payload_bytes()).await;
        let parts = PauseParts { journal: &journal, context: json::text(&context), question, reused };
        self.claim.pause(run_result, self.open_form.take().or(ticket.clone()).as_deref(), parts).await?;
        runtime.stored_runs.borrow_mut().insert(self.claim.id.clone());
        if context.holder.is_some() {
            runtime.hold(id, &self.caller);
        }
        Ok((ticket, journal))
    }

    async fn checkpoint(&self, snapshot: Snapshot<'_>) -> Result<(), Failure> {
        let (runtime, clock) = (self.runtime, &*self.runtime.ports.clock);
        // A run that goes on in this process has no use for a copy in its memory.
        let is_useful = runtime.history.is_durable || !runtime.ports.system.keeps_streams();
        let mut new = None;
        if let Some(entries) = snapshot.entries.filter(|_| is_useful) {
            let after = self.claim.open_rows(snapshot.remaining_ms).filter(|rows| rows.events <= entries.len());
            let (changes, mut parts) = ((snapshot.changes)(after.is_none()), Vec::new());
            let unsaved = &entries[after.map_or(0, |rows| rows.events)..];
            let line = Checkpoint::write(after.is_none().then_some(&self.spec), unsaved, &changes, clock).await;
            if after.is_none() {
                parts.push((RunPart::Context, json::text(&self.context(changes.budget, &[]))));
                let reused = OptionFuture::from(snapshot.reused.map(|replies| replies.write(clock))).await;
                parts.extend(reused.map(|text| (RunPart::Reused, text)));
            }
            new = Some(NewCheckpoint { after, line, events: entries.len(), parts });
        }
        self.claim.checkpoint(snapshot, new).await?;
        runtime.stored_runs.borrow_mut().insert(self.claim.id.clone());
        if let Some(link) = self.caller.link.as_ref().filter(|link| !link.state().is_stored) {
            link.update(|state| state.is_stored = true);
        }
        Ok(())
    }

    pub async fn end(
        &self,
        mut run_result: RunResult,
        entries: Result<&[LoggedEvent], Failure>,
        replies: Option<Replies>,
    ) -> Report {
        let (Runtime { history, memory, ports, .. }, clock) = (self.runtime, &*self.runtime.ports.clock);
        if self.caller.is_internal {
            return run_result.into();
        }
        self.runtime.stored_runs.borrow_mut().remove(&self.claim.id);
        if self.caller.link.as_ref().is_some_and(|link| link.state().has_yielded) {
            self.claim.set_awaited();
        }
        let (mut replies_text, mut is_in_memory) = (None, false);
        if let Some(replies) = replies {
            let is_closed = self.runtime.is_closed();
            let needs_store =
                history.is_durable && (self.claim.is_awaited() || is_closed || !ports.system.keeps_streams());
            // A kept journal puts the same replies in the store anyway.
            if needs_store || ports.system.has_replicas() || (history.is_durable && history.keeps_journals) {
                replies_text = Some(replies.write(clock).await);
            }
            // A replica keeps them in memory too, since its run may have failed for want of the store.
            is_in_memory =
                !needs_store && !is_closed && memory.keep_replies(&self.claim.id, replies, clock.steady_ms());
            run_result.reusable_as = (is_in_memory || replies_text.is_some()).then(|| self.claim.id.clone());
        }
        let is_stored = self.caller.stores_journal || history.keeps_journals;
        let journal = match entries {
            _ if !is_stored && !self.caller.wants_journal => None,
            Ok(entries) => Some(Ok(Journal::write(&self.spec, entries, &run_result, clock).await)),
            Err(failure) => Some(Err(failure)),
        };
        let kept = journal.as_ref().filter(|_| is_stored).and_then(|journal| journal.as_deref().ok());
        if !self.claim.end(&run_result, kept, replies_text.as_deref()).await && !is_in_memory {
            run_result.reusable_as = None;
        }
        self.report(run_result, journal, None)
    }

    fn report(
        &self,
        run_result: RunResult,
        journal: Option<Result<String, Failure>>,
        ticket: Option<String>,
    ) -> Report {
        let kind = if run_result.pause().is_some() { "pause" } else { "end" };
        self.emit(kind, || {
            let mut details = json!(self.claim.summary());
            ticket.iter().for_each(|_| details["hasForm"] = true.into());
            details
        });
        Report {
            ticket,
            journal: journal.filter(|_| self.caller.wants_journal),
            ..self.runtime.report(&self.claim.id, run_result)
        }
    }
}

impl Runtime {
    /// A large outcome counts against the memory budget for as long as its report lives.
    pub(super) fn report(&self, run_id: &str, run_result: RunResult) -> Report {
        let reservation = self.memory.hold_result(run_result.payload_bytes(), &*self.ports.clock);
        Report { run_id: Some(run_id.to_owned()), reservation, ..run_result.into() }
    }
}
