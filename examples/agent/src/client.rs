//! An MCP client whose transport is a tool: one JSON-RPC message in, its reply out.

use belljar_guest::{Error, Run, Value, json};

const TRANSPORT: &str = "belljar.mcp.message";

pub struct Client {
    run: Run,
    last_id: u32,
}

impl Client {
    pub async fn connect(run: Run) -> Result<Self, Error> {
        let mut client = Self { run, last_id: 0 };
        let hello = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": { "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION") },
        });
        client.request("initialize", hello).await?;
        client.run.call(TRANSPORT, json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await?;
        Ok(client)
    }

    /// Sends a request and returns its `result`.
    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, Error> {
        self.last_id += 1;
        let message = json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params });
        let mut reply = self.run.call(TRANSPORT, message).await?;
        match reply.get_mut("result") {
            Some(result) => Ok(result.take()),
            None => Err(Error::new(format_args!("{method} failed: {}", reply["error"]))),
        }
    }
}
