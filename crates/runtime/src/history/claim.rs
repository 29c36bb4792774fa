//! One process's hold on one run, from its start or its resumption to its end or its next pause.

use super::record::{Asked, Background, CheckpointRows, Reusable};
use super::{History, NewCheckpoint, RunPart, RunRecord, Status, StoredRun, Summary};
use crate::ports::Ports;
use crate::run::{CallCounts, RunResult, Snapshot};
use belljar_base::limits::KEPT_JOURNAL_BYTES;
use belljar_base::text::sha256;
use belljar_base::{Code, Failure, Limit, Limits, json};
use belljar_store::{Change, Durability, HEARTBEAT_MS, Lease, Query, Range, Shard, StoreError};
use std::cell::{Cell, RefCell};

pub struct RunClaim<'a> {
    history: &'a History,
    pub id: String,
    shard: Shard,
    record: RefCell<RunRecord>,
    /// What `lock/ID` holds for as long as the run is ours. Set once the store may know of the run.
    lock: RefCell<Option<String>>,
    /// The record, as the store was last known to hold it.
    stored: RefCell<String>,
    /// What the lease is reckoned by. A resumed run may compute for longer than this process's own runs do.
    limits: Limits,
    /// Whether someone may come for its outcome.
    is_awaited: Cell<bool>,
    is_checkpointing: Cell<bool>,
    /// The length of the output that the store has.
    stdout_bytes: Cell<usize>,
}

/// What a paused run keeps besides its result.
pub struct PauseParts<'a> {
    pub journal: &'a str,
    pub context: String,
    pub question: String,
    pub reused: Option<String>,
}

impl Drop for RunClaim<'_> {
    fn drop(&mut self) {
        let mut live = self.history.live.borrow_mut();
        if let Some(at) = self.is_stored().then(|| live.iter().position(|id| *id == self.id)).flatten() {
            live.swap_remove(at);
        }
    }
}

impl<'a> RunClaim<'a> {
    pub(super) fn new(history: &'a History, record: RunRecord) -> Self {
        let (id, shard) = (record.id().to_owned(), history.shard_of(record.id()));
        let (lock, stored, is_awaited, is_checkpointing, stdout_bytes) = Default::default();
        Self {
            history,
            id,
            shard,
            record: record.into(),
            lock,
            stored,
            limits: history.limits,
            is_awaited,
            is_checkpointing,
            stdout_bytes,
        }
    }

    /// Takes up a run that has been answered or suspended. Gives `None` if another process was first.
    pub async fn claim(history: &'a History, found: &StoredRun, limits: Limits) -> Result<Option<Self>, StoreError> {
        let mut claim = Self::new(history, found.record.clone());
        claim.limits.timeout_ms = limits.timeout_ms.max(history.limits.timeout_ms);
        claim.is_awaited.set(true);
        claim.stored.replace(found.stored.clone());
        Ok(claim.renew().await?.then_some(claim))
    }

    pub fn is_stored(&self) -> bool {
        self.lock.borrow().is_some()
    }

    pub fn is_awaited(&self) -> bool {
        self.is_awaited.get()
    }

    pub fn set_awaited(&self) {
        self.is_awaited.set(true);
    }

    /// Whether the run has answered `running`. From then on each intent must come with a checkpoint.
    pub fn is_in_background(&self) -> bool {
        self.record.borrow().background.is_some()
    }

    /// Whether another process could go on from the last checkpoint, once its writes have been answered.
    pub fn has_checkpoint(&self) -> bool {
        self.record.borrow().background.is_some_and(|it| it.checkpoint.is_some())
    }

    pub fn summary(&self) -> Summary {
        self.record.borrow().summary.clone()
    }

    fn key(&self, folder: &str) -> String {
        [folder, &self.id].join("/")
    }

    /// A change that takes effect only while the run is ours.
    fn change(&self) -> (Change, Option<f64>) {
        let (mut change, expiry) = self.history.change();
        change.expect.extend(self.lock.borrow().clone().map(|lock| (self.key("lock"), Some(lock))));
        (change, expiry)
    }

