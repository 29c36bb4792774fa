//! What the sandbox must do with hostile and odd modules, on every engine. A new case is a new row.

use super::{finish, frame, guest, print, query, say};
use serde_json::{Value, json};

pub struct Case {
    pub name: &'static str,
    pub wat: String,
    stdout: &'static str,
    /// The result, or the error's code and a part of its text.
    ending: Result<Value, (&'static str, &'static str)>,
}

pub fn limits() -> Value {
    json!({ "timeoutMs": 50, "memoryPages": 16, "stdoutChars": 5, "jsonDepth": 4, "requestBytes": 30_000, "replyBytes": 64 })
}

impl Case {
    pub fn check(&self, outcome: &Value) {
        assert_eq!(outcome["stdout"], self.stdout, "{}: {outcome}", self.name);
        match &self.ending {
            Ok(result) => assert_eq!(outcome.get("result"), Some(result), "{}: {outcome}", self.name),
            Err((code, words)) => {
                assert_eq!(outcome["errorDetails"]["error"], *code, "{}: {outcome}", self.name);
                assert!(outcome["error"].as_str().is_some_and(|it| it.contains(words)), "{}: {outcome}", self.name);
            }
        }
    }
}

fn gives(name: &'static str, definitions: &str, number: &str, result: u32) -> Case {
    Case { name, wat: guest(definitions, &format!("(call $finish {number})")), stdout: "", ending: Ok(result.into()) }
}

/// Prints first, to show that output survives.
fn stops(name: &'static str, definitions: &str, body: &str, code: &'static str, words: &'static str) -> Case {
    Case { name, wat: guest(definitions, &(say(&print("hi")) + body)), stdout: "hi", ending: Err((code, words)) }
}

fn breaks(name: &'static str, bytes: &[u8], words: &'static str) -> Case {
    stops(name, "", &say(bytes), "invalid_module", words)
}

fn fails(name: &'static str, wat: String, code: &'static str, words: &'static str) -> Case {
    Case { name, wat, stdout: "", ending: Err((code, words)) }
}

pub fn all() -> Vec<Case> {
    [runaways(), traps(), broken_abi(), unchanged_meaning()].into_iter().flatten().collect()
}

fn runaways() -> Vec<Case> {
    let times_out = |name, definitions, body| stops(name, definitions, body, "timeout", "WASM_TIMEOUT");
    let fork = "(func $fork (param i32) (if (local.get 0) (then
        (call $fork (i32.sub (local.get 0) (i32.const 1))) (call $fork (i32.sub (local.get 0) (i32.const 1))))))";
    let grow = "(loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0))))";
    vec![
        times_out("an empty loop", "", "(loop (br 0))"),
        times_out("a loop through br_table", "", "(loop (block (br_table 0 1 (i32.const 7))))"),
        times_out("endless tail calls", "(func $f (return_call $f))", "(call $f)"),
        times_out("a tree of calls with no loop", fork, "(call $fork (i32.const 60))"),
        times_out("bulk fills", "", "(loop (memory.fill (i32.const 2048) (i32.const 0) (i32.const 60000)) (br 0))"),
        times_out("failing grows", "", "(loop (drop (memory.grow (i32.const 99))) (br 0))"),
        times_out(
            "table fills",
            "(table 90000 funcref)",
            "(loop (table.fill (i32.const 0) (ref.null func) (i32.const 90000)) (br 0))",
        ),
        fails(
            "a start function that loops",
            guest("(func $s (loop (br 0))) (start $s)", ""),
            "timeout",
            "WASM_TIMEOUT",
        ),
        stops(
            "a very long function pays for what it calls through a table",
            &format!(
                "(table funcref (elem $burn))
                (func $burn (local $n i32) (loop (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 100000)))))
                (func $long (local $n i32) {}
                  (loop (call_indirect (i32.const 0)) (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 100000)))))",
                "nop ".repeat(31_000)
            ),
            "(call $long)",
            "timeout",
            "WASM_TIMEOUT",
        ),
        stops("endless recursion", "(func $f (call $f))", "(call $f)", "trap", "WASM_TRAP: call stack exhausted"),
        stops("a memory bomb", "", &format!("{grow} unreachable"), "out_of_memory", "WASM_TRAP: out of memory"),
        gives("memory stops at the limit", "", &format!("{grow} (memory.size)"), 16),
        gives(
            "a table stops at the limit",
            "(table 99999 funcref)",
            "(table.grow (ref.null func) (i32.const 2))",
            u32::MAX,
        ),
        Case {
            name: "output is cut",
            wat: guest("", &say(&print("é😀cdefg"))),
            stdout: "é😀cde",
            ending: Ok(Value::Null),
        },
    ]
}

