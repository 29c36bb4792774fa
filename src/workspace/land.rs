//! How anything reaches `main`: merge, check, test, and then one atomic change that expects `main` not to have moved.

use super::branch::{Edit, Edits, paths_of};
use super::check::{self, Files, Tested, user_key};
use super::facts::{self, Blob};
use super::log::{self, Entry, Names};
use super::view::file_key;
use super::{BranchName, HEAD, Head, Runner, VERSION, Version, View, Workspace, decode, patch, some_of};
use crate::json;
use crate::store::records::Change;
use crate::text::abridge;
use std::rc::Rc;

/// Each failed attempt means that another landing succeeded.
const ATTEMPTS: u32 = 200;
const MESSAGE_CHARS: usize = 2_000;
const SHOWN_PROBLEMS: usize = 20;

/// Whoever follows a landing.
pub trait Progress {
    fn say(&self, _step: String) {}
    /// May add to the change that moves `main`. `answer` is what the landing then says.
    fn join(&self, _change: &mut Change, _answer: &str) {}
}

impl Progress for () {}

pub struct Landing {
    pub(super) message: String,
    pub(super) edits: Edits,
    pub(super) branch: Option<BranchName>,
    /// Has the contents that `edits` name.
    pub(super) view: View,
    /// Whether conflicts go into the branch's scratch, for its own session to resolve.
    pub(super) keeps_conflicts: bool,
}

struct Conflict {
    id: String,
    main: Option<Version>,
    path: String,
    marked: String,
}

enum Verdict {
    Passed(Rc<View>, Files, Tested),
    Conflicts(Vec<Conflict>),
    Failed(String),
}

impl Landing {
    pub fn files(&self) -> Vec<String> {
        paths_of(&self.edits)
    }
}

/// Just the parts between markers.
fn conflicting_lines(marked: &str) -> String {
    let mut is_inside = false;
    let is_shown = |line: &&str| {
        is_inside |= line.starts_with(patch::CONFLICT_MARK);
        let is_shown = is_inside;
        is_inside &= !line.starts_with(">>>>>>> ");
        is_shown
    };
    abridge(&marked.lines().filter(is_shown).collect::<Vec<_>>().join("\n"), 1_500)
}

impl Workspace {
    /// The committed work of a branch as it is now, and its revision.
    pub async fn landing_of(
        &self,
        name: &BranchName,
        message: &str,
        is_own: bool,
    ) -> Result<(Landing, String), String> {
        let branch = self.branch(name).await?;
        if !branch.scratch.is_empty() && (is_own || branch.committed.is_empty()) {
            let paths = some_of(&paths_of(&branch.scratch), SHOWN_PROBLEMS, ", ");
            return Err(format!(
                "{name} has scratch changes that are not committed: {paths}. Run workspace_update on it first. Nothing landed."
            ));
        }
        if branch.committed.is_empty() {
            return Err(format!(
                "{name} {}. Nothing landed.",
                if branch.exists() || is_own { "has no work that main lacks" } else { "does not exist" }
            ));
        }
        let (revision, message) = (branch.revision(), message.trim().to_owned());
        Ok((
            Landing {
                message,
                edits: branch.committed,
                branch: Some(name.clone()),
                view: self.main(),
                keeps_conflicts: is_own,
            },
            revision,
        ))
    }

    /// What undoes a landing; without a number, the last.
    pub async fn reversal_of(&self, number: Option<u64>) -> Result<Landing, String> {
        let number = number.unwrap_or(self.head().await?.0);
        let reversed = |(id, edit): (String, Edit)| (id, Edit { base: edit.now, now: edit.base, conflicted: false });
        let edits = self.edits_of(number).await?.into_iter().map(reversed).collect();
        let entry: Entry = decode(&self.get(&log::entry_key(number)).await?.unwrap_or_default())?;
        Ok(Landing {
            message: format!("Revert #{number}: {}", entry.message),
            edits,
            branch: None,
            view: self.main(),
            keeps_conflicts: false,
        })
    }

