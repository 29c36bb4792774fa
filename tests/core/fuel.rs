//! Long code with no loop in it runs out of fuel too.

use crate::guests::guest;
use crate::world::World;
use serde_json::json;

#[test]
fn straight_code_pays_and_is_stopped() {
    let world = World::new(json!({ "limits": { "timeoutMs": 5 } }));
    let long = "(drop (i32.const 0))".repeat(2_000);
    let deeper = "(i32.sub (local.get 0) (i32.const 1))";
    for (name, definitions) in [
        ("before a call", format!("(func $f (param i32) {long} (call $f {deeper}))")),
        (
            "before an indirect call",
            format!(
                "(table funcref (elem $f)) (func $f (param i32) {long} (call_indirect (param i32) {deeper} (i32.const 0)))"
            ),
        ),
        ("after a call", format!("(func $f (param i32) (if (local.get 0) (then (call $f {deeper}))) {long})")),
        (
            "before a tail call",
            format!(
                "(func $end) (func $f (param i32) (if (local.get 0) (then (call $f {deeper}))) {long} (return_call $end))"
            ),
        ),
        ("in a leaf", format!("(func $leaf {long}) (func $f (param i32) {})", "(call $leaf)".repeat(500))),
    ] {
        let outcome = world.run(&guest(&definitions, "(call $f (i32.const 500)) unreachable"));
        assert_eq!(outcome["errorDetails"]["error"], "timeout", "{name}: {outcome}");
    }
}