    /// With the record that it stores.
    fn renewal(&self) -> (Change, String) {
        let background = self.record.borrow().background;
        self.renewal_with(background)
    }

    fn renewal_with(&self, background: Option<Background>) -> (Change, String) {
        let Ports { clock, system, .. } = &self.history.ports;
        let ((mut change, expiry), mut record) = (self.change(), self.record.borrow_mut());
        let until = record.lease.insert(Lease::new(&**clock, &**system, &self.limits)).until;
        let mut lock = self.lock.borrow_mut();
        let lock = lock.get_or_insert_with(|| {
            self.history.live.borrow_mut().push(self.id.clone());
            clock.random_id(8)
        });
        // A run that was taken up in time does not expire while it is rebuilt, and one that has expired is no one's.
        let expiry = record.asked.as_ref().map(|asked| asked.expires_at.max(until)).or(expiry);
        change.remove.extend(record.asked.is_none().then(|| self.key("past")));
        let mut record = record.clone();
        record.background = background;
        let record = json::text(&record);
        change.put.push((self.key("lock"), lock.clone(), expiry));
        change.put.push((self.key("open"), record.clone(), expiry));
        (change, record)
    }

    async fn commit(&self, (change, record): (Change, String)) -> Result<bool, StoreError> {
        let is_made = self.shard.change(change).await?;
        if is_made {
            self.stored.replace(record);
        }
        Ok(is_made)
    }

    async fn renew(&self) -> Result<bool, StoreError> {
        let (mut change, record) = self.renewal();
        // Changes can overtake each other. After an intent, this would say again that no call has left.
        change.expect.push((self.key("open"), Some(self.stored.borrow().clone())));
        self.commit((change, record)).await
    }

    /// After a renewal that did not go through: `false` if that is because the run is no longer ours.
    async fn catch_up(&self) -> Result<bool, StoreError> {
        let rows = self.shard.read(Query::Keys(vec![self.key("lock"), self.key("open")])).await?;
        let value = |folder| rows.iter().find(|row| row.0 == self.key(folder)).map(|row| row.1.clone());
        self.stored.replace(value("open").unwrap_or_default());
        Ok(value("lock") == *self.lock.borrow())
    }

    /// Renews the lease until the run is no longer ours. A store that fails is tried again: no write leaves meanwhile,
    /// because each needs its intent stored.
    pub async fn send_heartbeats(&self) -> Failure {
        loop {
            self.history.ports.clock.sleep(HEARTBEAT_MS).await;
            // Until the first intent is stored, there is nothing to renew. During a checkpoint, which renews the lease
            // itself, a heartbeat could land after it and name the rows before it.
            let is_due = !self.stored.borrow().is_empty() && !self.is_checkpointing.get();
            if is_due && self.renew().await != Ok(true) && self.catch_up().await == Ok(false) {
                return Failure::given_up();
            }
        }
    }

    /// Lets another process take up a run that is still only answered, or that has a checkpoint.
    pub async fn release(&self) -> Result<bool, StoreError> {
        let ((mut change, expiry), mut record) = (self.change(), self.record.borrow().clone());
        record.lease = None;
        change.remove.push(self.key("lock"));
        change.put.push((
            self.key("open"),
            json::text(&record),
            record.asked.as_ref().map(|asked| asked.expires_at).or(expiry),
        ));
        self.shard.change(change).await
    }

    /// What the next renewal stores.
    pub fn update(&self, calls: CallCounts) {
        self.record.borrow_mut().set_running(calls);
    }

    /// From here on a crash ends the run as `interrupted`, with these calls.
    pub async fn persist_intent(&self, calls: CallCounts) -> Result<(), Failure> {
        self.update(calls);
        self.commit_intent(self.renewal()).await
    }

    async fn commit_intent(&self, renewal: (Change, String)) -> Result<(), Failure> {
        let unstored =
            |cause| Failure::interrupted(format_args!("The store failed, so no further call was sent: {cause}"));
        self.commit(renewal).await.map_err(unstored)?.then_some(()).ok_or_else(Failure::given_up)
    }

    /// The rows that the next checkpoint can follow.
    pub fn open_rows(&self, remaining_ms: f64) -> Option<CheckpointRows> {
        self.history.open_rows(&self.record.borrow(), self.history.ports.clock.epoch_ms() + remaining_ms)
    }

