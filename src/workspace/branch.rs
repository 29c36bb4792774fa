//! A branch: what one session has changed, committed or in scratch. It is one record, replaced as a whole.

use super::view::Overlay;
use super::{VERSION, Version, View, Workspace, decode};
use crate::json;
use crate::limits::BRANCH_FILES;
use crate::store::records::{Change, Query, Range, read_versioned};
use crate::text::sha256;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const UNNAMED: &str = "session/";

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(try_from = "String")]
pub struct BranchName(String);

impl TryFrom<String> for BranchName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if name.eq_ignore_ascii_case("main") {
            return Err(
                "a session can't switch to main or write to it; work reaches main by workspace_merge".to_owned()
            );
        }
        let is_part = |part: &str| {
            !["", ".", ".."].contains(&part)
                && part.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
        };
        if name.len() > 100 || !name.split('/').all(is_part) {
            return Err("a branch's name is up to 100 letters, digits and . _ - /, like agent/a".to_owned());
        }
        Ok(Self(name))
    }
}

impl std::fmt::Display for BranchName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl BranchName {
    /// A session's id starts with its day, so that its branch follows from the id alone.
    pub fn of_session(id: &str) -> Self {
        let day = id.get(..4).and_then(|day| u16::from_str_radix(day, 16).ok()).unwrap_or(0);
        let date = crate::text::iso_time(f64::from(day) * crate::limits::DAY_MS);
        Self(format!("{UNNAMED}{}-{}", &date[..10], &sha256(id.as_bytes())[..6]))
    }

    fn key(&self) -> String {
        format!("branch/{self}")
    }

    pub(super) fn scratch_prefix(&self) -> String {
        format!("scratch/{self}\n")
    }
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Edit {
    /// What `main` had, as far as the author knew. A merge starts from it.
    pub base: Option<Version>,
    pub now: Option<Version>,
    /// Whether a merge has left its markers in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub conflicted: bool,
}

/// By id.
pub type Edits = BTreeMap<String, Edit>;

#[derive(Clone, Deserialize, Serialize)]
pub struct Branch {
    version: u32,
    /// The last landing that the session knows all of.
    pub since: u64,
    pub committed: Edits,
    pub scratch: Edits,
    /// The files of `main` that the session has read since then, and the landing that it read each at.
    pub seen: BTreeMap<String, u64>,
    /// The text that was read, for a change to expect.
    #[serde(skip)]
    stored: Option<String>,
}

#[derive(Serialize)]
pub struct Listing {
    pub name: String,
    /// Paths.
    pub committed: Vec<String>,
    pub scratch: Vec<String>,
}

pub fn paths_of(edits: &Edits) -> Vec<String> {
    edits.values().filter_map(|edit| Some(edit.now.as_ref().or(edit.base.as_ref())?.path.clone())).collect()
}

impl Branch {
    pub fn has_work(&self) -> bool {
        !(self.committed.is_empty() && self.scratch.is_empty())
    }

    pub fn exists(&self) -> bool {
        self.stored.is_some()
    }

    pub fn without_scratch(&self) -> Self {
        Self { scratch: Edits::new(), ..self.clone() }
    }

    pub fn see(&mut self, ids: impl IntoIterator<Item = String>, landing: u64) {
        for id in ids {
            // Forgetting what was read can only cause a conflict, and never hides one.
            if self.seen.len() >= BRANCH_FILES {
                self.seen.pop_first();
            }
            self.seen.insert(id, landing);
        }
    }

    /// The latest change to a file.
    pub fn edit(&self, id: &str) -> Option<&Edit> {
        self.scratch.get(id).or(self.committed.get(id))
    }

    /// Names its committed work, so that an approval can be for exactly that.
    pub fn revision(&self) -> String {
        sha256(json::text(&self.committed).as_bytes())[..12].to_owned()
    }
}

impl Workspace {
    /// One that does not exist is empty.
    pub(super) async fn branch(&self, name: &BranchName) -> Result<Branch, String> {
        let Some(stored) = self.get(&name.key()).await? else {
            let (committed, scratch, seen) = Default::default();
            return Ok(Branch {
                version: VERSION,
                since: self.head().await?.0,
                committed,
                scratch,
                seen,
                stored: None,
            });
        };
        let branch: Branch = read_versioned("The branch", &stored, VERSION)?;
        Ok(Branch { stored: Some(stored), ..branch })
    }

