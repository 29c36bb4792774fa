//! Runs the target that `BELLJAR_FUZZ_TARGET` names. `scripts/fuzz.mjs` builds and starts it.
#![no_main]

use belljar_fuzz_targets::{TARGETS, Target};
use std::sync::LazyLock;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("BELLJAR_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("BELLJAR_FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(
    init: TARGET.write_starting_points(".".as_ref()).expect("the folder can be written"),
    |input: &[u8]| {
        (TARGET.check)(input);
    }
);
