//! A host with no network, processes or files. Upstreams are tested on the built package, against real servers.

use belljar::ports::{Http, Operator, Process, System, Task};
use belljar::wire::fetch::{Incoming, Outgoing};

pub struct Offline;

fn refusal<T: 'static>() -> Task<'static, Result<T, String>> {
    Box::pin(async { Err("offline".to_owned()) })
}

impl Operator for Offline {
    fn ask(&self, _: &str) -> Task<'static, Result<serde_json::Value, String>> {
        refusal()
    }

    fn tell(&self, _: &str) {}
}

impl Http for Offline {
    fn send(&self, _: Outgoing) -> Task<'static, Result<Incoming, String>> {
        refusal()
    }

    fn resolve(&self, _: &str) -> Task<'static, Result<Vec<std::net::IpAddr>, String>> {
        refusal()
    }
}

impl System for Offline {
    fn spawn(&self, _: Task<'static, ()>) {}

    fn log(&self, _: &str) {}

    fn keeps_streams(&self) -> bool {
        false
    }

    fn is_local(&self) -> bool {
        false
    }

    fn start_process(&self, _: &str, _: &str) -> Result<Process, String> {
        Err("offline".to_owned())
    }

    fn read_file(&self, _: &str) -> Task<'static, Result<String, String>> {
        refusal()
    }
}
