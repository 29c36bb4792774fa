//! The sandbox in a real browser: its own engine, and real Workers.
#![cfg(target_arch = "wasm32")]

mod guests;

use belljar::api::Core;
use belljar_base::Limits;
use belljar_sandbox::module::admit;
use belljar_sandbox::{Edition, Machine, Pages, Sandbox, Step};
use belljar_web::machine::WebMachine;
use belljar_web::recycle::Factory;
use futures_util::FutureExt;
use guests::{cases, finish, guest, print, program, query, script};
use js_sys::{Uint8Array, WebAssembly};
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_browser);

#[wasm_bindgen(module = "/tests/browser.js")]
extern "C" {
    #[derive(Clone)]
    type TestHost;
    #[wasm_bindgen(js_name = testHost)]
    fn test_host(module: JsValue) -> TestHost;
    #[wasm_bindgen(method, getter)]
    fn calls(this: &TestHost) -> u32;
    #[wasm_bindgen(method, getter)]
    fn terminated(this: &TestHost) -> u32;
    /// Lets every tool call answer.
    #[wasm_bindgen(method)]
    fn release(this: &TestHost);
    #[wasm_bindgen(method, js_name = deafenWorkers)]
    fn deafen_workers(this: &TestHost);
    #[wasm_bindgen(js_name = nextTurn)]
    async fn next_turn();
}

fn start(isolation: &str, limits: Value) -> (Core, TestHost) {
    let host = test_host(wasm_bindgen::module());
    let options = json!({ "isolation": isolation, "limits": limits, "tools": { "write": {} }, "allow": ["write"] });
    (Core::new(&options.to_string(), host.clone().unchecked_into()).map_err(JsValue::from).expect("valid"), host)
}

/// Starts at once.
fn run(core: &Core, wat: &str) -> impl Future<Output = Value> + Unpin + use<> {
    JsFuture::from(core.execute(program(wat).to_string().into(), None, js_sys::Object::new().unchecked_into())).map(
        |text| serde_json::from_str(&text.ok().and_then(|text| text.as_string()).expect("an outcome")).expect("JSON"),
    )
}

async fn start_waiting_run(core: &Core, host: &TestHost) -> impl Future<Output = Value> + use<> {
    let waiting = run(core, &script(&[&[print("a"), query(1, "write", "{}")], &[finish("2")]]));
    while host.calls() == 0 {
        next_turn().await;
    }
    waiting
}

#[wasm_bindgen_test]
async fn every_sandbox_case_inline_and_in_workers() {
    for isolation in ["inline", "worker"] {
        let (core, _) = start(isolation, cases::limits());
        for case in cases::all() {
            case.check(&run(&core, &case.wat).await);
        }
    }
}

#[wasm_bindgen_test]
async fn a_runaway_holds_up_neither_the_page_nor_a_run_in_its_worker() {
    let (core, host) = start("worker", json!({ "timeoutMs": 600_000, "runTimeoutMs": 600_000 }));
    let waiting = start_waiting_run(&core, &host).await;
    // There is one Worker so far, and it is idle, so the runaway joins the waiting run there.
    let mut runaway = run(&core, &guest("", "(loop (br 0))"));
    for _ in 0..40 {
        next_turn().await;
    }
    host.release();
    assert_eq!(waiting.await, json!({ "stdout": "a", "result": 2 }));
    assert_eq!(host.calls(), 1);
    assert_eq!((&mut runaway).now_or_never(), None);

    let _ = core.close();
    assert_eq!(runaway.await["errorDetails"]["error"], "cancelled");
    while host.terminated() == 0 {
        next_turn().await;
    }
}

#[wasm_bindgen_test]
async fn a_worker_that_does_not_answer_is_terminated_and_its_other_runs_go_on() {
    let (core, host) = start("worker", json!({ "timeoutMs": 100 }));
    let waiting = start_waiting_run(&core, &host).await;
    host.deafen_workers();
    assert_eq!(run(&core, &guest("", "")).await["errorDetails"]["error"], "timeout");
    assert!(host.terminated() > 0);
    host.release();
    assert_eq!(waiting.await, json!({ "stdout": "a", "result": 2 }));
    assert_eq!(host.calls(), 1);
}

/// Grows by a page for each byte of the event, soils all of its memory but the first page, and tells what it saw.
const GROW_AND_SOIL: &str = "
    (local.set $i (memory.grow (local.get $length)))
    (memory.fill (i32.const 65536) (i32.const 170) (i32.shl (i32.sub (memory.size) (i32.const 1)) (i32.const 16)))
    (call $finish (i32.add (i32.mul (i32.add (local.get $i) (i32.const 1)) (i32.const 1000)) (memory.size)))";

fn growing_factory() -> std::rc::Rc<Factory> {
    let module = wat::parse_str(guest("", GROW_AND_SOIL)).expect("it is valid");
    let admitted = admit(&module, &Limits::default()).expect("it is admitted");
    let module = WebAssembly::Module::new(&Uint8Array::from(&admitted.bytes[..])).expect("it compiles");
    Factory::new(module, Some(Edition::Small)).keeping_grown()
}

#[wasm_bindgen_test]
fn a_grown_instance_that_is_used_again_acts_as_a_new_one_and_holds_nothing_of_the_last_run() {
    let (factory, pages) = (growing_factory(), Pages { initial: 1, maximum: 40 });
    let (mut random, mut reused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..60 {
        let [used, new] = [factory.make(pages), WebMachine::new(&factory.module, pages)].map(|it| it.expect("it fits"));
        let mut expected = new.bytes().to_vec();
        expected.resize(used.held_bytes() as usize, 0);
        assert!(used.bytes().to_vec() == expected, "its memory is not that of a new one");
        reused += u32::from(used.held_bytes() > used.memory_bytes());

        let mut sandboxes = [used, new].map(Sandbox::new);
        for _ in 0..random.usize(1..5) {
            let event = vec![0; random.usize(..20)];
            let [again, first] = sandboxes.each_mut().map(|sandbox| {
                let Step { outbox, fuel, pages, stop, .. } = sandbox.step(&event, 1e9);
                (outbox, fuel, pages, stop)
            });
            assert_eq!((&again, &first.3), (&first, &None));
        }
    }
    assert!(reused > 40, "only {reused} runs got a grown instance");
}

#[wasm_bindgen_test]
fn only_one_grown_instance_is_kept_and_only_while_it_is_of_use() {
    let (factory, pages) = (growing_factory(), Pages { initial: 1, maximum: 400 });
    let start = |growth| {
        let mut sandbox = Sandbox::new(factory.make(pages).expect("it fits"));
        let was_grown = sandbox.machine().held_bytes() > sandbox.machine().memory_bytes();
        sandbox.step(&vec![0; growth], 1e9);
        (was_grown, sandbox)
    };
    drop([start(9), start(9)]);
    assert_eq!([start(9), start(9)].map(|run| run.0), [true, false]);
    assert_eq!((0..20).filter(|_| start(0).0).count(), 16);
    start(300);
    assert!(!start(0).0);
}
