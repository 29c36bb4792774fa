//! Compiles the `pattern` of a schema.

use regex_lite::{Regex, RegexBuilder};

/// The sizes that a compiled pattern is tried in. Matching costs in proportion to that size and the text's.
const PATTERN_BYTES: [usize; 4] = [1 << 10, 1 << 12, 1 << 14, 1 << 16];
const PATTERN_BYTES_PER_STEP: usize = 256;
/// What a pattern that fits no size has cost to try.
pub const MOST_STEPS_PER_CHARACTER: usize = PATTERN_BYTES[3] / PATTERN_BYTES_PER_STEP;

/// The pattern, if regex-lite reads it as JavaScript does, with the steps that it takes for one character.
pub fn portable_regex(pattern: &str) -> Option<(Regex, usize)> {
    let plain = pattern.replace("(?:", "(");
    let differs =
        ["(?", "[]", "[^]", "&&", "--", "~~", "{,", "{ ", ", ", " ,", " }"].iter().any(|odd| plain.contains(odd));
    let (mut characters, mut in_class) = (pattern.chars(), false);
    while let Some(c) = characters.next() {
        match c {
            '\\' => _ = characters.next().filter(|c| "dDwWsSbnrt\\/^$.|?*+()[]{}-_@#:".contains(*c))?,
            '[' if in_class => return None,
            '[' | ']' => in_class = c == '[',
            _ => {}
        }
    }
    // Some servers publish a pattern with its slashes, and its flags.
    let has_slashes = pattern.starts_with('/') && pattern.trim_end_matches(['g', 'i', 'm', 's', 'u']).ends_with('/');
    if differs || !pattern.is_ascii() || has_slashes || pattern.starts_with("/^") || pattern.len() > 1024 {
        return None;
    }
    let build =
        |bytes| Some((RegexBuilder::new(pattern).size_limit(bytes).build().ok()?, bytes / PATTERN_BYTES_PER_STEP));
    PATTERN_BYTES.into_iter().find_map(build)
}
