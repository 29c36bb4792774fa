//! What belljar keeps: SQL that is the same for a file on Node and for Durable Objects on Cloudflare.

pub mod credentials;
pub mod sessions;

use serde::Serialize;
use serde_json::Value;

/// Applied in order; a database's version is how many it has had. Add to the end, and never edit one.
pub const MIGRATIONS: [&str; 2] =
    [include_str!("migrations/0001_sessions.sql"), include_str!("migrations/0002_credentials.sql")];

/// Statements that take effect together or not at all.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Transaction {
    /// Cloudflare has a database for each shard. Node has one for all, so no statement may count on being alone.
    pub shard: String,
    /// Without this, a shard that does not exist is left so, and gives no rows.
    pub creates: bool,
    pub statements: Vec<(&'static str, Vec<Value>)>,
    /// If the last statement gives rows: the time after which nothing in the shard is needed.
    pub keep_until: Option<f64>,
}
