//! A run that follows its journal, and goes live again where that ends in a pause.

use super::super::journal::Told;
use super::{Account, Budget, Call, Calls, Failure, HostFrame, Mode, Pause, Rc, Run};
use crate::error::Code;
use crate::json;
use crate::policy::Decision;

impl Run {
    /// Tells the guest what it was told before.
    ///
    /// # Errors
    /// The id of a call that is answered and that the guest has not made.
    pub fn recall(&mut self, told: &Told) -> Result<(), u32> {
        let (frame, id, payload) = match told {
            Told::Reply { id, value } => (HostFrame::Reply, *id, value.get()),
            Told::Failure { id, error } => (HostFrame::Failure, *id, error.get()),
            Told::Wake {} => {
                self.handle_alarm();
                return Ok(());
            }
            Told::Held {} => {
                self.event.push(HostFrame::Held, 0, &[]);
                return Ok(());
            }
        };
        self.recalled.remove(&id).ok_or(id)?;
        self.event.push(frame, id, payload.as_bytes());
        if let Told::Failure { .. } = told {
            self.failures.extend(serde_json::from_str(payload).ok().map(|failure| (id, failure)));
        }
        Ok(())
    }

    /// Holds the calls of `pause` again. What would be sent is the text that the person was shown.
    ///
    /// # Errors
    /// `interrupted`, unless the guest is waiting for exactly those; or the reason why one has no route here.
    pub fn go_live(
        &mut self,
        account: &Account,
        pause: &Pause,
        budget: Rc<Budget>,
        now_ms: f64,
    ) -> Result<(), Failure> {
        let differs = || {
            Failure::new(Code::Interrupted, "The run did not come back to the calls that were shown.")
                .because("diverged")
        };
        let mut held = Vec::new();
        for question in &pause.calls {
            let id = question.id.parse().map_err(|_| differs())?;
            let recalled = self.recalled.remove(&id).filter(|(_, args)| json::is_same(args.get(), question.args.get()));
            let (style, _) = recalled.ok_or_else(differs)?;
            let mut route = self.route(&question.name)?;
            if route.name != question.name {
                route.decision = Decision::Deny(format!("{} now names another tool", question.name));
            }
            held.push(Call { id, route, style, arguments: question.args.clone() });
        }
        // A guest that has given its result hears of no further reply.
        if self.failure().is_some() || (self.ending.is_none() && !self.recalled.is_empty()) {
            return Err(differs());
        }
        self.recalled.clear();
        self.calls = Calls::after(account.calls.clone());
        self.calls.hold_again(held).ok_or_else(differs)?;
        (self.mode, self.budget, self.started_at) = (Mode::Live, budget, now_ms - account.usage.ms);
        Ok(())
    }
}
