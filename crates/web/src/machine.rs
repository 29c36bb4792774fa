//! An instance on the host's own wasm engine, in a memory that the host made.

use super::bytes::Bytes;
use super::{message_of, stopwatch};
use belljar_base::limits::PAGE_BYTES;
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
    instance: Rc<Instance>,
    /// As of the last call that could have grown the memory.
    views: Views,
    /// When this is dropped, it is given the instance to use again.
    pub(crate) on_drop: Option<Box<dyn FnOnce(Self)>>,
}

impl Drop for WebMachine {
    fn drop(&mut self) {
        if let Some(on_drop) = self.on_drop.take() {
            on_drop(Self { instance: self.instance.clone(), views: self.views.clone(), on_drop: None });
        }
    }
}

struct Instance {
    memory: WebAssembly::Memory,
    functions: Vec<NumericFunction>,
    hidden_pages: WebAssembly::Global,
}

#[derive(Clone)]
struct Views {
    bytes: Uint8Array,
    words: DataView,
    length: u64,
    hidden_bytes: u64,
}

impl Instance {
    fn views(&self) -> Views {
        let buffer: ArrayBuffer = self.memory.buffer().unchecked_into();
        let length = buffer.byte_length();
        let words = DataView::new(&buffer, 0, length as usize);
        Views { bytes: Uint8Array::new(&buffer), words, length: length.into(), hidden_bytes: self.hidden_bytes() }
    }

    fn hidden_bytes(&self) -> u64 {
        self.hidden_pages.value().as_f64().unwrap_or_default() as u64 * PAGE_BYTES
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
        let export = |name: &str| Reflect::get(&exports, &name.into());
        let functions = Export::NAMES.iter().map(|name| Ok(export(name)?.unchecked_into()));
        let functions = functions.collect::<Result<_, JsValue>>()?;
        let hidden_pages = export(runtime::EXPORT_HIDDEN_PAGES)?.unchecked_into();
        Ok(Self::of(Rc::new(Instance { memory, functions, hidden_pages })))
    }

    fn of(instance: Rc<Instance>) -> Self {
        Self { views: instance.views(), instance, on_drop: None }
    }

    /// Makes second handles on this instance, each for the size that its memory then has.
    pub fn handles(&self) -> impl Fn() -> Self + use<> {
        let instance = self.instance.clone();
        move || Self::of(instance.clone())
    }

    /// With those that the guest has not asked for.
    pub fn held_bytes(&self) -> u64 {
        self.views.length
    }

    /// Zeroes all memory past the first `pages`, and hides it from the guest.
    pub fn shrink_to(&mut self, pages: u32) {
        let kept = u64::from(pages) * PAGE_BYTES;
        self.views.bytes.fill(0, kept as u32, self.views.length as u32);
        self.views.hidden_bytes = self.views.length - kept;
        self.instance.hidden_pages.set_value(&((self.views.hidden_bytes / PAGE_BYTES) as u32).into());
    }

    pub fn bytes(&self) -> &Uint8Array {
        &self.views.bytes
    }
}

impl Machine for WebMachine {
    fn call(&mut self, export: Export, [first, second]: [f64; 2]) -> Result<f64, Trap> {
        let result = self.instance.functions[export as usize].call(0, first, second);
        let may_grow = !matches!(export, Export::Prepare | Export::Fuel | Export::Cause);
        if may_grow && self.bytes().length() == 0 {
            self.views = self.instance.views();
        } else if may_grow && self.views.hidden_bytes > 0 {
            self.views.hidden_bytes = self.instance.hidden_bytes();
        }
        // `undefined` arrives as NaN.
        result.map(|number| if number.is_nan() { 0.0 } else { number }).map_err(|thrown| Trap(message_of(&thrown)))
    }

    fn memory_bytes(&self) -> u64 {
        self.views.length - self.views.hidden_bytes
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
