//! Makes one function burn fuel and count its stack.
//!
//! Charging every basic block would slow a guest badly, so cost is carried forward along each path instead.
//! Where paths meet, the dearest counts. A loop pays at its header for the paths that lead there, and a function
//! at its entry for those that leave it. A path that has run up more than [`CARRIED`] pays for itself before it
//! branches, which keeps an interpreter's cheap opcodes from paying for its dear ones.

use super::inspect::FunctionShape;
use super::nan;
use super::rewrite::Error;
use super::runtime::{Global, Helper, IMPORTED_FUNCTIONS, Runtime};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, Function, InstructionSink};
use wasmparser::{FunctionBody, Operator};

/// Under 64, so that a prepaid cost is one byte of LEB128 that can be filled in afterwards.
const CARRIED: u32 = 40;
/// A function that calls nothing can't recurse, so only a large frame of one is worth counting.
const UNCOUNTED_FRAME_BYTES: u32 = 1024;

struct Label {
    /// The dearest path that branches here.
    arriving: u32,
    kind: Kind,
}

enum Kind {
    Block,
    /// Holds the cost up to the condition, which the `else` arm starts from.
    If(u32),
    /// A loop or the function. Holds the offset of the byte that says what it pays.
    Prepaid(usize),
}

struct Meter<'a> {
    runtime: Runtime<'a>,
    code: Vec<u8>,
    labels: Vec<Label>,
    /// The cost of the current path that nothing has paid for yet.
    owed: u32,
    /// What the function takes from the stack budget, if it is counted.
    frame_bytes: Option<i64>,
}

/// The body of the metered function. `results` is the type of a block that yields what the function returns.
pub fn meter(
    module: &[u8],
    body: &FunctionBody,
    shape: &FunctionShape,
    results: BlockType,
    runtime: Runtime,
) -> Result<Vec<u8>, Error> {
    let counted = shape.calls || shape.frame_bytes > UNCOUNTED_FRAME_BYTES;
    let mut meter = Meter {
        runtime,
        code: Vec::new(),
        labels: Vec::new(),
        owed: 1 + shape.locals / 8,
        frame_bytes: counted.then_some(shape.frame_bytes.into()),
    };
    let mut scratch = nan::Scratch::after(shape.locals);
    let mut unsettled_float = None;

    meter.enter(results);
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let original = module.get(start as usize..operators.original_position() as usize);
        if let Some(float) = unsettled_float.take().filter(|_| !nan::hides_bits(&operator)) {
            scratch.canonicalise(&mut meter.sink(), float);
        }
        unsettled_float = nan::may_make_nan(&operator);
        meter.operator(&operator, original.ok_or(Error::InvalidCodeSectionSize)?)?;
    }
    meter.release_frame();
    meter.sink().end();

    let mut locals = Vec::new();
    for group in body.get_locals_reader()? {
        let (count, kind) = group?;
        locals.push((count, RoundtripReencoder.val_type(kind)?));
    }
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

