//! Polite calls: each upstream's queue, its refusals, and retries.

use super::api::{Answer, TOO_MANY, Traffic, entry, serve};
use super::{Deployment, Host};
use crate::asserts::{assert_failure, column, items};
use crate::library::never;
use belljar_base::Clock;
use belljar_runtime::Caller;
use serde_json::{Value, json};
use std::cell::RefCell;
use std::rc::Rc;

fn plain(answer: impl FnMut(&Traffic, f64) -> Answer + 'static) -> (Deployment, Rc<RefCell<Traffic>>) {
    with_entry(json!({}), answer)
}

fn with_entry(
    settings: Value,
    answer: impl FnMut(&Traffic, f64) -> Answer + 'static,
) -> (Deployment, Rc<RefCell<Traffic>>) {
    serve(Host::Node, (settings, json!({})), answer)
}

/// Gives the number of pages that came back right.
fn together(tool: &str, count: u32) -> String {
    format!(
        "const pages = Array.from({{ length: {count} }}, (_, n) => codemode.api.{tool}({{ n }}));
        return (await Promise.all(pages)).filter((page, n) => page === n).length"
    )
}

fn in_turn(count: u32) -> String {
    format!("let n = 0; while (n < {count} && await codemode.api.page({{ n }}) === n) n++; return n")
}

fn caught(call: &str) -> String {
    format!("try {{ await codemode.api.{call}({{ n: 7 }}) }} catch (error) {{ return error.data }}")
}

fn trace(server: &Deployment) -> Value {
    server.inspect(server.runs()[0]["runId"].as_str().expect("there is a run"))["calls"].clone()
}

#[test]
fn a_run_has_eight_calls_out_unless_an_option_says_otherwise() {
    for (settings, limits, most) in [
        (json!({}), json!({}), 8),
        (json!({}), json!({ "concurrentCalls": 20 }), 20),
        (json!({ "maxConcurrent": 12 }), json!({}), 12),
        (json!({ "maxConcurrent": 100 }), json!({}), 32),
        (json!({ "maxConcurrent": 3 }), json!({ "concurrentCalls": 20 }), 3),
    ] {
        let (server, traffic) = serve(Host::Node, (settings, json!({ "limits": limits })), |_, _| Answer::Ok(50.0));
        assert_eq!(server.js(&together("page", 60))["result"], 60);
        assert_eq!(traffic.borrow().most_out(), most);
    }
}

#[test]
fn runs_share_max_concurrent_and_take_turns() {
    let (server, traffic) = with_entry(json!({ "maxConcurrent": 2 }), |_, _| Answer::Ok(100.0));
    let large =
        server.simulation.start(server.submit(json!({ "code": together("page", 100) }), Caller::default(), never()));
    server.simulation.pass(250.0);
    let began = server.now();
    assert_eq!(server.js(&together("page", 4))["result"], 4);
    assert!(server.now() - began < 600.0, "the small run waited for the large one");
    assert_eq!(large()["result"], 100);
    assert_eq!(traffic.borrow().most_out(), 2);
}

#[test]
fn requests_per_minute_spaces_calls_evenly_and_the_trace_shows_the_wait() {
    let (server, traffic) = with_entry(json!({ "requestsPerMinute": 120 }), |_, _| Answer::Ok(10.0));
    assert_eq!(server.js(&together("page", 4))["result"], 4);
    let times: Vec<_> = traffic.borrow().0.iter().map(|it| it.at_ms).collect();
    assert_eq!(times.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>(), [500.0; 3]);
    assert_eq!(column(&trace(&server), "waitMs"), json!([null, 500.0, 1000.0, 1500.0]));
}

#[test]
fn a_slow_upstream_holds_up_no_other_tool() {
    let upstreams = json!({ "api": entry(json!({ "requestsPerMinute": 60 })), "other": entry(json!({})) });
    let (server, _) = serve(Host::Node, (json!({}), json!({ "openapi": upstreams })), |_, _| Answer::Ok(10.0));
    let code = "for (let n = 0; n < 50; n++) codemode.api.page({ n });
        const began = Date.now(); await codemode.other.page({}); await codemode.read({}); return Date.now() - began";
    assert_eq!(server.js(code)["result"], 10);
}

