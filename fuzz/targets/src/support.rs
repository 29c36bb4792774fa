//! What several targets need: the parts of an input, and second opinions.

use oxc_allocator::Allocator;
use oxc_parser::Parser;
use oxc_span::SourceType;
use serde_json::value::RawValue;

/// Stands between the texts of a target that needs several.
pub const SEPARATOR: &str = "\n%%\n";

/// Parts that are missing are empty. Gives `None` unless the input is UTF-8.
pub fn parts<const N: usize>(input: &[u8]) -> Option<[&str; N]> {
    let mut parts = str::from_utf8(input).ok()?.splitn(N, SEPARATOR);
    Some(std::array::from_fn(|_| parts.next().unwrap_or_default()))
}

pub fn joined(seeds: &[&[&str]]) -> Vec<Vec<u8>> {
    seeds.iter().map(|parts| parts.join(SEPARATOR).into_bytes()).collect()
}

/// Choices that depend only on the input, so that a finding repeats.
pub fn random_for(input: &[u8]) -> fastrand::Rng {
    fastrand::Rng::with_seed(input.len() as u64)
}

/// The value without the white space around it, if `text` is JSON.
pub fn as_json(text: &str) -> Option<&RawValue> {
    serde_json::from_str(text).ok()
}

#[track_caller]
pub fn assert_json(text: &str) {
    assert!(as_json(text).is_some(), "not JSON: {text}");
}

pub fn syntax_error(code: &str, dialect: SourceType) -> Option<String> {
    Parser::new(&Allocator::default(), code, dialect).parse().diagnostics.errors().next().map(ToString::to_string)
}
