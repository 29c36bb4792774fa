//! What an upstream's refusals have taught about its limits. It reads no clock.
//!
//! A refusal does not say whether calls came too many at once or too many in a row, so both are cut back: the *width*
//! to half of what was out, and the *quota* to what the upstream accepted in the last window. A call past the quota
//! is a *probe*. Probes that succeed raise the quota, and each one that is refused puts the next off for four times as long.

use std::collections::VecDeque;

/// The first hold for an upstream that names no time. It doubles while refusals follow each other.
const FIRST_HOLD_MS: f64 = 250.0;
const LONGEST_OWN_HOLD_MS: f64 = 30_000.0;
/// A wrong `Retry-After` must not switch an upstream off for days.
const LONGEST_HOLD_MS: f64 = 3_600_000.0;
const WINDOW_MS: [f64; 2] = [1_000.0, 60_000.0];
const MOST_WINDOWS_BETWEEN_PROBES: f64 = 16.0;
/// A refused probe costs a whole hold. After one, probing begins again only to save this share of a window.
const WAIT_WORTH_A_PROBE: f64 = 0.2;
/// After a refusal within the quota, this much of it is still believed.
const KEPT_PERCENT: usize = 90;
/// The width grows by one after this many rounds of calls have succeeded.
const ROUNDS_PER_WIDENING: usize = 4;
/// One more probe may be out after this many have succeeded.
const PROBES_PER_WIDENING: usize = 8;
/// The limit is lifted after this long without a refusal, unless probes have shown before that it is gone.
const QUIET_MS: f64 = 300_000.0;
const LOGGED_MS: f64 = 2.0 * WINDOW_MS[1];
const MOST_LOGGED: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Start {
    id: u64,
    at_ms: f64,
    is_probe: bool,
}

struct Limit {
    refused_at_ms: f64,
    held_until_ms: f64,
    window_ms: f64,
    /// `None` until the hold is over, when all the calls that were out have been accepted or refused.
    quota: Option<usize>,
    /// When the hold before this one ended, and how much of the quota then is still believed.
    earlier: Option<(f64, usize)>,
    width: usize,
    /// How many calls were out at the refusal.
    refused_width: usize,
    /// Since the width last changed.
    successes: usize,
    probes_from_ms: f64,
    good_probes: usize,
    /// How many holds began with a refused probe.
    refused_probes: i32,
    /// How many holds there have been since the last success.
    holds_in_a_row: i32,
}

#[derive(Default)]
pub struct Throttle {
    /// The recent calls that were not refused, oldest first.
    log: VecDeque<Start>,
    limit: Option<Limit>,
}

fn count_since(log: &VecDeque<Start>, from_ms: f64) -> usize {
    log.len() - log.partition_point(|start| start.at_ms <= from_ms)
}

impl Limit {
    fn measure_quota(&self, log: &VecDeque<Start>) -> usize {
        let accepted = count_since(log, self.refused_at_ms - self.window_ms);
        // Our window may span two of the upstream's, and so show up to twice its quota. The mean since the last hold
        // can't be too high.
        let mean = |from_ms: f64| {
            let from_ms = from_ms.max(self.refused_at_ms - LOGGED_MS) - 1.0;
            (count_since(log, from_ms) as f64 * self.window_ms / (self.held_until_ms - from_ms)).ceil() as usize
        };
        self.earlier.map_or(accepted, |(from_ms, known)| accepted.min(mean(from_ms).max(known))).max(1)
    }

    fn quota_before_probes(&self) -> usize {
        self.quota.map_or(0, |quota| quota - self.good_probes)
    }

    /// `wait_ms` is what the probe would save.
    fn may_probe(&self, log: &VecDeque<Start>, probes_out: usize, wait_ms: f64) -> bool {
        // It must follow the quota's last call at once. Later, the upstream's own window may have begun anew.
        log.back().is_some_and(|last| last.at_ms >= self.probes_from_ms)
            && probes_out <= self.good_probes / PROBES_PER_WIDENING
            && (self.refused_probes == 0 || self.good_probes > 0 || wait_ms >= WAIT_WORTH_A_PROBE * self.window_ms)
    }
}

impl Throttle {
    pub fn held_until_ms(&self) -> f64 {
        self.limit.as_ref().map_or(f64::MIN, |limit| limit.held_until_ms)
    }