    /// An intent for a run that has answered `running`. Without `new`, no other process can go on with it.
    pub async fn checkpoint(&self, snapshot: Snapshot<'_>, new: Option<NewCheckpoint>) -> Result<(), Failure> {
        let Snapshot { tally, stdout, remaining_ms, has_write_out, .. } = snapshot;
        let (history, record) = (self.history, self.record.borrow().clone());
        let (mut parts, ends_at) = (Change::default(), history.ports.clock.epoch_ms() + remaining_ms);
        let is_whole = new.as_ref().is_some_and(|new| new.after.is_none());
        let mut background = Background { ends_at, checkpoint: None, has_write_out };
        match new {
            Some(new) => background.checkpoint = Some(history.add_rows(&mut parts, &record, new, ends_at).await),
            None if self.has_checkpoint() => parts.clear.push(Range::under(&RunPart::Checkpoint.folder(&self.id))),
            None => {}
        }
        if is_whole || stdout.text.len() != self.stdout_bytes.get() {
            let text = json::text(&(&stdout.text, stdout.truncated));
            self.put(&mut parts, RunPart::Stdout, &text, Some(history.rows_expiry(ends_at))).await;
        }
        self.update(tally);
        self.is_awaited.set(true);
        let (mut change, record) = self.renewal_with(Some(background));
        change.clear.append(&mut parts.clear);
        change.put.append(&mut parts.put);
        self.is_checkpointing.set(true);
        let committed = self.commit_intent((change, record)).await;
        self.is_checkpointing.set(false);
        // If only the answer was lost, the next heartbeat must not say that no write is out.
        self.record.borrow_mut().background.iter_mut().for_each(|it| it.has_write_out |= has_write_out);
        committed?;
        self.record.borrow_mut().background = Some(background);
        self.stdout_bytes.set(stdout.text.len());
        Ok(())
    }

    async fn put(&self, change: &mut Change, part: RunPart, text: &str, expiry: Option<f64>) {
        change.put_paced(&part.folder(&self.id), text, expiry, &*self.history.ports.clock).await;
    }

    async fn has_room_to_pause(&self) -> Result<bool, StoreError> {
        let most = self.history.limits.paused_runs;
        if self.shard.read(Query::last("open", most.saturating_sub(1), 1)).await?.is_empty() {
            return Ok(true);
        }
        // Runs that are writing, or whose process ended while they were, are open too.
        let is_waiting = |record: RunRecord| record.asked.is_some() && record.id() != self.id;
        let open = self.shard.read(Query::all("open")).await?;
        Ok(open.iter().filter(|(_, stored)| RunRecord::read(stored).is_ok_and(is_waiting)).count() < most as usize)
    }

