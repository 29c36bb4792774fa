//! An instance on the host's own wasm engine, in a memory that the host made.

use super::{message_of, steady_ms};
use crate::module::{Pages, runtime};
use crate::sandbox::{Export, Machine, Stop};
use js_sys::{ArrayBuffer, Function, Object, Reflect, Uint8Array, WebAssembly};
use std::cell::Cell;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

thread_local! {
    /// When the event that is running on this thread is out of time.
    static DEADLINE_MS: Cell<f64> = const { Cell::new(f64::INFINITY) };
    static HAS_TIME: Closure<dyn Fn() -> bool> = Closure::new(|| steady_ms() < DEADLINE_MS.get());
}

/// Runs `work`, stopping any guest in it that computes for more than `ms`.
pub fn within<T>(ms: f64, work: impl FnOnce() -> T) -> T {
    DEADLINE_MS.set(steady_ms() + ms);
    let result = work();
    DEADLINE_MS.set(f64::INFINITY);
    result
}

#[wasm_bindgen]
extern "C" {
    /// A wasm function, called with plain numbers so that none is boxed on the way.
    #[derive(Clone)]
    #[wasm_bindgen(extends = Function)]
    type NumericFunction;
    #[wasm_bindgen(method, catch)]
    fn call(this: &NumericFunction, receiver: u32, first: f64, second: f64) -> Result<Option<f64>, JsValue>;
}

/// A clone is another handle on the same instance.
#[derive(Clone)]
pub struct WebMachine {
    memory: WebAssembly::Memory,
    exports: Rc<[NumericFunction]>,
    /// The memory's buffer and its size, as of the last call that could have grown it.
    buffer: ArrayBuffer,
    bytes: u32,
}

fn object(entries: &[(&str, &JsValue)]) -> Result<Object, JsValue> {
    let object = Object::new();
    for (key, value) in entries {
        Reflect::set(&object, &(*key).into(), value)?;
    }
    Ok(object)
}

impl WebMachine {
    /// # Errors
    /// If the host has no memory to give, or a segment does not fit.
    pub fn new(module: &WebAssembly::Module, pages: Pages) -> Result<Self, Stop> {
        Self::instantiate(module, pages).map_err(|thrown| Stop::from_instantiation(&message_of(&thrown)))
    }

    fn instantiate(module: &WebAssembly::Module, pages: Pages) -> Result<Self, JsValue> {
        let size = object(&[("initial", &pages.initial.into()), ("maximum", &pages.maximum.into())])?;
        let memory = WebAssembly::Memory::new(&size)?;
        let has_time = HAS_TIME.with(|closure| closure.as_ref().clone());
        let imports = object(&[(runtime::IMPORT_MEMORY, &memory), (runtime::IMPORT_HAS_TIME, &has_time)])?;
        let exports = WebAssembly::Instance::new(module, &object(&[(runtime::IMPORT_MODULE, &imports)])?)?.exports();
        let export = |name: &&str| Ok(Reflect::get(&exports, &(*name).into())?.unchecked_into());
        let buffer: ArrayBuffer = memory.buffer().unchecked_into();
        Ok(Self {
            bytes: buffer.byte_length(),
            buffer,
            memory,
            exports: Export::NAMES.iter().map(export).collect::<Result<_, JsValue>>()?,
        })
    }

    pub fn view(&self, address: u32, length: u32) -> Uint8Array {
        Uint8Array::new_with_byte_offset_and_length(&self.buffer, address, length)
    }
}

impl Machine for WebMachine {
    fn call(&mut self, export: Export, [first, second]: [f64; 2]) -> Result<f64, String> {
        let result = self.exports[export as usize].call(0, first, second);
        if !matches!(export, Export::Prepare | Export::Fuel | Export::Cause) && self.buffer.byte_length() == 0 {
            self.buffer = self.memory.buffer().unchecked_into();
            self.bytes = self.buffer.byte_length();
        }
        result.map(Option::unwrap_or_default).map_err(|thrown| message_of(&thrown))
    }

    fn memory_bytes(&self) -> u64 {
        self.bytes.into()
    }

    fn read(&self, address: u32, length: u32) -> Vec<u8> {
        self.view(address, length).to_vec()
    }

    fn write(&mut self, address: u32, bytes: &[u8]) {
        self.view(address, bytes.len() as u32).copy_from(bytes);
    }
}