    /// Starts a call beside those that are `out`. The error is the time to ask again, unless a call ends before.
    pub fn try_start<'a>(
        &mut self,
        id: u64,
        out: impl ExactSizeIterator<Item = &'a Start>,
        now_ms: f64,
    ) -> Result<Start, f64> {
        let mut is_probe = false;
        self.limit.take_if(|limit| now_ms > limit.held_until_ms + QUIET_MS);
        if let Some(limit) = &mut self.limit {
            if now_ms < limit.held_until_ms {
                return Err(limit.held_until_ms);
            }
            if out.len() >= limit.width {
                return Err(f64::MAX);
            }
            let quota = limit.quota.unwrap_or_else(|| limit.measure_quota(&self.log));
            limit.quota = Some(quota);
            is_probe = count_since(&self.log, now_ms - limit.window_ms) >= quota;
            if is_probe {
                let room_at_ms = self.log[self.log.len() - quota].at_ms + limit.window_ms;
                if !limit.may_probe(&self.log, out.filter(|start| start.is_probe).count(), room_at_ms - now_ms) {
                    return Err(room_at_ms);
                }
            }
        }
        while self.log.len() >= MOST_LOGGED || self.log.front().is_some_and(|it| it.at_ms < now_ms - LOGGED_MS) {
            self.log.pop_front();
        }
        let start = Start { id, at_ms: now_ms, is_probe };
        self.log.push_back(start);
        Ok(start)
    }

    pub fn handle_success(&mut self, start: Start) {
        // A call from before the refusal says nothing about the time after it.
        let Some(limit) = self.limit.as_mut().filter(|limit| start.at_ms >= limit.held_until_ms) else { return };
        (limit.successes, limit.holds_in_a_row) = (limit.successes + 1, 0);
        if limit.successes >= ROUNDS_PER_WIDENING * limit.width {
            (limit.width, limit.successes) = (limit.width + 1, 0);
        }
        if start.is_probe {
            limit.good_probes += 1;
            limit.quota = limit.quota.map(|quota| quota + 1);
        }
        // Our window may span two of the upstream's, so only more than twice the quota shows that the limit is gone.
        let has_doubled = limit.good_probes > limit.quota_before_probes() + 1;
        if has_doubled && limit.width.min(limit.good_probes / PROBES_PER_WIDENING) > limit.refused_width {
            self.limit = None;
        }
    }

    /// `out` counts the refused call too. `start` is `None` for a request that did not come through the queue.
    pub fn handle_refusal(&mut self, start: Option<Start>, out: usize, retry_after_ms: Option<f64>, now_ms: f64) {
        if let Some(at) = start.and_then(|start| self.log.iter().rposition(|logged| logged.id == start.id)) {
            self.log.remove(at);
        }
        let asked_ms = retry_after_ms.map(|ms| ms.min(LONGEST_HOLD_MS));
        // The calls that were out together are one refusal.
        let started_ms = start.map_or(now_ms, |start| start.at_ms);
        if let Some(limit) = self.limit.as_mut().filter(|limit| started_ms < limit.held_until_ms) {
            limit.held_until_ms = limit.held_until_ms.max(asked_ms.map_or(f64::MIN, |ms| now_ms + ms));
            return;
        }
        let earlier = self.limit.take();
        let holds_in_a_row = earlier.as_ref().map_or(0, |it| it.holds_in_a_row);
        let own_ms = (FIRST_HOLD_MS * 2f64.powi(holds_in_a_row)).min(LONGEST_OWN_HOLD_MS);
        let hold_ms = asked_ms.filter(|ms| *ms > 0.0).unwrap_or(own_ms);
        let (held_until_ms, window_ms) = (now_ms + hold_ms, hold_ms.clamp(WINDOW_MS[0], WINDOW_MS[1]));
        // A probe may get through just as the upstream's window turns, and a later call be refused in its place.
        let is_probe =
            start.is_some_and(|start| start.is_probe) || earlier.as_ref().is_some_and(|it| it.good_probes > 0);
        let refused_probes = earlier.as_ref().map_or(0, |it| it.refused_probes).saturating_add(is_probe.into());
        // A busy upstream refuses now and then at any rate. Without probes, each time would only lower the quota.
        let windows = if is_probe { 4f64.powi(refused_probes).min(MOST_WINDOWS_BETWEEN_PROBES) } else { 0.0 };
        // A refused probe only confirms the quota from before the probes.
        let kept_percent = if is_probe { 100 } else { KEPT_PERCENT };
        let known_quota = |it: &Limit| it.quota_before_probes() * kept_percent / 100;
        let kept_width = earlier.as_ref().filter(|it| is_probe && it.good_probes == 0).map(|it| it.width);
        self.limit = Some(Limit {
            refused_at_ms: now_ms,
            held_until_ms,
            window_ms,
            quota: None,
            earlier: earlier.map(|it| (it.held_until_ms, known_quota(&it))),
            width: kept_width.unwrap_or(out.div_ceil(2).max(1)),
            refused_width: out,
            successes: 0,
            // An upstream that has accepted nothing lately has shown no quota to keep to.
            probes_from_ms: if holds_in_a_row > 0 { now_ms } else { held_until_ms + windows * window_ms },
            good_probes: 0,
            refused_probes,
            holds_in_a_row: holds_in_a_row.saturating_add(1),
        });
    }
}
