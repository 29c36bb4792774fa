//! Takes a new instance through a journal, and checks that it does what the journal says. No tool is called.

use super::driver::GRACE_MS;
use super::journal::{Journal, Request, Step};
use super::live::LiveGuest;
use super::outcome::{Ending, RunResult};
use super::state::Run;
use super::stdout::without_notes;
use belljar_base::text::abridge;
use belljar_base::{Clock, Code, Failure, OrCancel, json};

const SHOWN_CHARS: usize = 300;

pub struct Replayer<'a> {
    pub journal: &'a Journal,
    pub clock: &'a dyn Clock,
}

fn describe(call: Option<&Request>) -> String {
    call.map_or_else(
        || "no further call".to_owned(),
        |call| abridge(&format!("call {}, {}({})", call.id, call.name, call.args), SHOWN_CHARS),
    )
}

fn describe_ending(ending: &Ending) -> String {
    match ending {
        Ending::Result(result) => abridge(&format!("the result {result}"), SHOWN_CHARS),
        Ending::Error(failure) => abridge(&format!("the error \"{failure}\""), SHOWN_CHARS),
        Ending::Paused(_) | Ending::DryRun(_) | Ending::Running(_) => "a wait for its calls".to_owned(),
    }
}

/// Whether the host, and not the guest, could have been the one to end a run so.
fn is_imposed(ending: &Ending) -> bool {
    use Code::{Cancelled, Interrupted, LimitExceeded, SandboxUnavailable, Timeout};
    match ending {
        Ending::Result(_) => false,
        Ending::Error(it) => matches!(it.code, Timeout | Cancelled | Interrupted | LimitExceeded | SandboxUnavailable),
        Ending::Paused(_) | Ending::DryRun(_) | Ending::Running(_) => true,
    }
}

impl Replayer<'_> {
    fn diverged(&self, guest: &LiveGuest, place: &str, did: &str, expected: &str) -> Failure {
        let is_same_guest = guest.hash == self.journal.spec.guest;
        let note = if is_same_guest { "" } else { " It was recorded on another build of its guest." };
        let message =
            format!("The replay diverged {place}: the program gave {did}, where the journal has {expected}.{note}");
        Failure::diverged(message)
    }

    /// `run` must be in [`Mode::Replay`](super::Mode).
    pub async fn follow(&self, run: &mut Run, guest: &mut LiveGuest<'_>) -> Result<(), Failure> {
        let budget = run.budget.clone();
        let ms = budget.remaining_ms(self.clock.steady_ms()) + GRACE_MS;
        guest.memory.keep_until(self.clock.steady_ms() + ms);
        self.steps(run, guest).or_cancel(self.clock.sleep(ms)).await.unwrap_or_else(|| Err(budget.timeout()))
    }

    async fn steps(&self, run: &mut Run, guest: &mut LiveGuest<'_>) -> Result<(), Failure> {
        let count = self.journal.steps.len();
        for (index, step) in self.journal.steps.iter().enumerate() {
            let place = || format!("at step {} of {count}", index + 1);
            guest.memory.wait_for_room(self.clock).await?;
            step.told
                .iter()
                .try_for_each(|told| run.recall(told))
                .map_err(|id| self.diverged(guest, &place(), &format!("no call {id}"), "an answer to it"))?;
            let Some(event) = run.poll_event(step.at) else {
                return Err(self.diverged(guest, &place(), &describe_ending(&run.ending()), "a further event"));
            };
            let now = self.clock.steady_ms();
            // The timer of `follow` can't fire while an inline guest holds the thread.
            if run.budget.remaining_ms(now) + GRACE_MS <= 0.0 {
                return Err(run.budget.timeout());
            }
            // The event may have been given more fuel where it ran, by a clock that this host lacks.
            let mut allowance = run.budget.allowance(&*guest.guest, now);
            let recorded = step.fuel.clamp(0.0, run.budget.most_fuel(&*guest.guest));
            allowance.fuel = if step.ran_out { recorded } else { allowance.fuel.max(recorded + 1.0) };
            guest.advance(run, event, allowance, Default::default()).await?;
            // These are this host's troubles, which say nothing about the journal.
            let is_trouble = |code| code == Code::SandboxUnavailable || (code == Code::Timeout && !step.ran_out);
            if let Some(failure) = run.failure().filter(|failure| is_trouble(failure.code)) {
                return Err(failure.clone());
            }
            let made = guest.entries()?.last().map(Step::of).map(|step| step.calls).unwrap_or_default();
            let same = made.iter().zip(&step.calls).take_while(|(made, recorded)| made.is_same(recorded)).count();
            // Where a time limit cut in, the calls after it were never heard, and none of the others was sent.
            if same < made.len().min(step.calls.len()) || (made.len() != step.calls.len() && !step.ran_out) {
                let ended = run.failure().filter(|_| made.len() == same).map(|_| describe_ending(&run.ending()));
                let did = ended.unwrap_or_else(|| describe(made.get(same)));
                return Err(self.diverged(guest, &place(), &did, &describe(step.calls.get(same))));
            }
        }
        Ok(())
    }

    /// The result of a run that has followed every step.
    pub fn conclude(&self, run: &Run, guest: &LiveGuest) -> Result<RunResult, Failure> {
        let (recorded, ending) = (&self.journal.run_result.outcome, run.ending());
        let ran_out = self.journal.steps.last().is_some_and(|step| step.ran_out);
        let is_same = match (&ending, &recorded.ending) {
            (Ending::Result(a), Ending::Result(b)) => json::is_same(a.get(), b.get()),
            // Engines have their own words for a trap.
            (Ending::Error(a), Ending::Error(b)) if a.code == b.code => {
                a.message == b.message || a.code == Code::Trap || is_imposed(&ending)
            }
            (Ending::Error(_), _) => false,
            // It was refused before it started.
            (_, Ending::Error(_)) if self.journal.steps.is_empty() => true,
            (_, recorded) => is_imposed(recorded),
        };
        if !is_same {
            let [did, expected] = [&ending, &recorded.ending].map(describe_ending);
            return Err(self.diverged(guest, "at its end", &did, &expected));
        }
        let (printed, expected) = (without_notes(&run.stdout().text), without_notes(&recorded.stdout));
        // The step in which a run was cancelled is not in its journal, though what it printed is.
        let is_cut_off = ran_out || matches!(&recorded.ending, Ending::Error(it) if it.code == Code::Cancelled);
        let has_same_start =
            (ran_out && printed.starts_with(expected)) || (is_cut_off && expected.starts_with(printed));
        if printed != expected && !has_same_start {
            let same = printed.lines().zip(expected.lines()).take_while(|(a, b)| a == b).count();
            let line = |text: &str| abridge(&format!("{:?}", text.lines().nth(same).unwrap_or_default()), SHOWN_CHARS);
            let place = format!("at line {} of its output", same + 1);
            return Err(self.diverged(guest, &place, &line(printed), &line(expected)));
        }
        Ok(self.journal.run_result.clone())
    }
}
