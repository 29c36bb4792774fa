//! Passes steps between the core and a Worker through shared memory. A posted message costs two turns of two event
//! loops, which is ten times what a short step does.
//!
//! A [`Mailbox`] takes a message only while its reader listens. At any other time the message must be posted.

use super::steady_ms;
use js_sys::{Atomics, Int32Array, SharedArrayBuffer, Uint8Array};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cell::Cell;

/// How long a reader polls for a message. Waking a thread that sleeps takes about half as long.
const SPIN_MS: f64 = 0.25;
/// After each poll in vain, the reader does without twice as many times, up to 2 to this power.
const MOST_MISSES: u32 = 7;

/// Room for an event with a batch of replies, and for a usual outbox. Pages that are never touched take no memory.
const REQUEST_BYTES: u32 = 2 << 20;
const ANSWER_BYTES: u32 = 256 << 10;
/// Each mailbox's words have a cache line to themselves.
const WORDS_BYTES: u32 = 64;

/// A mailbox's words. The last counts the messages that were posted past it.
const STATE: u32 = 0;
const LENGTH: u32 = 1;
const POSTED: u32 = 2;

/// The values of `STATE`.
const AWAY: i32 = 0;
const LISTENING: i32 = 1;
const FULL: i32 = 2;

/// One end of a mailbox with one writer and one reader.
pub struct Mailbox {
    words: Int32Array,
    bytes: Uint8Array,
    capacity: usize,
    misses: Cell<u32>,
    spins_to_skip: Cell<u32>,
}

pub struct Mailboxes {
    pub requests: Mailbox,
    pub answers: Mailbox,
}

impl Mailboxes {
    pub fn new_memory() -> SharedArrayBuffer {
        SharedArrayBuffer::new(2 * WORDS_BYTES + REQUEST_BYTES + ANSWER_BYTES)
    }

    pub fn over(memory: &SharedArrayBuffer) -> Self {
        let mailbox = |start, capacity| Mailbox {
            words: Int32Array::new_with_byte_offset_and_length(memory, start, POSTED + 1),
            bytes: Uint8Array::new_with_byte_offset_and_length(memory, start + WORDS_BYTES, capacity),
            capacity: capacity as usize,
            misses: Cell::new(0),
            spins_to_skip: Cell::new(0),
        };
        Self { requests: mailbox(0, REQUEST_BYTES), answers: mailbox(WORDS_BYTES + REQUEST_BYTES, ANSWER_BYTES) }
    }
}

impl Mailbox {
    fn word(&self, index: u32) -> i32 {
        Atomics::load(&self.words, index).unwrap_or_default()
    }

    fn set_word(&self, index: u32, value: i32) {
        let _ = Atomics::store(&self.words, index, value);
    }

    /// Whichever end does this first decides how the message travels.
    fn end_listening(&self, state: i32) -> bool {
        Atomics::compare_exchange(&self.words, STATE, LISTENING, state) == Ok(LISTENING)
    }

    /// Gives `false` if the message must be posted instead.
    pub fn send(&self, header: &impl Serialize, payload: &[u8]) -> bool {
        let header = postcard::to_allocvec(header).unwrap_or_default();
        let length = header.len() + payload.len();
        if length > self.capacity || self.word(STATE) != LISTENING {
            return false;
        }
        let bytes = super::bytes::Bytes::of(&self.bytes);
        bytes.write(&header, 0);
        bytes.write(payload, header.len() as u32);
        self.set_word(LENGTH, length as i32);
        self.end_listening(FULL) && Atomics::notify(&self.words, STATE).is_ok()
    }

    /// Sends the reader back to its event loop, where a posted message waits.
    pub fn note_posted(&self) {
        let _ = Atomics::add(&self.words, POSTED, 1);
        if self.end_listening(AWAY) {
            let _ = Atomics::notify(&self.words, STATE);
        }
    }

    pub fn posted(&self) -> i32 {
        self.word(POSTED)
    }

    /// Whether polling has paid off lately. On a busy machine, or for slow steps, it only takes a core from others.
    fn should_spin(&self) -> bool {
        self.spins_to_skip.replace(self.spins_to_skip.get().saturating_sub(1)) == 0
    }

    /// It must come before whatever the writer will answer, and [`Mailbox::receive`] must follow.
    pub fn listen(&self) {
        self.set_word(STATE, LISTENING);
    }

    fn is_full(&self) -> bool {
        self.word(STATE) == FULL
    }

    /// Holds the thread until the writer has acted, or a moment has passed.
    fn spin(&self) {
        let until = steady_ms() + SPIN_MS;
        while self.word(STATE) == LISTENING {
            if steady_ms() > until {
                self.spins_to_skip.set((1 << self.misses.get()) - 1);
                return self.misses.set(MOST_MISSES.min(self.misses.get() + 1));
            }
        }
        self.misses.update(|misses| misses.saturating_sub(1));
    }

    /// Holds the thread for up to `ms`, and stops listening. Gives the header and the payload of a message that has come.
    pub fn receive<Header: DeserializeOwned>(&self, may_spin: bool, ms: f64) -> Option<(Header, Vec<u8>)> {
        if may_spin && self.should_spin() {
            self.spin();
        }
        if !self.is_full() {
            let _ = Atomics::wait_with_timeout(&self.words, STATE, LISTENING, ms);
        }
        if self.end_listening(AWAY) || !self.is_full() {
            return None;
        }
        let mut bytes = self.bytes.subarray(0, self.word(LENGTH) as u32).to_vec();
        self.set_word(STATE, AWAY);
        let (header, payload) = postcard::take_from_bytes(&bytes).ok()?;
        bytes.drain(..bytes.len() - payload.len());
        Some((header, bytes))
    }
}