#[test]
fn a_refused_read_waits_with_its_whole_queue_and_is_sent_again() {
    for refusal in [|| TOO_MANY, || Answer::Status(503, Some("1"))] {
        let (server, traffic) =
            plain(move |traffic, _| if traffic.0.is_empty() { refusal() } else { Answer::Ok(10.0) });
        let first = server.simulation.start(server.submit(json!({ "code": in_turn(1) }), Caller::default(), never()));
        server.simulation.pass(300.0);
        assert_eq!(server.js(&together("order", 1))["result"], 1);
        assert_eq!(first()["result"], 1);
        let traffic = traffic.borrow();
        assert!(traffic.accepted().all(|it| it.at_ms >= traffic.0[0].at_ms + 1000.0));
        let retried = &server.inspect(server.runs()[1]["runId"].as_str().expect("it has an id"))["calls"][0];
        assert_eq!((&retried["retries"], &retried["status"]), (&json!(1), &json!("ok")));
        assert!(retried["waitMs"].as_f64() >= Some(1000.0));
    }
}

#[test]
fn a_read_is_retried_a_bounded_number_of_times() {
    type Refusal = fn() -> Answer;
    let cases: [(Refusal, usize); 6] = [
        (|| TOO_MANY, 7),
        (|| Answer::Status(429, None), 7),
        (|| Answer::Reset, 4),
        (|| Answer::Status(502, None), 4),
        (|| Answer::Status(500, None), 1),
        (|| Answer::Status(404, None), 1),
    ];
    for (answer, attempts) in cases {
        let (server, traffic) = plain(move |_, _| answer());
        assert_failure(&server.js(&in_turn(1)), "tool_error", "HTTP|ECONNRESET");
        assert_eq!(traffic.borrow().0.len(), attempts);
    }
}

#[test]
fn a_write_or_an_approved_read_is_never_sent_again() {
    let refused =
        json!({ "status": 429, "headers": { "x-quota": "0", "retry-after": "1" }, "retryAfterMs": 1000, "body": 7 });
    let (server, traffic) = plain(|_, _| TOO_MANY);
    assert_eq!(server.js(&caught("order"))["result"], refused);
    assert_eq!(traffic.borrow().0.len(), 1);

    let (server, traffic) =
        serve(Host::Node, (json!({}), json!({ "ask": ["api.page"], "onApproval": true })), |_, _| TOO_MANY);
    assert_eq!(server.js(&caught("page"))["result"], refused);
    assert_eq!(traffic.borrow().0.len(), 1);

    let (server, traffic) = plain(|_, _| Answer::Reset);
    assert_eq!(server.js(&together("order", 1))["calls"], json!([{ "name": "api.order", "status": "unknown" }]));
    assert_eq!(traffic.borrow().0.len(), 1);
}

#[test]
fn a_wait_that_no_call_can_afford_fails_at_once() {
    let (server, traffic) =
        plain(|traffic, _| if traffic.0.is_empty() { Answer::Status(429, Some("600")) } else { Answer::Ok(1.0) });
    assert_eq!(server.js(&caught("page"))["result"]["retryAfterMs"], 600_000);
    let held = server.js(&together("order", 1));
    assert_failure(&held, "tool_error", "no calls for another 60[01] s, so this one was not sent");
    assert_eq!(held["calls"], json!([{ "name": "api.order", "status": "not_sent" }]));
    assert!(server.now() < 100.0);
    server.simulation.pass(550_000.0);
    assert_eq!(server.js(&in_turn(1))["result"], 1);
    assert_eq!(traffic.borrow().0.len(), 2);
}

#[test]
fn a_write_that_still_queues_is_not_unknown_and_frees_its_place() {
    let (server, traffic) = with_entry(json!({ "maxConcurrent": 1 }), |_, _| Answer::Ok(100.0));
    let running =
        server.submit(json!({ "code": together("order", 10) }), Caller::default(), server.simulation.sleep(250.0));
    let calls = server.block_on(running)["calls"].clone();
    let counts: Vec<_> =
        items(&calls).iter().map(|it| (it["status"].clone(), it["count"].as_u64().unwrap_or(1))).collect();
    assert_eq!(counts, [(json!("ok"), 2), (json!("unknown"), 1), (json!("not_sent"), 7)]);
    assert_eq!(server.js(&in_turn(1))["result"], 1);
    assert_eq!(traffic.borrow().0.len(), 4);
}

#[test]
fn a_crowd_gets_through_an_upstream_that_takes_few_calls_at_once() {
    for (most, retry_after, most_refused) in [(10, Some("1"), 0), (4, Some("1"), 14), (4, None, 14), (1, None, 28)] {
        let limiter = move |traffic: &Traffic, now| {
            if traffic.out_at(now) < most { Answer::Ok(50.0) } else { Answer::Status(429, retry_after) }
        };
        let (server, traffic) = plain(limiter);
        assert_eq!(server.js(&together("page", 140))["result"], 140);
        let refused = traffic.borrow().refused();
        assert!(refused <= most_refused, "{most} at once, {retry_after:?}: {refused} refused");
    }
}

