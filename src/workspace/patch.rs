//! Text changes: patches as models write them, and three-way merges.
//!
//! Models miscount lines, so a hunk is found by its text, and its numbers only choose among equal places.

/// Comparing is quadratic at worst, and runs in the core.
const COMPARED_LINES: usize = 10_000;
pub const CONFLICT_MARK: &str = "<<<<<<< ";

#[derive(Default)]
struct Hunk<'a> {
    /// From 0.
    line: Option<usize>,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
}

/// `None` for a path is a file that does not exist.
#[derive(Default)]
pub struct FilePatch<'a> {
    pub from: Option<&'a str>,
    pub to: Option<&'a str>,
    hunks: Vec<Hunk<'a>>,
    /// Whether the new text ends with a line feed, if the patch says.
    final_newline: Option<bool>,
}

fn header_path(text: &str) -> Option<&str> {
    Some(text.split('\t').next().unwrap_or_default().trim().trim_matches('"')).filter(|path| *path != "/dev/null")
}

/// Reads a unified diff, or the `*** Begin Patch` form.
pub fn parse(patch: &str) -> Result<Vec<FilePatch<'_>>, String> {
    let (mut files, mut lines) =
        (Vec::<FilePatch>::new(), patch.trim_end_matches(['\r', '\n']).lines().enumerate().peekable());
    let (mut is_in_file, mut last_mark) = (false, ' ');
    while let Some((index, line)) = lines.next() {
        let after = |prefix: &str| line.strip_prefix(prefix).and_then(header_path);
        let header = match line
            .strip_prefix("--- ")
            .and_then(|from| Some((from, lines.next_if(|(_, it)| it.starts_with("+++ "))?.1)))
        {
            Some((from, to)) => {
                let (from, to) = (header_path(from), header_path(&to[4..]));
                let is_gits = from.is_none_or(|it| it.starts_with("a/")) && to.is_none_or(|it| it.starts_with("b/"));
                Some(if is_gits { (from.map(|it| &it[2..]), to.map(|it| &it[2..])) } else { (from, to) })
            }
            None => match (after("*** Update File:"), after("*** Add File:"), after("*** Delete File:")) {
                (None, None, None) => None,
                (updated, added, deleted) => Some((updated.or(deleted), updated.or(added))),
            },
        };
        if let Some((from, to)) = header {
            files.push(FilePatch { from, to, ..FilePatch::default() });
            is_in_file = true;
            continue;
        }
        if line.starts_with("rename from ") && !patch.contains("\n+++ ") {
            return Err("To rename a file, give --- and +++ lines with its old and new paths.".to_owned());
        }
        is_in_file &= !["diff ", "```", "*** End Patch"].iter().any(|end| line.starts_with(end));
        let Some(file) = files.last_mut().filter(|_| is_in_file) else { continue };
        let mark = line.chars().next().unwrap_or(' ');
        match mark {
            '@' if line.starts_with("@@") => {
                let range = line.strip_prefix("@@ -").and_then(|rest| rest.split(' ').next()).unwrap_or_default();
                let start = range.split(',').next().and_then(|start| start.parse::<usize>().ok());
                // An empty range names the line before it.
                let line = start.map(|start| if range.ends_with(",0") { start } else { start.saturating_sub(1) });
                file.hunks.push(Hunk { line, ..Hunk::default() });
            }
            '*' => file.to = after("*** Move to:").or(file.to),
            '\\' => file.final_newline = Some(last_mark == '-'),
            ' ' | '+' | '-' => {
                if file.hunks.is_empty() {
                    file.hunks.push(Hunk::default());
                }
                if let Some(hunk) = file.hunks.last_mut() {
                    let text = line.get(1..).unwrap_or_default();
                    hunk.old.extend((mark != '+').then_some(text));
                    hunk.new.extend((mark != '-').then_some(text));
                }
                last_mark = mark;
            }
            _ => return Err(format!("Line {} of the patch must start with a space, + or -.", index + 1)),
        }
    }
    if files.is_empty() {
        return Err("The patch names no file. Start each with the lines `--- a/PATH` and `+++ b/PATH`.".to_owned());
    }
    Ok(files)
}

