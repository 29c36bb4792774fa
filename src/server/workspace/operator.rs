//! What the operator does to the workspace, through the library and the command line. That is the user's own word,
//! so no one is asked; the tests must still pass.

use super::Chores;
use crate::json;
use crate::server::Server;
use crate::workspace::{BranchName, File};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
enum Command {
    Branch {},
    Branches {},
    View { path: String, branch: Option<BranchName> },
    Diff { branch: BranchName },
    Test { branch: BranchName },
    Land { branch: BranchName, message: String },
    History { limit: Option<u32> },
    Import { files: Vec<File>, message: String },
    Revert { number: Option<u64> },
    Sync {},
}

impl Server {
    /// From a command to its answer, both as JSON.
    ///
    /// # Errors
    /// A sentence that says why nothing was done.
    pub async fn operate_workspace(&self, command: &str) -> Result<String, String> {
        self.workspaces.as_ref().ok_or("There is no workspace. Set the option `workspace`.")?;
        let caller = &self.own_caller();
        let (workspace, chores, command) = (self.workspace_of(caller), Chores(self, caller), json::read(command)?);
        if let Command::View { branch: Some(branch), .. } | Command::Diff { branch } = &command
            && Some(branch) != caller.branch.as_ref()
            && !workspace.has_branch(branch).await?
        {
            return Err(format!("There is no branch {branch}."));
        }
        let answer = match command {
            Command::Branch {} => json!(caller.branch),
            Command::Branches {} => json!(workspace.branches().await?),
            Command::View { path, branch } => json!(workspace.library(branch.as_ref()).await?.show(&path).await?.0),
            Command::Diff { branch } => json!(workspace.diff(&branch).await?),
            Command::Test { branch } => {
                json!(workspace.rehearse(&chores, &workspace.landing_of(&branch, "", false).await?.0).await?)
            }
            Command::Land { message, .. } | Command::Import { message, .. } if message.trim().is_empty() => {
                return Err("Give a message that says what this change is for. Nothing landed.".to_owned());
            }
            Command::Land { branch, message } => {
                let (landing, _) =
                    workspace.landing_of(&branch, &message, Some(&branch) == caller.branch.as_ref()).await?;
                json!(self.land(&landing, caller, &()).await?)
            }
            Command::History { limit } => json!(workspace.history(limit.unwrap_or(100)).await?),
            Command::Import { files, message } => {
                let (landing, skipped) = workspace.import_of(&chores, files, message).await?;
                // What was left out may be the cause.
                let failed =
                    |why: String| skipped.iter().map(|it| format!("left out {it}\n")).collect::<String>() + &why;
                if landing.files().is_empty() {
                    return Err(failed("There is no file to import. Nothing landed.".to_owned()));
                }
                json!({ "report": self.land(&landing, caller, &()).await.map_err(failed)?, "skipped": skipped })
            }
            Command::Revert { number } => json!(self.land(&workspace.reversal_of(number).await?, caller, &()).await?),
            Command::Sync {} => json!(self.sync_mirror(caller).await),
        };
        Ok(answer.to_string())
    }
}
