//! Rebuilds runs from their journals: to go on after a pause, or only to see them again.

use super::conduct::{CONTEXT_VERSION, Conductor, Context};
use super::tools::ToolResult;
use super::{Caller, Server};
use crate::error::{Code, Failure};
use crate::history::{Found, Part, Status, Tenure};
use crate::policy::{Gate, Rights};
use crate::ports::{Task, unless};
use crate::program::{Kind, Loaded};
use crate::run::{Account, Answer, Budget, Ending, Journal, LiveGuest, Mode, Replayer, Report, Run};
use crate::store::lease::HEARTBEAT_MS;
use crate::store::records::read_versioned;
use std::rc::Rc;

/// Another process, or on Cloudflare another request, may have the run. So its end is polled for.
const POLL_MS: f64 = 100.0;

fn store_failed(cause: String) -> Failure {
    Failure::new(Code::Interrupted, format!("The store failed, and the run is as it was. Try again: {cause}"))
}

impl Server {
    /// A paused run's outcome. If it has been answered and has not gone on, it goes on here.
    pub async fn collect(&self, run_id: &str, caller: &Caller, cancellation: Task<'_, ()>) -> Report {
        self.try_collect(run_id, caller, &mut self.or_closing(cancellation)).await.unwrap_or_else(Report::from)
    }

    /// The `code_resume` tool.
    pub(super) async fn resume_tool(
        &self,
        arguments: &str,
        caller: &Caller,
        cancellation: Task<'_, ()>,
    ) -> Result<ToolResult, Failure> {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        struct Arguments {
            run_id: String,
        }
        let advice = |problem| {
            Failure::invalid_arguments(format!("{problem}. Send {{ runId }}. Only the user can approve a call."))
        };
        let Arguments { run_id } = crate::json::read(arguments).map_err(advice)?;
        let report = self.collect(&run_id, caller, cancellation).await;
        // The result of one of belljar's own tools is a tool's result already.
        let found = self.jar.history.find(&run_id).await.ok().flatten();
        let is_own = found.is_some_and(|found| found.head.summary.language == Kind::Own);
        Ok(if is_own { self.present(report, Kind::Own) } else { self.run_result(report) })
    }

    async fn try_collect(
        &self,
        run_id: &str,
        caller: &Caller,
        cancellation: &mut Task<'_, ()>,
    ) -> Result<Report, Failure> {
        let (history, clock) = (&self.jar.history, &self.jar.ports.clock);
        loop {
            let found = history.find(run_id).await.map_err(store_failed)?.filter(|it| it.head.owner == caller.owner);
            let unknown = "There is no run with that id. Pass the runId of a paused outcome; a run that paused long ago may be gone.";
            let found = found.ok_or_else(|| Failure::invalid_arguments(unknown))?;
            match found.head.summary.status {
                Status::Answered if !history.is_attended(&found.head) => {
                    if let Some(report) = self.resume(&found, caller, cancellation).await? {
                        return Ok(report);
                    }
                }
                Status::Answered | Status::Running => {}
                _ => return Ok(Report::of_run(run_id, self.stored_account(&found).await?)),
            }
            unless(&mut *cancellation, clock.sleep(POLL_MS)).await.ok_or_else(Failure::cancelled)?;
        }
    }

    async fn stored_account(&self, Found { head, .. }: &Found) -> Result<Account, Failure> {
        let history = &self.jar.history;
        if head.summary.status == Status::Expired {
            let failure = Failure::interrupted(
                "The run waited longer than pauseTimeoutMs, and the calls that it asked about were not sent",
            );
            return Ok(Account { calls: history.trace(head.id()).await.map_err(store_failed)?, ..failure.into() });
        }
        let account = history.part(head.id(), Part::Account).await.map_err(store_failed)?;
        account.ok_or_else(|| Failure::invalid_arguments("That run never paused, so its outcome was not kept."))
    }

