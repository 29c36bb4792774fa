//! One process's hold on one run, from its start or its resumption to its end or its next pause.

use super::head::Asked;
use super::{Found, Head, History, Part, Status, Summary};
use crate::error::{Code, Failure};
use crate::json;
use crate::limits::{KEPT_JOURNAL_BYTES, Limit};
use crate::run::{Account, Ending, Tally};
use crate::store::Durability;
use crate::store::lease::Lease;
use crate::store::records::{Change, Query, Range, Shard};
use crate::text::{hex, sha256};
use std::cell::{Cell, RefCell};

pub struct Tenure<'a> {
    history: &'a History,
    pub id: String,
    shard: Shard,
    head: RefCell<Head>,
    /// What `lock/ID` holds for as long as the run is ours. Set once the store may know of the run.
    lock: RefCell<Option<String>>,
    /// The head that the claim or its last renewal stored.
    claimed: RefCell<String>,
    /// Whether someone may come for its outcome.
    has_paused: Cell<bool>,
}

fn lost() -> Failure {
    Failure::interrupted("The run stood still for so long that it was given up").because("lost")
}

impl<'a> Tenure<'a> {
    pub(super) fn new(history: &'a History, head: Head) -> Self {
        let (id, shard) = (head.id().to_owned(), history.shard_of(head.id()));
        let (lock, claimed, has_paused) = Default::default();
        Self { history, id, shard, head: head.into(), lock, claimed, has_paused }
    }

    /// Takes up an answered run. Gives `None` if another process was first.
    pub async fn claim(history: &'a History, found: &Found) -> Result<Option<Self>, String> {
        let tenure = Self::new(history, found.head.clone());
        tenure.has_paused.set(true);
        tenure.claimed.replace(found.stored.clone());
        Ok(tenure.renew().await?.then_some(tenure))
    }

    pub fn is_stored(&self) -> bool {
        self.lock.borrow().is_some()
    }

