//! The globals and functions that rewriting adds to a module, and the names by which the host reaches them.
//!
//! A guest can't touch any of them: it was validated before they had indices.

use belljar_base::limits::{FUEL_SLICE, STACK_BYTES};
use wasm_encoder::ValType::{self, F64, I32, I64};
use wasm_encoder::{BlockType, Function, InstructionSink};

pub const IMPORT_MODULE: &str = "belljar";
pub const IMPORT_MEMORY: &str = "memory";
/// `() -> i32`: whether the event still has time. Asked once for each slice of fuel.
pub const IMPORT_HAS_TIME: &str = "has_time";
/// `has_time` is function 0, so the module's own functions move up by one.
pub const IMPORTED_FUNCTIONS: u32 = 1;

pub const EXPORT_PREFIX: &str = "belljar:";
/// `(fuel: f64)`: sets the budget for what is called next.
pub const EXPORT_PREPARE: &str = "belljar:prepare";
/// `()`: sets the module's globals to their first values, and runs its start function, as instantiation no longer does.
pub const EXPORT_START: &str = "belljar:start";
/// `() -> f64`: the fuel that is left.
pub const EXPORT_FUEL: &str = "belljar:fuel";
/// `() -> i32`: a [`Cause`], or 0.
pub const EXPORT_CAUSE: &str = "belljar:cause";
/// A mutable `i32` global: how many pages at the end of its memory the module has not yet asked for. `memory.size` leaves
/// them out, and `memory.grow` takes them first, at the usual price. A host sets it to give a run a larger, wiped memory.
pub const EXPORT_HIDDEN_PAGES: &str = "belljar:hidden_pages";

/// Why the module trapped, where the added code knows.
#[derive(Clone, Copy)]
pub enum Cause {
    Fuel = 1,
    Clock = 2,
    Stack = 3,
    /// The last `memory.grow` failed. That is no trap in itself, since an allocator may ask again for less.
    Memory = 4,
}

/// Engines leave compiled code to grow a memory, and then have each new page to clear.
const GROW_FUEL: i64 = 20_000;
const PAGE_FUEL: i64 = 16_384;

#[derive(Clone, Copy)]
pub enum Global {
    /// What is left of the current slice.
    Fuel,
    /// The fuel beyond that slice.
    Reserve,
    Stack,
    Cause,
    HiddenPages,
}

pub const GLOBAL_TYPES: [ValType; 5] = [I64, I64, I64, I32, I32];

#[derive(Clone, Copy)]
pub enum Helper {
    /// Called when the slice or the stack is spent: traps, or starts the next slice.
    Refuel,
    /// Charges for a bulk operation, passing its length through.
    ChargeBytes,
    ChargeEntries,
    Grow,
    Prepare,
    Start,
    Fuel,
    Cause,
}

impl Helper {
    pub const ALL: [Self; 8] = [
        Self::Refuel,
        Self::ChargeBytes,
        Self::ChargeEntries,
        Self::Grow,
        Self::Prepare,
        Self::Start,
        Self::Fuel,
        Self::Cause,
    ];

    /// Its parameters and results.
    pub fn signature(self) -> (&'static [ValType], &'static [ValType]) {
        match self {
            Self::Refuel | Self::Start => (&[], &[]),
            Self::ChargeBytes | Self::ChargeEntries | Self::Grow => (&[I32], &[I32]),
            Self::Prepare => (&[F64], &[]),
            Self::Fuel => (&[], &[F64]),
            Self::Cause => (&[], &[I32]),
        }
    }

    pub fn export_name(self) -> Option<&'static str> {
        match self {
            Self::Prepare => Some(EXPORT_PREPARE),
            Self::Start => Some(EXPORT_START),
            Self::Fuel => Some(EXPORT_FUEL),
            Self::Cause => Some(EXPORT_CAUSE),
            _ => None,
        }
    }
}

/// Where the additions stand in one module: after so many of its own types, globals and functions.
#[derive(Clone, Copy)]
pub struct Runtime {
    pub types: u32,
    pub globals: u32,
    pub functions: u32,
}

impl Runtime {
    pub fn global(self, global: Global) -> u32 {
        self.globals + global as u32
    }

    pub fn function(self, helper: Helper) -> u32 {
        IMPORTED_FUNCTIONS + self.functions + helper as u32
    }

    pub fn function_type(self, helper: Helper) -> u32 {
        self.types + helper as u32
    }

    pub fn add(self, code: &mut InstructionSink, global: Global, amount: i64) {
        code.global_get(self.global(global)).i64_const(amount).i64_add().global_set(self.global(global));
    }

