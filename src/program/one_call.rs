//! The program that makes one call and gives its reply. With it a direct call is a run like any other: it has the
//! same limits, can pause, and is in the history.

use crate::abi::said::{FAIL, FINISH, QUERY};
use crate::abi::{Event, HostFrame};
use crate::module::{Facts, Pages};
use crate::ports::{Guest, Instance, Replay, Task};
use crate::sandbox::{Allowance, Step, Stop};
use std::rc::Rc;

const CALL_ID: u32 = 1;

struct OneCall {
    name: String,
    facts: Facts,
}

pub fn guest(name: &str) -> Rc<dyn Guest> {
    let facts = Facts { hash: String::new(), initial_pages: 0, maximum_pages: Some(0) };
    Rc::new(OneCall { name: name.to_owned(), facts })
}

impl Guest for OneCall {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn fuel_per_ms(&self) -> f64 {
        1.0
    }

    fn instantiate(self: Rc<Self>, _: Pages) -> Result<Box<dyn Instance>, Stop> {
        Ok(Box::new(self))
    }
}

fn frame(kind: u32, id: u32, parts: &[&[u8]]) -> Vec<u8> {
    let length = parts.iter().map(|part| part.len() as u32).sum();
    let header = [kind, id, length].map(u32::to_le_bytes);
    [&[header.as_flattened()], parts].concat().concat()
}

impl Instance for Rc<OneCall> {
    fn step<'a>(&'a mut self, event: &'a [u8], _: Allowance, _: Replay) -> Task<'a, Option<Step>> {
        let name = self.name.as_bytes();
        let outbox = Event::frames(event).find_map(|(kind, _, payload)| match kind {
            _ if kind == HostFrame::Start as u32 => {
                Some(frame(QUERY, CALL_ID, &[&(name.len() as u32).to_le_bytes(), name, payload]))
            }
            _ if kind == HostFrame::Reply as u32 => Some(frame(FINISH, 0, &[payload])),
            _ if kind == HostFrame::Failure as u32 => Some(frame(FAIL, CALL_ID, &[br#"{"message":""}"#])),
            _ => None,
        });
        Box::pin(async { Some(Step { outbox: outbox.unwrap_or_default(), ..Step::default() }) })
    }
}
