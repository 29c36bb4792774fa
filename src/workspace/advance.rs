//! The one atomic change that moves `main`, with its history, the branch and the job.

use super::branch::{Edit, Edits, paths_of};
use super::check::{Files, user_key};
use super::facts::Blob;
use super::land::{ATTEMPTS, tests};
use super::log::{self, Entry, Names};
use super::view::file_key;
use super::{BranchName, HEAD, Head, Landing, Progress, VERSION, Version, View, Workspace};
use crate::json;
use crate::store::records::Change;
use crate::text::abridge;

const MESSAGE_CHARS: usize = 2_000;
/// About how much content one change stores.
const PIECE_BYTES: usize = 2 << 20;

impl Workspace {
    /// Gives `None` if `main` is no longer at `head`.
    pub(super) async fn advance(
        &self,
        landing: &Landing,
        view: &View,
        after: &Files,
        passed: usize,
        (landings, head): (u64, Option<String>),
        progress: &dyn Progress,
    ) -> Result<Option<String>, String> {
        let (number, ids) = (landings + 1, view.overlay.keys().cloned().collect::<Vec<_>>());
        let before = self.main().describe(ids.clone()).await?;
        // Contents go first, in pieces. Nothing refers to them until `main` moves.
        let loose: Vec<_> =
            view.overlay.values().flatten().filter_map(|version| view.loose.get(&version.hash)).collect();
        for blobs in loose.chunk_by(size_limit()) {
            self.change(Change { put: blobs.iter().flat_map(|blob| blob.rows("")).collect(), ..Change::default() })
                .await?;
        }
        let edit = |(id, now): (&String, &Option<Version>)| {
            (id.clone(), Edit { base: before.get(id).map(|it| it.0.clone()), now: now.clone(), conflicted: false })
        };
        let edits: Edits = view.overlay.iter().map(edit).collect();
        let entry = Entry {
            number,
            message: abridge(&landing.message, MESSAGE_CHARS),
            at: self.clock.epoch_ms() as u64,
            branch: landing.branch.as_ref().map(BranchName::to_string),
            files: log::capped(paths_of(&edits)),
            exports: Names::between(&ids, &before, after),
            tests: passed,
        };
        let answer = match ids.len() {
            0 => "main has all of this already, so it stays as it is.".to_owned(),
            _ => format!("Landed on main as {entry}\n{} passed.", tests(passed)),
        };
        // The branch may change meanwhile. That is no reason to test again.
        for _ in 0..ATTEMPTS {
            let mut change = Change { expect: vec![(HEAD.to_owned(), head.clone())], ..Change::default() };
            if !ids.is_empty() {
                record(&mut change, &entry, &edits, &before, after);
            }
            if let Some(name) = &landing.branch {
                let mut branch = self.branch(name).await?;
                self.settle(&mut branch, &landing.edits, &edits, landings).await?;
                self.put_branch(&mut change, name, &branch)?;
                // Its session has probably ended. If not, that one's next call lists the branch again.
                if !landing.is_own && name.is_unnamed() && !branch.has_work() {
                    change.put.retain(|(key, ..)| *key != name.key());
                    change.remove.push(name.key());
                }
            }
            progress.join(&mut change, &answer);
            match self.change(change).await {
                Ok(true) => return Ok(Some(answer)),
                Ok(false) if self.head().await?.1 != head => return Ok(None),
                Ok(false) => {}
                // The store may have failed only to answer.
                Err(_) if self.get(&log::entry_key(number)).await == Ok(Some(json::text(&entry))) => {
                    return Ok(Some(answer));
                }
                Err(why) => return Err(format!("{why}\nworkspace_history shows whether it landed.")),
            }
        }
        Err("The landing was given up while it was being tested.\nNothing landed.".to_owned())
    }
}

/// Whether the next blob still fits in one change.
fn size_limit() -> impl FnMut(&&Blob, &&Blob) -> bool {
    let mut bytes = 0;
    move |blob, _| {
        bytes += blob.content.len() + 1_000;
        bytes < PIECE_BYTES || std::mem::take(&mut bytes) == 0
    }
}

fn record(change: &mut Change, entry: &Entry, edits: &Edits, before: &Files, after: &Files) {
    let number = entry.number;
    change.put.push((HEAD.to_owned(), json::text(&Head { version: VERSION, landings: number }), None));
    change.put.push((log::entry_key(number), json::text(entry), None));
    change.put_long(&log::edits_folder(number), &json::text(edits), None);
    for (id, Edit { now, .. }) in edits {
        change.put.push((log::was_key(id, number), json::text(now), None));
        change.remove.extend(now.is_none().then(|| file_key(id)));
        change.put.extend(now.as_ref().map(|now| (file_key(id), json::text(now), None)));
        let [old, new] =
            [before, after].map(|files| files.get(id).into_iter().flat_map(|(it, facts)| facts.needs(&it.path)));
        change.remove.extend(old.map(|needed| user_key(&needed, id)));
        change.put.extend(new.map(|needed| (user_key(&needed, id), id.clone(), None)));
    }
}
