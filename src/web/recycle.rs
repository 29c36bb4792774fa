//! Makes the instances of one module. Those of the bundled guest are wiped and used again, which is several times
//! quicker than making new ones.

use super::machine::WebMachine;
use crate::limits::PAGE_BYTES;
use crate::module::Pages;
use crate::sandbox::{Export, Machine, Stop};
use js_sys::{Uint8Array, WebAssembly};
use std::cell::{OnceCell, RefCell};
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
    pub is_bundled: bool,
    image: OnceCell<Image>,
    spares: RefCell<Vec<(Pages, WebMachine)>>,
}

impl Factory {
    pub fn new(module: WebAssembly::Module, is_bundled: bool) -> Rc<Self> {
        Rc::new(Self { module, is_bundled, image: OnceCell::new(), spares: RefCell::default() })
    }

    /// # Errors
    /// If there is no spare, and no instance can be made.
    pub fn make(self: &Rc<Self>, pages: Pages) -> Result<Recycled, Stop> {
        let spare = self.spares.borrow_mut().pop_if(|spare| spare.0 == pages);
        let machine = spare.map_or_else(|| WebMachine::new(&self.module, pages), |spare| Ok(spare.1))?;
        if self.is_bundled {
            self.image.get_or_init(|| Image::of(&machine));
        }
        Ok(Recycled { machine, pages, factory: self.clone() })
    }
}

/// An instance that goes back to its factory.
pub struct Recycled {
    machine: WebMachine,
    pages: Pages,
    factory: Rc<Factory>,
}

impl Drop for Recycled {
    /// Every byte is overwritten here, and the next run's start resets the globals. Memory can't shrink, so an
    /// instance that has grown would differ from a new one, and is let go.
    fn drop(&mut self) {
        let mut spares = self.factory.spares.borrow_mut();
        let has_grown = self.machine.memory_bytes() != u64::from(self.pages.initial) * PAGE_BYTES;
        if let Some(image) = self.factory.image.get().filter(|_| !has_grown && spares.len() < MOST_SPARES) {
            image.restore(self.machine.bytes());
            spares.push((self.pages, self.machine.clone()));
        }
    }
}

impl Machine for Recycled {
    fn call(&mut self, export: Export, arguments: [f64; 2]) -> Result<f64, String> {
        self.machine.call(export, arguments)
    }

    fn memory_bytes(&self) -> u64 {
        self.machine.memory_bytes()
    }

    fn read(&self, address: u32, length: u32) -> Vec<u8> {
        self.machine.read(address, length)
    }

    fn write(&mut self, address: u32, bytes: &[u8]) {
        self.machine.write(address, bytes);
    }

    fn read_word(&self, address: u32) -> u32 {
        self.machine.read_word(address)
    }

    fn clear_word(&mut self, address: u32) {
        self.machine.clear_word(address);
    }
}
