//! Small guests in the text format, for the tests that run natively and those that run in a browser.

pub mod cases;

use base64::Engine;
use serde_json::{Value, json};

pub fn frame(kind: u32, id: u32, payload: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &id.to_le_bytes(), &(payload.len() as u32).to_le_bytes(), payload].concat()
}

pub fn print(text: &str) -> Vec<u8> {
    frame(1, 0, text.as_bytes())
}

pub fn query(id: u32, name: &str, arguments: &str) -> Vec<u8> {
    frame(2, id, &[&(name.len() as u32).to_le_bytes()[..], name.as_bytes(), arguments.as_bytes()].concat())
}

pub fn finish(json: &str) -> Vec<u8> {
    frame(4, 0, json.as_bytes())
}

/// Instructions that append these bytes to the outbox.
pub fn say(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("(call $byte (i32.const {byte}))")).collect()
}

/// A module that runs `body` on every event. `$events` counts those before it, and `$finish` ends with a number.
pub fn guest(definitions: &str, body: &str) -> String {
    let header = say(&frame(4, 0, &[0; 10])[..12]);
    format!(
        r#"(module
          {definitions}
          (memory (export "memory") 1)
          (data (i32.const 0) "\00\04\00\00")
          (global $events (mut i32) (i32.const 0))
          (func $byte (param i32)
            (i32.store8 offset=1024 (i32.load (i32.const 4)) (local.get 0))
            (i32.store (i32.const 4) (i32.add (i32.load (i32.const 4)) (i32.const 1))))
          (func $finish (param $n i32) (local $unit i32)
            {header}
            (local.set $unit (i32.const 1000000000))
            (loop $digits
              (call $byte (select (i32.const 32)
                (i32.add (i32.const 48) (i32.rem_u (i32.div_u (local.get $n) (local.get $unit)) (i32.const 10)))
                (i32.and (i32.lt_u (local.get $n) (local.get $unit)) (i32.gt_u (local.get $unit) (i32.const 1)))))
              (br_if $digits (local.tee $unit (i32.div_u (local.get $unit) (i32.const 10))))))
          (func (export "belljar_v1_outbox") (result i32) (i32.const 0))
          (func (export "belljar_v1_alloc") (param i32) (result i32) (i32.const 32768))
          (func (export "belljar_v1_event") (param $at i32) (param $length i32) (local $i i32)
            {body}
            (global.set $events (i32.add (global.get $events) (i32.const 1)))))"#
    )
}

/// A guest that says the first of these on its first event, and so on.
pub fn script(events: &[&[Vec<u8>]]) -> String {
    let turn = |(index, frames): (usize, &&[Vec<u8>])| {
        format!("(if (i32.eq (global.get $events) (i32.const {index})) (then {}))", say(&frames.concat()))
    };
    guest("", &events.iter().enumerate().map(turn).collect::<String>())
}

pub fn assemble(wat: &str) -> Vec<u8> {
    wat::parse_str(wat).expect("the test's module is well formed")
}

/// The arguments of `code_execute` for a module.
pub fn program(wat: &str) -> Value {
    json!({ "language": "wasm", "code": base64::engine::general_purpose::STANDARD.encode(assemble(wat)) })
}
