//! Text by key, with atomic changes: all that runs and workspaces need of a store.

use super::Durability;
use crate::limits::ROW_BYTES;
use crate::ports::Records;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::rc::Rc;

/// The keys from the first up to, and without, the second.
#[derive(Clone, Serialize)]
pub struct Range(pub String, pub String);

impl Range {
    /// Every key that starts with `folder` and a slash.
    pub fn under(folder: &str) -> Self {
        Self(format!("{folder}/"), format!("{folder}0"))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Query {
    Keys(Vec<String>),
    Range { range: Range, is_reversed: bool, skip: u32, limit: u32 },
}

impl Query {
    pub fn all(folder: &str) -> Self {
        Self::Range { range: Range::under(folder), is_reversed: false, skip: 0, limit: u32::MAX }
    }

    /// From the folder's last key backwards.
    pub fn last(folder: &str, skip: u32, limit: u32) -> Self {
        Self::Range { range: Range::under(folder), is_reversed: true, skip, limit }
    }
}

/// Its parts apply in the order of the fields.
#[derive(Default, Serialize)]
pub struct Change {
    /// What keys must hold. `None` is for one that must not exist.
    pub expect: Vec<(String, Option<String>)>,
    pub clear: Vec<Range>,
    pub remove: Vec<String>,
    /// Each a key, a value, and the time at which it expires.
    pub put: Vec<(String, String, Option<f64>)>,
    pub durability: Durability,
    /// The time by which everything in the shard will have expired, if it all does.
    #[serde(skip)]
    pub keep_until: Option<f64>,
}

impl Change {
    /// Stores text of any length, in rows under `folder`.
    pub fn put_long(&mut self, folder: &str, mut text: &str, expires_at: Option<f64>) {
        self.clear.push(Range::under(folder));
        for index in 0.. {
            let (row, rest) = text.split_at(text.floor_char_boundary(ROW_BYTES));
            self.put.push((format!("{folder}/{index:05}"), row.to_owned(), expires_at));
            text = rest;
            if text.is_empty() {
                break;
            }
        }
    }
}

/// The records that one change can touch. On Cloudflare each shard is a Durable Object.
#[derive(Clone)]
pub struct Shard {
    pub records: Rc<dyn Records>,
    pub name: String,
}

impl Shard {
    pub async fn read(&self, query: Query) -> Result<Vec<(String, String)>, String> {
        self.records.read(&self.name, query).await
    }

    pub async fn change(&self, change: Change) -> Result<bool, String> {
        self.records.change(&self.name, change).await
    }

    pub async fn get(&self, key: &str) -> Result<Option<String>, String> {
        Ok(self.read(Query::Keys(vec![key.to_owned()])).await?.pop().map(|(_, value)| value))
    }

    /// What [`Change::put_long`] stored.
    pub async fn get_long(&self, folder: &str) -> Result<Option<String>, String> {
        let rows = self.read(Query::all(folder)).await?;
        Ok((!rows.is_empty()).then(|| rows.into_iter().map(|(_, row)| row).collect()))
    }
}

/// Reads JSON that has a `version`, which must be no later than `known`.
///
/// # Errors
/// A sentence about `subject`.
pub fn read_versioned<T: DeserializeOwned>(subject: &str, json: &str, known: u32) -> Result<T, String> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    let damaged = |problem| format!("{subject} can't be read: {problem}");
    let Versioned { version } = crate::json::read(json).map_err(damaged)?;
    if version == 0 || version > known {
        return Err(format!(
            "{subject} has format version {version}, and this belljar reads up to {known}: upgrade it"
        ));
    }
    crate::json::read(json).map_err(damaged)
}
