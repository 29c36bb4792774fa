//! Links what `belljar` exports under its `core` feature.
#![cfg(target_arch = "wasm32")]

use belljar as _;
