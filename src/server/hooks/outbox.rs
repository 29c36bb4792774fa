//! Audit records that wait in the store, for calls whose end this process may not see: a pause can expire with nobody
//! looking, and a process can die while a write is out. Any process writes them once they are overdue.
//!
//! An entry is `due/ID` for a pause or `out/ID` for a write, which holds when it is overdue, and `records/ID`.

use super::audit::{Audit, AuditError, Record};
use belljar_base::limits::HISTORY_MS;
use belljar_base::text::precise_iso_time;
use belljar_base::{CallStatus, json};
use belljar_runtime::Runtime;
use belljar_runtime::history::{Status, id_prefix};
use belljar_store::{Change, Durability, Query, Range, Shard, StoreError, read_versioned};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const ENTRIES_AT_ONCE: u32 = 200;
/// A server may stand still for longer than its history lasts.
const KEPT_MS: f64 = 4.0 * HISTORY_MS;
/// How long a process has an entry to itself. It is more than writing a record may take.
pub const CLAIM_MS: f64 = 15_000.0;

#[derive(Deserialize, Serialize)]
struct Stored<Records> {
    version: u32,
    records: Records,
}

pub enum Entry {
    /// By its run's id.
    Pause(String),
    /// By `RUN.CALL`. For a call that no run makes, the first is empty and the second is random.
    Write(String),
}

fn shard(runtime: &Runtime) -> Shard {
    Shard { store: runtime.store.clone(), name: "audit".to_owned() }
}

impl Entry {
    fn key(&self) -> String {
        match self {
            Self::Pause(id) => format!("due/{id}"),
            Self::Write(id) => format!("out/{id}"),
        }
    }

    fn row(&self, folder: &str) -> String {
        let (Self::Pause(id) | Self::Write(id)) = self;
        format!("{folder}/{id}")
    }

    /// It is overdue at `due`.
    pub async fn put(
        &self,
        runtime: &Runtime,
        records: &[Record],
        (due, durability): (f64, Durability),
    ) -> Result<(), StoreError> {
        let mut change = Change { durability, ..Change::default() };
        let (text, expiry) = (json::text(&Stored { version: VERSION, records }), Some(due + KEPT_MS));
        change.put.push((self.key(), due.to_string(), expiry));
        change.put_paced(&self.row("records"), &text, expiry, &*runtime.ports.clock).await;
        shard(runtime).change(change).await.map(drop)
    }

    async fn records(&self, runtime: &Runtime) -> Result<Vec<Record>, StoreError> {
        let Some(text) = shard(runtime).get_long(&self.row("records"), &*runtime.ports.clock).await? else {
            return Ok(Vec::new());
        };
        Ok(read_versioned::<Stored<_>>("An audit record", &text, VERSION)?.records)
    }

    pub async fn remove(&self, runtime: &Runtime) -> Result<(), StoreError> {
        let (clear, remove) = (vec![Range::under(&self.row("records"))], vec![self.key(), self.row("claim")]);
        let change = Change { clear, remove, durability: Durability::Relaxed, ..Change::default() };
        shard(runtime).change(change).await.map(drop)
    }

    /// Whether its run may yet write the records itself.
    async fn is_attended(&self, runtime: &Runtime) -> Result<bool, StoreError> {
        let (run_id, statuses) = match self {
            Self::Pause(id) => (&**id, &Status::OPEN[..]),
            Self::Write(id) => (id.split('.').next().unwrap_or_default(), &[Status::Running][..]),
        };
        let found = if run_id.is_empty() { None } else { runtime.history.find(run_id).await? };
        Ok(found.is_some_and(|it| statuses.contains(&it.record.summary.status)))
    }

    /// Writes its records and removes it. Gives `false` if someone else is doing that.
    pub async fn deliver(&self, audit: &Audit, runtime: &Runtime) -> Result<bool, AuditError> {
        let (shard, now, claim) = (shard(runtime), runtime.ports.clock.epoch_ms(), self.row("claim"));
        let Some(due) = shard.get(&self.key()).await? else { return Ok(true) };
        let expect = vec![(self.key(), Some(due.clone())), (claim.clone(), None)];
        let put = vec![(claim.clone(), String::new(), Some(now + CLAIM_MS))];
        if !shard.change(Change { expect, put, ..Change::default() }).await? {
            return Ok(false);
        }
        for mut record in self.records(runtime).await? {
            if let Self::Pause(_) = self {
                record.at = precise_iso_time(due.parse().unwrap_or(now).min(now));
            }
            if let Err(cause) = audit.write(&record, 0).await {
                shard.change(Change { remove: vec![claim], ..Change::default() }).await?;
                return Err(cause);
            }
        }
        self.remove(runtime).await?;
        Ok(true)
    }

    pub async fn deliver_if_abandoned(&self, audit: &Audit, runtime: &Runtime) -> Result<(), AuditError> {
        if self.is_attended(runtime).await? { Ok(()) } else { self.deliver(audit, runtime).await.map(drop) }
    }
}

/// In a restored store, a call that still waits may have been sent since.
pub async fn mark_unknown(runtime: &Runtime) -> Result<(), StoreError> {
    for (key, due) in shard(runtime).read(Query::all("due")).await? {
        let entry = Entry::Pause(key.trim_start_matches("due/").to_owned());
        let mut records = entry.records(runtime).await?;
        records.iter_mut().for_each(|record| record.status = CallStatus::Unknown);
        entry.put(runtime, &records, (due.parse().unwrap_or_default(), Durability::Strict)).await?;
    }
    Ok(())
}

/// Writes what is overdue. It stops at the first failure, and leaves the rest to the next sweep.
pub async fn sweep(audit: &Audit, runtime: &Runtime) -> Result<(), AuditError> {
    let now = runtime.ports.clock.epoch_ms();
    // Ids sort by time, and a run that started later than this can't have expired.
    let last_expired = id_prefix(now - f64::from(runtime.limits.pause_timeout_ms));
    let pauses = Range("due/".to_owned(), format!("due/{last_expired}"));
    for (range, entry) in [(Range::under("out"), Entry::Write as fn(_) -> _), (pauses, Entry::Pause)] {
        let shard = shard(runtime);
        let mut entries = shard.scan(range, ENTRIES_AT_ONCE);
        while let Some((key, due)) = entries.next().await? {
            if let Some((_, id)) = key.split_once('/').filter(|_| due.parse().is_ok_and(|due: f64| due < now)) {
                entry(id.to_owned()).deliver_if_abandoned(audit, runtime).await?;
            }
        }
    }
    Ok(())
}
