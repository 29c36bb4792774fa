//! Finds credentials by the prefixes that their issuers give them. JSON text stays valid when they are replaced.

const MARK: &str = "[REDACTED]";

/// Each prefix, and the least that follows it in a real one.
const PREFIXES: [(&str, usize); 26] = [
    ("sk-", 20),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("rk_live_", 16),
    ("ghp_", 30),
    ("gho_", 30),
    ("ghu_", 30),
    ("ghs_", 30),
    ("ghr_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 30),
    ("ya29.", 30),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("xoxa-", 10),
    ("xapp-", 10),
    ("npm_", 36),
    ("pypi-", 50),
    ("hf_", 34),
    ("dckr_pat_", 20),
    ("SG.", 60),
    ("shpat_", 30),
    ("eyJ", 40),
];

/// The length of the secret that `text` starts with.
fn secret_at(text: &str) -> Option<usize> {
    const END: &str = "PRIVATE KEY-----";
    if text.starts_with("-----BEGIN ") {
        let header = text[..text.floor_char_boundary(60)].find(END)? + END.len();
        let is_inside = |c: char| c.is_ascii_alphanumeric() || c.is_ascii_whitespace() || "+/=-:,\\".contains(c);
        let body = &text[header..];
        let mut length = body.find(|c| !is_inside(c)).unwrap_or(body.len());
        length = body[..length].find(END).map_or(body[..length].trim_end_matches('\\').len(), |at| at + END.len());
        return Some(header + length);
    }
    let (prefix, least) = PREFIXES.iter().find(|(prefix, _)| text.starts_with(prefix))?;
    let (rest, has_dots) = (&text[prefix.len()..], ["eyJ", "SG."].contains(prefix));
    let is_inside = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c) || (has_dots && c == '.');
    let tail = rest[..rest.find(|c| !is_inside(c)).unwrap_or(rest.len())].trim_end_matches('.');
    // Base64 of any JSON starts as a JWT does.
    (tail.len() >= *least && (*prefix != "eyJ" || tail.matches('.').count() == 2)).then_some(prefix.len() + tail.len())
}

/// `known` are secrets with no telling form, such as the keys of the session's models.
pub fn redact(text: &str, known: &[String]) -> String {
    let (bytes, mut clean, mut copied) = (text.as_bytes(), String::new(), 0);
    for at in 0..bytes.len() {
        // In JSON, a line feed before a secret ends in a letter.
        let starts_word =
            !matches!(bytes[..at], [.., last] if last.is_ascii_alphanumeric()) || matches!(bytes[..at], [.., b'\\', _]);
        if at >= copied
            && starts_word
            && bytes[at].is_ascii_graphic()
            && let Some(length) = secret_at(&text[at..])
        {
            clean.extend([&text[copied..at], MARK]);
            copied = at + length;
        }
    }
    clean += &text[copied..];
    known.iter().filter(|secret| secret.len() >= 16).fold(clean, |text, secret| text.replace(secret, MARK))
}
