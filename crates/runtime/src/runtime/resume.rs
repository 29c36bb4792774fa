//! Rebuilds runs from their journals: to go on after a pause or from a checkpoint, or only to see them again.

use super::Runtime;
use super::context::Context;
use super::handover::PATIENCE_MS;
use super::session::RunSession;
use crate::caller::Caller;
use crate::history::{RunClaim, RunPart, Status, StoredRun};
use crate::memory::Reservation;
use crate::program::{Loaded, ProgramKind};
use crate::run::{
    ApprovalAnswer, Budget, Checkpoint, Ending, Journal, LiveGuest, Mode, Pause, PausedGuest, ReadCheckpoint,
    ReadJournal, ReadStoredJournal, Replayer, Report, Run, RunResult,
};
use belljar_base::{Cause, Code, Failure, OrCancel, Task};
use belljar_store::StoreError;
use belljar_tools::{Rights, Rules, ToolRouter};
use futures_util::FutureExt;
use std::future::pending;
use std::rc::Rc;

/// Another process, or on Cloudflare another request, may have the run. So its end is polled for.
const POLL_MS: f64 = 100.0;

/// What a stored run goes on from.
enum Saved {
    Pause(Journal, Pause),
    Checkpoint(Checkpoint),
}

impl Saved {
    fn journal(&self) -> &Journal {
        let (Self::Pause(journal, _) | Self::Checkpoint(Checkpoint { journal, .. })) = self;
        journal
    }

    /// The tools that it waits for.
    fn awaited(&self) -> Vec<&str> {
        match self {
            Self::Pause(_, pause) => pause.calls.iter().map(|call| &*call.name).collect(),
            Self::Checkpoint(it) => it.open_calls().map(|(_, record)| &*record.name).collect(),
        }
    }
}

fn still_to_resume(failure: &Failure, still_stored: &str) -> Failure {
    let message = format!("{} {still_stored}: resume it again.", failure.message);
    Failure::new(failure.code, message).with_retry_after(failure.retry_after_ms)
}

