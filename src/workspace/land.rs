//! How anything reaches `main`: merge, check, test, and then one atomic change that expects `main` not to have moved.

use super::branch::{Edits, paths_of};
use super::check::{self, Files, Tested};
use super::log::{self, Entry};
use super::merge::{Conflict, describe};
use super::{BranchName, Runner, View, Workspace, decode, some_of};
use crate::store::records::Change;
use std::rc::Rc;

/// Each failed attempt means that another landing succeeded.
pub const ATTEMPTS: u32 = 200;
pub const SHOWN_PROBLEMS: usize = 20;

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
    /// Whether the branch's own session lands it. Then conflicts go into its scratch.
    pub(super) is_own: bool,
    /// The branch's last landing before this one.
    pub(super) after: u64,
}

enum Verdict {
    Passed(Rc<View>, Files, Tested),
    Conflicts(Vec<Conflict>),
    Failed(String),
}

impl Landing {
    /// One that comes from no branch.
    pub(super) fn new(message: String, edits: Edits, view: View) -> Self {
        Self { message, edits, branch: None, view, is_own: false, after: 0 }
    }

    pub fn files(&self) -> Vec<String> {
        paths_of(&self.edits)
    }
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
        let landing = Landing::new(message, branch.committed, self.main());
        Ok((Landing { branch: Some(name.clone()), is_own, after: branch.landed, ..landing }, revision))
    }

    /// What undoes a landing; without a number, the last.
    pub async fn reversal_of(&self, number: Option<u64>) -> Result<Landing, String> {
        let number = number.unwrap_or(self.head().await?.0);
        let edits = self.edits_of(number).await?.into_iter().map(|(id, edit)| (id, edit.reversed())).collect();
        let entry: Entry = decode(&self.get(&log::entry_key(number)).await?.unwrap_or_default())?;
        Ok(Landing::new(format!("Revert #{number}: {}", entry.message), edits, self.main()))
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
        self.await_turn(None).await.map_err(nothing)?;
        if let Some(answer) = self.attempt(runner, landing, progress).await? {
            return Ok(answer);
        }
        progress.say("main has moved: waiting for its turn to merge and test again".to_owned());
        self.in_turn(async {
            for _ in 1..ATTEMPTS {
                if let Some(answer) = self.attempt(runner, landing, progress).await? {
                    return Ok(answer);
                }
            }
            Err(nothing("main kept moving while this was tested. Try again.".to_owned()))
        })
        .await
    }

    /// Gives `None` if `main` has moved meanwhile.
    async fn attempt(
        &self,
        runner: &dyn Runner,
        landing: &Landing,
        progress: &dyn Progress,
    ) -> Result<Option<String>, String> {
        let (landings, head) = self.head().await?;
        self.check_not_overtaken(landing).await.map_err(nothing)?;
        let verdict = self.judge(runner, landing, progress).await.map_err(nothing)?;
        // What was read while `main` moved may be of two versions, so even a failure does not count.
        if self.head().await?.1 != head {
            return Ok(None);
        }
        match verdict {
            Verdict::Passed(view, reached, tested) => {
                self.advance(landing, &view, &reached, tested.passed, (landings, head), progress).await
            }
            Verdict::Failed(why) => Err(nothing(why)),
            Verdict::Conflicts(conflicts) => {
                let advice = self.keep_conflicts(runner, landing, &conflicts).await?;
                Err(nothing(describe(&conflicts)) + &advice)
            }
        }
    }

    /// Once another merge has landed the branch, these edits start from the wrong place, and could bring back what
    /// it has since removed.
    async fn check_not_overtaken(&self, landing: &Landing) -> Result<(), String> {
        let Some(name) = &landing.branch else { return Ok(()) };
        match self.branch(name).await?.landed {
            number if number > landing.after => Err(format!(
                "Another merge has landed {name} meanwhile, as #{number}. workspace_status shows if it has more work."
            )),
            _ => Ok(()),
        }
    }
}

pub fn tests(count: usize) -> String {
    format!("{count} {}", if count == 1 { "test" } else { "tests" })
}

fn nothing(why: String) -> String {
    why + "\nNothing landed."
}
