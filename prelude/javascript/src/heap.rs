//! One heap for C and Rust, in which running out is a trap. QuickJS would throw instead, and a program that caught
//! that, or a promise job that swallowed it, would carry on half-finished.

use std::alloc::{GlobalAlloc, Layout};
use std::arch::wasm32::{memory_grow, memory_size, unreachable};
use std::cell::Cell;
use std::hint::black_box;

const PAGE_BYTES: usize = 65_536;
/// A run that fits in this does not grow the memory, so any host can wipe its instance and use it again.
const SPARE_BYTES: usize = 224 << 10;
/// What fits in the smallest block that `malloc` makes.
const LEAST_BLOCK_BYTES: usize = 12;

unsafe extern "C" {
    fn aligned_alloc(alignment: usize, size: usize) -> *mut u8;
    fn calloc(count: usize, size: usize) -> *mut u8;
    fn realloc(address: *mut u8, size: usize) -> *mut u8;
    fn free(address: *mut u8);
}

struct Malloc;

#[global_allocator]
static ALLOCATOR: Malloc = Malloc;

// SAFETY: these are the C library's own functions. Nothing that is resized here needs more than `malloc`'s
// alignment of 16.
unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { aligned_alloc(layout.align(), layout.size()) }
    }

    unsafe fn dealloc(&self, address: *mut u8, _: Layout) {
        unsafe { free(address) }
    }

    unsafe fn realloc(&self, address: *mut u8, _: Layout, size: usize) -> *mut u8 {
        unsafe { realloc(address, size) }
    }
}

/// Leaves room at the heap's end, and fills the holes before it with zeros. A page would download what they held.
pub fn tidy() {
    // SAFETY: the first block is freed at once, and none is used.
    unsafe {
        let end = black_box(calloc(1, SPARE_BYTES));
        free(end);
        while black_box(calloc(1, LEAST_BLOCK_BYTES)) < end {}
    }
}

/// How `malloc` asks for more. Growing is slow, so this takes a quarter extra while the limit allows.
#[unsafe(no_mangle)]
pub extern "C" fn sbrk(increment: usize) -> usize {
    thread_local!(static BREAK: Cell<usize> = const { Cell::new(0) });
    let pages = memory_size::<0>();
    let start = if BREAK.get() == 0 { pages * PAGE_BYTES } else { BREAK.get() };
    let end = start.saturating_add(increment);
    let needed = end.div_ceil(PAGE_BYTES).saturating_sub(pages);
    let grow = |pages| memory_grow::<0>(pages) != usize::MAX;
    let is_small = pages < 64;
    if needed > 0 && (is_small || !grow(needed.max(pages / 4))) && !grow(needed) {
        unreachable()
    }
    BREAK.set(end);
    start
}
