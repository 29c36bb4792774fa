//! The audit and the span of a call that no run makes: to a workspace tool, for an upstream's prompt or resource, or one
//! that is refused before it has a run.

use super::audit::{Source, status_of};
use super::spans;
use super::{Hooks, writes};
use belljar_base::limits::TOOL_NAME_BYTES;
use belljar_base::text::head;
use belljar_base::{CallStatus, Failure, Payload, TraceContext};
use belljar_runtime::Caller;
use belljar_runtime::run::{CallDecision, CallRecord};

pub struct SingleCall<'a> {
    pub caller: &'a Caller,
    pub tool: &'a str,
    pub write_args: Option<Payload>,
}

impl SingleCall<'_> {
    fn record(&self, decision: CallDecision, status: CallStatus) -> CallRecord {
        let record = CallRecord::new(0, head(self.tool, TOOL_NAME_BYTES).into(), decision, status, 0);
        CallRecord { write_args: self.write_args.clone(), ..record }
    }
}

impl Hooks {
    /// Makes a call that the policy allows. `send` is given its place in a trace, and `is_success` judges its result.
    /// Fails, and does not use `send`, if the call is a write whose record can't be kept.
    pub async fn watch<T>(
        &self,
        call: SingleCall<'_>,
        send: impl AsyncFnOnce(Option<&TraceContext>) -> T,
        is_success: fn(&T) -> bool,
    ) -> Result<T, Failure> {
        let (source, mut record) =
            (Source::new(None, call.caller), call.record(CallDecision::Allowed, CallStatus::NotSent));
        let scope = self.scope(call.caller.trace.clone());
        let span = scope.call(Some(call.tool), false);
        let runtime = self.runtime.borrow().upgrade().ok_or_else(Failure::cancelled)?;
        let mut outbox_id = None;
        let sending = async {
            if let Some(audit) = self.audit.as_ref().filter(|_| call.write_args.is_some()) {
                let id = writes::id_of(&runtime, &source, &record);
                writes::before(audit, &runtime, &source, &record, id.clone()).await?;
                outbox_id = Some(id);
            }
            Ok(send(scope.inside(span.as_deref()).parent.as_deref()).await)
        };
        let result: Result<T, Failure> = sending.await;
        record.status = result.as_ref().map_or(CallStatus::NotSent, |result| status_of(is_success(result)));
        span.into_iter().for_each(|span| spans::end_call(span, &record));
        match (&self.audit, outbox_id) {
            (Some(audit), Some(id)) => writes::after(audit, &runtime, &source, &record, id).await,
            (Some(audit), None) => audit.after_call(&source, &record, None).await,
            (None, _) => {}
        }
        result.map_err(|failure| failure.of_tool(call.tool))
    }

    /// `via` takes the place of the policy as what refused it.
    pub async fn refused(&self, call: SingleCall<'_>, decision: CallDecision, via: Option<&str>) {
        let Some(audit) = &self.audit else { return };
        let status = if decision == CallDecision::Invalid { CallStatus::NotSent } else { CallStatus::Refused };
        audit.after_call(&Source::new(None, call.caller), &call.record(decision, status), via).await;
    }
}