impl Meter<'_> {
    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.code)
    }

    fn enter(&mut self, results: BlockType) {
        let runtime = self.runtime;
        self.prepay(0);
        if let Some(bytes) = self.frame_bytes {
            let code = &mut self.sink();
            runtime.add(code, Global::Stack, -bytes);
            code.global_get(runtime.global(Global::Fuel)).global_get(runtime.global(Global::Stack)).i64_or();
            runtime.refuel_if_negative(code);
        }
        // The body's own `end` closes this block, so that every way out passes the code that releases the frame.
        self.sink().block(results);
    }

    fn release_frame(&mut self) {
        if let Some(bytes) = self.frame_bytes {
            let runtime = self.runtime;
            runtime.add(&mut self.sink(), Global::Stack, bytes);
        }
    }

    /// Opens a label, and charges an amount that is filled in when it closes.
    fn prepay(&mut self, arriving: u32) {
        let fuel = self.runtime.global(Global::Fuel);
        self.sink().global_get(fuel).i64_const(0);
        self.labels.push(Label { arriving, kind: Kind::Prepaid(self.code.len() - 1) });
        self.sink().i64_sub().global_set(fuel);
    }

    /// The cost that the current path takes along a branch.
    fn carry(&mut self) -> u32 {
        if self.owed > CARRIED {
            let (runtime, owed) = (self.runtime, std::mem::take(&mut self.owed));
            runtime.add(&mut self.sink(), Global::Fuel, -i64::from(owed));
        }
        self.owed
    }

    fn branch(&mut self, depth: u32) {
        let carried = self.carry();
        if let Some(label) = self.labels.iter_mut().rev().nth(depth as usize) {
            label.arriving = label.arriving.max(carried);
        }
    }

    /// Branches to the function's own label, and returns its depth.
    fn leave(&mut self) -> u32 {
        let depth = self.labels.len().saturating_sub(1) as u32;
        self.branch(depth);
        self.owed = 0;
        depth
    }

    fn close(&mut self) {
        let is_loop = self.labels.len() > 1 && matches!(self.labels.last(), Some(Label { kind: Kind::Prepaid(_), .. }));
        if !is_loop {
            self.branch(0);
        }
        match self.labels.pop() {
            Some(Label { arriving, kind: Kind::Prepaid(offset) }) => self.code[offset] = arriving as u8 + 1,
            Some(Label { arriving, kind: Kind::If(skipped) }) => self.owed = arriving.max(skipped),
            Some(Label { arriving, kind: Kind::Block }) => self.owed = arriving,
            None => {}
        }
    }

    fn call_helper(&mut self, helper: Helper) {
        let function = self.runtime.function(helper);
        self.sink().call(function);
    }

    fn operator(&mut self, operator: &Operator, original: &[u8]) -> Result<(), Error> {
        use Operator::*;
        self.owed += cost(operator);
        // Most operators are copied as they are, after whatever must come before them.
        match operator {
            Block { .. } => self.labels.push(Label { arriving: 0, kind: Kind::Block }),
            If { .. } => {
                let kind = Kind::If(self.carry());
                self.labels.push(Label { arriving: 0, kind });
            }
            Else => {
                self.branch(0);
                if let Some(Label { kind: Kind::If(skipped), .. }) = self.labels.last() {
                    self.owed = *skipped;
                }
            }
            End => self.close(),
            BrIf { relative_depth } => self.branch(*relative_depth),
            Br { relative_depth } => {
                self.branch(*relative_depth);
                self.owed = 0;
            }
            BrTable { targets } => {
                for depth in targets.targets().chain([Ok(targets.default())]) {
                    self.branch(depth?);
                }
                self.owed = 0;
            }
            Unreachable => self.owed = 0,
            ReturnCall { .. } | ReturnCallIndirect { .. } => {
                self.leave();
                self.release_frame();
            }
            MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } => self.call_helper(Helper::ChargeBytes),
            TableCopy { .. } | TableFill { .. } | TableInit { .. } | TableGrow { .. } => {
                self.call_helper(Helper::ChargeEntries);
            }
            _ => {}
        }
        match operator {
            Loop { .. } => self.open_loop(original),
            Return => {
                let depth = self.leave();
                self.sink().br(depth);
            }
            MemoryGrow { .. } => self.call_helper(Helper::Grow),
            Call { function_index } => _ = self.sink().call(function_index + IMPORTED_FUNCTIONS),
            ReturnCall { function_index } => _ = self.sink().return_call(function_index + IMPORTED_FUNCTIONS),
            RefFunc { function_index } => _ = self.sink().ref_func(function_index + IMPORTED_FUNCTIONS),
            _ => self.code.extend_from_slice(original),
        }
        Ok(())
    }

    fn open_loop(&mut self, original: &[u8]) {
        let (runtime, entering) = (self.runtime, self.carry());
        self.owed = 0;
        self.code.extend_from_slice(original);
        self.prepay(entering);
        runtime.refuel_if_negative(self.sink().global_get(runtime.global(Global::Fuel)));
    }
}
