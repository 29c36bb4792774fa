//! One run: a state machine without I/O, the journal that can rebuild it, and the driver that steps it.

mod budget;
mod calls;
mod driver;
mod journal;
mod live;
mod memory;
mod outcome;
mod outstanding;
mod replay;
mod shelf;
mod state;
mod stdout;
mod tape;
mod turnstile;

pub use budget::{Budget, Remainder};
pub use calls::{Call, CallRecord, CallStatus, Tally};
pub use driver::{Answer, Driver, Overseer};
pub use journal::{Journal, Origin};
pub use live::LiveGuest;
pub use memory::Ledger;
pub use outcome::{Account, Ending, Outcome, Pause, Question, Report, Usage};
pub use replay::Replayer;
pub use state::{Action, Mode, Run};
pub use tape::Entry;
