//! A safe face on the little of QuickJS's C API that the guest uses.
//!
//! There is one context, and it lives as long as the instance. A [`Value`] owns one reference, which is what makes
//! the calls below sound.

use rquickjs_sys as sys;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

/// Small enough that runaway recursion gives a catchable error before the sandbox's own count stops it.
const STACK_BYTES: u32 = 256 << 10;

thread_local! {
    static CONTEXT: Cell<*mut sys::JSContext> = const { Cell::new(null_mut()) };
    /// Rejected promises that have no handler, each with its reason.
    static UNHANDLED: RefCell<Vec<(Value, Value)>> = const { RefCell::new(Vec::new()) };
    static NATIVES: RefCell<Vec<Native>> = const { RefCell::new(Vec::new()) };
}

/// Its arguments are padded with `undefined`.
pub type Native = fn(&[Value; 3]) -> Value;

fn context() -> *mut sys::JSContext {
    CONTEXT.get()
}

pub fn start() {
    unsafe extern "C" fn track(_: *mut sys::JSContext, promise: u64, reason: u64, is_handled: bool, _: *mut c_void) {
        UNHANDLED.with_borrow_mut(|unhandled| match unhandled.iter().rposition(|entry| entry.0.0 == promise) {
            Some(position) if is_handled => _ = unhandled.remove(position),
            None if !is_handled => unhandled.push((Value::share(promise), Value::share(reason))),
            _ => {}
        });
    }
    unsafe {
        let runtime = sys::JS_NewRuntime();
        sys::JS_SetMaxStackSize(runtime, STACK_BYTES);
        sys::JS_SetHostPromiseRejectionTracker(runtime, Some(track), null_mut());
        CONTEXT.set(sys::JS_NewContext(runtime));
    }
}

/// Collects now, and not again until the heap is `bytes` large.
pub fn collect_garbage(bytes: u32) {
    unsafe {
        let runtime = sys::JS_GetRuntime(context());
        sys::JS_RunGC(runtime);
        sys::JS_SetGCThreshold(runtime, bytes);
    }
}

/// The reason of the first rejection that nothing has handled.
pub fn unhandled_rejection() -> Option<Value> {
    UNHANDLED.with_borrow(|unhandled| unhandled.first().map(|(_, reason)| Value::share(reason.0)))
}

/// Runs one promise job, and says whether there was one.
pub fn run_job() -> Result<bool, Value> {
    match unsafe { sys::JS_ExecutePendingJob(sys::JS_GetRuntime(context()), &mut null_mut()) } {
        ..0 => Err(Value(unsafe { sys::JS_GetException(context()) })),
        ran => Ok(ran > 0),
    }
}

fn evaluate_as(script: &str, file: &CStr, flags: u32) -> Result<Value, Value> {
    let terminated = [script, "\0"].concat();
    Value::checked(unsafe {
        sys::JS_Eval(context(), terminated.as_ptr().cast(), script.len() as u32, file.as_ptr(), flags as c_int)
    })
}

pub fn evaluate(script: &str, file: &CStr) -> Result<Value, Value> {
    evaluate_as(script, file, 0)
}

/// Compiles a module and those that it imports, and runs none.
pub fn compile_module(code: &str, name: &CStr) -> Result<Value, Value> {
    evaluate_as(code, name, sys::JS_EVAL_TYPE_MODULE | sys::JS_EVAL_FLAG_COMPILE_ONLY)
}

/// `resolve` takes the importer's name and a specifier, and gives a name. `load` gives the module of that name, from
/// [`compile_module`].
pub fn set_module_loader(resolve: fn(&CStr, &CStr) -> Result<Value, Value>, load: fn(&CStr) -> Result<Value, Value>) {
    type Resolve = fn(&CStr, &CStr) -> Result<Value, Value>;
    type Load = fn(&CStr) -> Result<Value, Value>;
    fn throw<T>(error: Value) -> *mut T {
        unsafe { sys::JS_Throw(context(), error.into_raw()) };
        null_mut()
    }
    unsafe extern "C" fn name_of(
        _: *mut sys::JSContext,
        base: *const c_char,
        name: *const c_char,
        hooks: *mut c_void,
    ) -> *mut c_char {
        let (resolve, _) = unsafe { *hooks.cast::<(Resolve, Load)>() };
        let copy = |name: &str| unsafe { sys::js_strndup(context(), name.as_ptr().cast(), name.len() as u32) };
        unsafe { resolve(CStr::from_ptr(base), CStr::from_ptr(name)) }.map_or_else(throw, |name| name.with_text(copy))
    }
    unsafe extern "C" fn module_of(
        _: *mut sys::JSContext,
        name: *const c_char,
        hooks: *mut c_void,
    ) -> *mut sys::JSModuleDef {
        let (_, load) = unsafe { *hooks.cast::<(Resolve, Load)>() };
        // The context keeps a reference of its own to every module.
        load(unsafe { CStr::from_ptr(name) })
            .map_or_else(throw, |module| unsafe { sys::JS_VALUE_GET_PTR(module.0) }.cast())
    }
    let hooks = Box::into_raw(Box::new((resolve, load))).cast();
    unsafe { sys::JS_SetModuleLoaderFunc(sys::JS_GetRuntime(context()), Some(name_of), Some(module_of), hooks) };
}