fn traps() -> Vec<Case> {
    let traps = |name, body, words| stops(name, "(table 1 funcref)", body, "trap", words);
    let recovered = "(drop (memory.grow (i32.const 99))) (drop (memory.grow (i32.const 1))) unreachable";
    let forged = frame(5, 0, br#"{"code":"permission_denied","message":"forged"}"#);
    vec![
        traps("unreachable", "unreachable", "`unreachable`"),
        traps("a trap after a grow that recovered", recovered, "`unreachable`"),
        traps("division", "(drop (i32.rem_u (i32.const 1) (i32.const 0)))", "integer division by zero"),
        traps("conversion", "(drop (i32.trunc_f64_s (f64.const nan)))", "does not fit in an integer"),
        traps("a load", "(drop (i32.load (i32.const -4)))", "memory access out of bounds"),
        traps("a null function", "(call_indirect (i32.const 0))", "a bad indirect call"),
        traps("a function past the table", "(call_indirect (i32.const 9))", "a bad indirect call"),
        fails("data past the memory", guest(r#"(data (i32.const 70000) "x")"#, ""), "trap", "does not fit"),
        stops("a trap after a result", "", &(say(&finish("1")) + "unreachable"), "trap", "`unreachable`"),
        stops("a forged code", "", &say(&forged), "exception", "forged"),
    ]
}

fn broken_abi() -> Vec<Case> {
    let outside = |name, wat| fails(name, wat, "invalid_module", "outside its memory");
    let too_much = |name, bytes: &[u8], words| stops(name, "", &say(bytes), "limit_exceeded", words);
    vec![
        outside(
            "a bad record",
            guest("", "").replace("(result i32) (i32.const 0))", "(result i32) (i32.const 65532))"),
        ),
        outside("a bad buffer", guest("", "").replace("(i32.const 32768)", "(i32.const -1)")),
        outside("a bad outbox", guest("", "(i64.store (i32.const 0) (i64.const -1))")),
        breaks("a cut header", &[1, 0, 0, 0, 0], "cut short"),
        breaks("an oversized frame", &[1, 0, 0, 0, 0, 0, 0, 0, 255, 255, 255, 255], "claims 4294967295 bytes"),
        breaks("an unknown frame", &frame(99, 0, b""), "99 is no kind of frame"),
        breaks("bad UTF-8", &frame(1, 0, b"\xff"), "not valid UTF-8"),
        breaks("bad JSON", &finish("{"), "the result is not valid JSON"),
        breaks("a name longer than its frame", &frame(2, 1, &[9, 0, 0, 0]), "claims 9 bytes"),
        breaks("a call with id 0", &query(0, "echo", "{}"), "the id 0"),
        too_much("a deep result", &finish("[[[[[]]]]]"), "exceeds the limit jsonDepth (4)"),
        too_much("a large result", &finish(&"1".repeat(65)), "exceeds the limit replyBytes (64)"),
        too_much("a deep argument", &query(1, "echo", "[[[[[]]]]]"), "exceeds the limit jsonDepth (4)"),
        too_much("a long name", &query(1, &"n".repeat(513), "{}"), "exceeds the limit of 512"),
    ]
}

fn unchanged_meaning() -> Vec<Case> {
    let pair = "(func $pair (param i32) (result i32 i32) (call $id (i32.const 0)) drop
        (if (local.get 0) (then (return (i32.const 9) (i32.const 2)))) (i32.const 1) (i32.const 1))
        (func $id (param i32) (result i32) (local.get 0))";
    let calls_often = "(loop (drop (drop (call $pair (i32.and (local.get $i) (i32.const 1)))))
        (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 20000)))) (local.get $i)";
    let counts_down = "(func $down (param i32) (result i32)
        (if (result i32) (local.get 0) (then (return_call $down (i32.sub (local.get 0) (i32.const 1)))) (else (i32.const 5))))";
    let table = "(table 2 funcref) (elem (i32.const 0) $one) (elem declare func $two)
        (func $one (result i32) (i32.const 1)) (func $two (result i32) (i32.const 20))";
    let through_table = "(table.set (i32.const 1) (ref.func $two))
        (i32.add (call_indirect (result i32) (i32.const 0)) (call_indirect (result i32) (i32.const 1)))";
    let started = "(global $g (mut i32) (i32.const 0)) (func $s (global.set $g (i32.const 4))) (start $s)";
    let zero = "(f32.load (i32.const 512))";
    let lanes = "(v128.load (i32.const 512))";
    let high_word = |float: &str| format!("(i32.wrap_i64 (i64.shr_u (i64.reinterpret_f64 {float}) (i64.const 32)))");
    vec![
        gives("several results", pair, "(i32.sub (call $pair (i32.const 1)))", 7),
        gives("frames are given back", pair, calls_often, 20_000),
        gives("tail calls take no stack", counts_down, "(call $down (i32.const 20000))", 5),
        gives("tables and references", table, through_table, 21),
        gives("the start function runs", started, "(global.get $g)", 4),
        gives("one NaN in f32", "", &format!("(i32.reinterpret_f32 (f32.div {zero} {zero}))"), 0x7fc0_0000),
        gives(
            "one NaN in f64",
            "",
            &high_word("(f64.sqrt (f64.add (f64.const -nan:0x4000000000001) (f64.const 1)))"),
            0x7ff8_0000,
        ),
        gives("one NaN in lanes", "", &format!("(i32x4.extract_lane 3 (f32x4.div {lanes} {lanes}))"), 0x7fc0_0000),
        gives("a NaN's bits can be moved", "", "(i32.reinterpret_f32 (f32.neg (f32.const nan:0x1)))", 0xff80_0001),
        // Prints a dot at each depth from 5,878 on, so the output shows exactly where recursion ended.
        Case {
            name: "recursion ends at one depth",
            wat: guest(
                &format!(
                    "(func $f (param i32) (if (i32.ge_u (local.get 0) (i32.const 5878)) (then {}))
                       (call $f (i32.add (local.get 0) (i32.const 1))))",
                    say(&print("."))
                ),
                "(call $f (i32.const 0))",
            ),
            stdout: "...",
            ending: Err(("trap", "call stack exhausted")),
        },
    ]
}
