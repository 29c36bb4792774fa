//! Landings that have lost a race take turns. Otherwise a crowd would test once for each pair in it, and slow tests
//! would lose to quick ones for ever. Nothing relies on a turn for being right, so it may lapse or be ignored.

use super::Workspace;
use crate::ports::unless;
use crate::store::Durability;
use crate::store::lease::HEARTBEAT_MS;
use crate::store::records::Change;
use crate::text::hex;

const TURN: &str = "turn";
const LAPSE_MS: f64 = 3.0 * HEARTBEAT_MS;
/// Well within the minute after which a client gives up.
const LONGEST_WAIT_MS: f64 = 30_000.0;

impl Workspace {
    /// Passes the turn from one holder to another. Gives `false` if `from` does not have it.
    async fn pass_turn(&self, from: Option<&str>, to: Option<&str>) -> Result<bool, String> {
        let expiry = Some(self.clock.epoch_ms() + LAPSE_MS);
        self.change(Change {
            expect: vec![(TURN.to_owned(), from.map(str::to_owned))],
            remove: vec![TURN.to_owned()],
            put: to.iter().map(|holder| (TURN.to_owned(), (*holder).to_owned(), expiry)).collect(),
            durability: Durability::Relaxed,
            ..Change::default()
        })
        .await
    }

    /// Waits until no one has the turn, and gives it to `taker` if there is one.
    pub(super) async fn await_turn(&self, taker: Option<&str>) -> Result<(), String> {
        let mut waited_ms = 0.0;
        while waited_ms < LONGEST_WAIT_MS {
            if self.get(TURN).await?.is_none() && (taker.is_none() || self.pass_turn(None, taker).await?) {
                break;
            }
            let pause_ms = f64::min(40.0 + waited_ms / 8.0, 500.0) * (0.5 + f64::from(self.clock.random()[0]) / 256.0);
            self.clock.sleep(pause_ms).await;
            waited_ms += pause_ms;
        }
        Ok(())
    }

    pub(super) async fn in_turn(&self, work: impl Future<Output = Result<String, String>>) -> Result<String, String> {
        let holder = hex(&self.clock.random()[..8]);
        let holder = Some(holder.as_str());
        self.await_turn(holder).await?;
        let renewals = async {
            loop {
                self.clock.sleep(HEARTBEAT_MS / 2.0).await;
                if self.pass_turn(holder, holder).await == Ok(false) {
                    let _ = self.pass_turn(None, holder).await;
                }
            }
        };
        let result = unless(renewals, work).await;
        let _ = self.pass_turn(holder, None).await;
        result.unwrap_or_else(|| Err("The landing was given up.".to_owned()))
    }
}