/// The script as bytecode, less the copy of its own text that each function would keep.
pub fn compile(script: &str, file: &CStr) -> Result<&'static [u8], Value> {
    let function = evaluate_as(script, file, sys::JS_EVAL_FLAG_COMPILE_ONLY)?;
    let (mut length, flags) = (0, sys::JS_WRITE_OBJ_BYTECODE | sys::JS_WRITE_OBJ_STRIP_SOURCE);
    let start = unsafe { sys::JS_WriteObject(context(), &mut length, function.0, flags as c_int) };
    if start.is_null() {
        Value::checked(sys::JS_EXCEPTION)?;
    }
    Ok(unsafe { std::slice::from_raw_parts(start, length as usize) })
}

/// # Safety
/// `bytecode` must come from [`compile`]: QuickJS does not check it.
pub unsafe fn evaluate_bytecode(bytecode: &[u8]) -> Result<Value, Value> {
    let flags = sys::JS_READ_OBJ_BYTECODE as c_int;
    let function =
        Value::checked(unsafe { sys::JS_ReadObject(context(), bytecode.as_ptr(), bytecode.len() as u32, flags) })?;
    Value::checked(unsafe { sys::JS_EvalFunction(context(), function.into_raw()) })
}

/// An interned property name.
pub struct Key(sys::JSAtom);

impl Key {
    /// `name` is UTF-8 that may hold surrogates.
    pub fn new(name: &[u8]) -> Self {
        // QuickJS's own lookup by bytes can take UTF-8 for a Latin-1 name with the same bytes.
        let name = Value::string(name);
        Self(unsafe { sys::JS_ValueToAtom(context(), name.0) })
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        unsafe { sys::JS_FreeAtom(context(), self.0) }
    }
}

#[repr(transparent)]
pub struct Value(sys::JSValue);

impl Drop for Value {
    fn drop(&mut self) {
        unsafe { sys::JS_FreeValue(context(), self.0) }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self(if value { sys::JS_TRUE } else { sys::JS_FALSE })
    }
}

impl From<i32> for Value {
    fn from(value: i32) -> Self {
        Self(sys::JS_MKVAL(sys::JS_TAG_INT, value))
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        let is_integer = f64::from(value as i32).to_bits() == value.to_bits();
        if is_integer { (value as i32).into() } else { Self(sys::__JS_NewFloat64(value)) }
    }
}

impl Value {
    pub const UNDEFINED: Self = Self(sys::JS_UNDEFINED);
    pub const NULL: Self = Self(sys::JS_NULL);

    pub fn duplicate(&self) -> Self {
        Self::share(self.0)
    }

    fn share(raw: sys::JSValue) -> Self {
        Self(unsafe { sys::JS_DupValue(context(), raw) })
    }

    fn checked(raw: sys::JSValue) -> Result<Self, Self> {
        if raw == sys::JS_EXCEPTION { Err(Self(unsafe { sys::JS_GetException(context()) })) } else { Ok(Self(raw)) }
    }

    fn into_raw(self) -> sys::JSValue {
        ManuallyDrop::new(self).0
    }

    /// `text` is UTF-8 that may hold surrogates.
    pub fn string(text: &[u8]) -> Self {
        Self(unsafe { sys::JS_NewStringLen(context(), text.as_ptr().cast(), text.len() as u32) })
    }

    pub fn buffer(bytes: &[u8]) -> Self {
        Self(unsafe { sys::JS_NewArrayBufferCopy(context(), bytes.as_ptr(), bytes.len() as u32) })
    }

