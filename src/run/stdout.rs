//! What a program printed, cut at `stdoutChars`.

use crate::text::head;

#[derive(Default)]
pub struct Stdout {
    pub text: String,
    pub truncated: bool,
    chars: usize,
}

impl Stdout {
    pub fn append(&mut self, text: &str, limit: u32) {
        let kept = head(text, limit as usize - self.chars);
        self.text += kept;
        self.chars += kept.chars().count();
        self.truncated |= kept.len() < text.len();
    }
}
