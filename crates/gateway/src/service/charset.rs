//! Text in another charset than UTF-8. The host decodes it, since the tables would be large to download.

use crate::ports::Ports;
use belljar_base::offload::LARGE_BYTES;
use belljar_base::pace;
use belljar_wire::fetch::Incoming;

/// Parts of media types. Servers add a charset to a PDF's too, where it means nothing.
const TEXTUAL: [&str; 9] = ["text/", "/xml", "+xml", "json", "csv", "yaml", "script", "urlencoded", "/sql"];
/// Frameworks declare these by default, whatever they send.
const DEFAULT_LABELS: [&str; 3] = ["iso-8859-1", "us-ascii", "ascii"];
const XML_DECLARATION_BYTES: usize = 128;

/// The value after `name=`, in lower case.
fn parameter(text: &str, name: &str) -> Option<String> {
    let text = text.to_ascii_lowercase();
    let value = text.split_once(name)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    value.split([';', ',', ' ', '"', '\'']).next().map(str::to_owned)
}

fn declared(body: &[u8], content_type: Option<&str>) -> Option<String> {
    match body {
        [0xef, 0xbb, 0xbf, ..] => None,
        [0xff, 0xfe, ..] => Some("utf-16le".to_owned()),
        [0xfe, 0xff, ..] => Some("utf-16be".to_owned()),
        _ => content_type.and_then(|it| parameter(it, "charset")).or_else(|| {
            let head = body.get(..XML_DECLARATION_BYTES).unwrap_or(body).strip_prefix(b"<?xml ")?;
            // What can be read as ASCII is not UTF-16, whatever it says.
            parameter(String::from_utf8_lossy(head).split("?>").next()?, "encoding").filter(|it| it != "utf-16")
        }),
    }
}

/// Whether valid UTF-8 that comes with this type is read as such.
pub fn may_be_utf8(content_type: Option<&str>) -> bool {
    declared(&[], content_type).is_none_or(|it| it == "utf-8" || it == "utf8" || DEFAULT_LABELS.contains(&it.as_str()))
}

/// `text` in UTF-8, if it declares a charset that the host knows. Otherwise it is left as it is.
pub async fn of_text(text: Vec<u8>, content_type: Option<&str>, ports: &Ports) -> Vec<u8> {
    let Some(label) = declared(&text, content_type).filter(|it| it != "utf-8" && it != "utf8") else { return text };
    if DEFAULT_LABELS.contains(&label.as_str()) && str::from_utf8(&text).is_ok() {
        return text;
    }
    let Some(decode) = ports.system.text_decoder(&label) else { return text };
    let mut decoded = String::with_capacity(text.len());
    for piece in text.chunks(LARGE_BYTES) {
        pace(&*ports.clock, piece.len()).await;
        decoded += &decode(Some(piece));
    }
    (decoded + &decode(None)).into_bytes()
}

/// The same for a body that may not be text.
pub async fn of_reply(body: Vec<u8>, response: &Incoming, ports: &Ports) -> Vec<u8> {
    let media_type = response.media_type();
    if !TEXTUAL.iter().any(|part| media_type.contains(part)) {
        return body;
    }
    of_text(body, response.header("content-type"), ports).await
}
