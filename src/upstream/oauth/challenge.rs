//! What a server asks for in `WWW-Authenticate`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    pub lacks_scope: bool,
}

impl Challenge {
    /// Reads the Bearer challenge, among however many the header holds.
    pub fn parse(header: &str) -> Self {
        let mut challenge = Self::default();
        let mut is_bearer = false;
        let mut rest = header;
        while !rest.is_empty() {
            let (name, after) = split_word(rest.trim_start_matches([' ', '\t', ',']), &[' ', '\t', ',', '=']);
            let Some(after) = after.trim_start().strip_prefix('=') else {
                is_bearer = name.eq_ignore_ascii_case("bearer");
                rest = after;
                continue;
            };
            let (value, after) = split_value(after.trim_start());
            rest = after;
            match name.to_ascii_lowercase().as_str() {
                "resource_metadata" if is_bearer => challenge.resource_metadata = Some(value),
                "scope" if is_bearer => challenge.scopes = split_scopes(&value),
                "error" if is_bearer => challenge.lacks_scope = value == "insufficient_scope",
                _ => {}
            }
        }
        challenge
    }
}

pub fn split_scopes(scope: &str) -> Vec<String> {
    scope.split_whitespace().map(str::to_owned).collect()
}

pub fn union(first: &[String], second: &[String]) -> Vec<String> {
    first.iter().chain(second).cloned().collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

fn split_word<'a>(text: &'a str, ends: &[char]) -> (&'a str, &'a str) {
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

fn split_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = split_word(text, &[' ', '\t', ',']);
        return (value.to_owned(), rest);
    };
    let mut value = String::new();
    let mut characters = quoted.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => value.extend(characters.next()),
            _ => value.push(character),
        }
    }
    (value, characters.as_str())
}
