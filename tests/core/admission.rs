use crate::guests::{assemble, guest};
use belljar::limits::Limits;
use belljar::module::admit;

fn refusal(bytes: &[u8]) -> String {
    admit(bytes, &Limits::default()).err().expect("the module is refused").to_string()
}

#[test]
fn every_import_is_named() {
    let imports =
        r#"(import "env" "readFile" (func)) (import "wasi" "g" (global i32)) (import "x" "t" (table 1 funcref))"#;
    assert_eq!(refusal(&assemble(&guest(imports, ""))), "imports are not allowed: env.readFile, wasi.g, x.t");
}

#[test]
fn each_refused_feature_is_named() {
    let zero = "(v128.const i32x4 0 0 0 0)";
    for (wat, feature) in [
        ("(module (memory 1 1 shared))".to_owned(), "threads or shared memory"),
        (guest("", "(drop (i32.atomic.load (i32.const 0)))"), "threads or shared memory"),
        (guest("(memory 1)", ""), "several memories"),
        ("(module (memory i64 1))".to_owned(), "memory64"),
        (guest("(type (struct))", ""), "GC"),
        (guest("", &format!("(drop (i8x16.relaxed_swizzle {zero} {zero}))")), "relaxed SIMD"),
        (guest("(tag $t)", "(throw $t)"), "exceptions"),
        ("(module (memory i64 1) (memory 1))".to_owned(), "several memories, memory64"),
    ] {
        assert_eq!(refusal(&assemble(&wat)), format!("these wasm features are not allowed: {feature}"));
    }
}

#[test]
fn other_refusals_name_their_cause() {
    let whole = assemble(&guest("", ""));
    for (bytes, words) in [
        (b"hello".to_vec(), "not a wasm module"),
        (b"\0asm\x0d\0\x01\0".to_vec(), "components are not allowed"),
        (whole[..whole.len() / 2].to_vec(), "not a valid wasm module"),
        (assemble(&guest("", "(global.set 1 (i64.const 9))")), "not a valid wasm module"),
        (assemble("(module)"), "must export memory, belljar_v1_outbox() -> i32, belljar_v1_alloc(i32) -> i32"),
        (assemble(&guest("", "").replace("$at i32", "$at i64")), "must export belljar_v1_event(i32, i32)"),
        (assemble(&guest("(table 60000 funcref) (table 60000 funcref)", "")), "huge tables"),
        (assemble(&guest(r#"(func (export "belljar:prepare"))"#, "")), "reserved"),
        (assemble(&guest("", "").replace("\"memory\") 1", "\"memory\") 2000")), "exceeds the limit memoryPages (1024)"),
        (vec![0; (8 << 20) + 1], "exceeds the limit moduleBytes (8388608)"),
    ] {
        assert!(refusal(&bytes).contains(words), "{} lacks {words}", refusal(&bytes));
    }
}

#[test]
fn a_damaged_module_is_refused_or_rewritten_to_a_valid_one() {
    let mut random = fastrand::Rng::with_seed(2);
    let modules: Vec<_> = crate::guests::cases::all().iter().map(|case| assemble(&case.wat)).collect();
    let mut admitted = 0;
    for _ in 0..3000 {
        let mut bytes = modules[random.usize(..modules.len())].clone();
        let at = random.usize(8..bytes.len());
        bytes[at] = random.u8(..);
        if let Ok(module) = admit(&bytes, &Limits::default()) {
            wasmparser::validate(&module.bytes).expect("the rewritten module is valid");
            admitted += 1;
        }
    }
    assert!(admitted > 100, "only {admitted} modules reached the rewriter");
}
