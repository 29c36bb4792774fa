//! Jobs in Workers of their own, which run the sandbox's script and no guest.

use super::bytes::{copy_in, copy_out};
use super::host::Host;
use super::pool::{Pool, Sizing, WorkerError};
use super::protocol::WorkerRequest;
use belljar_base::offload::{Helper, JobRunner, Packed};
use belljar_base::{Clock, Failure, Pacer, Task};
use js_sys::{Array, Uint8Array};
use serde::{Deserialize, Serialize};
use serde_wasm_bindgen::{from_value, preserve, to_value};
use std::rc::Rc;
use wasm_bindgen::JsValue;

const HELPERS: Sizing = Sizing { kind: "sandbox", usual: 1, most: 2, stuck_ms: 500.0, has_standby: false };
/// Several times what the largest input takes.
const TIMEOUT_MS: f64 = 120_000.0;
/// Wasm memory never shrinks, so a Worker whose memory has grown past this is ended.
const RETIRE_BYTES: usize = 64 << 20;

#[derive(Deserialize, Serialize)]
struct JobAnswer {
    outline: String,
    /// The parts, end to end.
    #[serde(with = "preserve")]
    bytes: Uint8Array,
    lengths: Vec<u32>,
    memory_bytes: usize,
}

/// In the Worker.
pub fn answer(run_job: JobRunner, name: &str, job: &str, input: &Uint8Array) -> Result<JsValue, JsValue> {
    let Packed { outline, parts } = run_job(name, job, &input.to_vec()).ok_or("no such job")?;
    let lengths: Vec<_> = parts.iter().map(|part| part.len() as u32).collect();
    let (bytes, mut start) = (Uint8Array::new_with_length(lengths.iter().sum()), 0);
    for (part, length) in parts.iter().zip(&lengths) {
        bytes.subarray(start, start + length).copy_from(part);
        start += length;
    }
    let memory_bytes = core::arch::wasm32::memory_size(0) * belljar_base::limits::PAGE_BYTES as usize;
    Ok(to_value(&JobAnswer { outline, bytes, lengths, memory_bytes })?)
}

pub struct WorkerHelper {
    pool: Rc<Pool>,
    clock: Rc<dyn Clock>,
}

impl WorkerHelper {
    pub fn new(host: Host, clock: Rc<dyn Clock>) -> Self {
        Self { pool: Pool::new(host, HELPERS), clock }
    }

    async fn exchange(&self, name: &str, job: &str, input: &[u8]) -> Result<JobAnswer, Failure> {
        let lease = self.pool.lease().await.map_err(Failure::unavailable)?;
        let input = copy_out(input, &*self.clock).await;
        let transfer = Array::of1(&input.buffer());
        let request =
            to_value(&WorkerRequest::Job { name: name.to_owned(), job: job.to_owned(), input }).unwrap_or_default();
        let answer = lease.exchange(&request, &transfer, TIMEOUT_MS).await.map_err(|error| match error {
            WorkerError::TimedOut => Failure::unavailable("its helper did not answer"),
            WorkerError::Died(cause) => Failure::unavailable(cause),
        })?;
        let answer: JobAnswer = from_value(answer).map_err(Failure::unavailable)?;
        if answer.memory_bytes > RETIRE_BYTES {
            lease.worker.terminate();
        }
        Ok(answer)
    }
}

impl Helper for WorkerHelper {
    fn run<'a>(&'a self, name: &'a str, job: &'a str, input: &'a [u8]) -> Task<'a, Result<Packed, Failure>> {
        Box::pin(async move {
            let JobAnswer { outline, bytes, lengths, .. } = self.exchange(name, job, input).await?;
            let (mut parts, mut start, mut pacer) = (Vec::new(), 0, Pacer::new(&*self.clock));
            for length in lengths {
                pacer.pace(length as usize).await;
                parts.push(copy_in(&bytes.subarray(start, start + length), &*self.clock).await);
                start += length;
            }
            Ok(Packed { outline, parts })
        })
    }
}
