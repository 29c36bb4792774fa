//! A run as a state machine. It opens no socket, reads no clock and knows no engine.

use super::budget::Budget;
use super::calls::{Call, CallStatus, Calls};
use super::outcome::{Outcome, Report, Usage, round_ms};
use super::stdout::Stdout;
use crate::abi::{self, Complaint, Event, GuestFrame, HostFrame, Style};
use crate::error::{Code, Failure};
use crate::limits::{Limit, Limits, TOOL_NAME_BYTES};
use crate::policy::{Gate, Rights};
use crate::sandbox::{Step, Stop};
use serde_json::value::RawValue;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

/// What the driver must do for the run.
pub enum Action {
    Send(Call),
    Cancel(u32),
    /// Call [`Run::handle_alarm`] after so many milliseconds, in place of any earlier alarm; or at no time.
    SetAlarm(Option<f64>),
}

/// What the guest is told first.
pub struct Start<'a> {
    pub input: &'a RawValue,
    pub seed: [u8; 32],
    /// For a guest that is an interpreter: the program's text, and the catalog as JSON.
    pub script: Option<(&'a str, &'a str)>,
}

/// Hand each [`poll_event`](Run::poll_event) to the guest and its step to [`handle_step`](Run::handle_step); carry
/// out each [`poll_action`](Run::poll_action) and report to [`handle_reply`](Run::handle_reply); stop at
/// [`is_over`](Run::is_over).
pub struct Run {
    limits: Limits,
    gate: Rc<Gate>,
    rights: Rights,
    budget: Rc<Budget>,
    /// What the guest has yet to be told.
    event: Event,
    stdout: Stdout,
    calls: Calls,
    cancellations: VecDeque<u32>,
    /// When the guest wants to be woken, and whether the driver has yet to hear of that.
    alarm_ms: Option<f64>,
    has_alarm_changed: bool,
    /// The failed calls, for a guest that ends with the error of one.
    failures: HashMap<u32, Failure>,
    /// Set once the guest is done. Calls that write may still be out after a result.
    ending: Option<Result<Box<RawValue>, Failure>>,
    fuel: f64,
    pages: u32,
}

impl Run {
    /// # Errors
    /// If the input is too large or too deep.
    pub fn new(
        limits: Limits,
        gate: Rc<Gate>,
        rights: Rights,
        budget: Rc<Budget>,
        Start { input, seed, script }: Start,
    ) -> Result<Self, Failure> {
        limits.check_json(Limit::RequestBytes, "the input", input.get())?;
        let mut event = Event::default();
        let settings = [&limits.print_bytes().to_le_bytes()[..], &limits.json_depth.to_le_bytes(), &seed].concat();
        event.push(HostFrame::Settings, 0, &settings);
        if let Some((source, tools)) = script {
            event.push(HostFrame::Source, 0, source.as_bytes());
            event.push(HostFrame::Tools, 0, tools.as_bytes());
        }
        event.push(HostFrame::Start, 0, input.get().as_bytes());
        Ok(Self {
            limits,
            gate,
            rights,
            budget,
            event,
            stdout: Stdout::default(),
            calls: Calls::default(),
            cancellations: VecDeque::new(),
            alarm_ms: None,
            has_alarm_changed: false,
            failures: HashMap::new(),
            ending: None,
            fuel: 0.0,
            pages: 0,
        })
    }

    /// The size of the event that is waiting; 0 if there is none.
    pub fn event_bytes(&self) -> usize {
        if self.ending.is_some() { 0 } else { self.event.len() }
    }

    pub fn poll_event(&mut self, epoch_ms: f64) -> Option<Vec<u8>> {
        (self.event_bytes() > 0).then(|| std::mem::take(&mut self.event).stamp(epoch_ms))
    }

    pub fn poll_action(&mut self, now_ms: f64) -> Option<Action> {
        if matches!(self.ending, Some(Err(_))) {
            return None;
        }
        if std::mem::take(&mut self.has_alarm_changed) {
            return Some(Action::SetAlarm(self.alarm_ms));
        }
        let cancellation = self.cancellations.pop_front().map(Action::Cancel);
        cancellation.or_else(|| self.calls.send_next(self.limits.concurrent_calls, now_ms).map(Action::Send))
    }