impl Runtime {
    /// The outcome of a run that has paused or answered `running`. If it can go on and no process has it, it goes on
    /// here. To cancel this is to cancel a run that has answered `running`.
    pub fn resume_or_wait<'a>(
        &'a self,
        run_id: &'a str,
        caller: &'a Caller,
        cancellation: Task<'a, ()>,
    ) -> Task<'a, Report> {
        Box::pin(async move {
            let mut waited = self.try_resume_or_wait(run_id, caller, &mut self.or_closing(cancellation)).await;
            let was_cancelled = waited.as_ref().is_err_and(|failure| failure.code == Code::Cancelled);
            if was_cancelled
                && !self.is_closed()
                && self.cancel_if(run_id, caller, |it| it.background.is_some()).await.unwrap_or(false)
            {
                waited = self.try_resume_or_wait(run_id, caller, &mut self.or_closing(Box::pin(pending()))).await;
            }
            waited.unwrap_or_else(Report::from)
        })
    }

    async fn try_resume_or_wait(
        &self,
        run_id: &str,
        caller: &Caller,
        cancellation: &mut Task<'_, ()>,
    ) -> Result<Report, Failure> {
        let (history, clock) = (&self.history, &self.ports.clock);
        let (_under_way, mut handed_over_at) = (self.begin_work(caller)?, None);
        loop {
            if let Some(link) = self.background.find(run_id, caller) {
                let report = self.follow(&link, caller).or_cancel(&mut *cancellation).await;
                match report.ok_or_else(Failure::cancelled)? {
                    Some(report) if !report.run_result.failure().is_some_and(|it| it.is(Cause::GivenUp)) => {
                        return Ok(report);
                    }
                    _ => continue,
                }
            }
            let found = history.find(run_id).await?.filter(|it| it.record.owner.as_deref() == caller.owner());
            let unknown = "There is no run with that id. Pass the runId of a `running` or `paused` outcome; an old run may be gone.";
            let found = found.ok_or_else(|| Failure::invalid_arguments(unknown))?;
            match found.record.summary.status {
                Status::Answered | Status::Running if !history.is_being_run(&found.record) => {
                    if let Some(context) = self.context_of(run_id).await?
                        && !self.leave_to_holder(run_id, &context, caller, &mut handed_over_at).await?
                        && let Some(report) = self.resume(&found, context, caller, cancellation).await?
                    {
                        return Ok(report);
                    }
                }
                Status::Answered | Status::Running => {}
                _ => {
                    let mut report = self.report(run_id, self.stored_result(&found).await?);
                    report.run_result.reusable_as = self.has_replies(&found.record).then(|| run_id.to_owned());
                    if caller.wants_journal && handed_over_at.is_some() {
                        report.journal = history.text(run_id, RunPart::Journal).await?.map(Ok);
                    }
                    return Ok(report);
                }
            }
            if Self::yielding(caller).now_or_never().is_some() {
                return self.stored_running(&found).await;
            }
            clock.sleep(POLL_MS).or_cancel(&mut *cancellation).await.ok_or_else(Failure::cancelled)?;
        }
    }

    fn objection(&self, context: &Context) -> Option<&'static str> {
        self.hooks.get()?.objection(&context.notes)
    }

    /// Whether another process holds the run, and still has time to take it on.
    async fn leave_to_holder(
        &self,
        run_id: &str,
        context: &Context,
        caller: &Caller,
        asked_at: &mut Option<f64>,
    ) -> Result<bool, StoreError> {
        let holder = context.holder.as_ref().filter(|it| !it.is_stateless || self.objection(context).is_some());
        let Some(holder) = holder else { return Ok(false) };
        let now = self.ports.clock.steady_ms();
        if asked_at.is_some_and(|at| now - at > PATIENCE_MS) || !self.is_held_elsewhere(holder).await? {
            return Ok(false);
        }
        if asked_at.is_none() {
            self.hand_over(holder, run_id, caller.wants_journal).await?;
            *asked_at = Some(now);
        }
        Ok(true)
    }

    async fn stored_result(&self, StoredRun { record, .. }: &StoredRun) -> Result<RunResult, Failure> {
        let history = &self.history;
        let run_result = history.run_result(record.id()).await?;
        // A pause that a restore has expired has a result, which says so.
        if record.summary.status == Status::Expired && run_result.as_ref().and_then(RunResult::failure).is_none() {
            let failure = Failure::interrupted(
                "The run waited longer than pauseTimeoutMs, and the calls that it asked about were not sent",
            );
            return Ok(RunResult { calls: history.trace(record.id()).await?, ..failure.into() });
        }
        run_result.ok_or_else(|| {
            Failure::invalid_arguments("That run never paused or gave `running`, so its outcome was not kept.")
        })
    }

    /// Gives `None` if the run has moved on since it was found.
    async fn read_saved(
        &self,
        StoredRun { record, .. }: &StoredRun,
    ) -> Result<Option<(Saved, Option<Reservation>)>, Failure> {
        let (history, clock, jobs) = (&self.history, &*self.ports.clock, &self.ports.jobs);
        let rows = record.resumable(clock.epoch_ms());
        let text = match &rows {
            Some(rows) => history.checkpoint(record.id(), rows).await?,
            None if record.asked.is_some() => history.text(record.id(), RunPart::Journal).await?,
            None => None,
        };
        let Some(text) = text else { return Ok(None) };
        let reservation = self.memory.hold_result(text.len(), clock);
        if rows.is_some() {
            return Ok(Some((Saved::Checkpoint(jobs.run(ReadCheckpoint, &text).await??), reservation)));
        }
        let journal = jobs.run(ReadStoredJournal, &text).await??;
        let Some(pause) = journal.run_result.pause().cloned() else { return Ok(None) };
        Ok(Some((Saved::Pause(journal, pause), reservation)))
    }

    /// A run that has followed its journal, and is about to make its calls.
    async fn restore(
        &self,
        (saved, found): (&Saved, &StoredRun),
        context: &Context,
        router: (Rc<ToolRouter>, Rights),
    ) -> Result<(Run, LiveGuest<'_>), Failure> {
        let (journal, clock, id) = (saved.journal(), &*self.ports.clock, found.record.id());
        let kept = if let Saved::Pause(_, pause) = saved { self.paused_guests.take(&pause.pause_id) } else { None };
        let (mut run, guest) = self.rebuild(journal, router, kept).await?;
        let budget = |remaining, now| Rc::new(Budget::with(journal.spec.limits, remaining, now));
        match saved {
            Saved::Pause(_, pause) => {
                run.reuse = self.resume_reuse(id, journal, &[]).await?;
                let now = clock.steady_ms();
                run.go_live(&journal.run_result, pause, budget(context.budget, now), now)?;
                let answer = found.record.asked.clone().and_then(|it| Some((it.approved?, it.for_run, it.answered_by)));
                let (approved, for_run, by) = answer.unwrap_or_default();
                run.handle_answer(&ApprovalAnswer::of_person(approved, for_run, by));
            }
            Saved::Checkpoint(checkpoint) => {
                run.reuse = self.resume_reuse(id, journal, &checkpoint.is_open).await?;
                let (now, epoch_ms, mut remaining) = (clock.steady_ms(), clock.epoch_ms(), checkpoint.budget);
                // A run that waited for a person's answer has a later end in the store than its own time allows.
                remaining.ms = found.record.background.map_or(0.0, |it| it.ends_at - epoch_ms).min(remaining.ms);
                let mode = if context.is_dry_run { Mode::DryRun } else { Mode::Live };
                run.recover(checkpoint, (mode, budget(remaining, now)), (now, epoch_ms))?;
            }
        }
        Ok((run, guest))
    }

    /// Gives `None` if another process has taken the run.
    async fn resume(
        &self,
        found: &StoredRun,
        context: Context,
        caller: &Caller,
        cancellation: &mut Task<'_, ()>,
    ) -> Result<Option<Report>, Failure> {
        let (history, id) = (&self.history, found.record.id());
        let upstreams = self.compare_upstreams(id, &context);
        let still_stored = if found.record.asked.is_some() {
            "The run and its answer are still stored"
        } else {
            "The run is still stored"
        };
        if let Some(conflict) = upstreams.conflict {
            return Err(Failure::invalid_arguments(format!("{still_stored}, but {conflict}.")));
        }
        let _admission = loop {
            let refusal = match self.admit_run(caller, found.record.summary.language) {
                Ok(admission) => break admission,
                Err(refusal) => refusal,
            };
            if !caller.link.as_ref().is_some_and(|link| link.state().is_unattended) {
                return Err(still_to_resume(&refusal, still_stored));
            }
            // No request would try again, so it waits its turn.
            let turn = self.ports.clock.sleep(refusal.retry_after_ms.map_or(POLL_MS, f64::from));
            if turn.or_cancel(self.or_closing(Box::pin(self.draining()))).await.is_none() {
                return Ok(None);
            }
        };
        let Some((saved, reservation)) = self.read_saved(found).await? else { return Ok(None) };
        let (journal, mut awaited) = (saved.journal(), saved.awaited());
        awaited.dedup();

        let names = [&awaited[..], &[journal.spec.source()]].concat();
        // Whoever has answered it, `caller` is the run's owner, so its calls go out with the owner's logins.
        let (provider, names) = (self.provider_for(caller), names.join(" "));
        let router =
            self.router_for(&names, caller).or_cancel(&mut *cancellation).await.ok_or_else(Failure::cancelled)?;
        let mut rights = context.rights.clone();
        let answerers_rules = found.record.asked.iter().flat_map(|asked| &asked.rules);
        let rules = answerers_rules.fold(context.rules.clone(), Rules::restricted_by);
        rights.policy = Some(Rc::new(router.policy.continuing(rules)));
        (rights.owner, rights.other_upstreams) = (caller.rights.owner.clone(), upstreams.others);
        let can_go_on = match journal.spec.language {
            ProgramKind::Builtin => self.provider.has_builtin(&journal.spec.code),
            _ => !upstreams.lacks_some && awaited.iter().all(|name| router.route(name, &rights).is_ok()),
        };
        if !can_go_on {
            let Saved::Pause(_, pause) = &saved else {
                let message =
                    format!("{still_stored}, but the tools that it needs are missing or unavailable here. Try again.");
                return Err(Failure::new(Code::ToolError, message));
            };
            let mut run_result = journal.run_result.clone();
            run_result.outcome.ending = Ending::Paused(Pause { answered: true, ..pause.clone() });
            return Ok(Some(self.report(id, run_result)));
        }

        if let Some(objection) = self.objection(&context) {
            return Err(Failure::invalid_arguments(format!("{still_stored}, but {objection}.")));
        }
        let Some(claim) = RunClaim::claim(history, found, journal.spec.limits).await? else {
            return Ok(None);
        };
        let caller = Caller {
            rights: rights.clone(),
            branch: context.branch.clone(),
            session: context.session.clone(),
            ..caller.clone()
        };
        let mut session = RunSession::new(self, &*provider, caller, journal.spec.clone(), claim);
        session.has_paused = matches!(saved, Saved::Pause(..));
        if context.is_dry_run {
            session.scratch = Some(self.scratch_values_of(&journal.steps).await);
        }
        self.held.forget(id);
        for call in journal.run_result.calls.iter().filter(|call| call.has_ended()) {
            session.call_log.iter().for_each(|log| log.ended(call.id, &call.name, call.status));
        }
        let rebuilding = self.restore((&saved, found), &context, (router, rights));
        let heartbeats = session.claim.send_heartbeats().map(drop);
        let Some(rebuilt) = rebuilding.or_cancel(&mut *cancellation).or_cancel(heartbeats).await else {
            return Ok(None);
        };
        let report = match rebuilt.unwrap_or_else(|| Err(Failure::cancelled())) {
            Ok((run, guest)) => {
                session.spec.guest.clone_from(&guest.hash);
                session.observe(Some(&context.notes));
                session.announce("resume");
                drop((saved, reservation));
                let report = session.drive(run, guest, Box::pin(cancellation)).await;
                session.finish().await;
                report
            }
            Err(failure) if failure.is(Cause::Diverged) => {
                let mut run_result = journal.run_result.clone();
                let failure = Failure::interrupted(format_args!("{} No further call was sent", failure.message));
                run_result.outcome.ending = Ending::Error(failure.clone());
                session.end(run_result, Err(failure), None).await
            }
            Err(failure) => {
                session.claim.release().await?;
                return Err(still_to_resume(&failure, still_stored));
            }
        };
        Ok(report.run_result.failure().is_none_or(|it| !it.is(Cause::GivenUp)).then_some(report))
    }

    async fn rebuild(
        &self,
        journal: &Journal,
        router: (Rc<ToolRouter>, Rights),
        kept: Option<PausedGuest>,
    ) -> Result<(Run, LiveGuest<'_>), Failure> {
        let (spec, clock) = (&journal.spec, &*self.ports.clock);
        let Loaded { guest, source } = self.guests.load(spec.language, &spec.code).await?;
        let now = clock.steady_ms();
        let mut run =
            Run::new(spec, source.as_deref(), Mode::Replay, router, Rc::new(Budget::new(spec.limits, now)), now)?;
        let mut guest = LiveGuest::new(guest, spec.limits, &self.memory, &self.ports, now)?;
        kept.into_iter().for_each(|kept| kept.hand_to(&mut guest));
        Replayer { journal, clock }.follow(&mut run, &mut guest).await?;
        Ok((run, guest))
    }

    /// Runs a journal's program again, with the answers that it holds.
    pub async fn replay(&self, text: &str, cancellation: Task<'_, ()>) -> Report {
        let replaying = async {
            let mut journal = self.ports.jobs.run(ReadJournal, text).await??;
            // A journal is anyone's text, so it gets no more time or memory than a program would.
            let (limits, own) = (&mut journal.spec.limits, &self.limits);
            (limits.timeout_ms, limits.run_timeout_ms) = (own.timeout_ms, own.run_timeout_ms);
            limits.compute_ms = own.compute_ms;
            limits.memory_pages = limits.memory_pages.min(own.memory_pages);
            let (run, guest) = self.rebuild(&journal, (self.router(), Rights::default()), None).await?;
            Replayer { journal: &journal, clock: &*self.ports.clock }.conclude(&run, &guest)
        };
        let run_result =
            replaying.or_cancel(self.or_closing(cancellation)).await.unwrap_or_else(|| Err(Failure::cancelled()));
        run_result.unwrap_or_else(RunResult::from).into()
    }
}
