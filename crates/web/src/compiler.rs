//! The compiler port on a pool of Workers. A crash or a runaway costs one Worker and nothing else.

use super::host::Host;
use super::pool::{Pool, Sizing, WorkerError};
use belljar_base::Task;
use belljar_runtime::ports::{CompileError, Compiler};
use js_sys::{Array, Uint8Array};
use std::cell::Cell;
use std::rc::Rc;
use wasm_bindgen::{JsCast, JsValue};

/// Each holds a compiler of about 60 MB, and takes a second or two to start.
const COMPILERS: Sizing = Sizing { kind: "compiler", usual: 1, most: 4, stuck_ms: 1_500.0, has_standby: false };

/// Binaryen never frees a name, so a Worker is retired after this much source.
const RETIRE_AFTER_BYTES: usize = 4 << 20;

pub struct WorkerCompiler {
    pool: Rc<Pool>,
    compiled_bytes: Cell<usize>,
}

impl WorkerCompiler {
    pub fn new(host: Host) -> Self {
        Self { pool: Pool::new(host, COMPILERS), compiled_bytes: Cell::new(0) }
    }
}

impl Compiler for WorkerCompiler {
    fn compile<'a>(&'a self, source: &'a str, timeout_ms: u32) -> Task<'a, Result<Vec<u8>, CompileError>> {
        Box::pin(async move {
            let lease = self.pool.lease().await.map_err(|error| CompileError::Unavailable(error.0))?;
            let answer = lease.exchange(&source.into(), &Array::new(), timeout_ms.into()).await;
            let answer = answer.map_err(|error| match error {
                WorkerError::TimedOut => CompileError::TimedOut,
                WorkerError::Died(_) => CompileError::Crashed,
            })?;
            self.compiled_bytes.update(|bytes| bytes + source.len());
            if answer.is_null() || self.compiled_bytes.get() > RETIRE_AFTER_BYTES {
                lease.worker.terminate();
                self.compiled_bytes.set(0);
            }
            read_answer(&answer)
        })
    }
}

/// A compiler answers with the module's bytes, its log, or `null` for a crash.
pub fn read_answer(answer: &JsValue) -> Result<Vec<u8>, CompileError> {
    let module = answer.dyn_ref::<Uint8Array>().map(Uint8Array::to_vec);
    module.ok_or_else(|| answer.as_string().map_or(CompileError::Crashed, CompileError::Refused))
}
