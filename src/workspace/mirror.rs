//! Keeps a folder's files like `main`'s. A file is replaced only if it holds something that `main` once did.

use super::facts::version_of;
use super::view::after;
use super::{Version, Workspace, decode, paths};
use crate::ports::Folder;
use crate::store::records::Query;
use futures_util::lock::Mutex;
use futures_util::stream::{self, StreamExt};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

const FILES_AT_ONCE: usize = 16;
/// Another process that shares the folder may get in the way, but not time after time.
const ATTEMPTS: u32 = 4;

pub struct Mirror {
    folder: Rc<dyn Folder>,
    /// The landing that the files follow, once they all have been compared.
    synced: Mutex<Option<u64>>,
    /// By path: why a file is not like `main`'s.
    troubles: RefCell<BTreeMap<String, String>>,
}

impl Mirror {
    pub fn new(folder: Rc<dyn Folder>) -> Self {
        Self { folder, synced: Mutex::new(None), troubles: RefCell::default() }
    }

    /// Gives a sentence for each file that does not follow `main`.
    pub async fn sync(&self, workspace: &Workspace) -> Result<Vec<String>, String> {
        let mut synced = self.synced.lock().await;
        let mut paths: BTreeSet<_> = self.troubles.borrow().keys().cloned().collect();
        let (mut reached, mut landings) = (*synced, workspace.head().await?.0);
        // Meanwhile this may have written an older version than another process, so it ends when `main` stands still.
        while reached != Some(landings) || !paths.is_empty() {
            paths.extend(changed_paths(workspace, reached, landings).await?);
            let troubles = self.follow_all(workspace, std::mem::take(&mut paths)).await?;
            reached = Some(std::mem::replace(&mut landings, workspace.head().await?.0));
            if reached == Some(landings) {
                let told = self.troubles.replace(troubles.clone());
                for (_, trouble) in troubles.iter().filter(|(path, trouble)| told.get(*path) != Some(trouble)) {
                    workspace.system.log(&format!("belljar: {trouble}"));
                }
                break;
            }
            paths.extend(troubles.into_keys());
        }
        *synced = reached;
        Ok(self.troubles.borrow().values().cloned().collect())
    }

    /// Gives the troubles.
    async fn follow_all(
        &self,
        workspace: &Workspace,
        paths: BTreeSet<String>,
    ) -> Result<BTreeMap<String, String>, String> {
        let on_main = workspace.main().find_all(paths.iter().map(|path| paths::id_of(path))).await?;
        let wanted = |path: &str| on_main.get(&paths::id_of(path)).filter(|version| version.path == path);
        let follow = async |path: String| {
            let mut followed = self.follow(workspace, &path, wanted(&path)).await;
            for _ in 1..ATTEMPTS {
                if followed.is_err() {
                    followed = self.follow(workspace, &path, wanted(&path)).await;
                }
            }
            followed.unwrap_or_else(Some).map(|why| {
                let trouble = format!("mirror: {path} does not follow main: {why}");
                (path, trouble)
            })
        };
        // Files go before others come, because a new one may need an old one's place.
        let (gone, kept): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| wanted(path).is_none());
        let mut troubles = BTreeMap::new();
        for paths in [gone, kept] {
            let found: Vec<_> = stream::iter(paths).map(&follow).buffer_unordered(FILES_AT_ONCE).collect().await;
            troubles.extend(found.into_iter().flatten());
        }
        Ok(troubles)
    }

    /// Gives the reason if the file must be left as it is.
    async fn follow(
        &self,
        workspace: &Workspace,
        path: &str,
        wanted: Option<&Version>,
    ) -> Result<Option<String>, String> {
        let there = self.folder.read(path).await?;
        let found = there.as_ref().map(|content| version_of(path, content));
        if found.as_ref() == wanted {
            return Ok(None);
        }
        if found.is_some() {
            let range = after(&format!("was/{}", paths::id_of(path)));
            let past = workspace.read(Query::Range { range, is_reversed: true, skip: 0, limit: u32::MAX }).await?;
            if !past.iter().any(|(_, json)| decode::<Option<Version>>(json).is_ok_and(|version| version == found)) {
                return Ok(Some(
                    "it was edited by hand, so it is kept. Import it, or delete it to get main's.".to_owned(),
                ));
            }
        }
        let content = match wanted {
            Some(version) => Some(workspace.main().content(version).await?),
            None => None,
        };
        self.folder.replace(path, there, content).await.map(|()| None)
    }
}

/// Those that the landings after `from` and up to `to` have touched. Without `from`, all that there have ever been.
async fn changed_paths(workspace: &Workspace, from: Option<u64>, to: u64) -> Result<Vec<String>, String> {
    let mut versions = Vec::<Option<Version>>::new();
    match from {
        None => {
            for (_, json) in workspace.read(Query::all("was")).await? {
                versions.push(decode(&json)?);
            }
        }
        Some(from) => {
            for number in from + 1..=to {
                versions.extend(workspace.edits_of(number).await?.into_values().flat_map(|edit| [edit.base, edit.now]));
            }
        }
    }
    Ok(versions.into_iter().flatten().map(|version| version.path).collect())
}