    /// Gives `None` if another process has taken the run.
    async fn resume(
        &self,
        found: &Found,
        caller: &Caller,
        cancellation: &mut Task<'_, ()>,
    ) -> Result<Option<Report>, Failure> {
        let (history, clock, id) = (&self.jar.history, &*self.jar.ports.clock, found.head.id());
        let stored = async |part| history.text(id, part).await.map_err(store_failed);
        let Some((journal, context)) = stored(Part::Journal).await?.zip(stored(Part::Context).await?) else {
            return Ok(None);
        };
        let context: Context = read_versioned("A paused run", &context, CONTEXT_VERSION).map_err(store_failed)?;
        let journal = Journal::read(&journal)?;
        let (Ending::Paused(pause), Some(asked)) = (&journal.account.outcome.ending, &found.head.asked) else {
            return Ok(None);
        };

        let names: Vec<_> = pause.calls.iter().map(|call| &*call.name).chain([&*journal.origin.code]).collect();
        let gate =
            unless(&mut *cancellation, self.jar.gate_for(&names.join(" "))).await.ok_or_else(Failure::cancelled)?;
        let mut rights = context.rights;
        rights.policy = Some(Rc::new(gate.policy.continuing(context.rules)));
        let can_go_on = match journal.origin.language {
            Kind::Own => self.has_own_tool(&journal.origin.code),
            _ => pause.calls.iter().all(|call| gate.route(&call.name, &rights).is_ok()),
        };
        if !can_go_on {
            let mut account = journal.account.clone().into_owned();
            account.outcome.ending = Ending::Paused(crate::run::Pause { answered: true, ..pause.clone() });
            return Ok(Some(Report::of_run(id, account)));
        }

        let Some(tenure) = Tenure::claim(history, found).await.map_err(store_failed)? else { return Ok(None) };
        let caller = Caller { rights: rights.clone(), branch: context.branch, ..caller.clone() };
        let mut conductor = Conductor { server: self, caller, origin: journal.origin.clone().into_owned(), tenure };
        let rebuilding = async {
            let (mut run, guest) = self.rebuild(&journal, (gate, rights)).await?;
            let now = clock.steady_ms();
            run.go_live(
                &journal.account,
                pause,
                Rc::new(Budget::with(journal.origin.limits, context.budget, now)),
                now,
            )?;
            Ok::<_, Failure>((run, guest))
        };
        let heartbeats = async {
            loop {
                clock.sleep(HEARTBEAT_MS).await;
                // If the run is no longer ours, the next note says so before any call leaves.
                let _ = conductor.tenure.renew().await;
            }
        };
        let rebuilt = unless(&mut *cancellation, unless(heartbeats, rebuilding)).await.flatten();
        let report = match rebuilt.unwrap_or_else(|| Err(Failure::cancelled())) {
            Ok((mut run, guest)) => {
                conductor.origin.guest.clone_from(&guest.guest.facts().hash);
                conductor.announce("resume");
                run.handle_answer(&Answer::of_person(asked.approved.clone().unwrap_or_default()));
                conductor.conduct(run, guest, Box::pin(cancellation)).await
            }
            Err(failure) if failure.reason.as_deref() == Some("diverged") => {
                let mut account = journal.account.clone().into_owned();
                let failure =
                    Failure::interrupted(format_args!("{} No call was sent after the pause", failure.message));
                account.outcome.ending = Ending::Error(failure.clone());
                conductor.end(account, Err(failure)).await
            }
            Err(failure) => {
                conductor.tenure.release().await.map_err(store_failed)?;
                let message = format!("{} The run and its answer are still stored: resume it again.", failure.message);
                return Err(Failure::new(failure.code, message));
            }
        };
        Ok(report.account.failure().is_none_or(|it| it.reason.as_deref() != Some("lost")).then_some(report))
    }

    async fn rebuild(&self, journal: &Journal<'_>, gate: (Rc<Gate>, Rights)) -> Result<(Run, LiveGuest<'_>), Failure> {
        let (origin, clock) = (&*journal.origin, &*self.jar.ports.clock);
        let Loaded { guest, source } = self.jar.loader.load(origin.language, &origin.code).await?;
        let now = clock.steady_ms();
        let mut run =
            Run::new(origin, source.as_deref(), Mode::Replay, gate, Rc::new(Budget::new(origin.limits, now)), now)?;
        let mut guest = LiveGuest::new(guest, origin.limits, &self.jar.memory, now)?;
        Replayer { journal, clock }.follow(&mut run, &mut guest).await?;
        Ok((run, guest))
    }

    /// Runs a journal's program again, with the answers that it holds.
    pub async fn replay(&self, text: &str, cancellation: Task<'_, ()>) -> Report {
        let replaying = async {
            let mut journal = Journal::read(text)?;
            // A journal is anyone's text, so it gets no more time or memory than a program would.
            let (limits, own) = (&mut journal.origin.to_mut().limits, &self.jar.limits);
            limits.timeout_ms = own.timeout_ms;
            limits.run_timeout_ms = own.run_timeout_ms;
            limits.memory_pages = limits.memory_pages.min(own.memory_pages);
            let (run, guest) = self.rebuild(&journal, (self.jar.gate(), Rights::default())).await?;
            Replayer { journal: &journal, clock: &*self.jar.ports.clock }.conclude(&run, &guest)
        };
        let account =
            unless(self.or_closing(cancellation), replaying).await.unwrap_or_else(|| Err(Failure::cancelled()));
        account.unwrap_or_else(Account::from).into()
    }
}
