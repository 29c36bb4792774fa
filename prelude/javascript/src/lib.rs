//! QuickJS as a guest with no imports. The program arrives in the first event, as data.
//!
//! The build calls [`belljar_initialise`] once, and keeps the memory that results as the module's data.
#![cfg(target_arch = "wasm32")]

mod engine;
mod event_loop;
mod heap;
mod json;
mod modules;
mod natives;
mod outbox;
mod url_parts;

use event_loop::EventLoop;
use std::cell::OnceCell;

thread_local! {
    static EVENT_LOOP: OnceCell<EventLoop> = const { OnceCell::new() };
}

/// Takes back a buffer from [`belljar_v1_alloc`].
unsafe fn reclaim(address: *mut u8, length: usize) -> Vec<u8> {
    unsafe { Vec::from_raw_parts(address, length, length) }
}

/// Starts the engine and evaluates the runtime's bundle.
///
/// # Safety
/// The buffer must come from [`belljar_v1_alloc`], and have been filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn belljar_initialise(address: *mut u8, length: usize) {
    let bundle = unsafe { reclaim(address, length) };
    EVENT_LOOP.with(|cell| _ = cell.set(EventLoop::new(&String::from_utf8_lossy(&bundle))));
    drop(bundle);
    heap::leave_room();
}

#[unsafe(no_mangle)]
pub extern "C" fn belljar_v1_outbox() -> *const u32 {
    outbox::record()
}

#[unsafe(no_mangle)]
pub extern "C" fn belljar_v1_alloc(length: usize) -> *mut u8 {
    std::mem::ManuallyDrop::new(Vec::with_capacity(length)).as_mut_ptr()
}

/// # Safety
/// The buffer must come from [`belljar_v1_alloc`], and have been filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn belljar_v1_event(address: *mut u8, length: usize) {
    let event = unsafe { reclaim(address, length) };
    EVENT_LOOP.with(|cell| cell.get().map(|event_loop| event_loop.handle(&event)));
}
