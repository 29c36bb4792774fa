//! Makes one function burn fuel and count its stack.
//!
//! Charging every basic block would slow a guest badly, so cost is carried forward along each path instead.
//! Where paths meet, the costliest counts. A loop pays at its header for the paths that lead there, and a function
//! at its entry for those that leave it. A path that has run up more than [`CARRIED`] pays for itself before it
//! branches, which keeps an interpreter's cheap opcodes from paying for its costly ones.
//!
//! Paying does not look at what is left. Loop headers do, and the entries of functions that call. Code that is longer
//! than [`LONG`] also pays before a call, which may never return, and looks as its function ends.

use super::inspect::FunctionInfo;
use super::nan;
use super::runtime::{Global, Helper, IMPORTED_FUNCTIONS, Runtime};
use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, Function, InstructionSink, ValType};
use wasmparser::{FunctionBody, Operator};

/// Under 64, so that a prepaid cost is one byte of LEB128 that can be filled in afterwards.
const CARRIED: u32 = 40;
/// With the deepest recursion, this much in every frame is still less than a slice of fuel.
const LONG: u32 = 256;
/// A function that calls nothing can't recurse, so only a large frame of one is worth counting.
const UNCOUNTED_FRAME_BYTES: u32 = 1024;
/// A function that loops and is this long is most likely an interpreter, which turns far more often than it calls.
const INTERPRETER_BYTES: usize = 30_000;

struct Label {
    /// The costliest path that branches here.
    arriving: u32,
    kind: Kind,
}

enum Kind {
    Block,
    /// Holds the cost up to the condition, which the `else` arm starts from.
    If(u32),
    /// These two hold the offset of the byte that says what they pay.
    Function(usize),
    Loop(usize),
}

struct Meter {
    runtime: Runtime,
    code: Vec<u8>,
    labels: Vec<Label>,
    /// The cost of the current path that nothing has paid for yet.
    owed: u32,
    /// The cost of all the code so far, which no path to here exceeds without passing a loop header.
    length: u32,
    /// What the function takes from the stack budget, if it is counted.
    frame_bytes: Option<i64>,
    /// In a function that loops and seldom calls, the local that holds the fuel: a global costs a load and a store on
    /// every turn. Around a call it goes back to the global, which also makes the function's frame larger.
    fuel_local: Option<u32>,
}

/// The body of the metered function. `results` is the type of a block that yields what the function returns.
pub fn meter(
    module: &[u8],
    body: &FunctionBody,
    info: &FunctionInfo,
    results: BlockType,
    runtime: Runtime,
) -> Result<Vec<u8>, Error> {
    let counted = info.calls || info.frame_bytes > UNCOUNTED_FRAME_BYTES;
    let has_fuel_local = info.loops && (!info.calls || body.as_bytes().len() > INTERPRETER_BYTES);
    let entry_cost = 1 + info.locals / 8;
    let mut meter = Meter {
        runtime,
        code: Vec::new(),
        labels: Vec::new(),
        owed: entry_cost,
        length: entry_cost,
        fuel_local: has_fuel_local.then_some(info.locals),
        frame_bytes: counted.then_some(info.frame_bytes.into()),
    };
    let mut scratch = nan::Scratch::after(info.locals + u32::from(has_fuel_local));
    let mut possible_nan = None;

    meter.prologue(results);
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let original = module.get(start as usize..operators.original_position() as usize);
        if let Some(float) = possible_nan.take().filter(|_| !nan::hides_bits(&operator)) {
            scratch.canonicalise(&mut meter.sink(), float);
        }
        possible_nan = nan::may_make_nan(&operator);
        meter.operator(&operator, original.ok_or(Error::InvalidCodeSectionSize)?)?;
    }
    meter.epilogue();
    meter.sink().end();

    let mut locals = Vec::new();
    for group in body.get_locals_reader()? {
        let (count, kind) = group?;
        locals.push((count, RoundtripReencoder.val_type(kind)?));
    }
    locals.extend(has_fuel_local.then_some((1, ValType::I64)));
    locals.extend(scratch.locals());
    let mut function = Function::new(locals);
    function.raw(meter.code);
    Ok(function.into_raw_body())
}