    /// Adds to `change` what replaces the branch as it was read, and drops the scratch contents that it no longer has.
    pub(super) fn put_branch(&self, change: &mut Change, name: &BranchName, branch: &Branch) -> Result<(), String> {
        if branch.committed.len() + branch.scratch.keys().filter(|id| !branch.committed.contains_key(*id)).count()
            > BRANCH_FILES
        {
            return Err(format!("The branch would exceed the limit of {BRANCH_FILES} changed files. Land some first."));
        }
        let hashes = |branch: &Branch| {
            branch.scratch.values().filter_map(|edit| Some(edit.now.as_ref()?.hash.clone())).collect::<Vec<_>>()
        };
        let (before, kept) = (branch.stored.as_deref().map(decode::<Branch>).transpose()?, hashes(branch));
        for hash in before.iter().flat_map(hashes).filter(|hash| !kept.contains(hash)) {
            change.remove.extend(["blob", "facts"].map(|folder| format!("{}{folder}/{hash}", name.scratch_prefix())));
        }
        // A session may end without a word, and then its empty branch goes by itself.
        let is_passing = name.0.starts_with(UNNAMED) && !branch.has_work();
        let expiry = is_passing.then(|| self.clock.epoch_ms() + f64::from(self.limits.session_idle_ms));
        change.expect.push((name.key(), branch.stored.clone()));
        change.put.push((name.key(), json::text(branch), expiry));
        Ok(())
    }

    /// Gives `false` if the branch has changed since it was read.
    pub(super) async fn save(&self, name: &BranchName, branch: &Branch, mut change: Change) -> Result<bool, String> {
        self.put_branch(&mut change, name, branch)?;
        self.change(change).await
    }

    /// Makes the branch, if it is new.
    pub async fn open(&self, name: &BranchName) -> Result<(), String> {
        let branch = self.branch(name).await?;
        if !branch.exists() {
            self.save(name, &branch, Change::default()).await?;
        }
        Ok(())
    }

    /// Its session has ended: an unnamed branch with no work goes.
    pub async fn leave(&self, name: &BranchName) -> Result<(), String> {
        let branch = self.branch(name).await?;
        if name.0.starts_with(UNNAMED) && branch.exists() && !branch.has_work() {
            self.change(Change {
                expect: vec![(name.key(), branch.stored)],
                remove: vec![name.key()],
                ..Change::default()
            })
            .await?;
        }
        Ok(())
    }

    /// With its scratch files. For programs, `runnable` leaves out those with a merge's markers.
    pub(super) fn view_of(&self, name: &BranchName, branch: &Branch, runnable: bool) -> View {
        let edits =
            branch.committed.iter().chain(branch.scratch.iter().filter(|(_, edit)| !(runnable && edit.conflicted)));
        let overlay: Overlay = edits.map(|(id, edit)| (id.clone(), edit.now.clone())).collect();
        View { overlay, scratch: Some(name.clone()), ..self.main() }
    }

    /// What the programs of a session with this branch see.
    pub async fn library(&self, name: Option<&BranchName>) -> Result<View, String> {
        let Some(name) = name else { return Ok(self.main()) };
        Ok(self.view_of(name, &self.branch(name).await?, true))
    }

    /// The version of a file that `main` had after so many landings.
    pub(super) async fn version_at(&self, id: &str, landing: u64) -> Result<Option<Version>, String> {
        let range = Range(format!("was/{id}\n"), super::log::was_key(id, landing + 1));
        let row = self.read(Query::Range { range, is_reversed: true, skip: 0, limit: 1 }).await?.pop();
        row.map_or(Ok(None), |(_, json)| decode(&json))
    }

    pub async fn branches(&self) -> Result<Vec<Listing>, String> {
        let listing = |(key, json): (String, String)| {
            let branch: Branch = read_versioned("A branch", &json, VERSION)?;
            let name = key["branch/".len()..].to_owned();
            Ok(Listing { name, committed: paths_of(&branch.committed), scratch: paths_of(&branch.scratch) })
        };
        self.read(Query::all("branch")).await?.into_iter().map(listing).collect()
    }

    /// For each file that the branch changes: its path, and its content on `main` and on the branch.
    pub async fn diff(&self, name: &BranchName) -> Result<Vec<serde_json::Value>, String> {
        let (view, mut files) = (self.view_of(name, &self.branch(name).await?, false), Vec::new());
        for (id, after) in &view.overlay {
            let before = self.main().find(id).await?;
            let mut texts = [None, None];
            for (text, version) in texts.iter_mut().zip([&before, after]) {
                if let Some(version) = version {
                    *text = Some(view.content(version).await?);
                }
            }
            if let Some(Version { path, .. }) = after.as_ref().or(before.as_ref()).filter(|_| before != *after) {
                let [old, new] = texts.each_ref().map(|text| text.as_deref().unwrap_or_default());
                files.push(serde_json::json!({ "path": path, "before": texts[0], "after": texts[1], "patch": super::patch::between(old, new) }));
            }
        }
        Ok(files)
    }
}
