//! Anthropic's Messages API.

mod request;
mod stream;

pub use request::{PastThinking, body};
pub use stream::Blocks;

use super::{Fault, Remedy};

/// The next version has no `temperature` or `top_p`, and compatible servers know this one.
pub const VERSION: &str = "2023-06-01";

/// The member of `provider_data` that lists a message's blocks in order. Thinking is there in full; text and calls,
/// which the message itself holds, are there as `{type: "text", bytes}` and `{type: "tool_use"}`.
const LAYOUT: &str = "anthropic_blocks";

/// A signature binds thinking to all that came before it, so new instructions or a compaction can void it.
pub fn refuses_thinking(fault: &Fault) -> bool {
    let words = &fault.message;
    let is_about_block = ["signature", "block"].iter().any(|word| words.contains(word));
    fault.remedy == Remedy::None && words.starts_with("HTTP 400") && words.contains("thinking") && is_about_block
}
