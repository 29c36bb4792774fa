//! One run: a state machine without I/O, the journal that can rebuild its guest, and the driver that steps it.

mod budget;
mod calls;
mod driver;
mod journal;
mod live;
mod memory;
mod outcome;
mod state;
mod stdout;

pub use budget::Budget;
pub use calls::{Call, CallRecord, CallStatus};
pub use driver::{Dispatch, Driver};
pub use memory::Ledger;
pub use outcome::{Outcome, Report, Usage};
pub use state::{Action, Run, Start};
