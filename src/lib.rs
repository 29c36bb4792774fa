//! belljar runs a model's program as a wasm module with no imports and hard limits, and serves that over MCP.
//!
//! Only `web` knows JavaScript. The rest reaches the world through the traits in [`ports`], and also compiles
//! natively. `docs/architecture.md` is the map.

pub mod abi;
#[cfg(any(feature = "agent", not(target_arch = "wasm32")))]
pub mod agent;
pub mod catalog;
pub mod config;
pub mod error;
pub mod history;
pub mod jar;
pub mod json;
pub mod limits;
pub mod module;
pub mod options;
pub mod policy;
pub mod ports;
pub mod program;
pub mod run;
pub mod sandbox;
pub mod server;
pub mod store;
mod text;
pub mod upstream;
#[cfg(target_arch = "wasm32")]
pub mod web;
pub mod wire;
pub mod workspace;