    pub fn summary(&self) -> Summary {
        self.head.borrow().summary.clone()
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

    fn renewal(&self) -> Change {
        let History { clock, system, limits, .. } = self.history;
        let ((mut change, expiry), mut head) = (self.change(), self.head.borrow_mut());
        let until = head.lease.insert(Lease::new(&**clock, &**system, limits)).until;
        let lock = self.lock.borrow_mut().get_or_insert_with(|| hex(&clock.random()[..8])).clone();
        // A run that was taken up in time does not expire while it is rebuilt, and one that has expired is no one's.
        let expiry = head.asked.as_ref().map(|asked| asked.expires_at.max(until)).or(expiry);
        change.put.push((self.key("lock"), lock, expiry));
        change.put.push((self.key("open"), json::text(&*head), expiry));
        change
    }

    /// Shows that the process that rebuilds an answered run lives.
    pub async fn renew(&self) -> Result<bool, String> {
        let mut change = self.renewal();
        // Changes can overtake each other. After a note, this would say again that no call has left.
        change.expect.push((self.key("open"), Some(self.claimed.borrow().clone())));
        let is_renewed = self.shard.change(change).await?;
        if is_renewed {
            self.claimed.replace(json::text(&*self.head.borrow()));
        }
        Ok(is_renewed)
    }

    /// Lets another process take up a run that is still only answered.
    pub async fn release(self) -> Result<bool, String> {
        let ((mut change, _), mut head) = (self.change(), self.head.borrow().clone());
        head.lease = None;
        change.remove.push(self.key("lock"));
        change.put.push((self.key("open"), json::text(&head), head.asked.as_ref().map(|asked| asked.expires_at)));
        self.shard.change(change).await
    }

    /// From here on a crash ends the run as `interrupted`, with these calls.
    ///
    /// # Errors
    /// If that is not stored.
    pub async fn note(&self, calls: Tally) -> Result<(), Failure> {
        self.head.borrow_mut().set_running(calls);
        let mut change = self.renewal();
        change.remove.push(self.key("past"));
        let unstored =
            |cause| Failure::interrupted(format_args!("The store failed, so no further call was sent: {cause}"));
        self.shard.change(change).await.map_err(unstored)?.then_some(()).ok_or_else(lost)
    }

    async fn has_room_to_pause(&self) -> Result<bool, String> {
        let most = self.history.limits.paused_runs;
        if self.shard.read(Query::last("open", most.saturating_sub(1), 1)).await?.is_empty() {
            return Ok(true);
        }
        // Runs that are writing, or whose process ended while they were, are open too.
        let is_waiting = |head: Head| head.asked.is_some() && head.id() != self.id;
        let open = self.shard.read(Query::all("open")).await?;
        Ok(open.iter().filter(|(_, stored)| Head::read(stored).is_ok_and(is_waiting)).count() < most as usize)
    }

    /// `ticket` is the secret with which an MCP client may answer.
    ///
    /// # Errors
    /// If the pause is not stored.
    pub async fn pause(
        &self,
        account: &Account,
        ticket: Option<&str>,
        journal: &str,
        context: &str,
    ) -> Result<(), Failure> {
        let History { clock, limits, .. } = self.history;
        let Ending::Paused(pause) = &account.outcome.ending else { return Ok(()) };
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
        let mut head = self.head.borrow().clone();
        head.settle(account);
        let mut expired = head.clone();
        (expired.summary.status, expired.summary.error) = (Status::Expired, Some(Code::Interrupted));
        let (pause_id, ticket) = (pause.pause_id.clone(), ticket.map(|ticket| sha256(ticket.as_bytes())));
        head.asked = Some(Asked { pause_id, calls: pause.calls.len(), expires_at, ticket, approved: None });

        let (mut change, _) = self.change();
        let afterwards = Some(expires_at + crate::limits::HISTORY_MS);
        change.remove.push(self.key("lock"));
        change.put.push((self.key("open"), json::text(&head), Some(expires_at)));
        change.put.push((self.key("past"), json::text(&expired), afterwards));
        change.put_long(&Part::Trace.folder(&self.id), &json::text(&account.trace()), afterwards);
        for (part, text) in
            [(Part::Account, json::text(account).as_str()), (Part::Journal, journal), (Part::Context, context)]
        {
            change.put_long(&part.folder(&self.id), text, Some(expires_at));
        }
        match self.shard.change(change).await {
            Ok(is_ours) => is_ours.then_some(()).ok_or_else(lost)?,
            // Only the store's answer was lost. A person can approve the run, so its caller must not hear that it ended.
            Err(_) if self.shard.get(&self.key("open")).await == Ok(Some(json::text(&head))) => {}
            Err(cause) => return Err(unstored(cause)),
        }
        self.head.replace(head);
        Ok(())
    }

    /// The run's outcome stands whether or not this is stored, so a failure is only logged.
    pub async fn end(&self, account: &Account, journal: Option<&str>) {
        self.head.borrow_mut().settle(account);
        if let Err(cause) = self.store_ending(account, journal).await {
            self.history.system.log(&format!("belljar: run {} is not in the history: {cause}", self.id));
        }
    }

    async fn store_ending(&self, account: &Account, journal: Option<&str>) -> Result<(), String> {
        let is_listed = self.has_paused.get() || self.history.limits.history > 0;
        let (mut change, expiry) = self.change();
        if self.is_stored() {
            change.remove = ["open", "lock", "past"].map(|folder| self.key(folder)).into();
            change.clear.push(Range::under(&self.key("body")));
        } else if is_listed {
            change.durability = Durability::Relaxed;
        } else {
            return Ok(());
        }
        if is_listed {
            let folder = if self.has_paused.get() { "kept" } else { "past" };
            change.put.push((self.key(folder), json::text(&*self.head.borrow()), expiry));
            let journal = journal.filter(|journal| self.history.keeps_journals && journal.len() <= KEPT_JOURNAL_BYTES);
            if self.has_paused.get() || journal.is_some() {
                change.put_long(&Part::Account.folder(&self.id), &json::text(account), expiry);
            } else if !account.calls.is_empty() {
                change.put_long(&Part::Trace.folder(&self.id), &json::text(&account.trace()), expiry);
            }
            if let Some(journal) = journal {
                change.put_long(&Part::Journal.folder(&self.id), journal, expiry);
            }
        }
        self.shard.change(change).await?;
        self.history.trim(&self.shard).await
    }
}
