//! What the build calls to make the memory that every run starts with. One instance compiles the runtime's bundle and
//! another evaluates it, so that neither its text nor the parser's garbage is in what a page downloads.

use crate::engine::{self, Natives, Value};
use crate::event_loop::EventLoop;
use crate::outbox::{self, Frame};
use crate::{EVENT_LOOP, heap, reclaim};

/// Reference counts free most garbage at once, so looking for cycles can wait until the heap is this large.
const FIRST_COLLECTION_BYTES: u32 = 4 << 20;

/// Leaves the bundle's bytecode in the outbox, as one frame.
///
/// # Safety
/// The buffer must come from `belljar_v1_alloc`, and have been filled.
#[unsafe(no_mangle)]
unsafe extern "C" fn belljar_compile(address: *mut u8, length: usize) {
    let bundle = unsafe { reclaim(address, length) };
    engine::start();
    let bytecode = or_trap(engine::compile(&String::from_utf8_lossy(&bundle), c"belljar"));
    outbox::write(Frame::Finish, 0, &[bytecode]);
}

#[unsafe(no_mangle)]
extern "C" fn belljar_heap_end() -> usize {
    heap::sbrk(0)
}

/// Exports [`initialise`], for a guest that has these natives besides the usual ones.
#[macro_export]
macro_rules! export_initialise {
    ($natives:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn belljar_initialise(address: *const u8, length: usize) {
            unsafe { $crate::image::initialise(address, length, $natives) }
        }
    };
}

/// Starts the engine and the runtime.
///
/// # Safety
/// The bytes must be what `belljar_compile` gave, and lie far above the heap. So they leave no gap in the image.
pub unsafe fn initialise(address: *const u8, length: usize, natives: Natives) {
    engine::start();
    let runtime = or_trap(unsafe { engine::evaluate_bytecode(std::slice::from_raw_parts(address, length)) });
    EVENT_LOOP.with(|cell| _ = cell.set(or_trap(EventLoop::new(&runtime, natives))));
    drop(runtime);
    engine::collect_garbage(FIRST_COLLECTION_BYTES);
    heap::tidy();
}

/// A trap stops the build, which reads the error from the outbox.
fn or_trap<T>(result: Result<T, Value>) -> T {
    result.unwrap_or_else(|error| {
        for part in [c"message", c"stack"].into_iter().filter_map(|name| error.get(name).ok()) {
            part.with_text(|text| outbox::write(Frame::Print, 0, &[text.as_bytes()]));
        }
        std::arch::wasm32::unreachable()
    })
}
