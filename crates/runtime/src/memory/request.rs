//! Room for a request while it arrives, waits and is answered, and for its response until that has been read.

use super::{Allocation, MemoryBudget, POLL_MS, Purpose, no_room};
use belljar_base::{Clock, Failure, Limits};
use std::fmt;
use std::rc::Rc;

/// A request up to this size waits for no run, so that pings, cancellations and approvals always get through.
const SMALL_BYTES: usize = 64 << 10;
/// Requests that arrive or wait may take an eighth of the budget, and no more than this.
const MOST_QUEUED_BYTES: u64 = 256 << 20;
/// What small requests may take beyond that.
const SMALL_QUEUED_BYTES: u64 = 16 << 20;
/// A payload is held as it came, as it was read, and as it is passed on.
const COPIES: u64 = 3;

pub struct Reservation(Allocation);

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reservation")
    }
}

impl MemoryBudget {
    /// For a request whose size is not known yet.
    pub fn reserve(self: &Rc<Self>, clock: &dyn Clock) -> Reservation {
        Reservation(self.add(false, self.abandoned_at(clock)))
    }

    fn abandoned_at(&self, clock: &dyn Clock) -> f64 {
        let Limits { body_timeout_ms, queue_timeout_ms, .. } = self.limits.get();
        clock.steady_ms() + f64::from(body_timeout_ms) + f64::from(queue_timeout_ms) + self.limits.get().request_ms()
    }

    /// For a request that the host holds whole.
    pub async fn admit(self: &Rc<Self>, bytes: usize, clock: &dyn Clock) -> Result<Option<Reservation>, Failure> {
        if bytes <= SMALL_BYTES {
            return Ok(None);
        }
        let reservation = self.reserve(clock);
        reservation.admit(bytes, clock).await.map(|()| Some(reservation))
    }

    /// Counts a result that exists already. Others wait until it has gone.
    pub fn hold_response(self: &Rc<Self>, bytes: usize, clock: &dyn Clock) -> Option<Reservation> {
        let reservation = (bytes > SMALL_BYTES).then(|| self.reserve(clock))?;
        reservation.0.set(Purpose::Response, bytes as u64);
        Some(reservation)
    }

    /// The same for a result that has yet to be put into its response.
    pub fn hold_result(self: &Rc<Self>, bytes: usize, clock: &dyn Clock) -> Option<Reservation> {
        (bytes > SMALL_BYTES).then(|| self.hold_response(COPIES as usize * bytes, clock))?
    }
}

impl Reservation {
    /// Counts the request as so many bytes among those that arrive or wait.
    pub fn queue(&self, bytes: usize, clock: &dyn Clock) -> Result<(), Failure> {
        let budget = &self.0.budget;
        self.0.keep_until(budget.abandoned_at(clock));
        let spare = if bytes <= SMALL_BYTES { SMALL_QUEUED_BYTES } else { 0 };
        let fits = || {
            let others = budget.total.get().less(self.0.usage()).of(&[Purpose::Queued]);
            others == 0 || others + bytes as u64 <= MOST_QUEUED_BYTES.min(budget.capacity() / 8) + spare
        };
        if !fits() {
            budget.forget_abandoned(clock.steady_ms());
        }
        fits().then(|| self.0.set(Purpose::Queued, bytes as u64)).ok_or_else(no_room)
    }

    /// Waits until there is room to answer a request of so many bytes.
    pub async fn admit(&self, bytes: usize, clock: &dyn Clock) -> Result<(), Failure> {
        let (budget, needed) = (&self.0.budget, COPIES * bytes as u64);
        let give_up_at = clock.steady_ms() + f64::from(budget.limits.get().queue_timeout_ms);
        self.0.set(Purpose::Queued, 0);
        if bytes <= SMALL_BYTES {
            return Ok(());
        }
        while !budget.fits(self.0.id, needed, budget.limits.get().memory_bytes()) && budget.total.get().admitted() > 0 {
            if clock.steady_ms() >= give_up_at {
                return Err(no_room());
            }
            self.queue(bytes, clock)?;
            clock.sleep(POLL_MS).await;
            budget.forget_abandoned(clock.steady_ms());
            self.0.set(Purpose::Queued, 0);
        }
        self.0.set(Purpose::Request, needed);
        Ok(())
    }
}
