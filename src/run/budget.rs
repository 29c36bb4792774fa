//! What a run may spend in all. Nested runs share the budget of the outermost.

use crate::error::{Code, Failure};
use crate::limits::{Limit, Limits};
use crate::sandbox::Allowance;
use std::cell::Cell;

pub struct Budget {
    limits: Limits,
    /// On the steady clock.
    deadline_ms: f64,
    /// Fuel, counted in the milliseconds that it stands for, because nested runs may be on different engines.
    compute_ms: Cell<f64>,
    calls: Cell<u32>,
}

impl Budget {
    pub fn new(limits: Limits, now_ms: f64) -> Self {
        let run_ms = f64::from(limits.run_timeout_ms);
        Self { limits, deadline_ms: now_ms + run_ms, compute_ms: Cell::new(run_ms), calls: Cell::new(limits.calls) }
    }

    pub fn remaining_ms(&self, now_ms: f64) -> f64 {
        self.deadline_ms - now_ms
    }

    /// What the next event may spend.
    pub fn allowance(&self, fuel_per_ms: f64, now_ms: f64) -> Allowance {
        let ms = f64::from(self.limits.timeout_ms);
        Allowance { fuel: (ms.min(self.compute_ms.get()) * fuel_per_ms).floor(), ms: ms.min(self.remaining_ms(now_ms)) }
    }

    pub fn spend(&self, compute_ms: f64) {
        self.compute_ms.set((self.compute_ms.get() - compute_ms).max(0.0));
    }

    /// Whether the run's fuel is gone, give or take the rounding of an allowance.
    pub fn is_spent(&self) -> bool {
        self.compute_ms.get() < 0.001
    }

    /// # Errors
    /// If no call is left.
    pub fn take_call(&self) -> Result<(), Failure> {
        let left = self.calls.get().checked_sub(1);
        self.calls.set(left.ok_or_else(|| self.limits.exceeded(Limit::Calls, "the number of calls"))?);
        Ok(())
    }

    pub fn timeout(&self) -> Failure {
        let ms = self.limits.run_timeout_ms;
        Failure::new(Code::Timeout, format!("the run took longer than runTimeoutMs ({ms}) allows. Do less in one run."))
    }
}