    /// Refuels if the `i64` on the stack is negative.
    pub fn refuel_if_negative(self, code: &mut InstructionSink) {
        code.i64_const(0).i64_lt_s().if_(BlockType::Empty).call(self.function(Helper::Refuel)).end();
    }

    /// What `memory.size` becomes.
    pub fn visible_pages(self, code: &mut InstructionSink) {
        code.memory_size(0).global_get(self.global(Global::HiddenPages)).i32_sub();
    }

    /// As `memory.grow` by local 0, whose result goes to `result`.
    fn grow(self, code: &mut InstructionSink, result: u32) {
        let hidden = self.global(Global::HiddenPages);
        self.visible_pages(code);
        code.local_set(result).local_get(0).global_get(hidden).i32_le_u().if_(BlockType::Empty);
        code.global_get(hidden).local_get(0).i32_sub().global_set(hidden).else_();
        code.local_get(0).global_get(hidden).i32_sub().memory_grow(0).i32_const(-1).i32_eq().if_(BlockType::Empty);
        code.i32_const(-1).local_set(result).else_().i32_const(0).global_set(hidden).end().end();
    }

    /// Charges the `i64` on the stack.
    fn charge(self, code: &mut InstructionSink) {
        let fuel = self.global(Global::Fuel);
        code.i64_const(-1).i64_mul().global_get(fuel).i64_add().global_set(fuel).global_get(fuel);
        self.refuel_if_negative(code);
    }

    /// Traps if the `i32` on the stack is not 0.
    fn stop_if(self, code: &mut InstructionSink, cause: Cause) {
        code.if_(BlockType::Empty).i32_const(cause as i32).global_set(self.global(Global::Cause)).unreachable().end();
    }

    /// Splits the `i64` in `local` into a slice and the reserve.
    fn take_slice(self, code: &mut InstructionSink, local: u32) {
        let fuel = self.global(Global::Fuel);
        code.local_get(local).i64_const(FUEL_SLICE).local_get(local).i64_const(FUEL_SLICE).i64_lt_s().select();
        code.global_set(fuel).local_get(local).global_get(fuel).i64_sub().global_set(self.global(Global::Reserve));
    }

    /// `start` is the code that sets the module's globals to their first values and calls its start function.
    pub fn body(self, helper: Helper, start: &[u8]) -> Function {
        let [fuel, reserve, stack, cause] =
            [Global::Fuel, Global::Reserve, Global::Stack, Global::Cause].map(|global| self.global(global));
        let mut function = Function::new([(1, I64), (1, I32)]);
        let wide = helper.signature().0.len() as u32;
        let narrow = wide + 1;
        let code = &mut function.instructions();
        match helper {
            Helper::Refuel => {
                self.stop_if(code.global_get(stack).i64_const(0).i64_lt_s(), Cause::Stack);
                code.global_get(fuel).global_get(reserve).i64_add().local_tee(wide);
                self.stop_if(code.i64_const(0).i64_lt_s(), Cause::Fuel);
                self.stop_if(code.call(0).i32_eqz(), Cause::Clock);
                self.take_slice(code, wide);
            }
            Helper::ChargeBytes => {
                self.charge(code.local_get(0).local_get(0).i64_extend_i32_u().i64_const(2).i64_shr_u());
            }
            Helper::ChargeEntries => {
                self.charge(code.local_get(0).local_get(0).i64_extend_i32_u().i64_const(6).i64_shl());
            }
            Helper::Grow => {
                self.grow(code, narrow);
                code.local_get(narrow).i32_const(-1).i32_eq();
                code.if_(BlockType::Empty).i32_const(Cause::Memory as i32).global_set(cause);
                code.i32_const(0).local_set(0).else_().i32_const(0).global_set(cause).end();
                code.local_get(0).i64_extend_i32_u().i64_const(PAGE_FUEL).i64_mul().i64_const(GROW_FUEL).i64_add();
                self.charge(code);
                code.local_get(narrow);
            }
            Helper::Prepare => {
                code.i64_const(STACK_BYTES).global_set(stack).i32_const(0).global_set(cause);
                self.take_slice(code.local_get(0).i64_trunc_sat_f64_s().local_set(wide), wide);
            }
            Helper::Start => _ = function.raw(start.iter().copied()),
            Helper::Fuel => _ = code.global_get(fuel).global_get(reserve).i64_add().f64_convert_i64_s(),
            Helper::Cause => _ = code.global_get(cause),
        }
        function.instructions().end();
        function
    }
}
