//! Valid JSON that serde_json won't read as a tree, made into the nearest that it will.

use super::after_string;
use std::borrow::Cow;

/// The code unit of the `\u` escape at `at`, if one is there.
fn unit_at(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}

/// `json` with U+FFFD for each lone surrogate, which JavaScript makes by cutting a string within an emoji.
pub fn well_formed(json: &str) -> Cow<'_, str> {
    let (mut mended, mut from) = (Cow::Borrowed(json), 0);
    while let Some(at) = json.get(from..).and_then(|rest| rest.find('\\')).map(|found| from + found) {
        from = match (unit_at(json, at), unit_at(json, at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at + 12,
            (Some(0xd800..=0xdfff), _) => {
                mended.to_mut().replace_range(at..at + 6, "\\ufffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    mended
}

/// `json` with nothing in the arrays and objects that stand `limit` deep.
pub fn emptied_at(json: &str, limit: u32) -> Vec<u8> {
    let (mut kept, mut depth, mut rest) = (Vec::new(), 0u32, json.as_bytes());
    while let Some((byte, tail)) = rest.split_first() {
        let (before, after) = (depth, if *byte == b'"' { after_string(tail) } else { tail });
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if before.min(depth) < limit {
            kept.extend(rest.iter().take(rest.len() - after.len()));
        }
        rest = after;
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        assert_eq!(well_formed(r#""é\ud83d\ud83d\uDE00\\ud83d\uDE00""#), r#""é\ufffd\ud83d\uDE00\\ud83d\ufffd""#);
    }

    #[test]
    fn what_is_too_deep_is_emptied() {
        assert_eq!(emptied_at(r#"[{"a":["]"]},"[[\"",[1]]"#, 2), br#"[{},"[[\"",[]]"#);
    }
}
