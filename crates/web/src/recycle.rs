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
    /// Whether one has been let go for its size, and no other made in its place.
    has_lost_one: Cell<bool>,
}

impl Factory {
    pub fn new(module: WebAssembly::Module, edition: Option<Edition>) -> Rc<Self> {
        let (image, spares, has_lost_one) = Default::default();
        Rc::new(Self { module, edition, image, spares, has_lost_one })
    }

    pub fn make(self: &Rc<Self>, pages: Pages) -> Result<WebMachine, Stop> {
        let spare = self.spares.borrow_mut().pop_if(|spare| spare.0 == pages);
        let mut machine = spare.map_or_else(|| WebMachine::new(&self.module, pages), |spare| Ok(spare.1))?;
        if self.edition.is_some() {
            self.image.get_or_init(|| Image::of(&machine));
            let factory = self.clone();
            machine.on_drop = Some(Box::new(move |machine| factory.recycle(machine, pages)));
        }
        Ok(machine)
    }

    /// For a moment with nothing else to do: makes the instance that the next run would otherwise wait for.
    pub fn replace_grown(&self, pages: Pages) {
        let mut spares = self.spares.borrow_mut();
        if self.has_lost_one.take() && spares.is_empty() {
            spares.extend(WebMachine::new(&self.module, pages).map(|machine| (pages, machine)));
        }
    }

    /// Every byte is overwritten here, and the next run's start resets the globals. Memory can't shrink, so an
    /// instance that has grown would differ from a new one, and is let go.
    fn recycle(&self, machine: WebMachine, pages: Pages) {
        let mut spares = self.spares.borrow_mut();
        let has_grown = machine.memory_bytes() != u64::from(pages.initial) * PAGE_BYTES;
        self.has_lost_one.update(|has_lost| has_lost || has_grown);
        if let Some(image) = self.image.get().filter(|_| !has_grown && spares.len() < MOST_SPARES) {
            image.restore(machine.bytes());
            spares.push((pages, machine));
        }
    }
}
