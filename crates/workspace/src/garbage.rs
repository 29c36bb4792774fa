//! Deletes the contents that nothing refers to: commits that were replaced before they landed, and what failed landings left.
//!
//! One collection marks a content as unused, and a later one deletes it if it still is. It takes no lock:
//!
//! - A commit stores its contents again and removes their marks, and a deletion expects the mark.
//! - A landing refers to contents that it has only read. So a deletion expects `head` and changes it, and of the two
//!   only one goes through.

use crate::branch::Branch;
use crate::facts::unused_key;
use crate::{HEAD, KEYS_AT_ONCE, MainHead, Result, VERSION, Version, Workspace, decode, read_record};
use belljar_base::{Pacer, json};
use belljar_store::{Change, Durability, Range};
use std::collections::{BTreeMap, HashSet};

/// The time between collections, and the least that a mark stands. Readers and landings have this long to finish with
/// a content that their branch has let go.
const INTERVAL_MS: f64 = 3_600_000.0;
/// Exists until the next collection is due.
const COLLECTED: &str = "collected";
/// A branch or a file's facts may fill a whole row.
const LARGE_ROWS_AT_ONCE: u32 = 32;

impl Workspace {
    /// Collects, unless some process has done so lately.
    pub async fn collect_garbage_if_due(&self) -> Result<()> {
        let claim = Change {
            expect: vec![(COLLECTED.to_owned(), None)],
            put: vec![(COLLECTED.to_owned(), String::new(), Some(self.clock.epoch_ms() + INTERVAL_MS))],
            durability: Durability::Relaxed,
            ..Change::default()
        };
        if self.shard.get(COLLECTED).await?.is_none() && self.shard.change(claim).await? {
            self.collect_garbage().await?;
        }
        Ok(())
    }

    async fn collect_garbage(&self) -> Result<()> {
        // `head` and the marks are read first, so that whatever happens during the other reads shows in them.
        let (head, now) = (self.head().await?, self.clock.epoch_ms());
        let mut marks = BTreeMap::new();
        self.scan("unused", KEYS_AT_ONCE as u32, |hash, since| {
            marks.insert(hash.to_owned(), since);
            Ok(())
        })
        .await?;
        let used = self.used_hashes().await?;
        let mut unmarked = Vec::new();
        self.scan("facts", LARGE_ROWS_AT_ONCE, |hash, _| {
            unmarked.extend((!used.contains(hash) && !marks.contains_key(hash)).then(|| hash.to_owned()));
            Ok(())
        })
        .await?;

        let (revived, marked): (Vec<_>, Vec<_>) = marks.into_iter().partition(|(hash, _)| used.contains(hash));
        for marks in revived.chunks(KEYS_AT_ONCE) {
            let remove = marks.iter().map(|(hash, _)| unused_key(hash)).collect();
            self.shard.change(Change { remove, ..Change::default() }).await?;
        }
        for hashes in unmarked.chunks(KEYS_AT_ONCE) {
            let put = hashes.iter().map(|hash| (unused_key(hash), now.to_string(), None)).collect();
            self.shard.change(Change { put, ..Change::default() }).await?;
        }
        let is_old = |(_, since): &(String, String)| since.parse().is_ok_and(|since: f64| now - since >= INTERVAL_MS);
        self.sweep(head, &marked.into_iter().filter(is_old).collect::<Vec<_>>()).await
    }

    /// Stops at the first sign of another writer. What is left stays marked for the next collection.
    async fn sweep(&self, mut head: MainHead, marks: &[(String, String)]) -> Result<()> {
        for marks in marks.chunks(KEYS_AT_ONCE) {
            let mut change = Change { expect: vec![(HEAD.to_owned(), head.stored.take())], ..Change::default() };
            for (hash, since) in marks {
                change.expect.push((unused_key(hash), Some(since.clone())));
                change.remove.extend([format!("blob/{hash}"), format!("facts/{hash}"), unused_key(hash)]);
            }
            (head.version, head.sweeps) = (VERSION, Some(head.sweeps.unwrap_or(0) + 1));
            let stored = json::text(&head);
            change.put.push((HEAD.to_owned(), stored.clone(), None));
            if !self.shard.change(change).await? {
                break;
            }
            head.stored = Some(stored);
        }
        Ok(())
    }

    /// What `main` has or ever had, since any landing can be reverted, and what the branches refer to.
    async fn used_hashes(&self) -> Result<HashSet<String>> {
        let mut used = HashSet::new();
        self.scan("was", KEYS_AT_ONCE as u32, |_, json| {
            used.extend(decode::<Option<Version>>(&json)?.map(|version| version.hash));
            Ok(())
        })
        .await?;
        // A branch can move between these two folders, in either direction.
        for folder in ["idle", "branch", "idle"] {
            self.scan(folder, LARGE_ROWS_AT_ONCE, |_, json| {
                used.extend(read_record::<Branch>("A branch", &json)?.versions().map(|version| version.hash.clone()));
                Ok(())
            })
            .await?;
        }
        Ok(used)
    }

    /// Gives `visit` each key under `folder`, without the folder, and its value.
    async fn scan(&self, folder: &str, limit: u32, mut visit: impl FnMut(&str, String) -> Result<()>) -> Result<()> {
        let (mut rows, mut pacer) = (self.shard.scan(Range::under(folder), limit), Pacer::new(&*self.clock));
        while let Some((key, value)) = rows.next().await? {
            pacer.pace(value.len()).await;
            visit(&key[folder.len() + 1..], value)?;
        }
        Ok(())
    }
}
