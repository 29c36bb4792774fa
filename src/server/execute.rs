//! Runs a program for a caller, who may itself be a run.

use super::{Server, Transport};
use crate::error::{Code, Failure};
use crate::limits::NESTING_DEPTH;
use crate::policy::{MCP_MESSAGE, Rights};
use crate::ports::{Task, unless};
use crate::program::{Loaded, Program};
use crate::run::{Budget, Call, Driver, Report, Run, Start};
use futures_util::future::{FutureExt, OptionFuture, select};
use futures_util::lock::Mutex;
use serde_json::value::RawValue;
use std::rc::Rc;

/// On whose behalf something runs.
#[derive(Clone, Default)]
pub struct Caller {
    pub rights: Rights,
    outer: Option<Rc<OuterRun>>,
}

/// A run, as the runs that it starts through `belljar.mcp.message` see it.
struct OuterRun {
    budget: Rc<Budget>,
    depth: u32,
    /// Its runs go one at a time, so that nesting can't multiply the memory in use.
    turn: Mutex<()>,
}

impl Caller {
    pub fn with_rights(rights: Rights) -> Self {
        Self { rights, outer: None }
    }

    /// A nested caller's calls count against its outer run.
    pub(super) fn take_call(&self) -> Result<(), Failure> {
        self.outer.as_ref().map_or(Ok(()), |outer| outer.budget.take_call())
    }

    pub fn is_nested(&self) -> bool {
        self.outer.is_some()
    }
}

impl Server {
    /// A program that fails gives a report like any other.
    pub async fn execute(&self, program: &Program, caller: &Caller, cancellation: Task<'_, ()>) -> Report {
        let cancellation = Box::pin(select(cancellation, self.closed()).map(drop));
        self.try_execute(program, caller, cancellation).await.unwrap_or_else(Report::from)
    }

    async fn try_execute(
        &self,
        program: &Program,
        caller: &Caller,
        mut cancellation: Task<'_, ()>,
    ) -> Result<Report, Failure> {
        let (limits, clock) = (self.jar.limits, &*self.jar.ports.clock);
        let depth = caller.outer.as_ref().map_or(1, |outer| outer.depth + 1);
        if depth > NESTING_DEPTH {
            let message = format!("the nesting of runs exceeds the limit of {NESTING_DEPTH}");
            return Err(Failure::new(Code::LimitExceeded, message));
        }
        let rights = program.manifest.iter().try_fold(caller.rights.clone(), Rights::narrowed_by)?;
        let preparation = async {
            let turn = OptionFuture::from(caller.outer.as_ref().map(|outer| outer.turn.lock()));
            (turn.await, self.jar.loader.load(program).await, self.jar.gate_for(&program.code).await)
        };
        let (_turn, loaded, gate) = unless(&mut cancellation, preparation).await.ok_or_else(Failure::cancelled)?;

        let Loaded { guest, source } = loaded?;
        let budget = match &caller.outer {
            Some(outer) => outer.budget.clone(),
            None => Rc::new(Budget::new(limits, clock.steady_ms())),
        };
        let input = program.input.as_deref().unwrap_or(RawValue::NULL);
        let tools = source.as_ref().map(|source| gate.catalog_for(source, &rights));
        let start = Start { input, seed: clock.random(), script: source.as_deref().zip(tools.as_deref()) };
        let run = Run::new(limits, gate, rights.clone(), budget.clone(), start)?;
        let as_caller =
            Caller { rights, outer: Some(Rc::new(OuterRun { budget: budget.clone(), depth, turn: Mutex::new(()) })) };
        let dispatch = |call| self.dispatch(call, &as_caller);
        Ok(Driver { guest, limits, budget: &budget, memory: &self.jar.memory, clock, dispatch: &dispatch }
            .drive(run, cancellation)
            .await)
    }

    fn dispatch<'a>(&'a self, call: Call, caller: &'a Caller) -> Task<'a, Result<String, Failure>> {
        if &*call.route.name != MCP_MESSAGE {
            return self.jar.call(call);
        }
        Box::pin(async move {
            let reply = self.message(call.arguments.get(), caller, &Transport::default()).await;
            Ok(reply.map_or_else(|| "null".to_owned(), |reply| reply.text))
        })
    }
}
