//! Text changes: patches as models write them, and three-way merges.
//!
//! Models miscount lines, so a hunk is found by its text, and its numbers only choose among equal places.

use std::collections::BTreeMap;
use std::ops::Range;

/// Comparing is quadratic at worst, and runs in the core.
const COMPARED_LINES: usize = 10_000;
pub const CONFLICT_MARK: &str = "<<<<<<< ";

/// Looking for hunks is quadratic at worst too.
const SEARCHED_LINES: usize = 20_000_000;
const GIT_HEADER_LINES: usize = 10;
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// What ends a file's hunks.
const ENDS: [&str; 5] = ["diff ", "Index: ", "```", "~~~", "*** End Patch"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PatchError {
    #[error("The patch can't copy a file or change a binary one: {0}")]
    CopyOrBinary(String),
    #[error("Line {0} of the patch must start with a space, + or -.")]
    Line(usize),
    #[error("The patch names no file. Start each with the lines `--- a/PATH` and `+++ b/PATH`.")]
    NoFile,
    #[error("The patch changes nothing: it has no hunk.")]
    NoHunk,
    #[error("Hunk {number} of {path} {problem}. View the file, and try again.")]
    Hunk { number: usize, path: String, problem: HunkProblem },
    #[error("Hunk {0} of {1} overlaps another.")]
    Overlap(usize, String),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum HunkProblem {
    #[error("does not fit: its lines are not in the file")]
    NotFound,
    #[error("fits in more than one place")]
    Ambiguous,
    #[error("takes too long to find: send fewer, shorter hunks")]
    TooSlow,
}

/// A merge's text, with both sides' lines between markers.
#[derive(Debug, PartialEq)]
pub struct Conflicted(pub String);

#[derive(Default)]
struct Hunk<'a> {
    /// From 0.
    line: Option<usize>,
    /// Without a number: the text of some line above it, as in `@@ function square`.
    anchor: &'a str,
    /// Each with its mark.
    lines: Vec<&'a str>,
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

type Paths<'a> = (Option<&'a str>, Option<&'a str>);

fn header_path(text: &str) -> Option<&str> {
    Some(text.split('\t').next().unwrap_or_default().trim().trim_matches('"')).filter(|path| *path != "/dev/null")
}

fn unified_paths<'a>(from: &'a str, to: &'a str) -> Paths<'a> {
    let (from, to) = (header_path(from), header_path(to));
    let is_gits = from.is_none_or(|it| it.starts_with("a/")) && to.is_none_or(|it| it.starts_with("b/"));
    if is_gits { (from.map(|it| &it[2..]), to.map(|it| &it[2..])) } else { (from, to) }
}

/// Within a hunk, `--- i;` and `+++ i;` may only change the line `-- i;`. Counts can't tell, as they are often wrong.
fn may_start_file(from: &str, after_header: Option<&&str>) -> bool {
    let is_extension = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_path = |path: &str| path.starts_with("a/") || path.rsplit_once('.').is_some_and(|it| is_extension(it.1));
    header_path(from).is_none_or(is_path) || after_header.is_some_and(|line| line.starts_with("@@"))
}

/// What the lines after `diff --git` say of a file that has no `---` line: one that is only renamed, or is empty.
fn git_paths<'a>(names: &'a str, rest: &[&'a str]) -> Result<Option<Paths<'a>>, PatchError> {
    let headers = rest.split(|line| line.starts_with("diff ")).next().unwrap_or_default();
    let headers = headers.split_inclusive(|line| line.starts_with("--- ")).next().unwrap_or_default();
    let after = |prefix: &str| headers.iter().find_map(|line| line.strip_prefix(prefix));
    if ["copy from ", "Binary files ", "GIT binary patch"].into_iter().any(|it| after(it).is_some()) {
        return Err(PatchError::CopyOrBinary(names.to_owned()));
    }
    let Some((from, to)) = names.split_once(" b/").filter(|_| after("--- ").is_none()) else { return Ok(None) };
    Ok(Some((
        header_path(from.strip_prefix("a/").unwrap_or(from)).filter(|_| after("new file mode").is_none()),
        header_path(to).filter(|_| after("deleted file mode").is_none()),
    )))
}

impl<'a> Hunk<'a> {
    /// `header` is what follows `@@`.
    fn new(header: &'a str) -> Self {
        let range = header.trim_start().strip_prefix('-').and_then(|rest| rest.split(' ').next()).unwrap_or_default();
        let start = range.split(',').next().and_then(|start| start.parse::<usize>().ok());
        // An empty range names the line before it.
        let line = start.map(|start| if range.ends_with(",0") { start } else { start.saturating_sub(1) });
        Self { line, anchor: header.rsplit("@@").next().unwrap_or_default().trim(), lines: Vec::new() }
    }

    /// Each line's mark and text. An empty line has lost its space, and blank ones at the end are only a gap.
    fn marked(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let end = self.lines.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1);
        self.lines[..end].iter().map(|line| line.split_at_checked(1).unwrap_or((" ", "")))
    }

    /// The lines that it replaces, at or after `start`.
    fn find(&self, lines: &[&str], start: usize, budget: &mut usize) -> Result<Option<Range<usize>>, HunkProblem> {
        let old: Vec<_> = self.marked().filter(|(mark, _)| *mark != "+").map(|(_, text)| text).collect();
        let has_anchor = self.line.is_none() && !self.anchor.is_empty();
        let anchor = (start..lines.len()).find(|at| has_anchor && lines[*at].contains(self.anchor));
        // Indentation counts, unless the hunk then fits nowhere.
        for trim in [str::trim_end, str::trim] {
            let mut places = Vec::new();
            for at in anchor.unwrap_or(start)..=lines.len() {
                let alike = lines[at..]
                    .iter()
                    .zip(&old)
                    .take_while(|(a, b)| trim(a) == trim(b.trim_start_matches(BYTE_ORDER_MARK)))
                    .count();
                *budget = budget.checked_sub(alike + 1).ok_or(HunkProblem::TooSlow)?;
                places.extend((alike == old.len()).then_some(at));
            }
            let at = match (self.line, anchor, &places[..]) {
                (Some(line), ..) => places.iter().min_by_key(|at| at.abs_diff(line)),
                (_, Some(_), _) => places.get(usize::from(old.is_empty())),
                (.., [_, _, ..]) if !old.is_empty() => return Err(HunkProblem::Ambiguous),
                _ => places.last(),
            };
            if let Some(at) = at {
                return Ok(Some(*at..at + old.len()));
            }
        }
        Ok(None)
    }
}

/// Reads a unified diff, or the `*** Begin Patch` form.
pub fn parse(patch: &str) -> Result<Vec<FilePatch<'_>>, PatchError> {
    let all: Vec<_> = patch.trim_start_matches(BYTE_ORDER_MARK).lines().collect();
    let (mut files, mut lines) = (Vec::<FilePatch>::new(), all.iter().copied().enumerate().peekable());
    let mut is_in_file = false;
    while let Some((index, line)) = lines.next() {
        let after = |prefix: &str| line.strip_prefix(prefix).and_then(header_path);
        let is_in_hunk = is_in_file && files.last().is_some_and(|file| !file.hunks.is_empty());
        let header = if let Some(names) = line.strip_prefix("diff --git ") {
            git_paths(names, &all[index + 1..all.len().min(index + GIT_HEADER_LINES)])?
        } else if let Some(from) = line.strip_prefix("--- ")
            && (!is_in_hunk || may_start_file(from, all.get(index + 2)))
            && let Some((_, to)) = lines.next_if(|(_, next)| next.starts_with("+++ "))
        {
            Some(unified_paths(from, &to[4..]))
        } else {
            match (after("*** Update File:"), after("*** Add File:"), after("*** Delete File:")) {
                (None, None, None) => None,
                (updated, added, deleted) => Some((updated.or(deleted), updated.or(added))),
            }
        };
        is_in_file = (is_in_file || header.is_some()) && !ENDS.iter().any(|end| line.starts_with(end));
        if let Some((from, to)) = header {
            files.push(FilePatch { from, to, ..FilePatch::default() });
            continue;
        }
        let Some(file) = files.last_mut().filter(|_| is_in_file || line.starts_with("@@")) else { continue };
        is_in_file = true;
        match line.chars().next().unwrap_or(' ') {
            '@' if line.starts_with("@@") => file.hunks.push(Hunk::new(&line[2..])),
            '*' if line.starts_with("*** ") => file.to = after("*** Move to:").or(file.to),
            '\\' => file.final_newline = Some(all[index - 1].starts_with('-')),
            ' ' | '+' | '-' => match file.hunks.last_mut() {
                Some(hunk) => hunk.lines.push(line),
                None => file.hunks.push(Hunk { lines: vec![line], ..Hunk::default() }),
            },
            _ => return Err(PatchError::Line(index + 1)),
        }
    }
    for file in &mut files {
        file.hunks.retain(|hunk| hunk.marked().next().is_some());
    }
    if files.is_empty() {
        return Err(PatchError::NoFile);
    }
    if files.iter().all(|file| file.from == file.to && file.hunks.is_empty()) {
        return Err(PatchError::NoHunk);
    }
    Ok(files)
}

impl FilePatch<'_> {
    /// Whether it makes a file from nothing, though its first line may not say `/dev/null`.
    pub fn only_adds(&self) -> bool {
        matches!(&self.hunks[..], [hunk] if hunk.line == Some(0) && hunk.marked().all(|(mark, _)| mark == "+"))
    }

    /// What the patch does not change stays as it is, line ends included.
    pub fn apply(&self, text: &str, budget: &mut Budget) -> Result<String, PatchError> {
        let body = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let lines: Vec<_> = body.split_inclusive('\n').collect();
        let mut found = BTreeMap::<(usize, usize, usize), &Hunk>::new();
        let mut done = 0;
        for (index, hunk) in self.hunks.iter().enumerate() {
            let path = self.from.or(self.to).unwrap_or_default();
            let fault = |problem| PatchError::Hunk { number: index + 1, path: path.to_owned(), problem };
            // Hunks should come in order, but need not.
            let goes_back = index > 0 && hunk.line.is_some() && hunk.line < self.hunks[index - 1].line;
            let start = if goes_back { 0 } else { done };
            let place = match hunk.find(&lines, start, &mut budget.0).map_err(fault)? {
                _ if self.from.is_none() => Some(0..0),
                None => hunk.find(&lines, 0, &mut budget.0).map_err(fault)?,
                place => place,
            };
            let Range { start, end } = place.ok_or_else(|| fault(HunkProblem::NotFound))?;
            found.insert((start, end, index), hunk);
            done = end;
        }
        let (mut result, mut done) = (Vec::<&str>::new(), 0);
        for ((start, end, index), hunk) in found {
            let path = self.from.unwrap_or_default();
            result.extend(lines.get(done..start).ok_or(PatchError::Overlap(index + 1, path.to_owned()))?);
            let mut old = lines[start..end].iter();
            for (mark, text) in hunk.marked() {
                let kept = if mark == "+" { None } else { old.next() };
                result.extend((mark != "-").then(|| kept.copied().unwrap_or(text)));
            }
            done = end;
        }
        result.extend(&lines[done..]);
        let newline = if body.contains("\r\n") { "\r\n" } else { "\n" };
        let ended = result.into_iter().flat_map(|line| [line, if line.ends_with('\n') { "" } else { newline }]);
        let mut result: String = ended.collect();
        if !self.final_newline.unwrap_or(body.is_empty() || body.ends_with('\n')) && result.pop().is_some() {
            result.truncate(result.strip_suffix('\r').unwrap_or(&result).len());
        }
        let mark = &text[..text.len() - body.len()];
        Ok(if result.starts_with(mark) { result } else { mark.to_owned() + &result })
    }
}

