//! Makes the instances of one module. Those of a JavaScript guest are wiped and used again, which is several times
//! quicker than making new ones.

use super::machine::WebMachine;
use belljar_base::limits::PAGE_BYTES;
use belljar_sandbox::{Edition, Machine, Pages, Stop};
use js_sys::{Uint8Array, WebAssembly};
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

const MOST_SPARES: usize = 4;
/// New memory costs a page fault for each 4 KB, which takes many times as long as wiping them. So a Worker keeps one
/// instance that has grown, up to this size.
const MOST_GROWN_BYTES: u64 = 16 << 20;
/// It is let go once so many runs in a row have used less than half of it.
const MOST_SMALL_RUNS: u32 = 16;

/// The memory of an instance that has not run. Most of it is zeros, which are quicker to write than to copy.
struct Image(Vec<(Range<u32>, Option<Uint8Array>)>);

impl Image {
    const BLOCK_BYTES: u32 = 8 << 10;

    fn of(machine: &WebMachine) -> Self {
        let is_blank = |address: u32| {
            let block = machine.read(address, Self::BLOCK_BYTES);
            block.as_chunks().0.iter().all(|bytes| u128::from_ne_bytes(*bytes) == 0)
        };
        let addresses = (0..machine.memory_bytes() as u32).step_by(Self::BLOCK_BYTES as usize);
        let blocks: Vec<_> = addresses.map(|address| (address, is_blank(address))).collect();
        let span = |run: &[(u32, bool)]| {
            let (start, is_blank) = run[0];
            let end = start + run.len() as u32 * Self::BLOCK_BYTES;
            (start..end, (!is_blank).then(|| machine.bytes().slice(start, end)))
        };
        Self(blocks.chunk_by(|a, b| a.1 == b.1).map(span).collect())
    }

    fn restore(&self, memory: &Uint8Array) {
        for (span, data) in &self.0 {
            match data {
                Some(data) => memory.set(data, span.start),
                None => _ = memory.fill(0, span.start, span.end),
            }
        }
    }
}

pub struct Factory {
    pub module: WebAssembly::Module,
    /// `None` for a module that came with a program.
    pub edition: Option<Edition>,
    image: OnceCell<Image>,
    spares: RefCell<Vec<(Pages, WebMachine)>>,
    /// Whether an instance that grows may be kept: this is a Worker, and it has no such instance yet.
    wants_grown: Cell<bool>,
    small_runs: Cell<u32>,
}

impl Factory {
    pub fn new(module: WebAssembly::Module, edition: Option<Edition>) -> Rc<Self> {
        let (image, spares, wants_grown, small_runs) = Default::default();
        Rc::new(Self { module, edition, image, spares, wants_grown, small_runs })
    }

    /// For a Worker, which ends when it is idle, and so frees all that it has kept.
    pub fn keeping_grown(self: Rc<Self>) -> Rc<Self> {
        self.wants_grown.set(true);
        self
    }

    pub fn make(self: &Rc<Self>, pages: Pages) -> Result<WebMachine, Stop> {
        let spare = self.spares.borrow_mut().pop_if(|spare| spare.0 == pages);
        let mut machine = spare.map_or_else(|| WebMachine::new(&self.module, pages), |spare| Ok(spare.1))?;
        if self.edition.is_some() {
            self.image.get_or_init(|| Image::of(&machine));
            let (factory, is_the_grown_one) = (self.clone(), has_grown(&machine, pages));
            machine.on_drop = Some(Box::new(move |machine| {
                factory.wants_grown.update(|wants| wants || is_the_grown_one);
                factory.recycle(machine, pages);
            }));
        }
        Ok(machine)
    }

    /// Every byte is overwritten here, and the next run's start resets the globals.
    fn recycle(&self, mut machine: WebMachine, pages: Pages) {
        let mut spares = self.spares.borrow_mut();
        let Some(image) = self.image.get().filter(|_| spares.len() < MOST_SPARES) else { return };
        if has_grown(&machine, pages) {
            let is_small = machine.memory_bytes() < machine.held_bytes() / 2;
            self.small_runs.update(|runs| if is_small { runs + 1 } else { 0 });
            let is_useful = machine.held_bytes() <= MOST_GROWN_BYTES && self.small_runs.get() < MOST_SMALL_RUNS;
            if !is_useful || !self.wants_grown.take() {
                return;
            }
            machine.shrink_to(pages.initial);
        }
        image.restore(machine.bytes());
        spares.push((pages, machine));
    }
}

fn has_grown(machine: &WebMachine, pages: Pages) -> bool {
    machine.held_bytes() != u64::from(pages.initial) * PAGE_BYTES
}