    pub fn is_over(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.is_err() || self.calls.is_idle())
    }

    /// Ends the run now, whatever is out. No further call leaves.
    pub fn abort(&mut self, failure: Failure) {
        self.ending = Some(Err(failure));
    }

    pub fn handle_step(&mut self, step: Step, now_ms: f64) {
        self.fuel += step.fuel;
        self.pages = self.pages.max(step.pages);
        let said = self.read_outbox(&step.outbox);
        self.ending = match (said, step.stop) {
            // A guest's complaint about memory is vaguer than what the host saw.
            (Some(Err(_)), Some(Stop::Memory)) => Some(Err(Stop::Memory.into_failure(&self.limits))),
            (Some(Err(failure)), _) => Some(Err(failure)),
            (_, Some(Stop::Fuel)) if self.budget.is_spent() => Some(Err(self.budget.timeout())),
            (_, Some(Stop::Clock)) if self.budget.remaining_ms(now_ms) < 1.0 => Some(Err(self.budget.timeout())),
            (_, Some(stop)) => Some(Err(stop.into_failure(&self.limits))),
            (None, None) if self.calls.is_idle() && self.event.is_empty() && self.alarm_ms.is_none() => {
                Some(Ok(Box::default()))
            }
            (said, None) => said,
        };
        if matches!(self.ending, Some(Ok(_))) {
            self.calls.open_reads().into_iter().rev().for_each(|id| self.cancel(id, now_ms));
        }
    }

    fn cancel(&mut self, id: u32, now_ms: f64) {
        self.calls.close(id, now_ms);
        self.cancellations.push_back(id);
    }

    /// How the guest says that the run ends, if it does.
    fn read_outbox(&mut self, outbox: &[u8]) -> Option<Result<Box<RawValue>, Failure>> {
        abi::frames(outbox).find_map(|frame| frame.and_then(|frame| self.handle_frame(frame)).transpose())
    }

    fn handle_frame(&mut self, frame: GuestFrame) -> Result<Option<Box<RawValue>>, Failure> {
        match frame {
            GuestFrame::Print(text) => self.stdout.append(text, self.limits.stdout_chars),
            GuestFrame::Call { id, style, name, arguments } => self.request(id, style, name, arguments)?,
            GuestFrame::Finish(result) => {
                self.limits.check_json(Limit::ReplyBytes, "the result", result.get())?;
                return Ok(Some(result.to_owned()));
            }
            GuestFrame::Sleep(ms) => (self.alarm_ms, self.has_alarm_changed) = (ms, true),
            GuestFrame::Fail { call, complaint } => return Err(self.believe(call, complaint)),
        }
        Ok(None)
    }

    fn request(&mut self, id: u32, style: Style, name: &str, arguments: &RawValue) -> Result<(), Failure> {
        if id == 0 || self.calls.is_open(id) {
            return Err(abi::broken(format_args!("a call has the id {id}, which is not free")));
        }
        if name.len() > TOOL_NAME_BYTES {
            let message = format!("a tool's name ({} bytes) exceeds the limit of {TOOL_NAME_BYTES}", name.len());
            return Err(Failure::new(Code::LimitExceeded, message));
        }
        self.budget.take_call()?;
        self.limits
            .check_json(Limit::RequestBytes, "a call's argument", arguments.get())
            .map_err(|it| it.of_tool(name))?;
        // Otherwise a guest could park any amount of data in the host's queue.
        if self.calls.open_bytes() > self.limits.memory_bytes() {
            return Err(self.limits.exceeded(Limit::MemoryPages, "the size of the unanswered calls"));
        }
        match self.gate.pass_call(name, arguments, &self.rights) {
            Ok(route) => self.calls.enqueue(Call { id, route, style, arguments: arguments.to_owned() }),
            Err(failure) => {
                self.calls.refuse(&failure, arguments);
                self.fail_call(id, failure);
            }
        }
        Ok(())
    }

    /// A guest chooses its words, but can't pass its failure off as the host's or the policy's.
    fn believe(&mut self, call: u32, complaint: Complaint) -> Failure {
        let failure = self.failures.remove(&call).unwrap_or_else(|| match complaint.code {
            Some(Code::OutOfMemory) => Stop::Memory.into_failure(&self.limits),
            Some(code @ (Code::CompileError | Code::Stalled | Code::LimitExceeded | Code::Trap)) => {
                Failure::new(code, complaint.message)
            }
            _ => Failure::new(Code::Exception, complaint.message),
        });
        failure.at(complaint.line, complaint.column)
    }

    pub fn handle_alarm(&mut self) {
        self.alarm_ms = None;
        self.event.push(HostFrame::Wake, 0, &[]);
    }

    /// `reply` must be valid JSON.
    pub fn handle_reply(&mut self, id: u32, reply: Result<String, Failure>, now_ms: f64) {
        let Some(record) = self.calls.close(id, now_ms) else { return };
        // The call itself went well even if its reply is more than the program may have.
        record.status = match &reply {
            Ok(_) => CallStatus::Ok,
            Err(failure) if failure.has_unknown_effect => CallStatus::Unknown,
            Err(_) => CallStatus::Failed,
        };
        record.reply_bytes = reply.as_ref().map_or(0, String::len);
        let name = record.name.clone();
        if self.ending.is_some() {
            return;
        }
        match reply.and_then(|json| self.limits.check_json(Limit::ReplyBytes, "the reply", &json).map(|()| json)) {
            Ok(json) => self.event.push(HostFrame::Reply, id, json.as_bytes()),
            Err(failure) => self.fail_call(id, failure.of_tool(&name)),
        }
    }

    fn fail_call(&mut self, id: u32, failure: Failure) {
        let fits = |data: &RawValue| self.limits.check_json(Limit::ReplyBytes, "", data.get()).is_ok();
        let failure = if failure.data.as_deref().is_none_or(fits) { failure } else { failure.with_data(None) };
        self.event.push_failure(id, &failure);
        self.failures.insert(id, failure.with_data(None));
    }

    pub fn into_report(self, elapsed_ms: f64) -> Report {
        Report {
            outcome: Outcome {
                stdout: self.stdout.text,
                stdout_truncated: self.stdout.truncated,
                result_truncated: false,
                ending: self.ending.unwrap_or_else(|| Err(Failure::cancelled())),
            },
            usage: Usage { ms: round_ms(elapsed_ms), fuel: self.fuel as u64, memory_pages: self.pages },
            calls: self.calls.records,
        }
    }
}