fn cost(operator: &Operator) -> u32 {
    use Operator::*;
    match operator {
        Block { .. } | Loop { .. } | Else | End => 0,
        Call { .. } | ReturnCall { .. } | BrTable { .. } => 6,
        CallIndirect { .. } | ReturnCallIndirect { .. } => 12,
        I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU => 12,
        F32Div | F64Div | F32Sqrt | F64Sqrt | F32x4Div | F64x2Div | F32x4Sqrt | F64x2Sqrt => 12,
        // Engines leave compiled code for these.
        MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } => 30,
        TableGet { .. } | TableSet { .. } | RefFunc { .. } | ElemDrop { .. } => 200,
        TableCopy { .. } | TableFill { .. } | TableInit { .. } | TableGrow { .. } => 500,
        _ => 1,
    }
}

impl Meter {
    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.code)
    }

    fn open(&mut self, kind: Kind, arriving: u32) {
        self.labels.push(Label { arriving, kind });
    }

    fn prologue(&mut self, results: BlockType) {
        let (runtime, offset) = (self.runtime, self.charge(None, 0));
        if let Some(bytes) = self.frame_bytes {
            let code = &mut self.sink();
            runtime.add(code, Global::Stack, -bytes);
            code.global_get(runtime.global(Global::Fuel)).global_get(runtime.global(Global::Stack)).i64_or();
            runtime.refuel_if_negative(code);
        }
        self.load_fuel();
        // The body's own `end` closes this block, so that every way out passes the code that releases the frame.
        self.sink().block(results);
        self.open(Kind::Function(offset), 0);
    }

    fn load_fuel(&mut self) {
        if let (Some(local), fuel) = (self.fuel_local, self.runtime.global(Global::Fuel)) {
            self.sink().global_get(fuel).local_set(local);
        }
    }

    fn store_fuel(&mut self) {
        if let (Some(local), fuel) = (self.fuel_local, self.runtime.global(Global::Fuel)) {
            self.sink().local_get(local).global_set(fuel);
        }
    }

    /// Hands back the fuel and the frame, as the function ends.
    fn epilogue(&mut self) {
        let runtime = self.runtime;
        self.store_fuel();
        if self.length > LONG {
            runtime.refuel_if_negative(&mut self.get_fuel(None));
        }
        if let Some(bytes) = self.frame_bytes {
            runtime.add(&mut self.sink(), Global::Stack, bytes);
        }
    }

    fn get_fuel(&mut self, local: Option<u32>) -> InstructionSink<'_> {
        let (fuel, mut code) = (self.runtime.global(Global::Fuel), self.sink());
        match local {
            Some(local) => code.local_get(local),
            None => code.global_get(fuel),
        };
        code
    }

    /// Takes fuel from a local or the global. Returns the offset of the amount, for one that is filled in later.
    fn charge(&mut self, local: Option<u32>, amount: u32) -> usize {
        let fuel = self.runtime.global(Global::Fuel);
        self.get_fuel(local).i64_const(amount.into());
        let offset = self.code.len() - 1;
        match local {
            Some(local) => self.sink().i64_sub().local_set(local),
            None => self.sink().i64_sub().global_set(fuel),
        };
        offset
    }

    /// The cost that the current path takes along a branch.
    fn carry(&mut self) -> u32 {
        if self.owed > CARRIED {
            self.charge(self.fuel_local, self.owed);
            self.owed = 0;
        }
        self.owed
    }

    fn branch(&mut self, depth: u32) {
        let carried = self.carry();
        if let Some(label) = self.labels.iter_mut().rev().nth(depth as usize) {
            label.arriving = label.arriving.max(carried);
        }
    }

    /// A branch that is always taken.
    fn jump(&mut self, depth: u32) {
        self.branch(depth);
        self.owed = 0;
    }

    /// Jumps to the function's own label, and returns its depth.
    fn leave(&mut self) -> u32 {
        let depth = self.labels.len().saturating_sub(1) as u32;
        self.jump(depth);
        depth
    }

    fn open_loop(&mut self, original: &[u8]) {
        let entering = self.carry();
        self.owed = 0;
        self.code.extend_from_slice(original);
        let offset = self.charge(self.fuel_local, 0);
        self.get_fuel(self.fuel_local).i64_const(0).i64_lt_s().if_(BlockType::Empty);
        self.call_helper(Helper::Refuel);
        self.sink().end();
        self.open(Kind::Loop(offset), entering);
    }

    fn close(&mut self) {
        if !matches!(self.labels.last(), Some(Label { kind: Kind::Loop(_), .. })) {
            self.branch(0);
        }
        let Some(Label { arriving, kind }) = self.labels.pop() else { return };
        match kind {
            Kind::Block => self.owed = arriving,
            Kind::If(skipped) => self.owed = arriving.max(skipped),
            Kind::Function(offset) | Kind::Loop(offset) => self.code[offset] = arriving as u8 + 1,
        }
    }

    fn call_helper(&mut self, helper: Helper) {
        self.call(self.runtime.function(helper));
    }

    fn call(&mut self, function: u32) {
        self.store_fuel();
        self.sink().call(function);
        self.load_fuel();
    }

    fn operator(&mut self, operator: &Operator, original: &[u8]) -> Result<(), Error> {
        use Operator::*;
        self.owed = self.owed.saturating_add(cost(operator));
        self.length = self.length.saturating_add(cost(operator));
        self.before(operator)?;
        match operator {
            Loop { .. } => self.open_loop(original),
            Return => {
                let depth = self.leave();
                self.sink().br(depth);
            }
            MemoryGrow { .. } => self.call_helper(Helper::Grow),
            MemorySize { .. } => self.runtime.visible_pages(&mut InstructionSink::new(&mut self.code)),
            Call { function_index } => self.call(function_index + IMPORTED_FUNCTIONS),
            CallIndirect { .. } => {
                self.store_fuel();
                self.code.extend_from_slice(original);
                self.load_fuel();
            }
            ReturnCall { function_index } => _ = self.sink().return_call(function_index + IMPORTED_FUNCTIONS),
            RefFunc { function_index } => _ = self.sink().ref_func(function_index + IMPORTED_FUNCTIONS),
            _ => self.code.extend_from_slice(original),
        }
        Ok(())
    }

    /// Follows the flow of control, and adds what must come before the operator.
    fn before(&mut self, operator: &Operator) -> Result<(), Error> {
        use Operator::*;
        match operator {
            Block { .. } => self.open(Kind::Block, 0),
            If { .. } => {
                let kind = Kind::If(self.carry());
                self.open(kind, 0);
            }
            Else => {
                self.branch(0);
                if let Some(Label { kind: Kind::If(skipped), .. }) = self.labels.last() {
                    self.owed = *skipped;
                }
            }
            End => self.close(),
            Br { relative_depth } => self.jump(*relative_depth),
            BrIf { relative_depth } => self.branch(*relative_depth),
            BrTable { targets } => {
                for depth in targets.targets() {
                    self.branch(depth?);
                }
                self.jump(targets.default());
            }
            Unreachable => self.owed = 0,
            Call { .. } | CallIndirect { .. } if self.owed > LONG => _ = self.carry(),
            ReturnCall { .. } | ReturnCallIndirect { .. } => {
                self.leave();
                self.epilogue();
            }
            MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } => self.call_helper(Helper::ChargeBytes),
            TableCopy { .. } | TableFill { .. } | TableInit { .. } | TableGrow { .. } => {
                self.call_helper(Helper::ChargeEntries);
            }
            _ => {}
        }
        Ok(())
    }
}