#[test]
fn the_queue_widens_again_after_a_refusal() {
    let (server, traffic) = plain(|traffic, _| if traffic.0.len() == 2 { TOO_MANY } else { Answer::Ok(50.0) });
    assert_eq!(server.js(&together("page", 400))["result"], 400);
    let traffic = traffic.borrow();
    let out_at = |index: usize| traffic.out_at(traffic.0[index].at_ms);
    assert!((9..24).all(|index| out_at(index) <= 4));
    assert_eq!(out_at(390), 8);
}

type RateLimiter = Box<dyn FnMut(&Traffic, f64) -> bool>;

/// Each takes 20 calls a second.
fn rate_limiters() -> [(&'static str, RateLimiter); 3] {
    let since = |traffic: &Traffic, from_ms: f64| traffic.accepted().filter(|it| it.at_ms >= from_ms).count();
    let (mut tokens, mut filled_at_ms) = (20.0, 0.0);
    let bucket = move |_: &Traffic, now: f64| {
        tokens = f64::min(20.0, tokens + (now - std::mem::replace(&mut filled_at_ms, now)) / 50.0);
        (tokens >= 1.0).then(|| tokens -= 1.0).is_some()
    };
    [
        ("fixed window", Box::new(move |traffic, now| since(traffic, now - now % 1000.0) < 20)),
        ("sliding window", Box::new(move |traffic, now| since(traffic, now - 999.0) < 20)),
        ("token bucket", Box::new(bucket)),
    ]
}

/// The time is simulated, so this checks the algorithm and not the machine.
#[test]
fn a_job_learns_a_rate_limit_that_nobody_configured() {
    for (code, rounds) in [(together("page", 400), 3.0), (in_turn(400), 20.0)] {
        for latency_ms in [5.0, 24.0, 28.0, 30.0, 36.0, 44.0] {
            // The last 20 calls can begin after 19 s.
            let least_ms = 19_000.0 + rounds * latency_ms;
            for (name, mut has_room) in rate_limiters() {
                let (server, traffic) =
                    plain(move |traffic, now| if has_room(traffic, now) { Answer::Ok(latency_ms) } else { TOO_MANY });
                assert_eq!(server.js(&code)["result"], 400);
                let (ratio, refused) = (server.now() / least_ms, traffic.borrow().refused());
                assert!(
                    ratio < 1.2 && refused < 20,
                    "{name}, {latency_ms} ms: {ratio} times the least, {refused} refused"
                );
            }
        }
    }
}

#[test]
fn calls_that_get_through_as_a_window_turns_do_not_lift_the_limit() {
    let [(_, mut has_room), ..] = rate_limiters();
    let (server, traffic) = plain(move |traffic, now| if has_room(traffic, now) { Answer::Ok(26.0) } else { TOO_MANY });
    assert_eq!(server.js(&in_turn(400))["result"], 400);
    // One to learn of the limit, and two probes.
    assert_eq!(traffic.borrow().refused(), 3);
}

#[test]
fn an_upstream_that_refuses_now_and_then_is_not_slowed_down_for_good() {
    let (server, traffic) = plain(|traffic, _| if traffic.0.len() % 20 == 19 { TOO_MANY } else { Answer::Ok(20.0) });
    let began = server.now();
    assert_eq!(server.js(&together("page", 600))["result"], 600);
    let held_ms = 1000.0 * (traffic.borrow().0.len() - 600) as f64;
    assert!(server.now() - began < 2.0 * held_ms, "{} ms, of which it was held for {held_ms}", server.now() - began);
}

#[test]
fn a_busy_upstream_does_not_keep_all_of_a_runs_calls() {
    let upstreams = json!({ "api": entry(json!({})), "other": entry(json!({})) });
    let options = json!({ "openapi": upstreams, "limits": { "concurrentCalls": 4 } });
    let (server, _) = serve(Host::Node, (json!({}), options), |_, _| Answer::Ok(100.0));
    let code = "for (let n = 0; n < 100; n++) codemode.api.page({ n });
        const began = Date.now(); await codemode.other.page({}); return Date.now() - began";
    assert_eq!(server.js(code)["result"], 100);
}