impl FilePatch<'_> {
    pub fn apply(&self, text: &str) -> Result<String, String> {
        let (lines, newline) = (text.lines().collect::<Vec<_>>(), if text.contains("\r\n") { "\r\n" } else { "\n" });
        let (mut result, mut done) = (Vec::new(), 0);
        for (index, hunk) in self.hunks.iter().enumerate() {
            let fits = |at: &usize| {
                lines[*at..]
                    .get(..hunk.old.len())
                    .is_some_and(|here| here.iter().zip(&hunk.old).all(|(a, b)| a.trim_end() == b.trim_end()))
            };
            let places: Vec<_> = (done..=lines.len()).filter(fits).collect();
            let fault = |what| {
                format!(
                    "Hunk {} of {} {what}. View the file, and try again.",
                    index + 1,
                    self.from.or(self.to).unwrap_or_default()
                )
            };
            let at = match (hunk.line, &places[..]) {
                (Some(line), _) => places.iter().min_by_key(|at| at.abs_diff(line)),
                (None, [_, _, ..]) if !hunk.old.is_empty() => return Err(fault("fits in more than one place")),
                (None, _) => places.last(),
            };
            let at = *at.ok_or_else(|| fault("does not fit: its lines are not in the file"))?;
            result.extend(lines[done..at].iter().chain(&hunk.new));
            done = at + hunk.old.len();
        }
        result.extend(&lines[done..]);
        let ends_line = !result.is_empty() && self.final_newline.unwrap_or(text.is_empty() || text.ends_with('\n'));
        Ok(result.into_iter().collect::<Vec<&str>>().join(newline) + if ends_line { newline } else { "" })
    }
}

fn are_comparable(texts: &[&str]) -> bool {
    texts.iter().all(|text| text.lines().count() <= COMPARED_LINES)
}

/// The hunks of a unified diff.
pub fn between(old: &str, new: &str) -> Option<String> {
    let patch = are_comparable(&[old, new]).then(|| diffy::create_patch(old, new).to_string())?;
    Some(patch.find("\n@@").map_or("", |at| &patch[at + 1..]).to_owned())
}

/// # Errors
/// The text with both sides' lines between markers.
pub fn merge(base: &str, ours: &str, main: &str) -> Result<String, String> {
    // A marker must start a line.
    let ended =
        |text: &str| if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    let (base, ours, main) = (ended(base), ended(ours), ended(main));
    if !are_comparable(&[&base, &ours, &main]) {
        return Err(format!("{CONFLICT_MARK}yours\n{ours}=======\n{main}>>>>>>> main\n"));
    }
    let merged = diffy::MergeOptions::new().set_conflict_style(diffy::ConflictStyle::Merge).merge(&base, &ours, &main);
    merged
        .map_err(|text| text.replace("<<<<<<< ours\n", "<<<<<<< yours\n").replace(">>>>>>> theirs\n", ">>>>>>> main\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(text: &str, patch: &str) -> Result<String, String> {
        parse(patch)?[0].apply(text)
    }

    #[test]
    fn wrong_numbers_only_choose_among_equal_places() {
        assert_eq!(patched("x\na\nx\n", "--- a/f\n+++ b/f\n@@ -9,4 +9,7 @@\n-x\n+y\n"), Ok("x\na\ny\n".to_owned()));
        assert!(patched("x\na\nx\n", "*** Update File: f\n@@\n-x\n+y\n").is_err());
        assert!(patched("a\n", "--- f\n+++ f\n@@ -1 +1 @@\n-b\n+c\n").is_err());
    }

    #[test]
    fn a_diff_applies_to_what_it_was_made_from() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut text =
            || (0..random.usize(..12)).map(|_| ["a\n", "b\n", "\n", "c"][random.usize(..4)]).collect::<String>();
        for _ in 0..2_000 {
            let (old, new) = (text(), text());
            let patch = format!("--- a/f\n+++ b/f\n{}*** End Patch", between(&old, &new).expect("they are short"));
            assert_eq!(patched(&old, &patch), Ok(new), "{old:?} {patch}");
        }
    }
}
