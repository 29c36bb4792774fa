//! The storage trait, with its queries and changes.

use crate::error::StoreError;
use belljar_base::limits::ROW_BYTES;
use belljar_base::{Clock, Task, pace};
use serde::Serialize;
use std::rc::Rc;

const ROWS_AT_ONCE: u32 = 2;

/// The keys from the first up to, and without, the second.
#[derive(Clone, Serialize)]
pub struct Range(pub String, pub String);

impl Range {
    /// Every key that starts with `folder` and a slash.
    pub fn under(folder: &str) -> Self {
        Self(format!("{folder}/"), format!("{folder}0"))
    }

    /// Every key that is `prefix`, a line feed and more.
    pub fn after(prefix: &str) -> Self {
        Self(format!("{prefix}\n"), format!("{prefix}\u{b}"))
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
        Self::within(Range::under(folder))
    }

    pub fn within(range: Range) -> Self {
        Self::Range { range, is_reversed: false, skip: 0, limit: u32::MAX }
    }

    /// From the folder's last key backwards.
    pub fn last(folder: &str, skip: u32, limit: u32) -> Self {
        Self::Range { range: Range::under(folder), is_reversed: true, skip, limit }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Durability {
    /// On the disk before it is acknowledged.
    #[default]
    Strict,
    /// A power cut may undo it.
    Relaxed,
    /// It writes nothing.
    ReadOnly,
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
    /// Set where nobody needs to wait for a store that is locked.
    #[serde(skip)]
    pub is_deferrable: bool,
}

impl Change {
    /// Whether making it twice is as making it once, with the same answer: it leaves what it expects as it was.
    pub fn is_repeatable(&self) -> bool {
        self.expect.iter().all(|(key, expected)| match self.put.iter().rfind(|put| put.0 == *key) {
            Some((_, value, _)) => Some(value) == expected.as_ref(),
            None => !self.remove.contains(key) && !self.clear.iter().any(|Range(from, to)| (from..to).contains(&key)),
        })
    }

    /// Stores text of any length, in rows under `folder`.
    pub fn put_long(&mut self, folder: &str, text: &str, expires_at: Option<f64>) {
        self.clear.push(Range::under(folder));
        self.put.extend(rows_of(folder, text, expires_at));
    }

    /// The same for text that may be very long.
    pub async fn put_paced(&mut self, folder: &str, text: &str, expires_at: Option<f64>, clock: &dyn Clock) {
        self.clear.push(Range::under(folder));
        for row in rows_of(folder, text, expires_at) {
            pace(clock, row.1.len()).await;
            self.put.push(row);
        }
    }
}

fn rows_of(folder: &str, text: &str, expires_at: Option<f64>) -> impl Iterator<Item = (String, String, Option<f64>)> {
    let rows = belljar_base::text::pieces(text, ROW_BYTES).enumerate();
    rows.map(move |(index, row)| (format!("{folder}/{index:05}"), row.to_owned(), expires_at))
}

/// Text by key, in order.
pub trait Store {
    /// Keys with their values. Those that are missing or have expired are left out.
    fn read<'a>(&'a self, shard: &'a str, query: Query) -> Task<'a, Result<Vec<(String, String)>, StoreError>>;
    /// Makes the whole change, or none of it and gives `false` if an expectation fails.
    fn change<'a>(&'a self, shard: &'a str, change: Change) -> Task<'a, Result<bool, StoreError>>;
    /// The names in `range` of the shards that hold records. Only a restore needs this.
    fn shards(&self, _range: Range) -> Task<'_, Result<Vec<String>, StoreError>> {
        Box::pin(std::future::ready(Err(StoreError::CannotList)))
    }
    /// Rewrites its files without what was replaced or removed, if they are belljar's own. This can take long.
    fn compact(&self) -> Task<'_, Result<(), StoreError>> {
        Box::pin(std::future::ready(Ok(())))
    }
}

/// The records that one change can touch. On Cloudflare each shard is a Durable Object.
#[derive(Clone)]
pub struct Shard {
    pub store: Rc<dyn Store>,
    pub name: String,
}

impl Shard {
    pub async fn read(&self, query: Query) -> Result<Vec<(String, String)>, StoreError> {
        self.store.read(&self.name, query).await
    }

    pub async fn change(&self, change: Change) -> Result<bool, StoreError> {
        self.store.change(&self.name, change).await
    }

    pub async fn get(&self, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self.read(Query::Keys(vec![key.to_owned()])).await?.pop().map(|(_, value)| value))
    }

    /// What [`Change::put_long`] stored. It is read a few rows at a time, so long text that is replaced meanwhile
    /// comes out damaged.
    pub async fn get_long(&self, folder: &str, clock: &dyn Clock) -> Result<Option<String>, StoreError> {
        self.get_joined(Range::under(folder), ROWS_AT_ONCE, clock).await
    }

    /// The text of all rows in `range`, which are read so many at a time.
    pub async fn get_joined(&self, range: Range, limit: u32, clock: &dyn Clock) -> Result<Option<String>, StoreError> {
        let (mut text, mut rows) = (None::<String>, self.scan(range, limit));
        while let Some((_, row)) = rows.next().await? {
            pace(clock, row.len()).await;
            *text.get_or_insert_default() += &row;
        }
        Ok(text)
    }

    /// The rows in `range`, which are read so many at a time.
    pub fn scan(&self, range: Range, limit: u32) -> Scan<'_> {
        Scan { shard: self, unread: Some(range), limit, rows: Default::default() }
    }
}

pub struct Scan<'a> {
    shard: &'a Shard,
    unread: Option<Range>,
    limit: u32,
    rows: std::vec::IntoIter<(String, String)>,
}

impl Scan<'_> {
    pub async fn next(&mut self) -> Result<Option<(String, String)>, StoreError> {
        if let Some(range) = self.unread.take_if(|_| self.rows.len() == 0) {
            let (end, limit) = (range.1.clone(), self.limit);
            let rows = self.shard.read(Query::Range { range, is_reversed: false, skip: 0, limit }).await?;
            // The least key after it. No key has a character below this one.
            self.unread = rows.get(limit as usize - 1).map(|(last, _)| Range(format!("{last}\u{1}"), end));
            self.rows = rows.into_iter();
        }
        Ok(self.rows.next())
    }
}