    pub fn object() -> Self {
        Self(unsafe { sys::JS_NewObject(context()) })
    }

    /// An array of the values from `start` on, which it takes out of `stack`.
    pub fn array(stack: &mut Vec<Self>, start: usize) -> Self {
        let items = &stack[start..];
        let array = Self(unsafe { sys::JS_NewArrayFrom(context(), items.len() as c_int, items.as_ptr().cast()) });
        // The array owns their references now.
        unsafe { stack.set_len(start) };
        array
    }

    pub fn function(name: &CStr, native: Native) -> Self {
        unsafe extern "C" fn call(_: *mut sys::JSContext, _: u64, _: c_int, arguments: *mut u64, index: c_int) -> u64 {
            let native = NATIVES.with_borrow(|natives| natives[index as usize]);
            // QuickJS pads the arguments to the length that the function was made with.
            native(unsafe { &*arguments.cast() }).into_raw()
        }
        type WithIndex = unsafe extern "C" fn(*mut sys::JSContext, u64, c_int, *mut u64, c_int) -> u64;
        let index = NATIVES.with_borrow_mut(|natives| {
            natives.push(native);
            natives.len() as c_int - 1
        });
        let kind = sys::JSCFunctionEnum_JS_CFUNC_generic_magic;
        // The C API takes every kind of function as one type, and casts it back by `kind`.
        let call = unsafe { std::mem::transmute::<WithIndex, sys::JSCFunction>(call) };
        Self(unsafe { sys::JS_NewCFunction2(context(), call, name.as_ptr(), 3, kind, index) })
    }

    /// Makes an own property, as `JSON.parse` does: no setter runs, not even `__proto__`.
    pub fn define(&self, key: &Key, value: Self) {
        unsafe { sys::JS_DefinePropertyValue(context(), self.0, key.0, value.into_raw(), sys::JS_PROP_C_W_E as c_int) };
    }

    pub fn get(&self, name: &CStr) -> Result<Self, Self> {
        Self::checked(unsafe { sys::JS_GetPropertyStr(context(), self.0, name.as_ptr()) })
    }

    pub fn call(&self, arguments: &[Self]) -> Result<Self, Self> {
        let (count, first) = (arguments.len() as c_int, arguments.as_ptr().cast_mut().cast());
        Self::checked(unsafe { sys::JS_Call(context(), self.0, sys::JS_UNDEFINED, count, first) })
    }

    pub fn is_undefined(&self) -> bool {
        self.0 == sys::JS_UNDEFINED
    }

    pub fn is_true(&self) -> bool {
        self.0 == sys::JS_TRUE
    }

    pub fn number(&self) -> Option<f64> {
        let mut number = 0.0;
        unsafe {
            (sys::JS_IsNumber(self.0) && sys::JS_ToFloat64(context(), &mut number, self.0) == 0).then_some(number)
        }
    }

    /// Lends the text of a string, with lone surrogates replaced. Anything else counts as empty.
    pub fn with_text<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        let mut length = 0;
        let is_string =
            matches!(unsafe { sys::JS_VALUE_GET_TAG(self.0) }, sys::JS_TAG_STRING | sys::JS_TAG_STRING_ROPE);
        let start = if is_string {
            unsafe { sys::JS_ToCStringLen2(context(), &mut length, self.0, false) }
        } else {
            null_mut()
        };
        if start.is_null() {
            return read("");
        }
        let result = read(&well_formed(unsafe { std::slice::from_raw_parts(start.cast(), length as usize) }));
        unsafe { sys::JS_FreeCString(context(), start) };
        result
    }

    /// A copy of a `Uint8Array`'s bytes. Anything else counts as empty.
    pub fn bytes(&self) -> Vec<u8> {
        let mut length = 0;
        let start = unsafe { sys::JS_GetUint8Array(context(), &mut length, self.0) };
        if start.is_null() {
            drop(Self::checked(sys::JS_EXCEPTION));
            return Vec::new();
        }
        unsafe { std::slice::from_raw_parts(start, length as usize) }.to_vec()
    }
}

/// A lone surrogate is three bad bytes, which must give one replacement character.
fn well_formed(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
        let mend = |chunk: std::str::Utf8Chunk<'_>| {
            [chunk.valid(), if chunk.invalid() == [0xed] { "\u{fffd}" } else { "" }].concat()
        };
        Cow::Owned(bytes.utf8_chunks().map(mend).collect())
    })
}
