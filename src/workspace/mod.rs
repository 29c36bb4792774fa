//! A versioned library of modules. `docs/workspaces.md` has the model and the stored records.
//!
//! `main` is a row for each file and a version number. A branch is a list of changes laid over it, each with the
//! content that it started from. So no operation costs more for the size of the library, only for what it touches.
//! Errors are sentences for a model or a person.

mod advance;
mod branch;
mod bundle;
mod check;
mod edit;
mod facts;
mod import;
mod jobs;
mod land;
mod log;
mod merge;
mod mirror;
mod name;
pub mod patch;
pub mod paths;
mod search;
mod turn;
mod view;

use crate::error::Failure;
use crate::limits::Limits;
use crate::ports::{Clock, System, Task};
use crate::store::records::{Change, Query, Shard, read_versioned};
pub use branch::Listing;
pub use edit::Update;
pub use import::File;
pub use land::{Landing, Progress};
pub use mirror::Mirror;
pub use name::BranchName;
pub use search::{Found, SearchCache};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::HashMap;
use std::rc::Rc;
pub use view::View;

/// Of the whole layout. `head` carries it, and so does each branch.
const VERSION: u32 = 1;
const HEAD: &str = "head";
/// How many keys one query asks for.
const KEYS_AT_ONCE: usize = 500;

/// Runs one of the workspace's own programs in the sandbox, where it can call no tool that writes.
pub trait Runner {
    fn run(&self, code: &'static str, input: Value, library: Option<Rc<View>>) -> Task<'_, Result<Value, Failure>>;
}

/// One owner's workspace.
#[derive(Clone)]
pub struct Workspace {
    pub shard: Shard,
    pub clock: Rc<dyn Clock>,
    pub system: Rc<dyn System>,
    pub limits: Limits,
}

/// One state of one file.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Version {
    pub path: String,
    pub hash: String,
}

#[derive(Deserialize, Serialize)]
struct Head {
    version: u32,
    /// How many landings there have been.
    landings: u64,
}

fn decode<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| format!("A record of the workspace is damaged: {error}"))
}

fn store_failed(cause: String) -> String {
    format!("The store failed: {cause}")
}

/// `items`, or the first of them and how many more there are.
pub fn some_of(items: &[String], most: usize, separator: &str) -> String {
    let shown = items[..items.len().min(most)].join(separator);
    if items.len() > most { format!("{shown}{separator}and {} more", items.len() - most) } else { shown }
}

impl Workspace {
    async fn read(&self, query: Query) -> Result<Vec<(String, String)>, String> {
        self.shard.read(query).await.map_err(store_failed)
    }

    async fn change(&self, change: Change) -> Result<bool, String> {
        self.shard.change(change).await.map_err(store_failed)
    }

    async fn get(&self, key: &str) -> Result<Option<String>, String> {
        self.shard.get(key).await.map_err(store_failed)
    }

    async fn get_all(&self, keys: Vec<String>) -> Result<HashMap<String, String>, String> {
        let mut rows = HashMap::new();
        for keys in keys.chunks(KEYS_AT_ONCE) {
            rows.extend(self.read(Query::Keys(keys.to_vec())).await?);
        }
        Ok(rows)
    }

    /// The number of `main`'s last landing, and the text that a change can expect.
    async fn head(&self) -> Result<(u64, Option<String>), String> {
        let stored = self.get(HEAD).await?;
        let head = stored.as_deref().map(|json| read_versioned::<Head>("The workspace", json, VERSION)).transpose()?;
        Ok((head.map_or(0, |head| head.landings), stored))
    }
}
