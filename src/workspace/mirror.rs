//! Keeps a folder's files like `main`'s. A file is replaced only if it holds something that `main` once did.

use super::facts::version_of;
use super::view::after;
use super::{Version, Workspace, decode, paths};
use crate::ports::Folder;
use crate::store::records::Query;
use futures_util::lock::Mutex;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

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
        // Another process may write an older version meanwhile, so it ends only when `main` has stood still.
        loop {
            let (landings, _) = workspace.head().await?;
            match *synced {
                None => {
                    for (_, json) in workspace.read(Query::all("was")).await? {
                        paths.extend(decode::<Option<Version>>(&json)?.map(|version| version.path));
                    }
                }
                Some(synced) => {
                    for number in synced + 1..=landings {
                        let edits = workspace.edits_of(number).await?.into_values();
                        paths
                            .extend(edits.flat_map(|edit| [edit.base, edit.now]).flatten().map(|version| version.path));
                    }
                }
            }
            let on_main = workspace.main().find_all(paths.iter().map(|path| paths::id_of(path))).await?;
            for path in std::mem::take(&mut paths) {
                let wanted = on_main.get(&paths::id_of(&path)).filter(|version| version.path == path);
                match self.follow(workspace, &path, wanted).await {
                    Ok(()) => _ = self.troubles.borrow_mut().remove(&path),
                    Err(why) => {
                        let trouble = format!("mirror: {path} does not follow main: {why}");
                        if self.troubles.borrow_mut().insert(path, trouble.clone()).as_ref() != Some(&trouble) {
                            workspace.system.log(&format!("belljar: {trouble}"));
                        }
                    }
                }
            }
            if synced.replace(landings) == Some(landings) {
                return Ok(self.troubles.borrow().values().cloned().collect());
            }
        }
    }

    async fn follow(&self, workspace: &Workspace, path: &str, wanted: Option<&Version>) -> Result<(), String> {
        let there = self.folder.read(path).await?;
        let found = there.as_ref().map(|content| version_of(path, content));
        if found.as_ref() == wanted {
            return Ok(());
        }
        if found.is_some() {
            let range = after(&format!("was/{}", paths::id_of(path)));
            let past = workspace.read(Query::Range { range, is_reversed: true, skip: 0, limit: u32::MAX }).await?;
            if !past.iter().any(|(_, json)| decode::<Option<Version>>(json).is_ok_and(|version| version == found)) {
                return Err("it was edited by hand, so it is kept. Import it, or delete it to get main's.".to_owned());
            }
        }
        let content = match wanted {
            Some(version) => Some(workspace.main().content(version).await?),
            None => None,
        };
        self.folder.replace(path, there, content).await
    }
}
