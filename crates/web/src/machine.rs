//! An instance on the host's own wasm engine, in a memory that the host made.

use super::bytes::Bytes;
use super::{message_of, stopwatch};
use belljar_sandbox::module::runtime;
use belljar_sandbox::{Export, Machine, Pages, Stop, Trap};
use js_sys::{ArrayBuffer, DataView, Function, Object, Reflect, Uint8Array, WebAssembly};
use std::rc::Rc;
use wasm_bindgen::prelude::*;

thread_local!(static HAS_TIME: Closure<dyn Fn() -> bool> = Closure::new(stopwatch::has_time));

#[wasm_bindgen]
extern "C" {
    /// A wasm function, called with plain numbers so that none is boxed on the way.
    #[wasm_bindgen(extends = Function)]
    type NumericFunction;
    #[wasm_bindgen(method, catch)]
    fn call(this: &NumericFunction, receiver: u32, first: f64, second: f64) -> Result<f64, JsValue>;
}

pub struct WebMachine {
    memory: WebAssembly::Memory,
    exports: Rc<[NumericFunction]>,
    /// As of the last call that could have grown the memory.
    views: Views,
    /// When this is dropped, it is given the instance to use again.
    pub(crate) on_drop: Option<Box<dyn FnOnce(Self)>>,
}

impl Drop for WebMachine {
    fn drop(&mut self) {
        if let Some(on_drop) = self.on_drop.take() {
            let (memory, exports, views) = (self.memory.clone(), self.exports.clone(), self.views.clone());
            on_drop(Self { memory, exports, views, on_drop: None });
        }
    }
}

#[derive(Clone)]
struct Views {
    bytes: Uint8Array,
    words: DataView,
    length: u32,
}

impl Views {
    fn of(memory: &WebAssembly::Memory) -> Self {
        let buffer: ArrayBuffer = memory.buffer().unchecked_into();
        let length = buffer.byte_length();
        let words = DataView::new(&buffer, 0, length as usize);
        Self { bytes: Uint8Array::new(&buffer), words, length }
    }
}

fn object(entries: &[(&str, &JsValue)]) -> Result<Object, JsValue> {
    let object = Object::new();
    for (key, value) in entries {
        Reflect::set(&object, &(*key).into(), value)?;
    }
    Ok(object)
}

impl WebMachine {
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
        let exports = Export::NAMES.iter().map(export).collect::<Result<_, JsValue>>()?;
        Ok(Self { views: Views::of(&memory), memory, exports, on_drop: None })
    }

    /// Makes second handles on this instance, each for the size that its memory then has.
    pub fn handles(&self) -> impl Fn() -> Self + use<> {
        let (memory, exports) = (self.memory.clone(), self.exports.clone());
        move || Self { views: Views::of(&memory), memory: memory.clone(), exports: exports.clone(), on_drop: None }
    }

    pub fn bytes(&self) -> &Uint8Array {
        &self.views.bytes
    }
}

impl Machine for WebMachine {
    fn call(&mut self, export: Export, [first, second]: [f64; 2]) -> Result<f64, Trap> {
        let result = self.exports[export as usize].call(0, first, second);
        if !matches!(export, Export::Prepare | Export::Fuel | Export::Cause) && self.bytes().length() == 0 {
            self.views = Views::of(&self.memory);
        }
        // `undefined` arrives as NaN.
        result.map(|number| if number.is_nan() { 0.0 } else { number }).map_err(|thrown| Trap(message_of(&thrown)))
    }

    fn memory_bytes(&self) -> u64 {
        self.views.length.into()
    }

    fn read(&self, address: u32, length: u32) -> Vec<u8> {
        self.bytes().subarray(address, address + length).to_vec()
    }

    fn write(&mut self, address: u32, bytes: &[u8]) {
        Bytes::of(self.bytes()).write(bytes, address);
    }

    fn read_word(&self, address: u32) -> u32 {
        self.views.words.get_uint32_endian(address as usize, true)
    }

    fn clear_word(&mut self, address: u32) {
        self.views.words.set_uint32(address as usize, 0);
    }
}
