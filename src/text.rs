//! Small string helpers. A character is a Unicode scalar value everywhere.

use std::fmt::Write;

/// The first `chars` characters of `text`.
pub fn head(text: &str, chars: usize) -> &str {
    if text.len() <= chars {
        return text;
    }
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// `text`, with an ellipsis in place of what follows its first `chars` characters.
pub fn abridge(text: &str, chars: usize) -> String {
    let kept = head(text, chars);
    if kept.len() == text.len() { text.to_owned() } else { format!("{kept}…") }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

pub fn sha256(bytes: &[u8]) -> String {
    use sha2::Digest;
    hex(&sha2::Sha256::digest(bytes))
}
