//! Links what `belljar` exports under its `starter` feature.
#![cfg(target_arch = "wasm32")]

use belljar as _;
