//! Runs that wait for tools: their number, and the instances that they give up.

use crate::guests::{guest, program, query, say};
use crate::world::World;
use belljar_base::{Failure, Task};
use belljar_runtime::{Caller, Program};
use belljar_sandbox::{Admitted, Allowance, Engine, Facts, Guest, Instance, Pages, Replay, Step, Stop};
use belljar_wasmi::Interpreter;
use futures_util::future::join_all;
use serde_json::{Value, json};
use std::cell::Cell;
use std::rc::Rc;
use std::task::Poll;

#[derive(Default)]
struct Census {
    made: Cell<usize>,
    most_alive: Cell<usize>,
    steps: Cell<usize>,
    /// Whether a step waits behind those of other runs, as for a Worker.
    is_queued: Cell<bool>,
    /// Each instance holds a clone.
    alive: Rc<()>,
}

async fn make_way() {
    let mut has_waited = false;
    std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// Wraps an engine, a guest, or an instance with its token.
struct Counted<T>(T, Rc<Census>);

impl Engine for Counted<Interpreter> {
    fn load(&self, module: Admitted) -> Task<'_, Result<Rc<dyn Guest>, Failure>> {
        Box::pin(async { Ok(Rc::new(Counted(self.0.load(module).await?, self.1.clone())) as Rc<dyn Guest>) })
    }
}

impl Guest for Counted<Rc<dyn Guest>> {
    fn facts(&self) -> &Facts {
        self.0.facts()
    }

    fn fuel_per_ms(&self) -> f64 {
        self.0.fuel_per_ms()
    }

    fn instantiate(self: Rc<Self>, pages: Pages) -> Result<Box<dyn Instance>, Stop> {
        let census = &self.1;
        census.made.update(|count| count + 1);
        census.most_alive.update(|most| most.max(Rc::strong_count(&census.alive)));
        Ok(Box::new(Counted((self.0.clone().instantiate(pages)?, census.alive.clone()), census.clone())))
    }
}

impl Instance for Counted<(Box<dyn Instance>, Rc<()>)> {
    fn step<'a>(&'a mut self, event: &'a [u8], allowance: Allowance, replay: Replay) -> Task<'a, Option<Step>> {
        self.1.steps.update(|count| count + 1);
        Box::pin(async move {
            if self.1.is_queued.get() {
                make_way().await;
            }
            self.0.0.step(event, allowance, replay).await
        })
    }
}

fn counted_world(limits: Value) -> (World, Rc<Census>) {
    counted_world_with(json!({ "limits": limits }))
}

fn counted_world_with(options: Value) -> (World, Rc<Census>) {
    let census = Rc::new(Census::default());
    let engine = Rc::new(Counted(Interpreter::default(), census.clone()));
    (World::with_engine(options, engine).expect("valid"), census)
}

