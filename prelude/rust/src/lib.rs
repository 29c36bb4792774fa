//! Write a belljar program in Rust: a wasm module that imports nothing and calls tools.
//!
//! ```
//! use belljar_guest::{Error, Run, Value, json};
//!
//! belljar_guest::program!(restock);
//!
//! async fn restock(run: Run) -> Result<Value, Error> {
//!     // A call is made when it is written, not when it is awaited, so these two go out together.
//!     let tea = run.query("stock", json!({ "sku": "tea" }));
//!     let milk = run.query("stock", json!({ "sku": "milk" }));
//!     run.print("asked for both");
//!     Ok(json!({ "tea": tea.await?, "milk": milk.await? }))
//! }
//! ```
//!
//! Build it as a `cdylib` for `wasm32-unknown-unknown`. Returning `Ok` finishes the run with that result.
//! Returning `Err`, or a panic, fails it. `docs/guest-abi.md` describes what passes underneath.

mod calls;
mod error;
mod event;
#[doc(hidden)]
pub mod exports;
mod outbox;
mod run;
mod task;
#[cfg(test)]
mod tests;

pub use calls::Call;
pub use error::{Error, Failure};
pub use run::Run;
pub use serde_json::{self, Value, json};

/// Makes an `async fn(Run) -> Result<impl Serialize, Error>` the module's program. Use it once.
#[macro_export]
macro_rules! program {
    ($main:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn belljar_v1_outbox() -> usize {
            $crate::exports::outbox()
        }

        #[unsafe(no_mangle)]
        extern "C" fn belljar_v1_alloc(length: usize) -> usize {
            $crate::exports::alloc(length)
        }

        // The event is where `belljar_v1_alloc` said, so its address and length are known already.
        #[unsafe(no_mangle)]
        extern "C" fn belljar_v1_event(_address: usize, _length: usize) {
            $crate::exports::event($main)
        }
    };
}
