//! Links what `belljar` exports under its `interpreter` feature.
#![cfg(target_arch = "wasm32")]

use belljar as _;