    /// `main` with the edits merged into it.
    async fn merge(&self, runner: &dyn Runner, landing: &Landing) -> Result<(View, Vec<Conflict>), String> {
        let (mut view, mut conflicts, mut merged) = (landing.view.clone(), Vec::new(), Vec::new());
        view.overlay.clear();
        let on_main = self.main().find_all(landing.edits.keys().cloned()).await?;
        for (id, Edit { base, now, .. }) in &landing.edits {
            let main = on_main.get(id).cloned();
            if main == *now || base == now {
                continue;
            }
            if main == *base {
                view.overlay.insert(id.clone(), now.clone());
                continue;
            }
            let mut texts = [String::new(), String::new(), String::new()];
            for (text, version) in texts.iter_mut().zip([base, now, &main]) {
                if let Some(version) = version {
                    *text = view.content(version).await?;
                }
            }
            // If only one side has renamed the file, that name stands.
            let renamed = now.iter().chain(&main).find(|it| base.as_ref().is_none_or(|base| base.path != it.path));
            let path = renamed.or(base.as_ref()).map_or_else(|| id.clone(), |it| it.path.clone());
            let result = match (now, &main) {
                (Some(_), Some(_)) => patch::merge(&texts[0], &texts[1], &texts[2]),
                (None, _) => Err(format!(
                    "{}yours: deleted\n=======\n{}\n>>>>>>> main\n",
                    patch::CONFLICT_MARK,
                    texts[2].trim_end()
                )),
                (_, None) => Err(format!(
                    "{}yours\n{}\n=======\n>>>>>>> main: deleted\n",
                    patch::CONFLICT_MARK,
                    texts[1].trim_end()
                )),
            };
            match result {
                Ok(text) if main == Some(facts::version_of(&path, &text)) => {}
                Ok(text) => merged.push(facts::check_size(&path, &text).map(|()| (path, text))?),
                Err(marked) => conflicts.push(Conflict { id: id.clone(), main, path, marked }),
            }
        }
        facts::analyse(runner, merged).await?.into_iter().for_each(|blob| view.add(blob));
        Ok((view, conflicts))
    }

    async fn judge(&self, runner: &dyn Runner, landing: &Landing, progress: &dyn Progress) -> Result<Verdict, String> {
        progress.say("merging".to_owned());
        let (view, conflicts) = self.merge(runner, landing).await?;
        if !conflicts.is_empty() {
            return Ok(Verdict::Conflicts(conflicts));
        }
        let (reached, view) = (check::reach(&view).await?, Rc::new(view));
        let problems: Vec<_> =
            check::problems(&view, &reached).await?.into_iter().map(|(_, problem)| problem).collect();
        if !problems.is_empty() {
            return Ok(Verdict::Failed(format!(
                "With this change, some modules would not load:\n{}",
                some_of(&problems, SHOWN_PROBLEMS, "\n")
            )));
        }
        let tested = check::test(runner, &view, &reached, progress).await?;
        Ok(match tested.failures.len() {
            0 => Verdict::Passed(view, reached, tested),
            count => Verdict::Failed(format!(
                "{} failed:\n{}",
                tests(count),
                some_of(&tested.failures, SHOWN_PROBLEMS, "\n")
            )),
        })
    }

    /// What landing would say, with `main` left as it is.
    pub async fn rehearse(&self, runner: &dyn Runner, landing: &Landing) -> Result<String, String> {
        match self.judge(runner, landing, &()).await? {
            Verdict::Passed(_, _, tested) => Ok(format!("It merges cleanly, and {} passed.", tests(tested.passed))),
            Verdict::Conflicts(conflicts) => Err(describe(&conflicts)),
            Verdict::Failed(why) => Err(why),
        }
    }