/// How many more lines may be looked at, for all of a patch's files.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(SEARCHED_LINES)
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

/// The error is the text with both sides' lines between markers.
pub fn merge(base: &str, ours: &str, main: &str) -> Result<String, Conflicted> {
    // A marker must start a line.
    let ended =
        |text: &str| if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    let (base, ours, main) = (ended(base), ended(ours), ended(main));
    if !are_comparable(&[&base, &ours, &main]) {
        return Err(Conflicted(format!("{CONFLICT_MARK}yours\n{ours}=======\n{main}>>>>>>> main\n")));
    }
    let merged = diffy::MergeOptions::new().set_conflict_style(diffy::ConflictStyle::Merge).merge(&base, &ours, &main);
    merged
        .map_err(|text| text.replace("<<<<<<< ours\n", "<<<<<<< yours\n").replace(">>>>>>> theirs\n", ">>>>>>> main\n"))
        .map_err(Conflicted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(text: &str, patch: &str) -> Result<String, PatchError> {
        parse(patch)?[0].apply(text, &mut Budget::default())
    }

    #[test]
    fn wrong_numbers_only_choose_among_equal_places() {
        assert_eq!(patched("x\na\nx\n", "--- a/f\n+++ b/f\n@@ -9,4 +9,7 @@\n-x\n+y\n"), Ok("x\na\ny\n".to_owned()));
        assert!(patched("x\na\nx\n", "*** Update File: f\n@@\n-x\n+y\n").is_err());
        assert!(patched("a\n", "--- f\n+++ f\n@@ -1 +1 @@\n-b\n+c\n").is_err());
    }

    #[test]
    fn a_changed_line_that_looks_like_a_header_is_none() {
        let patch = "--- f\n+++ f\n@@ -1,2 +1,2 @@\n--- i;\n+++ i;\n x\n";
        assert_eq!(patched("-- i;\nx\n", patch), Ok("++ i;\nx\n".to_owned()));
        for next in ["--- g\n+++ g\n@@\n-x\n", "--- g.ts\n+++ g.ts\n-x\n", "--- /dev/null\n+++ g\n+x\n"] {
            assert_eq!(parse(&format!("{patch}{next}")).map(|files| files.len()), Ok(2), "{next}");
        }
    }

    #[test]
    fn a_search_that_would_take_minutes_is_given_up() {
        let patch = format!("--- f\n+++ f\n@@\n{}-b\n", " a\n".repeat(50_000));
        assert!(patched(&"a\n".repeat(100_000), &patch).is_err_and(|why| why.to_string().contains("takes too long")));
    }

    #[test]
    fn a_diff_applies_to_what_it_was_made_from() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut text =
            || (0..random.usize(..12)).map(|_| ["a\n", "b\n", "\n", "c"][random.usize(..4)]).collect::<String>();
        for _ in 0..2_000 {
            let (old, new) = (text(), text() + "d" + &text());
            let patch = format!("--- a/f\n+++ b/f\n{}*** End Patch", between(&old, &new).expect("they are short"));
            assert_eq!(patched(&old, &patch), Ok(new), "{old:?} {patch}");
        }
    }
}
