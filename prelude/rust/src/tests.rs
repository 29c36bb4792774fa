//! Programs driven through events and frames, as a host drives them.

use std::collections::BTreeMap;
use std::future::{pending, poll_fn};
use std::task::Poll;

use crate::{Error, Run, Value, json, outbox, task};

const PRINT: u32 = 1;
const QUERY: u32 = 2;
const CALL: u32 = 3;
const FINISH: u32 = 4;
const FAIL: u32 = 5;

fn frame(kind: u32, id: u32, payload: &[u8]) -> Vec<u8> {
    [[kind, id, payload.len() as u32].map(u32::to_le_bytes).as_flattened(), payload].concat()
}

fn clock(now_ms: f64) -> Vec<u8> {
    frame(1, 0, &now_ms.to_le_bytes())
}

/// A first event that allows 8 bytes of output.
fn start(input: &str) -> Vec<u8> {
    let settings = [&8u32.to_le_bytes()[..], &128u32.to_le_bytes(), &[7; 32], b"a later field"].concat();
    [clock(1.0), frame(2, 0, &settings), frame(99, 0, b"a later kind"), frame(3, 0, input.as_bytes())].concat()
}

fn reply(id: u32, json: &str) -> Vec<u8> {
    [clock(2.0), frame(4, id, json.as_bytes())].concat()
}

fn refusal(id: u32) -> Vec<u8> {
    [clock(2.0), frame(5, id, br#"{"code":"permission_denied","message":"no","toolName":"a"}"#)].concat()
}

/// Hands `main` each event, and returns the kind, id and payload of the frames that it wrote for the last.
fn drive<F: Future<Output = Result<Value, Error>> + 'static>(
    main: fn(Run) -> F,
    events: &[Vec<u8>],
) -> Vec<(u32, u32, String)> {
    let mut written = Vec::new();
    for event in events {
        task::handle_event(event.clone(), main);
        written = outbox::drain();
    }
    let mut frames = Vec::new();
    let mut rest = written.as_slice();
    while let Some((header, tail)) = rest.split_first_chunk::<12>() {
        let [kind, id, length] = std::array::from_fn(|index| u32::from_le_bytes(header.as_chunks().0[index]));
        let payload;
        (payload, rest) = tail.split_at(length as usize);
        frames.push((kind, id, String::from_utf8(payload.to_vec()).expect("the payload is UTF-8")));
    }
    frames
}

/// The id and payload of a lone fail frame.
fn failure(frames: &[(u32, u32, String)]) -> (u32, Value) {
    let [(FAIL, id, payload)] = frames else { panic!("expected one fail frame, got {frames:?}") };
    (*id, serde_json::from_str(payload).expect("the payload is JSON"))
}

async fn two_calls(run: Run) -> Result<Value, Error> {
    let (first, second) = (run.query("a", 1), run.call("b", 2));
    Ok(json!([first.await?, second.await?, run.now_ms()]))
}

#[test]
fn calls_made_together_go_out_together() {
    let frames = drive(two_calls, &[start("null")]);
    assert_eq!(frames, [(QUERY, 1, "\u{1}\0\0\0a1".into()), (CALL, 2, "\u{1}\0\0\0b2".into())]);
}

#[test]
fn replies_may_come_in_any_order() {
    let frames = drive(two_calls, &[start("null"), reply(2, "20"), reply(1, "10")]);
    assert_eq!(frames, [(FINISH, 0, "[10,20,2.0]".into())]);
}

#[test]
fn a_failure_that_is_passed_on_names_its_call() {
    assert_eq!(failure(&drive(two_calls, &[start("null"), reply(1, "10"), refusal(2)])).0, 2);
}

#[test]
fn a_failure_can_be_handled() {
    let main = |run: Run| async move {
        let failure = run.query("a", ()).await.expect_err("the call is refused");
        Ok(json!([failure.code, failure.message, failure.details]))
    };
    let frames = drive(main, &[start("null"), refusal(1)]);
    assert_eq!(frames, [(FINISH, 0, r#"["permission_denied","no",{"toolName":"a"}]"#.into())]);
}

#[test]
fn an_unreadable_reply_is_not_blamed_on_a_failed_call() {
    let (id, payload) = failure(&drive(two_calls, &[start("null"), reply(1, r#""\ud800""#)]));
    assert_eq!(id, 0);
    assert!(payload["message"].to_string().contains("unreadable"));
}

#[test]
fn arguments_that_are_not_json_make_no_call() {
    let main = |run: Run| async move { Ok(run.query("a", BTreeMap::from([((1, 2), 3)])).await?) };
    let (_, payload) = failure(&drive(main, &[start("null")]));
    assert!(payload["message"].to_string().contains("the arguments for a are not JSON"));
}

#[test]
fn input_keeps_its_depth_order_and_digits() {
    let input = format!(r#"{}{{"b":0.30000000000000004,"a":"🫙"}}{}"#, "[".repeat(127), "]".repeat(127));
    assert_eq!(drive(|run| async move { run.input() }, &[start(&input)]), [(FINISH, 0, input)]);
}

#[test]
fn the_seed_and_clock_come_from_the_first_event() {
    let main = |run: Run| async move { Ok(json!([run.seed() == [7; 32], run.now_ms()])) };
    assert_eq!(drive(main, &[start("null")]), [(FINISH, 0, "[true,1.0]".into())]);
}

#[test]
fn an_error_has_the_line_of_its_question_mark() {
    let (main, line) = (|_| async { Ok("x".parse::<u8>()?.into()) }, line!());
    let (id, payload) = failure(&drive(main, &[start("null")]));
    assert_eq!((id, &payload["code"], &payload["line"]), (0, &json!("exception"), &json!(line)));
}

#[test]
fn printing_stops_at_a_character_boundary() {
    let main = |run: Run| async move {
        for line in ["ab", "éééé", "never"] {
            run.print(line);
        }
        Ok(Value::Null)
    };
    let frames = drive(main, &[start("null")]);
    assert_eq!(frames, [(PRINT, 0, "ab\n".into()), (PRINT, 0, "ééé".into()), (FINISH, 0, "null".into())]);
}

#[test]
fn a_program_that_yields_is_polled_again() {
    let main = |_| {
        let mut yielded = false;
        poll_fn(move |context| {
            context.waker().wake_by_ref();
            if std::mem::replace(&mut yielded, true) { Poll::Ready(Ok(Value::Null)) } else { Poll::Pending }
        })
    };
    assert_eq!(drive(main, &[start("null")]), [(FINISH, 0, "null".into())]);
}

#[test]
fn waiting_for_no_call_is_a_stall() {
    assert_eq!(failure(&drive(|_| pending(), &[start("null")])).1["code"], "stalled");
}

#[test]
fn a_cut_event_fails_the_run() {
    let event = start("null");
    for length in 0..event.len() {
        let (_, payload) = failure(&drive(two_calls, &[event[..length].to_vec()]));
        assert!(payload["message"].to_string().contains("ABI"));
    }
}