    /// `ticket` is the secret with which an MCP client may answer.
    pub async fn pause(
        &self,
        run_result: &RunResult,
        ticket: Option<&str>,
        PauseParts { journal, context, question, reused }: PauseParts<'_>,
    ) -> Result<(), Failure> {
        let History { ports: Ports { clock, .. }, limits, .. } = self.history;
        let Some(pause) = run_result.pause() else { return Ok(()) };
        let unstored =
            |cause| Failure::interrupted(format_args!("The run needs approval, but the store failed: {cause}"));
        if !self.has_room_to_pause().await.map_err(unstored)? {
            return Err(limits.exceeded(Limit::PausedRuns, "The run needs approval, but one more paused run"));
        }
        let expires_at = clock.epoch_ms() + f64::from(limits.pause_timeout_ms);
        // The operator's list must be able to find this shard.
        if let Some((_, tag)) = self.id.split_once('-') {
            let (mut change, _) = self.history.change();
            change.put.push((format!("owners/{tag}"), tag.to_owned(), Some(expires_at)));
            self.history.shard(None).change(change).await.map_err(unstored)?;
        }
        let mut record = self.record.borrow().clone();
        record.settle(run_result);
        let mut expired = record.clone();
        (expired.summary.status, expired.summary.error) = (Status::Expired, Some(Code::Interrupted));
        let (pause_id, ticket) = (pause.pause_id.clone(), ticket.map(|ticket| sha256(ticket.as_bytes())));
        let calls = pause.calls.len();
        record.asked = Some(Asked {
            pause_id,
            calls,
            expires_at,
            ticket,
            session: None,
            approved: None,
            for_run: false,
            answered_by: None,
            rules: None,
        });

        let (mut change, _) = self.change();
        let afterwards = Some(expires_at + belljar_base::limits::HISTORY_MS);
        change.remove.push(self.key("lock"));
        change.put.push((self.key("open"), json::text(&record), Some(expires_at)));
        change.put.push((self.key("past"), json::text(&expired), afterwards));
        self.put(&mut change, RunPart::Trace, &json::text(&run_result.trace()), afterwards).await;
        self.put(&mut change, RunPart::RunResult, &json::text(run_result), Some(expires_at)).await;
        self.put(&mut change, RunPart::Journal, journal, Some(expires_at)).await;
        self.put(&mut change, RunPart::Context, &context, Some(expires_at)).await;
        self.put(&mut change, RunPart::Question, &question, Some(expires_at)).await;
        if let Some(reused) = reused {
            self.put(&mut change, RunPart::Reused, &reused, Some(expires_at)).await;
        }
        change.clear.extend([RunPart::Checkpoint, RunPart::Stdout].map(|part| Range::under(&part.folder(&self.id))));
        match self.shard.change(change).await {
            Ok(is_ours) => is_ours.then_some(()).ok_or_else(Failure::given_up)?,
            // Only the store's answer was lost. A person can approve the run, so its caller must not hear that it ended.
            Err(_) if self.shard.get(&self.key("open")).await == Ok(Some(json::text(&record))) => {}
            Err(cause) => return Err(unstored(cause)),
        }
        self.record.replace(record);
        Ok(())
    }

    /// Keeps `journal` unless it is too large. The outcome stands either way, so a failure to store is only logged.
    /// Gives whether it was stored.
    pub async fn end(&self, run_result: &RunResult, journal: Option<&str>, replies: Option<&str>) -> bool {
        self.record.borrow_mut().settle(run_result);
        let log =
            |cause| self.history.ports.system.log(&format!("belljar: run {} is not in the history: {cause}", self.id));
        self.store_ending(run_result, journal, replies).await.map_err(log).unwrap_or(false)
    }

    async fn store_ending(
        &self,
        run_result: &RunResult,
        journal: Option<&str>,
        replies: Option<&str>,
    ) -> Result<bool, StoreError> {
        let is_listed = self.is_awaited.get() || self.history.limits.history > 0 || replies.is_some();
        let (mut change, expiry) = self.change();
        if self.is_stored() {
            change.remove = ["open", "lock", "past"].map(|folder| self.key(folder)).into();
            change.clear.push(Range::under(&self.key("body")));
        } else if is_listed {
            (change.durability, change.is_deferrable) = (Durability::Relaxed, true);
        } else {
            return Ok(false);
        }
        if let Some(replies) = replies {
            let until = self.history.ports.clock.epoch_ms() + f64::from(self.history.limits.reuse_ms);
            self.record.borrow_mut().reusable = Some(Reusable { until, checkpoint: None });
            self.put(&mut change, RunPart::Replies, replies, Some(until)).await;
        }
        if is_listed {
            let folder = if self.is_awaited.get() { "kept" } else { "past" };
            change.put.push((self.key(folder), json::text(&*self.record.borrow()), expiry));
            let journal = journal.filter(|journal| journal.len() <= KEPT_JOURNAL_BYTES);
            if self.is_awaited.get() || journal.is_some() {
                self.put(&mut change, RunPart::RunResult, &json::text(run_result), expiry).await;
            } else if !run_result.calls.is_empty() {
                self.put(&mut change, RunPart::Trace, &json::text(&run_result.trace()), expiry).await;
            }
            if let Some(journal) = journal {
                self.put(&mut change, RunPart::Journal, journal, expiry).await;
            }
        }
        let is_stored = self.shard.change(change).await?;
        self.history.trim(&self.shard).await.map(|()| is_stored)
    }
}