    pub async fn land(
        &self,
        runner: &dyn Runner,
        landing: &Landing,
        progress: &dyn Progress,
    ) -> Result<String, String> {
        let nothing = |why: String| format!("{why}\nNothing landed.");
        for attempt in 1..=ATTEMPTS {
            let (landings, head) = self.head().await?;
            let verdict = self.judge(runner, landing, progress).await.map_err(nothing)?;
            // What was read while `main` moved may be of two versions, so even a failure does not count.
            if self.head().await?.1 == head {
                match verdict {
                    Verdict::Passed(view, reached, tested) => {
                        if let Some(answer) =
                            self.advance(landing, &view, &reached, tested.passed, (landings, head), progress).await?
                        {
                            return Ok(answer);
                        }
                    }
                    Verdict::Failed(why) => return Err(nothing(why)),
                    Verdict::Conflicts(conflicts) => {
                        let advice = self.keep_conflicts(runner, landing, &conflicts).await?;
                        return Err(format!("{}{advice}", nothing(describe(&conflicts))));
                    }
                }
            }
            self.clock.sleep(f64::from(self.clock.random()[0]) / 32.0 * f64::from(attempt.min(20))).await;
        }
        Err(nothing("main kept moving while this was tested. Try again.".to_owned()))
    }

    /// Gives `None` if `main` is no longer at `head`.
    async fn advance(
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
                for later in [&mut branch.committed, &mut branch.scratch] {
                    later.retain(|id, edit| landing.edits.get(id).is_none_or(|landed| landed.now != edit.now));
                    for (id, edit) in later.iter_mut() {
                        landing.edits.get(id).inspect(|landed| edit.base.clone_from(&landed.now));
                    }
                }
                // The session knows what it has landed, and still not what others did.
                let known = landing.edits.iter().filter(|(id, edit)| view.overlay.get(*id) == Some(&edit.now));
                if branch.since == landings {
                    (branch.since, branch.seen) = (landings + u64::from(!ids.is_empty()), Default::default());
                } else {
                    branch.see(known.map(|(id, _)| id.clone()), number);
                }
                self.put_branch(&mut change, name, &branch)?;
            }
            progress.join(&mut change, &answer);
            if self.change(change).await? {
                return Ok(Some(answer));
            }
            if self.head().await?.1 != head {
                return Ok(None);
            }
        }
        Err("The landing was given up while it was being tested.\nNothing landed.".to_owned())
    }

    /// Gives the advice to add.
    async fn keep_conflicts(
        &self,
        runner: &dyn Runner,
        landing: &Landing,
        conflicts: &[Conflict],
    ) -> Result<String, String> {
        let Some(name) = &landing.branch else { return Ok(String::new()) };
        let elsewhere =
            format!(" To resolve this, work on that branch: pass session: \"{name}\" to the workspace tools.");
        let fit = conflicts.iter().all(|conflict| facts::check_size(&conflict.path, &conflict.marked).is_ok());
        if !landing.keeps_conflicts || !fit {
            return Ok(if fit {
                elsewhere
            } else {
                " Both sides together are too large for one file: split it.".to_owned()
            });
        }
        let blobs: Vec<Blob> =
            facts::analyse(runner, conflicts.iter().map(|it| (it.path.clone(), it.marked.clone())).collect()).await?;
        loop {
            let (mut branch, mut change) = (self.branch(name).await?, Change::default());
            for (Conflict { id, main, .. }, blob) in conflicts.iter().zip(&blobs) {
                // What the session has written since the landing began is not replaced.
                if branch.edit(id) == landing.edits.get(id) {
                    change.put.extend(blob.rows(&name.scratch_prefix()));
                    branch.scratch.insert(
                        id.clone(),
                        Edit { base: main.clone(), now: Some(blob.version.clone()), conflicted: true },
                    );
                }
            }
            if self.save(name, &branch, change).await? {
                return Ok(" These files are now in your scratch with both sides marked. Resolve them, run workspace_update, and merge again.".to_owned());
            }
        }
    }
}

/// Whether the next blob still fits in one change.
fn size_limit() -> impl FnMut(&&Blob, &&Blob) -> bool {
    let mut bytes = 0;
    move |blob, _| {
        bytes += blob.content.len() + 1_000;
        bytes < 2 << 20 || std::mem::take(&mut bytes) == 0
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

fn tests(count: usize) -> String {
    format!("{count} {}", if count == 1 { "test" } else { "tests" })
}

fn describe(conflicts: &[Conflict]) -> String {
    let parts: Vec<_> =
        conflicts.iter().map(|it| format!("Conflict in {}:\n{}", it.path, conflicting_lines(&it.marked))).collect();
    some_of(&parts, SHOWN_PROBLEMS, "\n")
}