/// Starts `count` runs of one page at once. Each does `first`, makes `calls` calls in turn, and ends with their number.
fn run_together(world: &World, count: usize, first: &str, calls: usize) -> Vec<Value> {
    let call = say(&query(1, "write", r#"{"ms":1}"#));
    let body = format!(
        "(if (i32.eqz (global.get $events)) (then {first}))
         (if (i32.lt_u (global.get $events) (i32.const {calls})) (then {call}) (else (call $finish (global.get $events))))"
    );
    let (program, caller) = (Program::read(&program(&guest("", &body)).to_string()).expect("valid"), Caller::default());
    let runs = (0..count).map(|_| world.server.runtime.execute(&program, &caller, Box::pin(std::future::pending())));
    world.block_on(join_all(runs)).iter().map(|report| json!(report)).collect()
}

fn all_give(count: usize, result: usize) -> Vec<Value> {
    vec![json!({ "stdout": "", "result": result }); count]
}

#[test]
fn waiting_runs_give_up_their_instances_and_go_on_with_no_call_repeated() {
    let (world, census) = counted_world(json!({ "waitingMemoryPages": 3 }));
    assert_eq!(run_together(&world, 20, "", 2), all_give(20, 2));
    assert_eq!(world.log().len(), 40);
    assert_eq!(census.most_alive.get(), 4, "three that wait, and the one that steps");
    assert_eq!(Rc::strong_count(&census.alive), 1, "none is left");
}

#[test]
fn a_crowd_that_queues_for_its_steps_does_not_get_its_instances_all_at_once() {
    let (world, census) = counted_world(json!({ "waitingMemoryPages": 3 }));
    census.is_queued.set(true);
    assert_eq!(run_together(&world, 300, "", 1), all_give(300, 1));
    assert!(census.most_alive.get() < 60, "{} instances", census.most_alive.get());
}

#[test]
fn while_there_is_room_no_run_is_rebuilt() {
    let (world, census) = counted_world(json!({ "waitingMemoryPages": 20 }));
    assert_eq!(run_together(&world, 20, "", 2), all_give(20, 2));
    assert_eq!(census.made.get(), 20);
}

#[test]
fn pages_that_were_given_up_let_other_runs_start() {
    let limits = json!({ "waitingMemoryPages": 3, "memoryPages": 2, "totalMemoryPages": 5, "queueTimeoutMs": 0 });
    assert_eq!(run_together(&counted_world(limits).0, 20, "", 1), all_give(20, 1));
}

#[test]
fn small_instances_make_room_for_a_run_that_could_grow_to_its_maximum() {
    let (world, census) = counted_world(json!({ "memoryPages": 16, "totalMemoryPages": 24, "queueTimeoutMs": 0 }));
    assert_eq!(run_together(&world, 200, "", 2), all_give(200, 2));
    assert_eq!(world.log()[..200], ["write at 0"; 200]);
    assert_eq!(census.most_alive.get(), 9, "eight that wait, and the one that steps");
}

#[test]
fn a_document_takes_its_part_of_the_budget() {
    let most_alive = |description: String| {
        let spec =
            json!({ "openapi": "3.0.0", "info": { "description": description }, "paths": { "/a": { "get": {} } } });
        let (world, census) = counted_world_with(json!({
            "limits": { "memoryPages": 16, "totalMemoryPages": 24 },
            "openapi": { "api": { "spec": spec, "baseUrl": "https://api.test" } },
        }));
        assert_eq!(run_together(&world, 1, "", 1), all_give(1, 1));
        assert_eq!(run_together(&world, 20, "", 1), all_give(20, 1));
        census.most_alive.get()
    };
    assert_eq!([most_alive(String::new()), most_alive("x".repeat(3 << 16))], [9, 6]);
}

/// Runs a program of three pauses. `meanwhile` comes before each answer.
fn pause_thrice(limits: Value, meanwhile: impl Fn(&World)) -> Rc<Census> {
    let (world, census) = counted_world_with(json!({ "limits": limits, "tools": { "write": {} }, "ask": ["write"] }));
    world.simulation.tasks_outlive_requests.set(true);
    let mut outcome = run_together(&world, 1, "", 3).remove(0);
    for _ in 0..3 {
        meanwhile(&world);
        outcome = world.answer(&outcome, true);
    }
    assert_eq!((outcome, world.log().len()), (all_give(1, 3).remove(0), 3));
    assert_eq!(Rc::strong_count(&census.alive), 1, "none is left");
    census
}

#[test]
fn a_prompt_answer_repeats_none_of_the_programs_work() {
    let census = pause_thrice(json!({}), |world| world.simulation.pass(59_000.0));
    assert_eq!((census.made.get(), census.steps.get()), (1, 4));
}

#[test]
fn a_paused_run_soon_gives_up_its_instance_and_is_replayed() {
    assert_eq!(pause_thrice(json!({}), |world| world.simulation.pass(61_000.0)).made.get(), 4);
    assert_eq!(pause_thrice(json!({ "waitingMemoryPages": 0 }), |_| ()).made.get(), 4);
}

#[test]
fn a_paused_runs_instance_keeps_no_other_run_out() {
    let limits = json!({ "memoryPages": 2, "totalMemoryPages": 2, "concurrentRuns": 1, "queueTimeoutMs": 0 });
    let census = pause_thrice(limits, |world| assert_eq!(run_together(world, 1, "", 0), all_give(1, 0)));
    assert_eq!(census.most_alive.get(), 1);
}

#[test]
fn a_run_of_many_calls_is_not_rebuilt_for_each() {
    let (world, census) = counted_world(json!({ "waitingMemoryPages": 0 }));
    assert_eq!(run_together(&world, 4, "", 200), all_give(4, 200));
    assert!((4 * 201 + 1..4 * 201 * 4).contains(&census.steps.get()), "{} steps", census.steps.get());
}

#[test]
fn a_run_keeps_an_instance_that_is_dear_or_impossible_to_rebuild() {
    let long_loop = "(loop $more (memory.fill (i32.const 40000) (i32.const 0) (i32.const 25000))
        (local.set $i (i32.add (local.get $i) (i32.const 1)))
        (br_if $more (i32.lt_u (local.get $i) (i32.const 2500))))";
    for (journal_bytes, first) in [(10, ""), (10_000, long_loop)] {
        let (world, census) = counted_world(json!({ "waitingMemoryPages": 0, "journalBytes": journal_bytes }));
        assert_eq!(run_together(&world, 2, first, 1), all_give(2, 1));
        assert_eq!(census.made.get(), 2);
    }
}

#[test]
fn past_concurrent_runs_one_more_is_refused_without_a_wait() {
    let (world, census) = counted_world(json!({ "concurrentRuns": 3 }));
    let outcomes = run_together(&world, 4, "", 1);
    assert_eq!(outcomes[..3], all_give(3, 1));
    assert_eq!(outcomes[3]["errorDetails"]["error"], "sandbox_unavailable");
    assert!(outcomes[3]["error"].as_str().unwrap().contains("concurrentRuns (3)"));
    assert_eq!(census.made.get(), 3);
    assert_eq!(run_together(&world, 3, "", 1), all_give(3, 1), "their places are free again");
}
