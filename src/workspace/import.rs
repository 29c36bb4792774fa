//! Brings a project's files in, as one landing.

use super::branch::Edit;
use super::{Landing, Runner, Workspace, check, facts, paths};
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub path: String,
    pub content: String,
}

impl Workspace {
    /// Also gives a sentence for each file that is left out because it could not be used here.
    pub async fn import_of(
        &self,
        runner: &dyn Runner,
        mut files: Vec<File>,
        message: String,
    ) -> Result<(Landing, Vec<String>), String> {
        let (mut skipped, mut usable) = (Vec::new(), BTreeMap::<String, (String, String)>::new());
        // Of a source and its compiled form, the source is kept.
        files.sort_by_key(|file| !file.path.ends_with("ts"));
        for File { path, content } in files {
            match paths::of_file(&path).and_then(|path| facts::check_size(&path, &content).map(|()| path)) {
                Ok(path) => match usable.get(&paths::id_of(&path)) {
                    Some((other, _)) => {
                        skipped.push(format!("{path}: it would be imported by the same name as {other}"))
                    }
                    None => _ = usable.insert(paths::id_of(&path), (path, content)),
                },
                Err(problem) => skipped.push(problem),
            }
        }
        let mut view = self.main();
        facts::analyse(runner, usable.into_values().collect()).await?.into_iter().for_each(|blob| view.add(blob));
        // Leaving one out can break those that import it.
        loop {
            let problems = check::problems(&view, &view.describe(view.overlay.keys().cloned()).await?).await?;
            if problems.is_empty() {
                break;
            }
            skipped.extend(problems.into_iter().filter_map(|(id, problem)| view.overlay.remove(&id).map(|_| problem)));
        }
        let on_main = self.main().find_all(view.overlay.keys().cloned()).await?;
        let edit = |(id, now): (&String, &Option<_>)| {
            (id.clone(), Edit { base: on_main.get(id).cloned(), now: now.clone(), conflicted: false })
        };
        let edits = view.overlay.iter().map(edit).collect();
        Ok((Landing::new(message, edits, view), skipped))
    }
}
